"""Waiting for other instances: one, task.all, task.settle, flow.select and flow.join.

The store watches the whole set and wakes the instance once. What the wait gives is then read in
one query, and if the set no longer bears it out (a member was resumed), the watch is set again.
"""

from collections.abc import Collection, Mapping, Sequence

from qoqivm.persist.records import ENDED, SETTLED, Row, Watch, WatchMode
from qoqivm.sched import waking
from qoqivm.sched.case import Gather, Kind
from qoqivm.sched.inboxes import OutsideCase
from qoqivm.sched.needs import Lookup
from qoqivm.vm.failure import Failure
from qoqivm.vm.snapshot import unpack
from qoqivm.vm.values import Struct, Value, err, ok, shape

INSTANCE = shape("std.flow.Instance", None, ("name",))
CANCELLED = shape("std.flow.Cancelled", None, ("reason",))

_MODES = {
    Gather.ONE: WatchMode.ALL_ENDED,
    Gather.ALL: WatchMode.ALL_ENDED_OR_ANY_CANCELLED,
    Gather.SETTLE: WatchMode.ALL_ENDED,
    Gather.SELECT: WatchMode.ANY_SETTLED,
    Gather.JOIN: WatchMode.ALL_SETTLED,
}
_PENDING = sentinel("_PENDING")


def listed(names: Collection[str]) -> str:
    """The first few names and a count."""
    shown = ", ".join(f"'{name}'" for name, _ in zip(names, range(5), strict=False))
    return shown if len(names) <= 5 else f"{shown} and {len(names) - 5:,} more"


def unknown_names(names: Sequence[str], found: Collection[str]) -> str | None:
    missing = dict.fromkeys(name for name in names if name not in found)
    if len(missing) > 1:
        return f"{len(missing):,} of the instances do not exist: {listed(missing)}"
    return f"there is no instance named {listed(missing)}" if missing else None


def first_settled(names: Sequence[str], rows: Mapping[str, Row]) -> str | None:
    settled = (name for name in names if rows[name].status in SETTLED)
    return min(settled, key=lambda name: rows[name].updated_ms, default=None)


class Instances(OutsideCase):
    __slots__ = ("at", "outcome")

    def prepare(self) -> None:
        self.at = 0
        self.outcome: Value = _PENDING
        if not self.names:
            self.outcome = self._judge({})
        elif len(self.waitable) == 3:  # else it is restored, and its watch is in the store
            self.waitable += (self.scheduler.count(),)
            self.at = -1
        self.line = (Kind.INSTANCES, self.waitable[-1] if self.names else 0)

    @property
    def names(self) -> list[str]:
        names: list[str] = self.waitable[2]
        return names

    def listen(self) -> None:
        super().listen()
        if self.at == -1:
            self._watch(self.names)

    def leave(self) -> None:
        super().leave()
        if self.names:
            self.instance.effects.drop_watch(self.waitable[3])

    def _watch(self, names: Sequence[str]) -> None:
        number, mode = self.waitable[3], _MODES[self.waitable[1]]
        self.instance.effects.watches[number] = Watch(number, mode, list(dict.fromkeys(names)))
        self.scheduler.pressed = True  # no timer may beat it before the store has had a look

    def lookup(self, fired_ms: int) -> Lookup:
        results = self.waitable[1] not in (Gather.SELECT, Gather.JOIN)
        return Lookup(self.waitable[3], fired_ms, self.names, results)

    def learn(self, rows: Mapping[str, Row], fired_ms: int) -> None:
        unknown = unknown_names(self.names, rows)
        self.outcome = Failure("argument", unknown) if unknown else self._judge(rows)
        if self.outcome is not _PENDING:
            self.at = fired_ms
            waking.expect(self.scheduler, fired_ms, self.line)

    def _judge(self, rows: Mapping[str, Row]) -> Value:
        """What the wait gives; or, having set the watch again, that it is still pending."""
        gather, names = self.waitable[1], self.names
        if gather == Gather.SELECT:
            return first_settled(names, rows) or self._again(names)
        if gather == Gather.JOIN:
            unsettled = any(rows[name].status not in SETTLED for name in names)
            return self._again(names) if unsettled else None
        if gather == Gather.ALL:  # those after the first cancelled one no longer matter
            cuts = (i for i, name in enumerate(names) if rows[name].cancelled is not None)
            names = names[: next(cuts, len(names)) + 1]
        if live := [name for name in names if rows[name].status not in ENDED]:
            return self._again(live)
        outcomes = [_outcome(rows[name]) for name in names]
        if gather == Gather.SETTLE:
            return outcomes
        if gather == Gather.ONE or (names and rows[names[-1]].cancelled is not None):
            return outcomes[-1]
        return ok([outcome.fields[0] for outcome in outcomes])

    def _again(self, names: Sequence[str]) -> object:
        self._watch(names)
        return _PENDING

    def ready_at(self) -> int | None:
        happened = self.outcome is not _PENDING and self.at <= self.scheduler.moment
        return self.at if happened else None

    def take(self) -> Value:
        if isinstance(self.outcome, Failure):
            raise self.outcome
        return self.outcome

    def describe(self) -> str:
        if len(self.names) == 1:
            return f"the instance {listed(self.names)}"
        how_many = "one" if self.waitable[1] == Gather.SELECT else "all"
        return f"{how_many} of the instances {listed(self.names)}"


def _outcome(row: Row) -> Value:
    if row.cancelled is not None:
        return err(Struct(CANCELLED, [row.cancelled]))
    assert row.result is not None
    return ok(unpack(row.result))
