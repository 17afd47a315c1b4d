"""Run the tasks of one instance, one step's body or one plain program.

Ready tasks run in the order in which they became ready. When none is, whatever happened outside
is let in one thing at a time, oldest first, and `moment` moves to the time of each. So tasks see
an hour's outage unfold in the order it would have had, and a race goes to what happened first.
"""

import heapq
from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from time import perf_counter

from qoqivm.sched import groups, parking, waking
from qoqivm.sched.case import Case
from qoqivm.sched.needs import Breathe, Need, Refresh
from qoqivm.sched.task import CANCEL_ASKED, CANCEL_THROWN, HANDLE, MAIN, Call, Task
from qoqivm.sched.timers import Timers
from qoqivm.vm.failure import FATAL, Failure
from qoqivm.vm.fiber import Calling, Failed, Paused, Returned, Stepping, Stop, Waiting
from qoqivm.vm.machine import Machine
from qoqivm.vm.snapshot import copies
from qoqivm.vm.unwind import locate
from qoqivm.vm.values import Closure, Struct, Value, err, is_err, ok


class Halted(Exception):
    """The run cannot go on. Its tasks stand where they were, for a person to look at."""

    def __init__(self, failure: Failure, task: Task | None = None, kind: str = "failure") -> None:
        super().__init__(failure.message)
        self.failure = failure
        self.task = task
        self.kind = kind  # what resuming it will have acknowledged


