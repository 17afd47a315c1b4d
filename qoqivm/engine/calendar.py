"""A schedule's plan, and the instants at which it falls due.

Clock changes are treated as Debian's cron treats them: a daily time that is skipped falls due
right after the change, and one that comes twice falls due once.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from msgspec import Struct
lazy from cronsim import CronSim, CronSimError

from qoqivm import errors
from qoqivm.vm.dates import find_zone

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_CHARACTERS = 1_000


class Plan(Struct):
    flow: str
    cron: str  # five fields, or six with the seconds first
    zone: str
    fields: Any
    overlap: bool
    catch_up: bool

    def __post_init__(self) -> None:
        for name, kind in ("cron", str), ("zone", str), ("overlap", bool), ("catch_up", bool):
            if not isinstance(getattr(self, name), kind):
                wanted = "a text" if kind is str else "true or false"
                raise errors.Invalid(f"{name}: expected {wanted}")

    def instants_after(self, moment_ms: int) -> Iterator[int]:
        """Raises Invalid, naming the field that is wrong."""
        try:
            zone = find_zone(self.zone)
        except ValueError as error:
            raise errors.Invalid(f"zone: {error}") from None
        fields = self._cron_fields()
        since = datetime.fromtimestamp(moment_ms // 60_000 * 60 - 1, zone)
        try:
            # The library minds clock changes only when it is given no seconds.
            seconds = sorted(CronSim(" ".join(fields), since).seconds)
            minutes = CronSim(" ".join(fields[-5:]), since)
        except CronSimError as error:
            raise errors.Invalid(f"cron: {str(error).lower()} in {self.cron!r}") from None
        moments = (1000 * (int(at.timestamp()) + second) for at in minutes for second in seconds)
        # In the hour that comes twice, the library may give that time's first coming, now past.
        return (moment for moment in moments if moment > moment_ms)

    def _cron_fields(self) -> list[str]:
        if len(self.cron) > _CRON_CHARACTERS:
            raise errors.Invalid(f"cron: longer than the limit of {_CRON_CHARACTERS:,} characters")
        fields = _SHORTHANDS.get(self.cron.strip().lower(), self.cron).split()
        if len(fields) not in (5, 6):
            wanted = "five fields (minute, hour, day of month, month, day of week)"
            raise errors.Invalid(f"cron: expected {wanted}, got {self.cron!r}")
        return fields

    def next_after(self, moment_ms: int) -> int | None:
        return next(self.instants_after(moment_ms), None)

    def latest(self, first_ms: int, now_ms: int) -> int:
        """The last instant up to now, given one that is due. Quick however long the outage was."""
        look_back_ms = 1_000
        while True:
            since_ms = max(now_ms - look_back_ms, first_ms)
            due = list(takewhile(lambda ms: ms <= now_ms, self.instants_after(since_ms)))
            if due or since_ms == first_ms:
                return due[-1] if due else first_ms
            look_back_ms *= 4


def instance_name(schedule: str, instant_ms: int) -> str:
    return f"{schedule}:{datetime.fromtimestamp(instant_ms // 1000, UTC):%Y-%m-%dT%H:%M:%SZ}"
