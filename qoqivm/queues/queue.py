"""A queue of Python handlers, to run inside an engine or, as an ASGI app, in another process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, overload

from qoqivm import errors
from qoqivm.queues.asgi import Application, Receive, Scope, Send
from qoqivm.queues.contract import APPLICATION_MISTAKE, Answered, Broken, NotSent, Outcome, Request
from qoqivm.queues.current import CurrentStep
from qoqivm.queues.gate import GatedCarrier, Pace
from qoqivm.queues.handler import Handler, snake_case
from qoqivm.queues.protocol import checked
from qoqivm.vm.json import Mismatch, to_python
from qoqivm.vm.program import Program

F = TypeVar("F", bound=Callable[..., Any])


class Queue:
    """`concurrency` and `rate` ("50/s") hold over all the daemons of a store.

    Given a `secret`, the queue is itself an ASGI app.
    """

    def __init__(
        self,
        name: str,
        *,
        concurrency: int | None = None,
        rate: str | None = None,
        secret: str | None = None,
    ) -> None:
        self.name = name
        self.pace = Pace.of(name, concurrency, rate)
        self.handlers: dict[str, Handler] = {}
        self._application = None if secret is None else self.asgi(secret)

    @overload
    def step(self, function: F, /, *, name: str | None = None) -> F: ...
    @overload
    def step(self, /, *, name: str | None = None) -> Callable[[F], F]: ...
    def step(self, function: Any = None, /, *, name: str | None = None) -> Any:
        """Make a function the handler of the step of its name, as declared or in snake_case."""
        if function is None:
            return lambda function: self.step(function, name=name)
        handler = Handler(function)
        if self.handlers.setdefault(name or handler.name, handler) is not handler:
            raise errors.Invalid(f"'{self.name}' has two handlers for '{name or handler.name}'")
        return function

    def handler(self, step: str) -> Handler | None:
        if step in self.handlers:
            return self.handlers[step]
        bare = step.rpartition(".")[2]  # a step of an imported module is "billing.charge"
        return self.handlers.get(bare) or self.handlers.get(snake_case(bare))

    def problems(self, program: Program) -> list[str]:
        """How the handlers differ from the steps that a program declares `by` this queue."""
        problems = []
        for step in program.steps.values():
            if step.queue == self.name:
                missing = f"queue '{self.name}' has no handler for step '{step.name}'"
                handler = self.handler(step.name)
                problems += handler.problems(step, program) if handler else [missing]
        return problems

    def asgi(self, secret: str) -> Application:
        """An ASGI app that answers a daemon's signed requests, on any path."""
        return Application(self.handler, secret)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._application is None:
            raise errors.Invalid(f"to serve '{self.name}', give the Queue a secret")
        await self._application(scope, receive, send)

    def carrier(self) -> LocalCarrier:
        return LocalCarrier(self)


def current_of(request: Request) -> CurrentStep:
    return CurrentStep(
        *(request.step.name, request.key, request.attempt, request.instance),
        *(request.version, request.deadline_ms, request.token),
    )


class LocalCarrier(GatedCarrier):
    remote = False

    def __init__(self, queue: Queue) -> None:
        super().__init__(queue.name, queue.pace)
        self._queue = queue

    def problems(self, program: Program) -> list[str]:
        return self._queue.problems(program)

    async def carry(self, request: Request) -> Outcome:
        step = request.step
        if (handler := self._queue.handler(step.name)) is None:
            return self.gate.noting(NotSent(f"there is no handler for '{step.name}'"))
        try:
            values = zip(step.parameters, request.arguments, strict=True)
            arguments = {parameter.name: to_python(value) for parameter, value in values}
        except Mismatch as error:
            return Broken(APPLICATION_MISTAKE, f"its arguments cannot be handed over: {error}")
        outcome = self.gate.noting(await handler.call(arguments, current_of(request)))
        return checked(request, outcome.value) if type(outcome) is Answered else outcome
