"""The natives of std.task and the timers of std.time. They make waitables and handles only."""

from typing import Protocol, cast

from qoqivm.sched import channels, groups
from qoqivm.sched.case import Gather, Kind
from qoqivm.sched.scheduler import Scheduler
from qoqivm.sched.timers import timer
from qoqivm.sched.watches import INSTANCE
from qoqivm.stdlib.registry import native
from qoqivm.vm.machine import Machine
from qoqivm.vm.values import Closure, Struct, Value


class _TaskHost(Protocol):
    @property
    def scheduler(self) -> Scheduler: ...


def _scheduler(machine: Machine) -> Scheduler:
    return cast("_TaskHost", machine.host).scheduler


@native("task.after", takes_machine=True)
def after(machine: Machine, length: Struct) -> Value:
    return timer(machine.host.now_ms() + max(length.fields[0], 0))


@native("task.until")
def until(moment: int) -> Value:
    return timer(moment)


@native("task.pause", takes_machine=True)
def pause(machine: Machine) -> Value:
    return timer(machine.host.now_ms())


@native("task.start", takes_machine=True)
def start(machine: Machine, work: Closure) -> Struct:
    return _scheduler(machine).spawn(work, (), None, None)


@native("task.isDone")
def is_done(handle: Struct) -> bool:
    return handle.fields[1] is not None


@native("task.cancel", takes_machine=True)
def cancel(machine: Machine, handle: Struct) -> None:
    scheduler = _scheduler(machine)
    if task := scheduler.tasks.get(handle.fields[0]):
        scheduler.cancel(task)


def _gather(how: int, handles: list[Struct]) -> Value:
    if handles and handles[0].shape is INSTANCE:
        return (Kind.INSTANCES, how, [handle.fields[0] for handle in handles])
    return (Kind.TASKS, how, handles.copy())


@native("task.all")
def all_(handles: list[Struct]) -> Value:
    return _gather(Gather.ALL, handles)


@native("task.settle")
def settle(handles: list[Struct]) -> Value:
    return _gather(Gather.SETTLE, handles)


@native("task.map", takes_machine=True)
def map_(machine: Machine, items: list[Value], work: Closure, limit: int) -> Value:
    return (Kind.MAP, groups.new_map(_scheduler(machine), items, work, limit))


@native("task.channel")
def channel(capacity: int) -> Struct:
    return channels.new_channel(capacity)


@native("task.send")
def send(channel: Struct, value: Value) -> Value:
    return (Kind.SEND, channel, value)


@native("task.receive")
def receive(channel: Struct) -> Value:
    return (Kind.RECEIVE, channel, False)


@native("task.next")
def next_(channel: Struct) -> Value:
    return (Kind.RECEIVE, channel, True)


@native("task.close", takes_machine=True)
def close(machine: Machine, channel: Struct) -> None:
    channels.close(_scheduler(machine), channel)


@native("task.isClosed")
def is_closed(channel: Struct) -> bool:
    return channel.fields[channels.CLOSED] is not None


@native("task.len")
def length(channel: Struct) -> int:
    return channels.held(channel)
