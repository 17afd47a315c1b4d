"""A task's calls as plain data, and the reasons for which running them stops."""

from msgspec import Struct

from qoqivm.vm.failure import Failure
from qoqivm.vm.natives import Native
from qoqivm.vm.program import Function, Step
from qoqivm.vm.values import Value


class Frame:
    """One call. `pc` is the next instruction, so a suspended call stands at `pc - 1`."""

    __slots__ = ("function", "pc", "slots", "stack")

    def __init__(self, function: Function, pc: int, slots: list[Value], stack: list[Value]) -> None:
        self.function = function
        self.pc = pc
        self.slots = slots  # parameters, then captured variables, then locals
        self.stack = stack


class Returned(Struct):
    value: Value


class Failed(Struct):
    """Nothing caught the failure. Unless its cleanups ran, the frames stand where it happened."""

    failure: Failure


class Waiting(Struct):
    """Goes on when given the pair (index of the waitable that came first, what it gave)."""

    waitables: list[Value]


class Stepping(Struct):
    """Goes on when given the step's result."""

    step: Step
    arguments: list[Value]


class Calling(Struct):
    """A native that must be awaited. Goes on when given its result; never snapshotted."""

    native: Native
    arguments: list[Value]


class Staged(Struct):
    """Passed one of the machine's `stages`. Goes on when run again, given nothing."""

    name: str


class Paused(Struct):
    """The time slice is used up. Goes on when run again, given nothing; never snapshotted."""


Stop = Returned | Failed | Waiting | Stepping | Calling | Staged | Paused
