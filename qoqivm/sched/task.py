"""A task, a call that it has asked for, and the plain data that each becomes in a snapshot."""

from typing import TYPE_CHECKING

from qoqivm.vm.fiber import Frame
from qoqivm.vm.natives import Native
from qoqivm.vm.values import Struct, Value, shape

if TYPE_CHECKING:
    from qoqivm.sched.case import Case

# What a program holds of a task. `outcome` is a Result once it has ended, at the moment `at`.
HANDLE = shape("std.task.Task", None, ("id", "outcome", "at"))

MAIN = 1  # the id of the task that runs `run`, `main` or a step's body

# Task.marks
CANCEL_ASKED = 1
CANCEL_THROWN = 2  # its `defer`s may still wait
HEEDED = 4  # somebody has stopped waiting for it because of an earlier failure


class Task:
    """It is ready, or parked on `cases`, or waiting for the answer to `call`."""

    __slots__ = ("call", "cases", "frames", "id", "item", "marks", "order", "owner")

    def __init__(
        self, id: int, frames: list[Frame], owner: Struct | None = None, item: int | None = None
    ) -> None:
        self.id = id
        self.frames = frames
        self.owner = owner  # its handle, or the task.map that it runs `item` of
        self.item = item
        self.marks = 0
        self.order = 0  # when it last became ready or parked, among all tasks
        self.cases: list[Case] | None = None
        self.call: Call | None = None

    def root(self) -> tuple[Value, ...]:
        waits = self.cases and tuple([case.waitable for case in self.cases])
        if self.id == MAIN:
            return (self.frames, self.order, waits)
        return (self.frames, self.order, waits, self.owner, self.item, self.marks)


class Call:
    """A step or an awaited native, from when it is asked for until its answer is taken in."""

    __slots__ = ("arguments", "is_undo", "name", "native", "number", "task")

    def __init__(self, number: int, name: str, arguments: list[Value], task: Task | None) -> None:
        self.number = number
        self.name = name
        self.arguments = arguments
        self.task = task  # None for an undo, and once its task no longer waits for it
        self.is_undo = False
        self.native: Native | None = None

    @property
    def wanted(self) -> bool:
        return self.task is not None or self.is_undo

    def root(self) -> tuple[Value, ...]:
        return (self.name, self.task.id if self.task else self.is_undo, *self.arguments)
