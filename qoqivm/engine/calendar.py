"""A schedule's plan, and the instants at which it falls due.

Clock changes are treated as Debian's cron treats them: a daily time that is skipped falls due
right after the change, and one that comes twice falls due once.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

from msgspec import Struct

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

    def instants_after(self, moment_ms: int) -> Iterator[int]:
        """Raises Invalid, naming the field that is wrong."""
        from cronsim import CronSim, CronSimError

        try:
            zone = find_zone(self.zone)
        except ValueError as error:
            raise errors.Invalid(f"zone: {error}") from None
        if len(self.cron) > _CRON_CHARACTERS:
            raise errors.Invalid(f"cron: longer than the limit of {_CRON_CHARACTERS:,} characters")
        expression = _SHORTHANDS.get(self.cron.strip().lower(), self.cron)
        try:
            instants = CronSim(expression, datetime.fromtimestamp(moment_ms // 1000, zone))
        except (CronSimError, ValueError) as error:
            raise errors.Invalid(f"cron: {str(error).lower()} in {self.cron!r}") from None
        # In the hour that comes twice, the library may give that time's first coming, now past.
        moments = (int(instant.timestamp()) * 1000 for instant in instants)
        return (moment for moment in moments if moment > moment_ms)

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
