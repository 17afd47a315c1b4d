"""One Python function that carries out a step, wherever it runs."""

import asyncio
import inspect
import traceback
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from qoqivm import errors
from qoqivm.queues import threads
from qoqivm.queues.contract import (
    APPLICATION_MISTAKE,
    Again,
    Answered,
    Broken,
    Later,
    NotSent,
    Outcome,
    Unanswered,
)
from qoqivm.queues.current import CURRENT, AnswerLater, CurrentStep, Fail, Retry
from qoqivm.queues.filling import fill
from qoqivm.queues.fitting import misfit
from qoqivm.queues.hints import Unreadable, parameter_hint, signature
from qoqivm.queues.naming import paired
from qoqivm.vm.program import Program, Step


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Raises Invalid for an annotation that no later definition could mend."""
    try:
        return signature(function)
    except Unreadable as error:
        raise errors.Invalid(f"{getattr(function, '__name__', function)} {error}") from None


class Handler:
    """Its parameters are the step's, by name: as declared, or in snake_case."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"a handler must be callable, and {function!r} is not")
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.is_async = inspect.iscoroutinefunction(function)
        self._bindings: dict[tuple[str, ...], list[tuple[str, str, Any]]] = {}
        self._hints: dict[str, Any] = {}

    @cached_property
    def _signature(self) -> inspect.Signature:
        """Read late, since that sets off the annotations' lazy imports. Raises Unreadable."""
        return signature(self.function)

    def _hint(self, name: str) -> Any:
        """Raises Unreadable."""
        if name not in self._hints:
            is_named = name in self._signature.parameters  # or else `**rest` takes it
            self._hints[name] = parameter_hint(self.function, name) if is_named else Any
        return self._hints[name]

    def _binding(self, declared: tuple[str, ...]) -> list[tuple[str, str, Any]]:
        """Each parameter, with its own name and annotation for it. Raises Invalid."""
        if declared not in self._bindings:
            own = paired(declared, tuple(self._signature.parameters))
            names = [own.get(name, name) for name in declared]
            try:
                self._signature.bind(**dict.fromkeys(names))
            except TypeError as error:
                raise errors.Invalid(f"must take ({', '.join(names)}): {error}") from None
            hints = [self._hint(name) for name in names]
            self._bindings[declared] = list(zip(declared, names, hints, strict=True))
        return self._bindings[declared]

    def problems(self, step: Step, program: Program) -> list[str]:
        about = f"the handler of step '{step.name}' ({step.file}:{step.line})"
        try:
            binding = self._binding(tuple(parameter.name for parameter in step.parameters))
            misfits = [
                (name, misfit(parameter.type, annotation, program))
                for (_, name, annotation), parameter in zip(binding, step.parameters, strict=True)
            ]
        except errors.Invalid as error:
            return [f"{about} {error}"]
        return [f"{about}, parameter '{name}': {why}" for name, why in misfits if why]

    async def call(self, arguments: Mapping[str, Any], current: CurrentStep) -> Outcome:
        try:
            binding = self._binding(tuple(arguments))
        except errors.Invalid as error:
            return NotSent(f"the handler of step '{current.name}' {error}", only_this_step=True)
        filled = {}
        for declared, name, annotation in binding:
            try:
                filled[name] = fill(arguments[declared], annotation)
            except Unreadable as error:
                return NotSent(f"the handler of step '{current.name}' {error}", only_this_step=True)
            except Exception as error:
                return self._misfit(name, error)
        return await self.invoke((), filled, current)

    def filled_in_order(self, arguments: list[Any]) -> tuple[Any, ...] | Broken:
        """For `invoke`: the arguments, or why they cannot be given."""
        filled = list(arguments)
        for index, name in zip(range(len(filled)), self._signature.parameters, strict=False):
            try:
                filled[index] = fill(filled[index], self._hint(name))
            except Unreadable as error:
                return Broken(APPLICATION_MISTAKE, f"the handler {self.name} {error}")
            except Exception as error:
                return self._misfit(name, error)
        return tuple(filled)

    def _misfit(self, name: str, error: Exception) -> Broken:
        why = f"'{name}' does not fit the handler {self.name}: {error}"
        return Broken(APPLICATION_MISTAKE, why)

    async def invoke(
        self, positional: tuple[Any, ...] | Broken, named: Mapping[str, Any], current: CurrentStep
    ) -> Outcome:
        if isinstance(positional, Broken):
            return positional
        CURRENT.set(current)  # each attempt runs in a task, and so a context, of its own
        try:
            answer = await self._begin(positional, named)
            return Answered(await answer if hasattr(answer, "__await__") else answer)
        except Retry as retry:
            return Again(str(retry), retry.after_ms)
        except Fail as failure:
            return Broken(APPLICATION_MISTAKE, str(failure))
        except AnswerLater:
            return Later()
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return self.raised(error)  # something that the handler waited for was cancelled
        except KeyboardInterrupt, GeneratorExit:
            raise
        except BaseException as error:
            return self.raised(error)

    def _begin(self, positional: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        if self.is_async:
            return self.function(*positional, **named)
        return threads.run(lambda: self.function(*positional, **named))

    def raised(self, error: BaseException) -> Outcome:
        report = traceback.TracebackException.from_exception(error)
        ours = __file__, threads.__file__
        report.stack[:] = [frame for frame in report.stack if frame.filename not in ours]
        reason = f"the handler raised {type(error).__name__}: {report}".removesuffix(": ")
        return Unanswered(reason, "".join(report.format()))
