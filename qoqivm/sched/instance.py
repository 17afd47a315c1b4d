"""One instance in memory: its tasks, and what a flow has beyond them.

It does no I/O. The engine hands in news and answers, runs a turn, and takes from it a snapshot,
effects and calls. If the turn fails, the whole object is thrown away.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from qoqivm.persist.records import Cancel, News, Row, Status
from qoqivm.sched import identity, waking
from qoqivm.sched.case import Kind
from qoqivm.sched.effects import Effects
from qoqivm.sched.ending import CHILDREN_WATCH, Children, declared_undo, wind_down
from qoqivm.sched.inboxes import Mailbox
from qoqivm.sched.journal import Journal
from qoqivm.sched.needs import Lookup, Need
from qoqivm.sched.roots import HEADER, revive, update_roots
from qoqivm.sched.scheduler import Halted, Scheduler
from qoqivm.sched.task import MAIN, Call, Task
from qoqivm.sched.verdicts import require_way_forward
from qoqivm.sched.watches import Instances
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Image, Machine
from qoqivm.vm.program import Flow
from qoqivm.vm.snapshot import Part, Roots, Saver, pack
from qoqivm.vm.unwind import locate
from qoqivm.vm.values import Struct, Value, is_err


class Instance:
    """Also the host of its own machine, which is how natives reach it."""

    def __init__(self, image: Image, flow: Flow, row: Row, seed: bytes, journal: Journal) -> None:
        self.flow = flow
        self.row = row
        self.seed = seed
        self.note, self.write, self.log = journal.note, journal.write, journal.log
        self._clock: Callable[[], int] = journal.now_ms
        self.machine = Machine(image, self)
        self.scheduler = Scheduler(self.machine, durable=True)
        self.saver = Saver(image.program)
        self.roots: Roots = {}
        self.effects = Effects()
        # The snapshot's header.
        self.clock_ms = 0
        self.draws = 0
        self.undos: list[tuple[str, Value]] = []
        self.children = Children.NONE_ALIVE
        self.heard = False  # a task was given the cancellation's reason
        self.cancelled: str | None = None  # the reason, once it is undoing because of that
        self._saved_rest: tuple[Value, ...] = ()
        # What the store has told.
        self.seen = 0
        self.cancel: Cancel | None = None
        self.resumed: str | None = None
        self.taken_names: Mapping[str, str] = {}  # by which flow, as far as is known
        self.mailboxes: dict[str, Mailbox] = {}
        self.ended: Status | None = None

    def now_ms(self) -> int:
        self.clock_ms = max(self.clock_ms, self._clock())
        return self.clock_ms

    def random_bytes(self, count: int) -> bytes:
        self.draws += 1
        return identity.random_bytes(self.seed, self.draws, count)

    def mailbox(self, name: str) -> Mailbox:
        if name not in self.mailboxes:
            self.mailboxes[name] = Mailbox(self, name)
        return self.mailboxes[name]

    @property
    def undoing(self) -> bool:
        returned = self.scheduler.returned
        return self.cancelled is not None or (returned is not None and is_err(returned[0]))

    # In and out of a snapshot.

    def begin(self, fields: Struct) -> None:
        self.scheduler.moment = self.row.created_ms
        run = self.machine.image.program.functions[self.flow.run]
        self.scheduler.begin(Task(MAIN, [self.machine.enter(run, [fields])]))

    def restore(self, roots: Roots, saver: Saver) -> None:
        scheduler = self.scheduler
        self.roots, self.saver, self.machine.touched = roots, saver, saver.touched
        self.clock_ms, scheduler.counter, *rest = roots[HEADER]
        if rest:
            scheduler.last_task, self.draws, self.children, self.heard = rest[:4]
            self.undos, scheduler.unheeded, scheduler.returned, self.cancelled = rest[4:]
        revive(scheduler, roots)
        self._saved_rest = self._header_rest()

    @property
    def changed(self) -> bool:
        """Whether it differs from its last snapshot."""
        return bool(self.scheduler.changed) or self._header_rest() != self._saved_rest

    def _header_rest(self) -> tuple[Value, ...]:
        scheduler = self.scheduler
        return (
            scheduler.last_task,
            self.draws,
            self.children,
            self.heard,
            self.undos,
            scheduler.unheeded,
            scheduler.returned,
            self.cancelled,
        )

    def save(self, now_ms: int) -> Part:
        scheduler, limit = self.scheduler, self.machine.limits.snapshot_bytes
        rest = self._saved_rest = self._header_rest()
        if now_ms > self.clock_ms:
            self.clock_ms = now_ms
        header = (self.clock_ms, scheduler.counter)
        self.roots[HEADER] = header if rest == _USUAL else header + rest
        changed = update_roots(scheduler, self.roots)
        changed.add(HEADER)
        part = self.saver.save(self.roots, changed)
        if self.saver.size_bytes > limit:
            part = self.saver.save(self.roots, changed, whole=True)  # leaves out the garbage
            if (size := self.saver.size_bytes) > limit:
                problem = f"the snapshot is {size:,} bytes, over the limit of {limit:,}"
                raise Halted(Failure("size", problem))
        if self.saver.size_bytes > self.machine.limits.value_bytes:  # which holds the arguments
            for call in scheduler.asked:
                self._weigh_arguments(call)
        self.machine.touched = self.saver.touched
        return part

    def _weigh_arguments(self, call: Call) -> None:
        size, limit = len(pack(call.arguments)), self.machine.limits.value_bytes
        if size > limit:
            excess = f"{size:,} bytes is over the limit of {limit:,}"
            failure = Failure("size", f"the arguments of '{call.name}': {excess}")
            if call.task:
                locate(failure, call.task.frames, self.machine.image.program)
            raise Halted(failure, call.task)

    def dispose(self) -> None:
        """Break its cycles, so that it is freed now: the collector would cost a sixth of a run."""
        self.scheduler.dispose()
        self.mailboxes.clear()

    # What the engine hands in.

    def hear(self, news: News) -> None:
        scheduler = self.scheduler
        self.seen, scheduler.horizon = news.seen, news.now_ms
        for mailbox in self.mailboxes.values():
            if mailbox.line in scheduler.lines:
                mailbox.ask()
        for number, fired_ms in news.fired:
            if number == CHILDREN_WATCH:
                self.children = Children.NONE_ALIVE
            elif watcher := self._watcher(number):
                scheduler.needs.append(watcher.lookup(fired_ms))
        if news.cancel and news.cancel != self.cancel:
            self.cancel = news.cancel
            if news.cancel.now or not self.flow.listens:
                self.abort()
            else:
                waking.expect(scheduler, news.cancel.at_ms, Kind.CANCELLATION)

    def _watcher(self, number: int) -> Instances | None:
        line = self.scheduler.lines.get((Kind.INSTANCES, number))
        return cast("Instances", next(iter(line))) if line else None

    def learn(self, lookup: Lookup, rows: Mapping[str, Row]) -> None:
        if watcher := self._watcher(lookup.watch):
            watcher.learn(rows, lookup.fired_ms)

    def answer(
        self, call: Call, at_ms: int, value: Value, undos: Sequence[tuple[str, Value]]
    ) -> None:
        """Take in a step's answer. Its undos count whatever has become of its task."""
        step = self.machine.image.program.steps[call.name]
        if step.notes_undo and not call.is_undo:
            declared = declared_undo(step, value)
            for undo in [*undos, declared] if declared else undos:
                self.note_undo(*undo)
        self.effects.finished.append(call.number)
        self.scheduler.answer(call, at_ms, value)

    def forget(self, call: Call) -> None:
        self.effects.finished.append(call.number)
        self.scheduler.forget(call)

    def note_undo(self, step: str, argument: Value) -> None:
        self.undos.append((step, argument))
        self.scheduler.touch_item(self.undos, -1)

    @property
    def ignores_cancel(self) -> bool:
        """It was cancelled, and has not listened so far."""
        return self.cancel is not None and not (self.heard or self.undoing)

    def abort(self) -> None:
        """Cancel it as a flow that does not listen is cancelled."""
        assert self.cancel
        if not self.undoing:
            self.cancelled = self.cancel.reason
            self.note("cancel", f"cancelled: {self.cancelled}")
            self.scheduler.drop_tasks()

    # A turn: `scheduler.begin_turn()`, then `advance` until it needs nothing.

    def advance(self, until_s: float) -> Need | None:
        """Raises Halted. Afterwards `ended` says whether that was the last turn."""
        scheduler = self.scheduler
        if need := scheduler.advance(until_s):
            return need
        if scheduler.returned is None and self.cancelled is None:
            require_way_forward(scheduler)
        else:
            self.ended = wind_down(self)
        return None

    def next_timer_ms(self) -> int | None:
        """When it next has something to do by itself."""
        scheduler = self.scheduler
        if scheduler.ready:
            return 0
        timer = scheduler.timers.first()
        return timer.waitable[1] if timer and scheduler.returned is None else None


# The rest of a header that is left out, because most instances never change it.
_USUAL: tuple[Value, ...] = (MAIN, 0, Children.NONE_ALIVE, False, [], {}, None, None)
