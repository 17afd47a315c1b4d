"""One Python function that carries out a step, wherever it runs."""

import asyncio
import inspect
import traceback
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, get_type_hints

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
from qoqivm.queues.naming import paired
from qoqivm.vm.program import Program, Step


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Its annotations may name what is defined later, or only for a type checker."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


class Handler:
    """Its parameters are the step's, by name: as declared, or in snake_case."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = signature_of(function)
        self._bindings: dict[tuple[str, ...], list[tuple[str, str, Any]]] = {}

    @cached_property
    def _hints(self) -> dict[str, Any]:
        """Of the parameters alone, and read late: a dataclass may be defined after the handler."""
        written = {
            name: parameter.annotation
            for name, parameter in signature_of(self.function).parameters.items()
            if parameter.annotation is not parameter.empty
        }
        function = inspect.unwrap(getattr(self.function, "func", self.function))  # of a partial
        if not inspect.isroutine(function):
            function = type(function).__call__
        holder = SimpleNamespace(__annotations__=written)
        return get_type_hints(holder, getattr(function, "__globals__", {}))

    def _binding(self, declared: tuple[str, ...]) -> list[tuple[str, str, Any]]:
        """Each parameter, with its own name and annotation for it. Raises Invalid."""
        if declared not in self._bindings:
            own = paired(declared, tuple(self._signature.parameters))
            names = [own.get(name, name) for name in declared]
            try:
                self._signature.bind(**dict.fromkeys(names))
            except TypeError as error:
                raise errors.Invalid(f"must take ({', '.join(names)}): {error}") from None
            try:
                hints = [self._hints.get(name, Any) for name in names]
            except Exception as error:
                raise errors.Invalid(f"has an annotation that cannot be read: {error}") from None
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
        except NameError as error:  # in one of its dataclasses
            return [f"{about} has an annotation that cannot be read: {error}"]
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
            except Exception as error:
                why = f"'{name}' does not fit the handler {self.name}: {error}"
                return Broken(APPLICATION_MISTAKE, why)
        return await self.invoke((), filled, current)

    def filled_in_order(self, arguments: list[Any]) -> tuple[Any, ...]:
        hints = [self._hints.get(name, Any) for name in self._signature.parameters]
        return tuple(map(fill, arguments, hints + [Any] * len(arguments), strict=False))

    async def invoke(
        self, positional: tuple[Any, ...], named: Mapping[str, Any], current: CurrentStep
    ) -> Outcome:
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
