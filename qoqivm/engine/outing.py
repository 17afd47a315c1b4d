"""Run code that may reach the world: a step's body, or `main`. Nothing of it is ever stored."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Sequence
from time import perf_counter
from typing import Any, cast

from qoqivm.engine.alarm import Alarm
from qoqivm.engine.environment import Environment, Processor
from qoqivm.persist.database import Database, DatabaseError
from qoqivm.persist.records import Row
from qoqivm.sched.scheduler import Halted, Scheduler
from qoqivm.sched.task import MAIN, Call, Task
from qoqivm.sched.verdicts import require_all_heeded, require_way_forward
from qoqivm.stdlib.flow import Retry
from qoqivm.stdlib.world import Closable
from qoqivm.vm.failure import Escape, Failure
from qoqivm.vm.fiber import Frame, Returned, Stop
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine
from qoqivm.vm.program import Function
from qoqivm.vm.values import Closure, Value

log = logging.getLogger("qoqivm")


class Surroundings:
    """What all the outings of one engine, or of one plain program, share."""

    def __init__(self, environment: Environment, now_ms: Callable[[], int]) -> None:
        self.random_bytes = environment.random_bytes
        self.now_ms = now_ms
        self.processor = Processor(environment.slice_s)
        self.shared: dict[Hashable, Closable] = {}
        self.world_calls = 0  # under way now: while there are any, a trial is not at rest

    async def close(self) -> None:
        while self.shared:
            await self.shared.popitem()[1].close()


class Outing:
    """The host of its machine, and the World of its natives. Used once: `start`, then `finish`."""

    plain_steps = True  # a step called from a step is a plain call
    retry: Retry | None = None  # raised once the tasks have unwound

    def __init__(self, image: Image, surroundings: Surroundings) -> None:
        self.surroundings = surroundings
        self.machine = Machine(image, self, in_world=True)
        self._scheduler: Scheduler | None = None
        self._begun: tuple[list[Frame], Stop] | None = None
        self._owned: list[Callable[[], Awaitable[None]]] = []

    # What its subclasses decide.

    def write(self, text: str) -> None:
        raise NotImplementedError

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None:
        raise NotImplementedError

    def check_in(self) -> None:
        """Called before each call to the world and each time slice. Raises to end the outing."""

    async def may_go_out(self) -> None:
        """Awaited before each call to the world."""

    async def carry_out(self, call: Call) -> Value:
        assert call.native
        return await call.native.function(self, *call.arguments)

    def between_turns(self) -> None:
        """Called whenever no task can go on."""

    @property
    def args(self) -> list[str]:
        return []

    @property
    def row(self) -> Row:
        raise Failure("argument", "no instance is running: this is a plain program")

    def note_undo(self, step: str, argument: Value) -> None:
        """Only an instance is ever undone."""

    async def store(self) -> Database:
        raise DatabaseError("connection", "only a step of an instance has a store")

    # What natives ask of it.

    def now_ms(self) -> int:
        return self.surroundings.now_ms()

    def random_bytes(self, count: int) -> bytes:
        return self.surroundings.random_bytes(count)

    @property
    def limits(self) -> Limits:
        return self.machine.limits

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        self._owned.append(close)

    def shared[C: Closable](self, key: Hashable, make: Callable[[], C]) -> C:
        if key not in self.surroundings.shared:
            self.surroundings.shared[key] = make()
        return cast("C", self.surroundings.shared[key])

    @property
    def scheduler(self) -> Scheduler:
        """Made on demand, since most bodies return without a task, a wait or a pause."""
        if self._scheduler is None:
            self._scheduler = Scheduler(self.machine, plain_steps=self.plain_steps)
            self._scheduler.moment = self.now_ms()
        return self._scheduler

    # Running. `finish` raises Halted, or an Escape such as Retry.

    def start(
        self, function: Function | Closure, arguments: Sequence[Value], until_s: float
    ) -> Returned | None:
        """Run as far as needs no event loop. Without a result, `finish` must follow."""
        frames = [self.machine.enter(function, arguments)]
        stop = self.machine.run(frames, until_s)
        if type(stop) is Returned and self._scheduler is None:
            del self.machine.host  # no cycle is left for the collector
            return stop
        self._begun = frames, stop
        return None

    async def finish(self) -> Value:
        assert self._begun
        frames, stop = self._begun
        scheduler = self.scheduler
        scheduler.tasks = {MAIN: (main := Task(MAIN, frames)), **scheduler.tasks}
        scheduler.follow(main, stop)
        calls: dict[Call, asyncio.Task[None]] = {}
        try:
            return await self._drive(calls)
        except Halted as halted:
            if self.retry and halted.failure.kind == "retry":
                raise self.retry from None
            raise
        finally:
            await self._clean_up(list(calls.values()))
            self.scheduler.dispose()
            self.retry = None  # its traceback leads back here

    async def _drive(self, calls: dict[Call, asyncio.Task[None]]) -> Value:
        alarm, processor = Alarm(), self.surroundings.processor
        errors: list[BaseException] = []

        async def answer(call: Call) -> None:
            try:
                value = await self._outcome_of(call)
                self.scheduler.answer(call, self.now_ms(), value)
            except Exception as error:
                errors.append(error)
            del calls[call]
            alarm.ring()

        while True:
            self.scheduler.begin_turn()
            while self.scheduler.advance(perf_counter() + processor.slice_s):
                await processor.breathe()
                self.check_in()
            scheduler = self.scheduler
            while scheduler.asked:
                asked, scheduler.asked = scheduler.asked, []
                calls.update({call: asyncio.create_task(answer(call)) for call in asked})
            scheduler.abandoned.clear()
            if scheduler.returned and not scheduler.calls:
                require_all_heeded(scheduler)
                return scheduler.returned[0]
            require_way_forward(scheduler)
            self.between_turns()
            scheduler.changed.clear()
            timer = None if scheduler.returned else self.scheduler.timers.first()
            await alarm.sleep((timer.waitable[1] - self.now_ms()) / 1000 if timer else None)
            if errors:
                raise errors[0]

    async def _outcome_of(self, call: Call) -> Value:
        """The call's value, or the Failure that its task is to get."""
        await self.may_go_out()
        self.check_in()
        outside = bool(call.native and call.native.world)
        self.surroundings.world_calls += outside
        try:
            return await self.carry_out(call)
        except Failure as failure:
            return failure
        except Exception as error:
            if call.native is None or isinstance(error, Escape):
                raise
            log.exception("a native failed", extra={"native": call.name})
            return Failure("internal", f"{call.name}: {type(error).__name__}: {error}")
        finally:
            self.surroundings.world_calls -= outside

    async def _clean_up(self, calls: list[asyncio.Task[Any]]) -> None:
        for call in calls:
            call.cancel()
        self.surroundings.world_calls += 1
        try:
            await asyncio.gather(*calls, return_exceptions=True)
            while self._owned:
                await asyncio.gather(self._owned.pop()(), return_exceptions=True)
        finally:
            self.surroundings.world_calls -= 1
