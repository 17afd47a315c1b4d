"""Messages from outside, and the cancellation.

Unread messages stay in the store, never in the snapshot. They are read a page at a time, when a
task wants one, so a long backlog costs a wake-up nothing.
"""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from qoqivm.persist.records import Message
from qoqivm.sched import waking
from qoqivm.sched.case import Case, Kind
from qoqivm.sched.needs import Fetch
from qoqivm.vm.show import show
from qoqivm.vm.snapshot import unpack
from qoqivm.vm.values import Value, shape

if TYPE_CHECKING:
    from qoqivm.sched.instance import Instance

REQUEST = shape("std.flow.Request", None, ("value", "inbox", "key"))
SHOWN_CHARACTERS = 200  # of a value, in the history


class Mailbox:
    """The part of one inbox that has been read from the store and not yet taken."""

    def __init__(self, instance: Instance, name: str) -> None:
        self.instance = instance
        self.name = name
        self.line = (Kind.MESSAGE, name)
        self.page: deque[Message] = deque()
        self.last_seq = 0
        self.empty_at = 0  # the store had no more when the instance had seen this much news

    def ask(self, surely: bool = False) -> bool:
        """Ask for the next page, if this one is used up and the store may have another."""
        if self.page or not (surely or self.empty_at < self.instance.seen):
            return False
        self.instance.scheduler.needs.append(Fetch(self.name, self.last_seq))
        return True

    def fill(self, messages: Sequence[Message]) -> None:
        fresh = [message for message in messages if message.seq > self.last_seq]
        if fresh:
            self.page += fresh
            self.last_seq = fresh[-1].seq
            self.empty_at = -1
            waking.expect(self.instance.scheduler, self.page[0].at_ms, self.line)
        else:
            self.empty_at = self.instance.seen

    def take(self) -> Value:
        message = self.page.popleft()
        instance = self.instance
        instance.effects.taken[self.name] = message.seq
        value = unpack(message.body)
        instance.note("message", f"{self.name}: {show(value, None, SHOWN_CHARACTERS)}")
        if self.page:
            waking.expect(instance.scheduler, self.page[0].at_ms, self.line)
        elif self.line in instance.scheduler.lines:
            self.ask()
        return value


class OutsideCase(Case):
    __slots__ = ()
    outside = True

    @property
    def instance(self) -> Instance:
        return cast("Instance", self.scheduler.machine.host)


class NextMessage(OutsideCase):
    __slots__ = ("mailbox",)

    def prepare(self) -> None:
        self.mailbox = self.instance.mailbox(self.waitable[1])
        self.line = self.mailbox.line

    def ask(self) -> bool:
        return self.mailbox.ask()

    def ready_at(self) -> int | None:
        page = self.mailbox.page
        return page[0].at_ms if page and page[0].at_ms <= self.scheduler.moment else None

    def take(self) -> Value:
        return self.mailbox.take()

    def describe(self) -> str:
        return f"a message in '{self.mailbox.name}'"


class Poll(NextMessage):
    __slots__ = ()
    urgent = True
    outside = False  # it is over as soon as the store has been asked

    def ask(self) -> bool:
        return self.mailbox.ask(surely=True)

    def ready_at(self) -> int:
        return self.scheduler.moment

    def take(self) -> Value:
        return self.mailbox.take() if self.mailbox.page else None


class Cancellation(OutsideCase):
    __slots__ = ()

    def prepare(self) -> None:
        self.line = Kind.CANCELLATION

    def ready_at(self) -> int | None:
        cancel = self.instance.cancel
        return cancel.at_ms if cancel and cancel.at_ms <= self.scheduler.moment else None

    def take(self) -> str:
        instance = self.instance
        assert instance.cancel
        if not instance.heard:
            instance.heard = True
            instance.note("cancel", f"the flow was told: {instance.cancel.reason}")
        return instance.cancel.reason

    def describe(self) -> str:
        return "a cancellation"
