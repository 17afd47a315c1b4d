"""Channels between the tasks of one instance.

A value is handed straight to a parked receiver if there is one, so a channel never both holds
values and has receivers in line.
"""

from typing import TYPE_CHECKING

from qoqivm.sched import waking
from qoqivm.sched.case import Case, Kind
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Struct, Value, shape

if TYPE_CHECKING:
    from qoqivm.sched.scheduler import Scheduler

# `buffer` holds (moment, value) from `head` on. `closed` is the moment, once it is.
CHANNEL = shape("std.task.Channel", None, ("capacity", "buffer", "head", "closed"))
CAPACITY, BUFFER, HEAD, CLOSED = range(4)


def new_channel(capacity: int) -> Struct:
    if capacity < 0:
        raise Failure("argument", f"a channel cannot hold {capacity} values")
    return Struct(CHANNEL, [capacity, [], 0, None])


def held(channel: Struct) -> int:
    return int(len(channel.fields[BUFFER]) - channel.fields[HEAD])


def close(scheduler: Scheduler, channel: Struct) -> None:
    if channel.fields[CLOSED] is None:
        channel.fields[CLOSED] = scheduler.moment
        scheduler.touch(channel)
        waking.signal(scheduler, (Kind.SEND, channel))
        waking.signal(scheduler, (Kind.RECEIVE, channel))


class _End(Case):
    __slots__ = ()

    def prepare(self) -> None:
        self.line = self.waitable[:2]

    def partner(self, kind: int) -> Case | None:
        """The first other task that is parked at the channel's other end."""
        line = self.scheduler.lines.get((kind, self.waitable[1]), ())
        return next((case for case in line if case.task is not self.task), None)


class Receive(_End):
    __slots__ = ()

    def ready_at(self) -> int | None:
        channel = self.waitable[1]
        if held(channel):
            return int(channel.fields[BUFFER][channel.fields[HEAD]][0])
        closed: int | None = channel.fields[CLOSED]
        return self.scheduler.moment if closed is None and self.partner(Kind.SEND) else closed

    def take(self) -> Value:
        channel = self.waitable[1]
        if held(channel):
            return self.giving(self._pop(channel))
        if channel.fields[CLOSED] is None and (sender := self.partner(Kind.SEND)):
            waking.wake(self.scheduler, sender, None)
            return self.giving(sender.waitable[2])
        return [] if self.waitable[2] else None

    def giving(self, value: Value) -> Value:
        return [value] if self.waitable[2] else value

    def _pop(self, channel: Struct) -> Value:
        buffer, head = channel.fields[BUFFER], channel.fields[HEAD]
        value = buffer[head][1]
        # Taken values are cut off in bulk, so that a receive costs the same however many wait.
        if 2 * (head + 1) >= len(buffer):
            del buffer[: head + 1]
            channel.fields[HEAD] = 0
            self.scheduler.touch(buffer)
        else:
            buffer[head] = None
            channel.fields[HEAD] = head + 1
            self.scheduler.touch_item(buffer, head)
        self.scheduler.touch(channel)
        waking.signal(self.scheduler, (Kind.SEND, channel))
        return value

    def describe(self) -> str:
        return "a value on a channel"


class Send(_End):
    __slots__ = ()

    def ready_at(self) -> int | None:
        channel = self.waitable[1]
        fields = channel.fields
        if held(channel) < fields[CAPACITY] or fields[CLOSED] is not None:
            return self.scheduler.moment
        return self.scheduler.moment if self.partner(Kind.RECEIVE) else None

    def take(self) -> None:
        _, channel, value = self.waitable
        if channel.fields[CLOSED] is not None:
            raise Failure("argument", "a value was sent on a channel that is closed")
        receiver = self.partner(Kind.RECEIVE)
        if isinstance(receiver, Receive):
            waking.wake(self.scheduler, receiver, receiver.giving(value))
        else:
            channel.fields[BUFFER].append((self.scheduler.moment, value))
            self.scheduler.touch_item(channel.fields[BUFFER], -1)

    def describe(self) -> str:
        return "room on a channel"