class Scheduler:
    """`durable` is for a flow. `plain_steps` is for a step's body, where a step is a plain call."""

    def __init__(self, machine: Machine, durable: bool = False, plain_steps: bool = False) -> None:
        self.machine = machine
        self.durable = durable
        self.plain_steps = plain_steps
        self.tasks: dict[int, Task] = {}
        self.calls: dict[int, Call] = {}
        self.unheeded: dict[str, Value] = {}  # failures that nobody has waited for, by task
        self.last_task = MAIN
        self.counter = 0  # numbers calls and watches, and orders tasks
        self.returned: tuple[Value] | None = None  # what the main task gave
        # The rest is rebuilt from the above when a snapshot is restored.
        self.ready: deque[Task] = deque()
        self.lines: dict[Hashable, OrderedDict[Case, None]] = {}
        self.timers = Timers()
        self.arrivals: list[tuple[int, int, Hashable, Value]] = []
        self.moment = 0
        self.horizon = waking.NEVER  # all that the store had by this time is known
        self.needs: list[Need] = []
        self.undecided: list[Task] = []  # parked only until the needs are met
        self.halted: Halted | None = None
        self.turn_began = 0
        self.pressed = False  # the turn should end soon: timers begun in it wait for the next
        self.staged = False
        # For whoever drives it: calls to carry out or to give up, and roots to save.
        self.asked: list[Call] = []
        self.abandoned: list[Call] = []
        self.changed: set[int] = set()
        self.began_waiting = False  # for a time or the outside; a crash must not restart a timer

    def count(self) -> int:
        self.counter += 1
        return self.counter

    def touch(self, container: object) -> None:
        if self.machine.touched is not None:
            self.machine.touched[id(container)] = container

    def touch_item(self, container: object, key: int | str) -> None:
        if self.machine.touched is not None:
            self.machine.touched[id(container), key] = container

    # Running.

    def begin_turn(self) -> None:
        self.turn_began = self.counter
        self.pressed = self.staged = False

    def advance(self, until_s: float) -> Need | None:
        """Run until nothing can go on, or until something is needed. Raises Halted."""
        ready, machine = self.ready, self.machine
        while True:
            if self.halted:
                raise self.halted
            if self.needs:
                return self.needs.pop()
            if self.undecided:
                parking.decide_undecided(self)
            elif ready and not self.staged:
                task = ready.popleft()
                cleanup = not self.durable or task.id != MAIN
                self.changed.add(task.id)
                self.follow(task, machine.run(task.frames, until_s, cleanup))
                if perf_counter() >= until_s:
                    self.needs.append(Breathe())
            elif not ((self.arrivals or self.timers.live) and self._let_next_in()):
                return None

    def _let_next_in(self) -> bool:
        timer = self.timers.first() if self.timers.live and self.returned is None else None
        # A loop of short timers must not keep the turn from ending while calls wait to leave.
        if timer and (timer.task.order <= self.turn_began or not (self.calls or self.pressed)):
            end_ms = timer.waitable[1]
            first = not self.arrivals or end_ms < self.arrivals[0][0]
            if first and end_ms <= self.machine.host.now_ms():
                if end_ms > self.horizon and any(c.outside for c in timer.task.cases or ()):
                    self.needs.append(Refresh())
                else:
                    self.moment = max(self.moment, end_ms)
                    waking.decide(self, timer.task)
                return True
        if not self.arrivals:
            return False
        at_ms, _, target, value = heapq.heappop(self.arrivals)
        self.moment = max(self.moment, at_ms)
        if type(target) is not Call:
            waking.signal(self, target)
        else:
            del self.calls[target.number]
            self.changed.add(-target.number)
            if task := target.task:
                task.call = None
                self.resume(task, value)
        return True

    def follow(self, task: Task, stop: Stop) -> None:
        """Do what a task has stopped for."""
        if type(stop) is Stepping and not task.marks & CANCEL_ASKED:
            self._step(task, stop)
        elif type(stop) is Returned:
            self._end(task, stop.value, None)
        elif type(stop) is Failed:
            self._end(task, None, stop.failure)
        elif type(stop) is Paused:
            self.ready.appendleft(task)
        elif task.marks & CANCEL_ASKED:
            self._throw_cancellation(task)
        elif type(stop) is Waiting:
            parking.wait(self, task, stop.waitables)
        elif type(stop) is Calling:
            self.ask(stop.native.name, stop.arguments, task).native = stop.native
        else:
            self.ready.appendleft(task)
            self.staged = len(self.tasks) == 1 and not self.calls

    # Tasks.

    def begin(self, task: Task) -> None:
        self.tasks[task.id] = task
        self._make_ready(task)

    def spawn(
        self, work: Closure, arguments: Sequence[Value], owner: Struct | None, item: int | None
    ) -> Struct:
        """Start a task. Without an owner, it gets a handle."""
        limit = self.machine.limits.tasks
        if len(self.tasks) > limit:
            raise Failure("size", f"{limit + 1:,} tasks at once is over the limit of {limit:,}")
        self.last_task += 1
        owner = owner or Struct(HANDLE, [self.last_task, None, 0])
        self.begin(Task(self.last_task, [self.machine.enter(work, arguments)], owner, item))
        return owner

    def cancel(self, task: Task) -> None:
        if task.marks & CANCEL_THROWN:
            return
        task.marks |= CANCEL_ASKED
        self.changed.add(task.id)
        if task.cases or task.call:
            waking.release(self, task)
            self._throw_cancellation(task)

    def drop_tasks(self) -> None:
        """Forget every task where it stands, running no `defer`."""
        for task in self.tasks.values():
            waking.release(self, task)
        self.changed.update(self.tasks)
        self.tasks.clear()
        self.ready.clear()
        self.staged = False

    def dispose(self) -> None:
        """Break its cycles, and its machine's. Neither can be used afterwards.

        It follows a fault too, so it must not rely on each task being in the lines that it names.
        """
        for task in self.tasks.values():
            task.cases = task.call = None
        self.tasks.clear()
        self.ready.clear()
        self.lines.clear()
        del self.machine.host, self.timers, self.halted

    def halt(self, task: Task, failure: Failure) -> None:
        """Stop everything. Raised by `advance`, since this may be called from within a native."""
        if not failure.at:
            locate(failure, task.frames, self.machine.image.program)
        self.halted = self.halted or Halted(failure, task)

    def _make_ready(self, task: Task) -> None:
        task.order = self.counter = self.counter + 1
        self.changed.add(task.id)
        self.ready.append(task)

    def resume(self, task: Task, value: Value) -> None:
        if type(value) is not Failure:
            task.frames[-1].stack.append(value)
        elif failed := self.machine.throw(task.frames, value, not self.durable or task.id != MAIN):
            self._end(task, None, failed.failure)
            return
        self._make_ready(task)

    def _throw_cancellation(self, task: Task) -> None:
        task.marks ^= CANCEL_ASKED | CANCEL_THROWN
        self.resume(task, Failure("cancelled", "the task was cancelled"))

    def _end(self, task: Task, value: Value, failure: Failure | None) -> None:
        if failure and (task.id == MAIN or failure.kind in FATAL or failure.kind == "retry"):
            self.halt(task, failure)
            return
        del self.tasks[task.id]
        self.changed.add(task.id)
        if task.id != MAIN:
            groups.record_end(self, task, err(failure.as_value()) if failure else ok(value))
            return
        self.returned = (value,)
        if self.durable and is_err(value):
            self.drop_tasks()

    # Calls.

    def _step(self, task: Task, stop: Stepping) -> None:
        step, machine = stop.step, self.machine
        if not self.plain_steps:
            self.ask(step.name, copies(stop.arguments), task)
        elif step.body is None:
            problem = f"'{step.name}' is carried out by a queue, so only a flow can call it"
            self.resume(task, Failure("argument", problem))
        elif len(task.frames) >= machine.limits.call_depth:
            problem = f"calls are nested over the limit of {machine.limits.call_depth:,}"
            self.resume(task, Failure("depth", problem))
        else:
            body = machine.image.program.functions[step.body]
            task.frames.append(machine.enter(body, stop.arguments))
            self.ready.appendleft(task)

    def ask(self, name: str, arguments: list[Value], task: Task | None) -> Call:
        number = self.count()
        call = self.calls[number] = Call(number, name, arguments, task)
        if task:
            task.call = call
        self.asked.append(call)
        self.changed.add(-number)
        return call

    def answer(self, call: Call, at_ms: int, value: Value) -> None:
        """Hand in a call's result, or the Failure that it raised."""
        heapq.heappush(self.arrivals, (at_ms, self.count(), call, value))

    def forget(self, call: Call) -> None:
        """Drop a call that is not wanted and will have no answer."""
        del self.calls[call.number]
        self.changed.add(-call.number)
