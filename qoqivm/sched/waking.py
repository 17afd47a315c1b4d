"""Wake a parked task with the case that happened first.

A task leaves every line that it stands in before it goes on, so only one of its cases is taken.
"""

import heapq
from collections.abc import Hashable
from typing import TYPE_CHECKING

from qoqivm.sched.task import Task
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Value

if TYPE_CHECKING:
    from qoqivm.sched.case import Case
    from qoqivm.sched.scheduler import Scheduler

NEVER = 2**63


def time_of(scheduler: Scheduler, case: Case) -> int | None:
    """Once the main task has returned, nothing from outside wakes the others."""
    return None if case.outside and scheduler.returned else case.ready_at()


def decide(scheduler: Scheduler, task: Task) -> bool:
    """Wake a parked task with the case that happened first, if any has."""
    return settle(scheduler, task, task.cases or [])


def settle(scheduler: Scheduler, task: Task, cases: list[Case]) -> bool:
    winner, first_ms = None, NEVER
    for case in cases:
        at_ms = time_of(scheduler, case)
        if at_ms is not None and at_ms < first_ms:
            winner, first_ms = case, at_ms
    if winner is None:
        return False
    release(scheduler, task)
    try:
        wake(scheduler, winner, winner.take())
    except Failure as failure:
        scheduler.resume(task, failure)
    return True


def wake(scheduler: Scheduler, case: Case, value: Value) -> None:
    release(scheduler, case.task)
    scheduler.resume(case.task, (case.index, value))
    if case.urgent:
        scheduler.ready.rotate()


def release(scheduler: Scheduler, task: Task) -> None:
    for case in task.cases or ():
        case.leave()
    if call := task.call:
        call.task = None
        scheduler.abandoned.append(call)
        scheduler.changed.add(-call.number)
    task.cases = task.call = None


def signal(scheduler: Scheduler, line: Hashable) -> None:
    """What the cases in this line wait for may have happened."""
    while (cases := scheduler.lines.get(line)) and next(iter(cases)).notice():
        pass


def expect(scheduler: Scheduler, at_ms: int, line: Hashable) -> None:
    """Signal a line when the moment gets to something that the store has told of."""
    heapq.heappush(scheduler.arrivals, (at_ms, scheduler.count(), line, None))
