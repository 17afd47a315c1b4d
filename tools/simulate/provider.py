"""The world that steps reach. It never gives the same answer twice, so a second run shows."""

import asyncio
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.body import Body
from qoqivm.queues.contract import Again, Answered, Later, NotSent, Outcome, Request, Unanswered
from qoqivm.queues.depot import GatedDepot
from qoqivm.queues.pace import Pace
from qoqivm.stdlib import find_native
from qoqivm.vm.machine import Machine
from qoqivm.vm.natives import Native
from qoqivm.vm.program import Program
from qoqivm.vm.values import DONE, Value, Variant, ok

if TYPE_CHECKING:
    from tools.simulate.run import Run

_UNDOS = {"release", "repay"}
_MAY_RETRY = {"retrying", "book", "queued", *_UNDOS}
_LATE_S = 2.5  # past every step's limit


def _serve(run: Run, key: str, attempt: int) -> tuple[str, float]:
    """What the provider says, and after how many seconds."""
    step, faults = run.audit.step_of(key), run.faults
    order = None
    if step in _MAY_RETRY and faults.strikes("retry"):
        order = "retry"
    elif step in _UNDOS and faults.strikes("refused undo"):
        order = "refuse"
    elif not step.startswith("queued") and faults.strikes("broken step"):
        order = "break"
    late = step != "quick" and faults.strikes("late answer")
    answer = run.audit.ran(key, attempt, order, late)
    return answer, _LATE_S if late else run.random.choice([0, 0, 0.002, 0.03, 0.3])


def _serve_body(body: Body, key: str) -> tuple[str, float]:
    daemon = asyncio.get_running_loop().daemon
    if daemon.process.dead:
        return "unheard", 0
    served = _serve(daemon.run, key, body.attempt)
    if daemon.run.faults.strikes("crash in a step"):
        daemon.crash()
    return served


def _at_once(machine: Machine, key: str) -> str:
    return _serve_body(machine.host, key)[0]


async def _in_time(body: Body, key: str) -> Value:
    answer, delay_s = _serve_body(body, key)
    if delay_s:
        await asyncio.sleep(delay_s)
    return ok(answer)


_NATIVES = {
    "os.env": Native("os.env", _at_once, takes_machine=True, world=True),
    "io.readFile": Native("io.readFile", _in_time, awaited=True, world=True),
}


def native(name: str) -> Native:
    return _NATIVES.get(name) or find_native(name)


class Application(GatedDepot):
    """A queue in another process: what it was sent goes on when the daemon dies."""

    name, remote = "app", True

    def __init__(self, run: Run) -> None:
        super().__init__(self.name, Pace(run.concurrency, None))
        self._run = run

    def depot(self) -> Application:
        return self

    def problems(self, program: Program) -> list[str]:
        return []

    async def deliver(self, request: Request) -> Outcome:
        run, step = self._run, request.current
        await asyncio.get_running_loop().daemon.if_alive()
        if run.faults.strikes("queue down"):
            return NotSent("no connection")
        answer, delay_s = _serve(run, step.key, step.attempt)
        later = answer != "retry" and run.random.random() < 0.5
        if later:
            # It may overtake the word that it will come.
            run.client(self._answer(step.key, step.attempt, step.token, answer), delay_s)
            delay_s = run.random.choice([0, 0.01])
        await asyncio.sleep(delay_s)
        if run.faults.strikes("cut request"):
            return Unanswered("the connection was cut")
        if answer == "retry":
            return Again("as ordered", 100)
        if later:
            return Later()
        return Answered(Variant(DONE, (answer,)) if request.step.settled else answer)

    async def _answer(self, key: str, attempt: int, token: str, answer: str) -> None:
        run = self._run
        for _ in range(1 + run.faults.strikes("duplicate")):
            try:
                await run.request(lambda engine: engine.answer_attempt(key, attempt, token, answer))
            except errors.TooLate:
                continue
            run.audit.answer_accepted(key, answer)
