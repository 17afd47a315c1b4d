"""Waiting for tasks: one, task.all, task.settle and task.map.

Each keeps a cursor on the first item that has not succeeded, so a group costs time in proportion
to its size in whatever order its tasks end.
"""

from typing import TYPE_CHECKING

from qoqivm.sched import waking
from qoqivm.sched.case import Case, Gather
from qoqivm.sched.task import HEEDED, Task
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Closure, Struct, Value, Variant, err, is_err, ok, shape

if TYPE_CHECKING:
    from qoqivm.sched.scheduler import Scheduler

_ID, _OUTCOME, _AT = range(3)

_MAP_FIELDS = (
    *("id", "items", "work", "limit", "running"),
    *("values", "succeeded"),  # one for each item that has been started
    "cursor",
    *("failed", "failure"),  # the earliest item that has failed so far, and how
    "at",  # when an item last ended
    "given",
)
MAP = shape("std.task.Mapping", None, _MAP_FIELDS)
(_ITEMS, _WORK, _LIMIT, _RUNNING, _VALUES, _SUCCEEDED) = range(1, 7)
(_CURSOR, _FAILED, _FAILURE, _LAST_AT, _GIVEN) = range(7, 12)


def new_map(scheduler: Scheduler, items: list[Value], work: Closure, limit: int) -> Struct:
    if limit < 0:
        raise Failure("argument", f"the limit of task.map cannot be {limit}")
    id, at = -scheduler.count(), scheduler.moment
    return Struct(MAP, [id, items.copy(), work, limit, 0, [], [], 0, None, None, at, False])


def record_end(scheduler: Scheduler, task: Task, outcome: Variant) -> None:
    """Give an ended task's Result to its handle or its map, and tell whoever waits."""
    owner = task.owner
    assert owner is not None
    fields = owner.fields
    if task.item is None:
        fields[_OUTCOME:] = outcome, scheduler.moment
        heeded = task.marks & HEEDED
    else:
        _record_item(scheduler, fields, task.item, outcome)
        heeded = fields[_GIVEN]
    if is_err(outcome) and not heeded and outcome.fields[0].fields[0] != "cancelled":
        scheduler.unheeded.setdefault(str(fields[_ID]), outcome.fields[0])
        scheduler.touch_item(scheduler.unheeded, str(fields[_ID]))
    scheduler.touch(owner)
    waking.signal(scheduler, owner)


def _record_item(scheduler: Scheduler, fields: list[Value], item: int, outcome: Variant) -> None:
    fields[_RUNNING] -= 1
    fields[_LAST_AT] = scheduler.moment
    if is_err(outcome):
        if fields[_FAILED] is None or item < fields[_FAILED]:
            fields[_FAILED], fields[_FAILURE] = item, outcome.fields[0]
        return
    values, succeeded = fields[_VALUES], fields[_SUCCEEDED]
    values[item], succeeded[item] = outcome.fields[0], True
    scheduler.touch_item(values, item)
    scheduler.touch_item(succeeded, item)
    while fields[_CURSOR] < len(succeeded) and succeeded[fields[_CURSOR]]:
        fields[_CURSOR] += 1


def _heed(scheduler: Scheduler, id: int) -> None:
    if scheduler.unheeded and scheduler.unheeded.pop(str(id), None):
        scheduler.touch_item(scheduler.unheeded, str(id))


class Tasks(Case):
    """Stands in the line of the first task that it still needs."""

    __slots__ = ("at", "cursor")

    def prepare(self) -> None:
        self.cursor = self.at = 0
        self.line = self._needed()

    def _needed(self) -> Struct | None:
        _, gather, handles = self.waitable
        while self.cursor < len(handles):
            handle: Struct = handles[self.cursor]
            _, outcome, at = handle.fields
            if outcome is None:
                return handle
            self.at = max(self.at, at)
            if gather == Gather.ALL and is_err(outcome):
                break
            self.cursor += 1
        return None

    def ready_at(self) -> int | None:
        return None if self._needed() else self.at

    def notice(self) -> bool:
        if not super().notice():
            self.leave()
            self.line = self._needed()
            self.listen()
        return True

    def take(self) -> Value:
        _, gather, handles = self.waitable
        for handle in handles:
            id = handle.fields[_ID]
            _heed(self.scheduler, id)
            if running := self.scheduler.tasks.get(id):
                running.marks |= HEEDED
                self.scheduler.changed.add(id)
        outcomes = [handle.fields[_OUTCOME] for handle in handles]
        if gather == Gather.SETTLE:
            return outcomes
        if gather == Gather.ONE or self.cursor < len(handles):
            return outcomes[0 if gather == Gather.ONE else self.cursor]
        return ok([outcome.fields[0] for outcome in outcomes])

    def describe(self) -> str:
        ids = [h.fields[_ID] for h in self.waitable[2] if h.fields[_OUTCOME] is None]
        more = f" and {len(ids) - 5:,} more" if len(ids) > 5 else ""
        return f"task{'s' * (len(ids) > 1)} {', '.join(map(str, ids[:5]))}{more}"


class Mapping(Case):
    """Starts items only while it is waited for, so a map that has lost a race starts no more."""

    __slots__ = ()

    def prepare(self) -> None:
        self.line = self.waitable[1]

    def ready_at(self) -> int | None:
        fields = self.waitable[1].fields
        end = len(fields[_ITEMS]) if fields[_FAILED] is None else fields[_FAILED]
        return int(fields[_LAST_AT]) if fields[_CURSOR] == end else None

    def listen(self) -> None:
        super().listen()
        self._start_items()

    def notice(self) -> bool:
        if super().notice():
            return True
        self._start_items()
        return False

    def _start_items(self) -> None:
        scheduler, state = self.scheduler, self.waitable[1]
        fields = state.fields
        items, values, succeeded = fields[_ITEMS], fields[_VALUES], fields[_SUCCEEDED]
        limit = fields[_LIMIT] or len(items)
        while fields[_FAILED] is None and len(values) < len(items) and fields[_RUNNING] < limit:
            try:
                scheduler.spawn(fields[_WORK], [items[len(values)]], state, len(values))
            except Failure as too_many:
                scheduler.halt(self.task, too_many)
                return
            fields[_RUNNING] += 1
            values.append(None)
            succeeded.append(False)
            scheduler.touch_item(values, -1)
            scheduler.touch_item(succeeded, -1)
            scheduler.touch(state)

    def take(self) -> Value:
        state = self.waitable[1]
        fields = state.fields
        fields[_GIVEN] = True
        self.scheduler.touch(state)
        _heed(self.scheduler, fields[_ID])
        return ok(fields[_VALUES].copy()) if fields[_FAILED] is None else err(fields[_FAILURE])

    def describe(self) -> str:
        fields = self.waitable[1].fields
        ended = len(fields[_VALUES]) - fields[_RUNNING]
        return f"task.map ({ended:,} of {len(fields[_ITEMS]):,} items have ended)"
