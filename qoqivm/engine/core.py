"""What the parts of a running engine share, and its ear for the store's hints."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from contextlib import ExitStack, suppress
from typing import Any

from msgspec import Struct, field

from qoqivm.engine.alarm import LongSleeps
from qoqivm.engine.catalog import Catalog
from qoqivm.engine.changes import Changes
from qoqivm.engine.environment import Environment
from qoqivm.engine.holder import Holder
from qoqivm.engine.outing import Surroundings
from qoqivm.engine.pump import Pump
from qoqivm.engine.release import Release
from qoqivm.engine.retries import LATE_CHARACTERS
from qoqivm.engine.schedules import Schedules
from qoqivm.engine.versions import Versions
from qoqivm.persist.records import SETTLED, Claim, Row, StepRow, Write
from qoqivm.persist.store import Store, StoreError
from qoqivm.queues.contract import Answered, Depot
from qoqivm.sched.journal import entries_to_bytes
from qoqivm.sched.portrait import shown
from qoqivm.vm.limits import Limits
from qoqivm.vm.program import Program
from qoqivm.vm.values import Value

log = logging.getLogger("qoqivm")


class Stats(Struct):
    started: int = 0
    writes: int = 0
    attempts: int = 0
    settled: Counter[str] = field(default_factory=Counter)


class Core:
    def __init__(
        self,
        store: Store,
        queues: Mapping[str, Depot],
        limits: Limits,
        environment: Environment,
        keep_ms: int,
        output: Callable[[str, str], object] | None,
    ) -> None:
        self.store, self.queues, self.limits = store, queues, limits
        self.environment, self.keep_ms = environment, keep_ms
        self.output = output or (lambda name, text: None)
        self.surroundings = Surroundings(environment, store.now_ms)
        self.catalog = Catalog(store, queues, self._release)
        self.versions = Versions(self)
        self.long_sleeps = LongSleeps()
        self.changes = Changes(self.long_sleeps)
        self.pump = Pump(self)
        self.schedules = Schedules(self)
        self.stats = Stats()
        self.holders: dict[int, Holder] = {}  # by key
        self.held_names: dict[str, Holder] = {}
        self.unborn: set[Holder] = set()
        self.held_bytes = 0  # of their snapshots
        self.alone = asyncio.Lock()  # had by the one suspect that is on probation
        self.closing = self.closed = False
        self.while_open = ExitStack()
        self.tasks: dict[asyncio.Task[None], None] = {}

    def _release(self, id: str, program: Program) -> Release:
        return Release(id, program, self.limits, self.environment, self.store.now_ms)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.get_running_loop().create_task(work)
        self.tasks[task] = None
        task.add_done_callback(self._task_ended)
        if self.closed:  # a request that was under way has brought it; the store lets go of it
            task.cancel()
        return task

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        del self.tasks[task]
        if not task.cancelled() and (error := task.exception()):
            log.error("a task of the engine failed", exc_info=error)

    # The instances that it holds.

    @property
    def room(self) -> int:
        if self.closing or self.held_bytes >= self.limits.held_bytes:
            return 0
        return max(self.environment.held_instances - len(self.holders) - len(self.unborn), 0)

    @property
    def crowded(self) -> bool:
        return self._over_half(len(self.holders), self.held_bytes)

    def _over_half(self, count: int, size_bytes: int) -> bool:
        too_many = 2 * count > self.environment.held_instances
        return too_many or 2 * size_bytes > self.limits.held_bytes

    def make_room(self) -> None:
        """Wake idle holders, which then see the crowd and let go.

        The latest go first, so that those at the head of a queue's line keep the queue busy.
        """
        count, size_bytes = len(self.holders), self.held_bytes
        for holder in reversed(self.holders.values()):
            if not self._over_half(count, size_bytes):
                return
            if holder.is_idle:
                holder.alarm.ring()
                count, size_bytes = count - 1, size_bytes - holder.size_bytes

    def take_up(self, claim: Claim) -> None:
        self.born(Holder(self, claim))

    def born(self, holder: Holder) -> None:
        self.unborn.discard(holder)
        self.holders[holder.row.key] = self.held_names[holder.row.name] = holder

    def wrote(self, holder: Holder, write: Write) -> None:
        row = holder.row
        self.stats.writes += 1
        if write.status in SETTLED and (write.stop or write.status != "stopped"):
            self.stats.settled[write.status] += 1
            self.changes.settled(row.name, row)
        elif write.replies:
            self.changes.settled(row.name)
        if self.changes.subscribers:
            self.changes.touched(row.name)

    def let_go(self, holder: Holder) -> None:
        holder.weigh(0)
        self.unborn.discard(holder)
        # A message may have brought it back, under a new holder, before this one was done.
        if self.holders.get(holder.row.key) is holder:
            del self.holders[holder.row.key]
        if self.held_names.get(holder.row.name) is holder:
            del self.held_names[holder.row.name]
        if self.pump.waits_for_room:
            self.pump.due(0)

    async def hand_in_answers(self, holder: Holder) -> None:
        """The instance was ended by hand, or is another daemon's now. It may still want these."""
        self.changes.settled(holder.row.name)
        steps = holder.steps
        for attempt in [*steps.closed, *steps.attempts.values()]:
            if type(outcome := attempt.afresh().outcome) is Answered:
                row = attempt.answered_row()
                if not await self.store.answer(holder.row.key, row, by_hand=False):
                    await self.note_late(holder.row, row, outcome.value)

    async def note(self, row: Row, kind: str, text: str) -> None:
        """Add to the history of an instance that this engine may not hold. Never fails."""
        with suppress(StoreError):
            await self.store.note(row.key, entries_to_bytes([(self.store.now_ms(), kind, text)]))
            self.changes.touched(row.name)

    async def note_late(self, row: Row, step: StepRow, value: Value) -> None:
        answer = shown(value, LATE_CHARACTERS)
        text = f"{step.name}, attempt {step.attempt}, answered late: {answer}"
        await self.note(row, "late", text)

    # The store's Listener.

    def due(self, at_ms: int) -> None:
        self.pump.due(at_ms)

    def behind(self, key: int) -> None:
        if holder := self.holders.get(key):
            holder.nudge()

    def changed(self, name: str) -> None:
        # A holder here tells of its own writes, and with the row, which saves a query.
        if name not in self.held_names:
            self.changes.settled(name)
            self.changes.touched(name)

    def deployed(self) -> None:
        self.pump.deployed()

    def lost(self) -> None:
        log.warning("the lease ran out; other daemons may have taken this one's instances")
        for holder in list(self.holders.values()):
            holder.task.cancel()
            self.let_go(holder)  # a task that has not begun will not do that itself
        self.pump.due(0)
