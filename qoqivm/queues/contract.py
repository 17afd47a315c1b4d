"""What the engine asks of a queue, and every way in which an attempt can end."""

from collections.abc import Awaitable, Callable
from typing import Protocol

from msgspec import Struct

from qoqivm.persist.store import Store
from qoqivm.queues.current import CurrentStep
from qoqivm.vm.limits import Limits
from qoqivm.vm.program import Program, Step
from qoqivm.vm.values import Value

TOO_LARGE = "R0006"
APPLICATION_MISTAKE = "R0016"


class Request(Struct):
    step: Step
    arguments: list[Value]  # the attempt's own copy
    current: CurrentStep
    read: Callable[[object], Value]  # checks a result against the declared type; raises Invalid


class Answered(Struct):
    value: Value
    undos: tuple[tuple[str, Value], ...] = ()  # noted by the step's body


class Again(Struct):
    """The step asked for another attempt."""

    reason: str
    after_ms: int


class Broken(Struct):
    """A mistake in the step or its application: the instance stops."""

    code: str
    message: str
    details: str = ""  # the calls, or a traceback
    ran: bool = False  # it did its work, but its answer is of no use


class Unanswered(Struct):
    """It may or may not have run."""

    reason: str
    details: str = ""


class NotSent(Struct):
    """Nothing ran."""

    reason: str
    counts: bool = False  # toward the limit on attempts with no answer
    only_this_step: bool = False  # the rest of the queue is up


class Later(Struct):
    """The answer will come by itself."""


Outcome = Answered | Again | Broken | Unanswered | NotSent | Later


class Gate(Protocol):
    """Keeps a queue's attempts within its concurrency and rate, and holds them while it is down."""

    def enter(self) -> bool:
        """Take a place for one attempt, if there is one now and no instance is in line."""

    def line_up(self, instance: int, admit: Callable[[], bool]) -> None:
        """Each in line gets one place in turn. `admit` takes it, and says if it wants more."""

    def withdraw(self, instance: int) -> None: ...

    def leave(self) -> None:
        """Give a place back, used or not."""


class Carrier(Protocol):
    """What takes the attempts of one step to its handler."""

    remote: bool  # its attempts outlive this process
    interruptible: bool  # cancelling `carry` keeps the handler from doing any more

    @property
    def gate(self) -> Gate: ...

    def carry(self, request: Request) -> Awaitable[Outcome]:
        """Raises nothing. The engine cancels it some time after it gives the attempt up."""


class Depot(Protocol):
    """One queue, as an engine sees it. Several engines never share one."""

    async def open(self, store: Store, limits: Limits) -> None: ...

    async def close(self) -> None: ...

    def carrier(self, step: str) -> Carrier:
        """The same one each time."""

    def problems(self, program: Program) -> list[str]:
        """How its handlers differ from the program's declarations."""

    def trouble(self, step: str) -> str | None:
        """Why attempts of this step cannot be delivered just now."""

    def health(self) -> dict[str, object]:
        """For people, with no secret: running, held back, down and why."""


class QueueSpec(Protocol):
    """What a user hands to an Engine: a Queue of handlers, or the address of an application."""

    @property
    def name(self) -> str: ...

    def depot(self) -> Depot: ...
