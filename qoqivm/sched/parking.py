"""Begin a task's `wait`: make cases of its waitables, and park it unless one has happened."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qoqivm.sched import channels, groups, inboxes, waking, watches
from qoqivm.sched.case import Case, Gather, Kind
from qoqivm.sched.task import HANDLE, Task
from qoqivm.sched.timers import Timer
from qoqivm.vm.values import Value

if TYPE_CHECKING:
    from qoqivm.sched.scheduler import Scheduler

_CASES: dict[int, type[Case]] = {
    Kind.TIMER: Timer,
    Kind.MESSAGE: inboxes.NextMessage,
    Kind.POLL: inboxes.Poll,
    Kind.CANCELLATION: inboxes.Cancellation,
    Kind.RECEIVE: channels.Receive,
    Kind.SEND: channels.Send,
    Kind.TASKS: groups.Tasks,
    Kind.MAP: groups.Mapping,
    Kind.INSTANCES: watches.Instances,
}


def cases_of(scheduler: Scheduler, task: Task, waitables: Sequence[Value]) -> list[Case]:
    cases = []
    for index, waitable in enumerate(waitables):
        if type(waitable) is not tuple:
            if waitable.shape is HANDLE:
                waitable = (Kind.TASKS, Gather.ONE, [waitable])
            else:
                waitable = (Kind.INSTANCES, Gather.ONE, [waitable.fields[0]])
        cases.append(_CASES[waitable[0]](scheduler, task, index, waitable))
    return cases


def wait(scheduler: Scheduler, task: Task, waitables: Sequence[Value]) -> None:
    cases = cases_of(scheduler, task, waitables)
    task.order = scheduler.count()
    if [case for case in cases if case.ask()]:
        scheduler.undecided.append(task)
    elif _has_happened(scheduler, cases):
        waking.settle(scheduler, task, cases)
        return
    if not scheduler.began_waiting:
        scheduler.began_waiting = any(case.may_take_long() for case in cases)
    park(scheduler, task, cases)


def park(scheduler: Scheduler, task: Task, cases: list[Case]) -> None:
    task.cases = cases
    for case in cases:
        case.listen()


def _has_happened(scheduler: Scheduler, cases: list[Case]) -> bool:
    # A timer alone never settles a wait at once: the other tasks and the store come first.
    return any(
        type(case) is not Timer and waking.time_of(scheduler, case) is not None for case in cases
    )


def decide_undecided(scheduler: Scheduler) -> None:
    task = scheduler.undecided.pop()
    if task.cases and _has_happened(scheduler, task.cases):
        waking.decide(scheduler, task)
