"""One Python function that carries out a step, wherever it runs."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import re
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import cached_property
from typing import Any, get_type_hints

from qoqivm.queues.contract import (
    APPLICATION_MISTAKE,
    Again,
    Answered,
    Broken,
    Later,
    Outcome,
    Unanswered,
)
from qoqivm.queues.current import CURRENT, AnswerLater, CurrentStep, Fail, Retry
from qoqivm.queues.filling import fill, misfit
from qoqivm.vm.program import Program, Step


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()


class Handler:
    """Its parameters are the step's, by name: as declared, or in snake_case."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Read late, so that a dataclass may be defined after the handler that takes it."""
        try:
            return get_type_hints(self.function)
        except TypeError:  # a callable with no annotations of its own, such as a partial
            return {}

    def _own_name(self, declared: str) -> str:
        parameters = self._signature.parameters
        snake = declared if declared in parameters else snake_case(declared)
        return snake if snake in parameters else declared

    def problems(self, step: Step, program: Program) -> list[str]:
        names = {self._own_name(parameter.name): parameter for parameter in step.parameters}
        about = f"the handler of step '{step.name}' ({step.file}:{step.line})"
        try:
            self._signature.bind(**names)
            misfits = [
                (name, misfit(parameter.type, self._hints.get(name, Any), program))
                for name, parameter in names.items()
            ]
        except TypeError as error:
            return [f"{about} must take ({', '.join(names)}): {error}"]
        except NameError as error:
            return [f"{about} has an annotation that cannot be read: {error}"]
        return [f"{about}, parameter '{name}': {why}" for name, why in misfits if why]

    async def call(self, arguments: Mapping[str, Any], current: CurrentStep) -> Outcome:
        """An answer is still the handler's own Python value, not yet checked."""
        try:
            named = {self._own_name(name): plain for name, plain in arguments.items()}
            filled = {
                name: fill(plain, self._hints.get(name, Any)) for name, plain in named.items()
            }
        except Exception as error:
            why = f"the arguments do not fit the handler {self.name}: {error}"
            return Broken(APPLICATION_MISTAKE, why)
        return await self.invoke((), filled, current)

    def filled_in_order(self, arguments: list[Any]) -> tuple[Any, ...]:
        hints = [self._hints.get(name, Any) for name in self._signature.parameters]
        return tuple(map(fill, arguments, hints + [Any] * len(arguments)))

    async def invoke(
        self, positional: tuple[Any, ...], named: Mapping[str, Any], current: CurrentStep
    ) -> Outcome:
        CURRENT.set(current)  # each attempt runs in a task, and so a context, of its own
        try:
            answer = await self._begin(positional, named)
            return Answered(await answer if inspect.isawaitable(answer) else answer)
        except Retry as retry:
            return Again(str(retry), retry.after_ms)
        except Fail as failure:
            return Broken(APPLICATION_MISTAKE, str(failure))
        except AnswerLater:
            return Later()
        except (Exception, SystemExit) as error:
            return self.raised(error)

    def _begin(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        if self.is_async:
            return self.function(*positional, **named)
        return _in_thread(lambda: self.function(*positional, **named))

    def raised(self, error: BaseException) -> Outcome:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if frame.filename != __file__]
        reason = f"the handler raised {type(error).__name__}: {error}"
        return Unanswered(reason, "".join(report.format()))


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    """Not a pool's: a handler that hangs must neither use one up nor keep us from exiting."""
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()

    def run() -> None:
        try:
            done.set_result(work())
        except StopIteration as error:  # which an asyncio future refuses to hold
            done.set_exception(RuntimeError(f"StopIteration: {error}"))
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(done)
