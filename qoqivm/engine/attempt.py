"""One attempt of a step, from when it leaves until it has an outcome.

It is already written when it leaves. Its first outcome stands: a later answer is only noted.
"""

import asyncio
from collections.abc import Awaitable
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

from msgspec import Struct

from qoqivm import errors
from qoqivm.engine import retries
from qoqivm.engine.body import Body, GivenUp
from qoqivm.engine.failures import drawn
from qoqivm.engine.retries import TIMED_OUT
from qoqivm.persist.database import DatabaseError
from qoqivm.persist.records import StepRow
from qoqivm.persist.store import StepTransaction, StoreError
from qoqivm.queues.contract import (
    TOO_LARGE,
    Again,
    Answered,
    Broken,
    Carrier,
    Later,
    Outcome,
    Request,
    Unanswered,
)
from qoqivm.queues.current import CurrentStep
from qoqivm.sched.ending import refusal_of
from qoqivm.sched.identity import attempt_token, step_key
from qoqivm.sched.scheduler import Halted
from qoqivm.stdlib.flow import Retry
from qoqivm.vm.program import Function, Step
from qoqivm.vm.snapshot import copies, unpack
from qoqivm.vm.values import DONE, Closure, Value, Variant

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder
    from qoqivm.engine.release import Release

_LINGER_S = 60  # how long one that was given up may still bring a late answer, for the operator


class Attempt:
    def __init__(
        self,
        holder: Holder,
        row: StepRow,
        step: Step,
        arguments: list[Value],
        queue: Carrier | None,
    ) -> None:
        self.holder = holder
        self.row = row  # as written: open, with the deadline
        self.step = step
        self.release: Release = holder.release
        self.queue = queue
        self.has_place = queue is not None  # at the queue's gate
        self._arguments = arguments
        self.outcome: Outcome | None = None
        self.packed = b""  # the answer, if the outcome is one
        self.closed_ms = 0
        self.kept = False  # it committed its own answer, with its rows
        self._task: asyncio.Task[None] | None = None
        self._body: Body | None = None

    @property
    def key(self) -> str:
        return step_key(self.holder.seed, self.row.number)

    def arguments(self) -> list[Value]:
        """A copy, since the next attempt must get what this one got."""
        return copies(self._arguments)

    def leave(self, until_s: float) -> None:
        """Begin. A body that needs nothing from outside has its outcome when this returns."""
        core = self.holder.core
        core.stats.attempts += 1
        intercept = core.environment.intercept
        work = intercept and intercept(self)
        if work is None and self.queue:
            work = self.queue.carry(self.request())
        if work is None:
            release = core.versions.for_body(self.release, self.holder.row.flow, self.step.name)
            body = release.program.functions[release.program.steps[self.step.name].body or 0]
            started = self.start_body(release, body, until_s)
            if isinstance(started, Struct):
                self.close(started)
                return
            work = started
        self._task = core.spawn(self._await(work))

    async def _await(self, work: Awaitable[Outcome]) -> None:
        outcome = await work
        if self.outcome is None:
            self.close(outcome)
        elif type(outcome) is Answered:
            await self.holder.core.note_late(self.holder.row, self.row, outcome.value)

    def request(self) -> Request:
        seed, instance, row = self.holder.seed, self.holder.row, self.row
        current = CurrentStep(
            row.name,
            step_key(seed, row.number),
            row.attempt,
            instance.name,
            self.release.id,
            row.due_ms,
            lambda: attempt_token(seed, instance.key, row.number, row.attempt),
        )
        read = partial(read_result, self.release, self.step)
        return Request(self.step, self.arguments(), current, read)

    def close(self, outcome: Outcome) -> None:
        """An answer that comes past the deadline is a time-out."""
        core = self.holder.core
        self.closed_ms = core.store.now_ms()
        if self.closed_ms > self.row.due_ms and not self.kept and type(outcome) is Answered:
            core.spawn(core.note_late(self.holder.row, self.row, outcome.value))
            outcome = Unanswered(TIMED_OUT)
        self.outcome = self._weighed(outcome) if type(outcome) is Answered else outcome
        self.leave_gate()
        self.holder.steps.closing.append(self)
        self.holder.alarm.ring()

    def _weighed(self, answer: Answered) -> Outcome:
        try:
            self.packed = self.packed or self.release.packed(answer.value, "its result")
        except errors.TooLarge as error:
            return Broken(TOO_LARGE, str(error))
        return answer

    def answered_row(self, told: bool = False) -> StepRow:
        assert type(self.outcome) is Answered
        return retries.with_answer(self.row, self.closed_ms, self.packed, self.outcome.undos, told)

    def afresh(self) -> Attempt:
        """Its answer as it was given, since a turn that was thrown away may have changed it."""
        if type(self.outcome) is Answered:
            self.outcome.value = unpack(self.packed)
        return self

    def leave_gate(self) -> None:
        if self.has_place and self.queue:
            self.has_place = False
            self.queue.gate.leave()

    def give_up(self, outcome: Outcome | None = None) -> None:
        """Close it without waiting for it any longer, if it is still open."""
        if self.outcome is None:
            self.close(outcome or Unanswered(TIMED_OUT))
        if (task := self._task) and not task.done():
            holds_store = self._body and self._body.transaction
            # A handler, unlike a body, does not check in before each of its calls to the world.
            at_once = holds_store or (outcome is None and self.queue and self.queue.interruptible)
            linger = task.get_loop().call_later(0 if at_once else _LINGER_S, task.cancel)
            task.add_done_callback(lambda _: linger.cancel())

    # A body.

    def start_body(
        self, release: Release, function: Function | Closure, until_s: float
    ) -> Outcome | Awaitable[Outcome]:
        body = Body(self, release)
        body.machine.give_up_s = perf_counter() + release.limits.turn_ms / 1000
        returned = body.start(function, self.arguments(), until_s)
        if returned:
            return Answered(returned.value, body.undos)
        self._body = body
        return self._finish_body(body)

    async def _finish_body(self, body: Body) -> Outcome:
        try:
            answer = Answered(await body.finish(), body.undos)
            return await self._commit(body.transaction, answer) if body.transaction else answer
        except Retry as retry:
            return Again(retry.reason, retry.after_ms)
        except GivenUp as given_up:
            return Unanswered(str(given_up))
        except Halted as halted:
            failure, program = halted.failure, body.machine.image.program
            return Broken(failure.code, failure.message, drawn(failure, program))
        finally:
            self._body = None  # it refers to this attempt
            if body.transaction:
                await asyncio.shield(body.transaction.rollback())

    async def _commit(self, transaction: StepTransaction, answer: Answered) -> Outcome:
        if transaction.interruption and refusal_of(answer.value):
            return Unanswered(f"its transaction was interrupted: {transaction.interruption}")
        outcome = self._weighed(answer)
        if outcome is not answer or refusal_of(answer.value):
            return outcome
        now_ms = self.holder.core.store.now_ms()
        row = retries.with_answer(self.row, now_ms, self.packed, answer.undos)
        try:
            self.kept = await transaction.commit(self.holder.row.key, row)
        except (StoreError, DatabaseError) as error:
            return Unanswered(f"its transaction did not commit: {error}")
        return Later() if self.kept else Unanswered("it was given up before it could commit")


def read_result(release: Release, step: Step, plain: object) -> Value:
    """What an application or a person gives as a step's result: for Settled<T>, the T."""
    if step.settled:
        return Variant(DONE, (release.read(plain, step.result.args[0]),))
    return release.read(plain, step.result)
