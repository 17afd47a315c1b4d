"""What a trial runs on: the real engine, a store in memory, a virtual clock and one crash."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import ClassVar

from msgspec import Struct

from qoqivm.engine.attempt import Attempt
from qoqivm.engine.catalog import dump_once
from qoqivm.engine.deploying import deploy_program
from qoqivm.engine.engine import Engine
from qoqivm.engine.environment import Environment
from qoqivm.engine.lifecycle import stop_working
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.persist.records import Refused, StepState, Write, Written
from qoqivm.persist.sql_store import SqlStore
from qoqivm.queues.contract import APPLICATION_MISTAKE, Broken, Outcome
from qoqivm.queues.queue import Queue
from qoqivm.testing.loop import VirtualLoop
from qoqivm.vm.program import Program

Replacement = Callable[[Attempt], Awaitable[Outcome]]
_Call = tuple[int, int]  # an instance's key, and its number for the step
_FIRST_DELAY_MS = 1_000  # between an attempt that was given up and the next


class Crash(Struct, frozen=True):
    write: int  # counted from 1, over the instance and its children
    after: bool


class _StandIn(Queue):
    """A queue whose steps the trial replaces, if the flow gets as far as calling them."""

    def problems(self, program: Program) -> list[str]:
        return []


class Stage:
    """Until `begin`, its engine only stores what it is given."""

    _last_vetted: ClassVar[tuple[Program | None, str]] = None, ""  # and its version

    def __init__(
        self, program: Program, seed: bytes, output: Callable[[str], object], crash: Crash | None
    ) -> None:
        self.program, self.crash = program, crash
        self.loop = VirtualLoop()
        self.loop.busy = lambda: self.engine.core.surroundings.world_calls > 0
        self.replacements: dict[str, Replacement] = {}
        self.writes: list[str] = []  # what each was, in words
        self.calls = Counter[str]()  # by step, leaving out the runs that the crash cut short
        self.ran_again: list[str] = []
        self.waited_out = False  # the crash left an attempt whose time limit had to pass
        self.begun = False
        self._seed, self._output = seed, output
        self._random = random.Random(seed)
        self._database = MemoryDatabase(self.loop.now_ms, shared=False)
        self._runs = Counter[_Call]()
        self._open: dict[_Call, Attempt] = {}
        self._deadlines: dict[_Call, tuple[int, int]] = {}  # of open attempts, with their numbers
        self._finished: set[_Call] = set()
        self._crashed = False
        self._open_engine(room=0)
        self.loop.complete(self._deploy())

    async def _deploy(self) -> None:
        """Only the version's name is stored, or each trial would cost as much as its whole file."""
        core, program = self.engine.core, self.program
        vetted, version = Stage._last_vetted
        if vetted is not program:
            version = (await deploy_program(core, program, dry=True))["version"]
            Stage._last_vetted = program, version
        await core.store.deploy(version, program.entry, b"")
        await core.catalog.refresh()

    async def _bytecode(self, version: str) -> bytes:
        return dump_once(self.program)

    def _open_engine(self, room: int) -> None:
        environment = Environment(
            self._random.randbytes, intercept=self._intercept, poll_s=None, held_instances=room
        )
        queues = {step.queue: None for step in self.program.steps.values() if step.queue}
        store = self._database.store()
        write = store.write
        store.write = lambda each: self._write(write, each)  # type: ignore[method-assign, assignment]
        store.bytecode = self._bytecode  # type: ignore[method-assign]
        self.engine = Engine(
            store,
            queues=map(_StandIn, queues),
            output=lambda _, text: self._output(text),
            environment=environment,
        )
        self.loop.complete(self.engine.open())

    def begin(self) -> None:
        if not self.begun:
            self.loop.complete(self.engine.close())
            self.begun = True
            self._open_engine(room=1_000_000)
            self.advance()

    def advance(self, length_ms: int = 0) -> None:
        until_ms = self.loop.now_ms() + length_ms
        while True:
            self.loop.advance(max(until_ms - self.loop.now_ms(), 0))
            if not self._crashed:
                return
            self._recover()

    def close(self) -> None:
        if not self.loop.is_closed():
            self.loop.complete(kill(self.engine))
            self.loop.close()

    # Watching the engine.

    def _intercept(self, attempt: Attempt) -> Awaitable[Outcome] | None:
        step, call = attempt.step, (attempt.holder.row.key, attempt.row.number)
        self.calls[step.name] += 1
        self._runs[call] += 1
        self._open[call] = attempt
        # So that what a body draws does not depend on what was drawn before a crash.
        self._random.seed(f"{attempt.key} {self._runs[call]}")
        if call in self._finished or (step.settled and self._runs[call] > 1):
            self.ran_again.append(step.name)
        if step.name in self.replacements:
            return self.replacements[step.name](attempt)
        return _not_replaced() if step.queue else None

    async def _write(
        self, commit: Callable[[Write], Awaitable[Written | Refused]], write: Write
    ) -> Written | Refused:
        if not self.begun:
            return await commit(write)
        self.writes.append(_in_words(write))
        number = len(self.writes)
        if self._crashed or self.crash == Crash(number, after=False):
            await self._die()
        outcome = await commit(write)
        if isinstance(outcome, Written):
            self._note_committed(write, outcome.key)
        if self.crash == Crash(number, after=True):
            await self._die()
        return outcome

    def _note_committed(self, write: Write, key: int) -> None:
        answered = [row.number for row in write.steps if row.state == StepState.ANSWERED]
        self._finished.update((key, number) for number in [*write.finished, *answered])
        for number in [*write.finished, *(row.number for row in write.steps)]:
            self._open.pop((key, number), None)
            self._deadlines.pop((key, number), None)
        for row in write.steps:
            if row.state == StepState.OPEN:
                self._deadlines[key, row.number] = (row.attempt, row.due_ms)

    # The crash.

    async def _die(self) -> None:
        """From now on the engine writes nothing. It is replaced once the loop is at rest."""
        self._crashed = True
        self.loop.stop_clock()
        await asyncio.Future()

    def _recover(self) -> None:
        self.loop.complete(kill(self.engine))
        self._crashed = False
        for call, attempt in self._open.items():
            if not (attempt.kept or attempt.step.settled):
                self.calls[attempt.step.name] -= 1
                self._runs[call] -= 1
        self._open.clear()
        before = self._deadlines.copy()
        self._open_engine(room=1_000_000)
        # An attempt that the new engine has not closed is being waited out. A scenario cannot
        # know to let that time pass, so it is done here.
        if lingering := [ms for _, (_, ms) in before.items() & self._deadlines.items()]:
            self.waited_out = True
            self.loop.advance(max(lingering) + _FIRST_DELAY_MS - self.loop.now_ms())


async def kill(engine: Engine) -> None:
    """Stop an engine on a store in memory as `kill -9` would: nothing more is written."""
    assert isinstance(engine.store, SqlStore)
    engine.core.closing = True
    for task in engine.core.tasks:
        task.cancel()
    await engine.store.kill()
    await stop_working(engine.core)


async def _not_replaced() -> Outcome:
    return Broken(APPLICATION_MISTAKE, "a queue carries it out, so the trial must replace it")


def _in_words(write: Write) -> str:
    leaving = [row.name for row in write.steps if row.state == StepState.OPEN]
    if leaving:
        return f"the one before {', '.join(dict.fromkeys(leaving))} leaves"
    return f"the one that leaves it {write.status}"
