"""Try a flow out: on the real engine, with steps replaced at will, and crashed at every write."""

import asyncio
import os
import sys
import weakref
from asyncio import CancelledError
from collections.abc import Callable, Coroutine, Iterator, Mapping
from itertools import product
from typing import Any, Self

from qoqivm import errors
from qoqivm.engine import finding
from qoqivm.engine.attempt import Attempt
from qoqivm.engine.embedded import Program
from qoqivm.engine.engine import Engine
from qoqivm.engine.release import no_such
from qoqivm.engine.views import View
from qoqivm.lengths import Length, seconds_of
from qoqivm.persist.records import ENDED
from qoqivm.queues.contract import Answered, Outcome
from qoqivm.queues.handler import Handler, signature_of
from qoqivm.queues.protocol import checked
from qoqivm.testing.stage import Crash, Replacement, Stage
from qoqivm.vm import program as bytecode
from qoqivm.vm.json import to_python
from qoqivm.vm.snapshot import unpack

_Act = Callable[["Trial"], object]


class _Fake(Handler):
    """Runs on the trial's own loop, and lets a failed assertion fail the test."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.failed: BaseException | None = None

    async def _begin(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        return self.function(*positional, **named)

    def raised(self, error: BaseException) -> Outcome:
        # pytest.fail raises no Exception.
        if isinstance(error, AssertionError) or not isinstance(error, Exception | CancelledError):
            self.failed = error
        return super().raised(error)

    async def replacement(self, attempt: Attempt) -> Outcome:
        request = attempt.request()
        arguments = self.filled_in_order([to_python(value) for value in request.arguments])
        outcome = await self.invoke(arguments, {}, request.current)
        return checked(request, outcome.value) if type(outcome) is Answered else outcome


class Trial:
    """One instance of a flow, on a store in memory and a clock that starts at 2025-01-01.

    Nothing runs before `go` or `advance`. From then on, each verb returns when the flow has done
    all that it can without more time passing.
    """

    def __init__(
        self,
        program: Program | bytecode.Program,
        flow: str,
        fields: object = None,
        *,
        name: str = "trial",
        output: Callable[[str], object] | None = None,
        _rerun: tuple[bytes, Crash | None] | None = None,
    ) -> None:
        self._program = program.bytecode if isinstance(program, Program) else program
        self._flow, self._fields, self.name = flow, fields, name
        self._seed, crash = _rerun or (os.urandom(16), None)
        self._stage = Stage(self._program, self._seed, output or sys.stdout.write, crash)
        self.close = weakref.finalize(self, self._stage.close)
        self._fakes: list[_Fake] = []
        self._done: list[_Act] = []  # to be done again in each rerun
        self._posted = False
        self._do(self._stage.engine.start(flow, name, fields))

    def _do[T](self, verb: Coroutine[Any, Any, T], length_ms: int = 0) -> T:
        task = self._stage.loop.create_task(verb)
        self._stage.advance(length_ms)
        for fake in self._fakes:
            if failed := fake.failed:
                fake.failed = None
                raise failed
        return task.result()

    def _act(self, act: _Act) -> Self:
        self._done.append(act)
        act(self)
        return self

    def _post(self, verb: Callable[[Engine], Coroutine[Any, Any, object]]) -> Self:
        def post(trial: Trial) -> None:
            trial._posted = True
            trial._do(verb(trial._stage.engine))

        return self._act(post)

    def _pass(self, length_ms: int) -> None:
        self._stage.begin()
        self._do(asyncio.sleep(0), length_ms)

    def _step_named(self, step: str) -> str:
        steps = [name for name in self._program.steps if not name.startswith("std.")]
        if step not in steps:
            raise no_such("step", step, steps)
        return step

    # Driving it.

    def go(self) -> Self:
        return self.advance(0)

    def advance(self, length: Length) -> Self:
        """Let time pass: seconds, a timedelta or "3 days". Timers end in order on the way."""
        seconds = seconds_of(length)
        if seconds is None or seconds < 0:
            raise errors.Invalid("a trial's clock moves only forward, by a finite length")
        return self._act(lambda trial: trial._pass(round(seconds * 1000)))

    def send(self, inbox: str, message: object, *, key: str | None = None, to: str = "") -> Self:
        """`to` names another instance, such as a child."""
        return self._post(lambda engine: engine.send(to or self.name, inbox, message, key=key))

    def ask(self, inbox: str, question: object) -> Any:
        """The flow's reply. Raises NotSettled if it does not reply before time has to pass."""
        return to_python(unpack(self.packed_reply(inbox, question)))

    def packed_reply(self, inbox: str, question: object) -> bytes:
        key = f"question {len(self._done)}"
        self.send(inbox, question, key=key)._catch_up()
        core = self._stage.engine.core
        row = self._do(finding.find(core, self.name, results=False))
        if (reply := self._do(core.store.reply(row.key, inbox, key))) is None:
            raise errors.NotSettled(f"the flow is {row.status}, and has not replied in '{inbox}'")
        return reply

    def cancel(self, reason: str = "cancelled", *, now: bool = False) -> Self:
        return self._post(lambda engine: engine.cancel(self.name, reason, now=now))

    def resume(self) -> Self:
        return self._post(lambda engine: engine.resume(self.name))

    def replace(self, step: str, function: Callable[..., Any]) -> Self:
        """Run `function` for the step, with its arguments in order, as a queue's handler runs."""
        names = [each.name for each in self._program.steps[self._step_named(step)].parameters]
        try:
            signature_of(function).bind(*names)
        except TypeError:
            raise errors.Invalid(f"what replaces '{step}' must take ({', '.join(names)})") from None
        fake = _Fake(function)
        self._fakes.append(fake)
        return self.replace_with(step, fake.replacement)

    def replace_with(self, step: str, replacement: Replacement) -> Self:
        replaced = {self._step_named(step): replacement}
        return self._act(lambda trial: trial._stage.replacements.update(replaced))

    # Reading it.

    def instance(self, name: str = "") -> View:
        """The instance, or a child of it, as `Engine.show` describes it."""
        self._catch_up()
        return self._do(self._stage.engine.show(name or self.name))

    def history(self) -> list[View]:
        self._catch_up()
        return self._do(self._stage.engine.history(self.name))

    def _catch_up(self) -> None:
        if self._posted:  # what was sent has an effect, even if nobody said `go`
            self._stage.begin()

    def _view(self) -> View:
        self._catch_up()
        return self._do(self._stage.engine.get(self.name))

    def packed_result(self) -> bytes | None:
        self._catch_up()
        row = self._do(finding.find(self._stage.engine.core, self.name))
        return row.result if row.status in ENDED else None

    def status(self) -> str:
        return str(self._view()["status"])

    def result(self) -> Any:
        """What `run` returned; None until the instance has ended, and if it was cancelled."""
        data = self.packed_result()
        return data and to_python(unpack(data))

    def stopped(self) -> str | None:
        """The code and the reason, if it is stopped."""
        why = self._view().get("stopped")
        return f"{why['code']}: {why['message']}" if why else None

    def calls(self, step: str) -> int:
        """How often the step ran, in children too. A run that a crash cut short is not counted."""
        self._catch_up()
        return self._stage.calls[self._step_named(step)]

    # Crashing it.

    def every_crash(self, scenario: Callable[[Trial], object]) -> Self:
        """Run the scenario on this trial, then on a copy crashed before and after each write.

        Raises AssertionError, naming the write, if a finished or Settled step ran again, or if
        the scenario failed or ended otherwise with no time limit to excuse it.
        """
        reruns = self.reruns()
        scenario(self)
        for rerun in reruns:
            try:
                scenario(rerun)
                failure = None
            except (AssertionError, errors.Error) as error:
                failure = error
            if verdict := self.verdict_on(rerun, repr(failure) if failure else None):
                raise AssertionError(verdict) from failure
        return self

    def reruns(self) -> Iterator[Trial]:
        """Copies of the trial as it is now, one for each crash that its later run allows."""
        done_so_far = self._done.copy()

        def each() -> Iterator[Trial]:
            for write, after in product(range(len(self._stage.writes)), (False, True)):
                rerun = Trial(
                    *(self._program, self._flow, self._fields),
                    name=self.name,
                    output=lambda _: None,
                    _rerun=(self._seed, Crash(write + 1, after)),
                )
                rerun._fakes = self._fakes.copy()
                for act in done_so_far:
                    rerun._act(act)
                yield rerun

        return each()

    def verdict_on(self, rerun: Trial, failure: str | None) -> str | None:
        """What is wrong with a rerun whose scenario is over, if anything. Closes it."""
        stage, ending = rerun._stage, rerun._ending()
        rerun.close()
        if stage.ran_again:
            wrong = f"the step '{stage.ran_again[0]}' ran again"
        elif stage.waited_out or not (failure or ending != self._ending()):
            return None
        else:
            wrong = failure or f"it ended {ending}, where without a crash it ended {self._ending()}"
        assert stage.crash
        number, when = stage.crash.write, "after" if stage.crash.after else "before"
        return (
            f"with a crash just {when} write {number} ({self._stage.writes[number - 1]}): {wrong}"
        )

    def _ending(self) -> str:
        view = self._view()
        said = view.get("stopped", {}).get("code") or view.get("cancelled") or view.get("result")
        return view["status"] if said is None else f"{view['status']} with {said!r}"
