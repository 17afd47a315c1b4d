"""Run a plain program to its end: the hosts for `main`, which have no store behind them."""

import asyncio
import math
import sys
import uuid
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qoqivm import errors
from qoqivm.engine.environment import Environment, wall_clock_ms
from qoqivm.engine.failures import drawn
from qoqivm.engine.outing import Outing, Surroundings
from qoqivm.sched.journal import log_line
from qoqivm.sched.roots import revive, update_roots
from qoqivm.sched.scheduler import Halted, Scheduler
from qoqivm.sched.task import Call
from qoqivm.stdlib.flow import Retry
from qoqivm.vm import program as bytecode
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Image
from qoqivm.vm.snapshot import Roots, Saver, copies, restore
from qoqivm.vm.values import Closure, Value

Write = Callable[[str], object]


class Main(Outing):
    """A plain program. Its steps have keys and attempts as a flow's do, but nothing is kept."""

    plain_steps = False

    def __init__(
        self, image: Image, write: Write, args: Sequence[str] = (), caller: Main | None = None
    ) -> None:
        around = caller.surroundings if caller else Surroundings(Environment(), wall_clock_ms)
        super().__init__(image, around)
        self._write, self._args = write, list(args)
        self.key, self.attempt = str(uuid.uuid4()), 1
        self.plain_steps = caller is not None

    @property
    def args(self) -> list[str]:
        return self._args.copy()

    def write(self, text: str) -> None:
        self._write(text)

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None:
        print(log_line(level, message, fields), file=sys.stderr)

    async def carry_out(self, call: Call) -> Value:
        if call.native:
            return await super().carry_out(call)
        program = self.machine.image.program
        body = program.steps[call.name].body
        if body is None:
            raise Failure("argument", f"'{call.name}' is carried out by a queue: it needs a flow")
        return await self.run_step(program.functions[body], call)

    async def run_step(self, body: bytecode.Function | Closure, call: Call) -> Value:
        key, limit = str(uuid.uuid4()), self.limits.retries
        for attempt in range(1, limit + 1):
            step = Main(self.machine.image, self._write, self._args, caller=self)
            step.key, step.attempt = key, attempt
            try:
                returned = step.start(body, copies(call.arguments), math.inf)
                return returned.value if returned else await step.finish()
            except Retry as retry:
                await asyncio.sleep(retry.after_ms / 1000)
        raise Failure("argument", f"'{call.name}' asked to be run again {limit} times")


class StressedMain(Main):
    """Goes through a snapshot whenever it suspends, to show that a program cannot tell."""

    def between_turns(self) -> None:
        old, program = self.scheduler, self.machine.image.program
        if any(call.native for call in old.calls.values()):
            return
        roots: Roots = {0: (old.unheeded, old.returned)}
        old.changed = {*old.tasks, *(-number for number in old.calls)}
        part = Saver(program).save(roots, update_roots(old, roots))
        roots, _ = restore([part.data], program)
        new = self._scheduler = Scheduler(self.machine)
        new.last_task, new.counter, new.moment = old.last_task, old.counter, old.moment
        new.unheeded, new.returned = roots[0]
        revive(new, roots)
        # Calls under way are known to whoever carries them out by their old objects.
        for number, call in old.calls.items():
            call.task = new.calls[number].task
            new.calls[number] = call
            if call.task:
                call.task.call = call


def run_main(main: Main, function: bytecode.Function, arguments: list[Value]) -> Value:
    async def finish() -> Value:
        try:
            return await main.finish()
        finally:
            await main.surroundings.close()

    try:
        returned = main.start(function, arguments, math.inf)
        return returned.value if returned else _on_own_loop(finish())
    except Halted as halted:
        failure = halted.failure
    except Retry as retry:
        failure = Failure("argument", f"the step asked to be run again: {retry.reason}")
    text = drawn(failure, main.machine.image.program)
    raise errors.RunError(text, failure.code, failure.message, failure.at)


def _on_own_loop(work: Coroutine[Any, Any, Value]) -> Value:
    """The loop needs a thread of its own too, if the caller is inside a loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
