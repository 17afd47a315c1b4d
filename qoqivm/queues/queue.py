"""A queue of Python handlers, to run inside an engine or, as an ASGI app, in another process."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, overload

from qoqivm import errors
from qoqivm.queues.asgi import Application, Receive, Scope, Send
from qoqivm.queues.contract import APPLICATION_MISTAKE, Answered, Broken, NotSent, Outcome, Request
from qoqivm.queues.current import CurrentStep
from qoqivm.queues.depot import GatedDepot
from qoqivm.queues.handler import Handler
from qoqivm.queues.naming import paired
from qoqivm.queues.pace import Pace
from qoqivm.queues.protocol import checked, named_arguments
from qoqivm.vm.json import Mismatch, to_python
from qoqivm.vm.program import Program


class Declarations(Protocol):
    """What `qoqivm.compile_file` gives."""

    bytecode: Program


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
    def step[F: Callable[..., Any]](self, function: F, /, *, name: str | None = None) -> F: ...
    @overload
    def step[F: Callable[..., Any]](self, /, *, name: str | None = None) -> Callable[[F], F]: ...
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
        own = paired((bare,), tuple(self.handlers))
        return self.handlers[own[bare]] if own else None

    def problems(self, program: Program) -> list[str]:
        """How the handlers differ from the steps that a program declares `by` this queue."""
        problems, served = [], dict[Handler, str]()
        for step in program.steps.values():
            if step.queue != self.name:
                continue
            if (handler := self.handler(step.name)) is None:
                problems.append(self._no_handler(step.name))
            elif (other := served.setdefault(handler, step.name)) != step.name:
                clash = f"steps '{other}' and '{step.name}' would share the handler {handler.name}"
                problems.append(f"{clash}: give each its own, with step(name=...)")
            else:
                problems += handler.problems(step, program)
        return problems

    def _no_handler(self, step: str) -> str:
        return f"queue '{self.name}' has no handler for step '{step}'"

    async def carry_out(self, arguments: Mapping[str, Any], current: CurrentStep) -> Outcome:
        """An answer is still the handler's own Python value, not yet checked."""
        if (handler := self.handler(current.name)) is None:
            return NotSent(self._no_handler(current.name), only_this_step=True)
        return await handler.call(arguments, current)

    def asgi(self, secret: str, program: Declarations | None = None) -> Application:
        """An ASGI app that answers a daemon's signed requests, on any path.

        Given the compiled program, it checks the handlers against it now.
        """
        if program and (problems := self.problems(program.bytecode)):
            raise errors.Invalid("\n".join(problems))
        return Application(self.carry_out, secret)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._application is None:
            raise errors.Invalid(f"to serve '{self.name}', give the Queue a secret")
        await self._application(scope, receive, send)

    def depot(self) -> LocalDepot:
        return LocalDepot(self)


class LocalDepot(GatedDepot):
    remote = False

    def __init__(self, queue: Queue) -> None:
        super().__init__(queue.name, queue.pace)
        self._queue = queue

    def problems(self, program: Program) -> list[str]:
        return self._queue.problems(program)

    def can_interrupt(self, step: str) -> bool:
        handler = self._queue.handler(step)
        return handler is not None and handler.is_async

    async def deliver(self, request: Request) -> Outcome:
        try:
            arguments = named_arguments(request, to_python)
        except Mismatch as error:
            return Broken(APPLICATION_MISTAKE, f"its arguments cannot be handed over: {error}")
        outcome = await self._queue.carry_out(arguments, request.current)
        return checked(request, outcome.value) if type(outcome) is Answered else outcome
