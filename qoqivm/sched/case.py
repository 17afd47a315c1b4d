"""One thing that a parked task waits for.

A waitable is a plain tuple whose first item is its Kind, so a snapshot can hold it. A Case is what
the scheduler makes of it while a task waits, and makes again after a restore.
"""

from collections import OrderedDict
from collections.abc import Hashable
from typing import TYPE_CHECKING, ClassVar

from qoqivm.sched import waking
from qoqivm.vm.values import Value

if TYPE_CHECKING:
    from qoqivm.sched.scheduler import Scheduler
    from qoqivm.sched.task import Task


class Kind:
    """Stored in snapshots: never renumber."""

    TIMER = 0  # (moment)
    MESSAGE = 1  # (inbox)
    POLL = 2  # (inbox)
    CANCELLATION = 3
    RECEIVE = 4  # (channel, whether to give an array of at most one value)
    SEND = 5  # (channel, value)
    TASKS = 6  # (Gather, handles)
    MAP = 7  # (the map's state)
    INSTANCES = 8  # (Gather, names, the number of its watch once it is waited for)


class Gather:
    """What is wanted of several tasks or instances. Stored in snapshots: never renumber."""

    ONE = 0
    ALL = 1
    SETTLE = 2
    SELECT = 3
    JOIN = 4


class Case:
    __slots__ = ("index", "line", "scheduler", "task", "waitable")

    outside: ClassVar[bool] = False  # the store, not another task, makes it happen
    urgent: ClassVar[bool] = False  # its task goes on ahead of the other ready ones

    def __init__(self, scheduler: Scheduler, task: Task, index: int, waitable: Value) -> None:
        self.scheduler = scheduler
        self.task = task
        self.index = index
        self.waitable = waitable
        self.line: Hashable = None
        self.prepare()

    def prepare(self) -> None:
        """Set `line`, on which it will hear that it may have happened."""

    def ready_at(self) -> int | None:
        """When it happened, if it has by the scheduler's moment. Takes nothing."""
        raise NotImplementedError

    def take(self) -> Value:
        """What the `wait` gives, now that this case has won. May raise a Failure."""
        raise NotImplementedError

    def describe(self) -> str:
        """What it waits for, to follow the words "waits for"."""
        raise NotImplementedError

    def ask(self) -> bool:
        """Ask the store for what is needed to judge it. False if nothing is."""
        return False

    def may_take_long(self) -> bool:
        return self.outside

    def listen(self) -> None:
        lines = self.scheduler.lines
        if self.line not in lines:
            lines[self.line] = OrderedDict()
        lines[self.line][self] = None

    def leave(self) -> None:
        lines = self.scheduler.lines
        del lines[self.line][self]
        if not lines[self.line]:
            del lines[self.line]

    def notice(self) -> bool:
        """Its line was signalled. False if it is still first in that line."""
        return waking.decide(self.scheduler, self.task)
