"""A scheduler's tasks and calls as the roots of a snapshot, and back.

Root 0 is the header, which belongs to the scheduler's owner. Root n is task n, and root -n is
call n. Lines, timers and the ready queue are not kept: each task's `order` gives them back.
"""

from qoqivm.sched import parking
from qoqivm.sched.scheduler import Scheduler
from qoqivm.sched.task import Call, Task
from qoqivm.vm.snapshot import Roots

HEADER = 0


def update_roots(scheduler: Scheduler, roots: Roots) -> set[int]:
    """Bring `roots` up to date, and say which of them changed."""
    changed, scheduler.changed = scheduler.changed, set()
    for key in changed:
        held = scheduler.tasks.get(key) if key > 0 else scheduler.calls.get(-key)
        if held:
            roots[key] = held.root()
        else:
            roots.pop(key, None)
    return changed


def revive(scheduler: Scheduler, roots: Roots) -> None:
    """Fill a new scheduler, whose counters are set already."""
    waits = {}
    for id, (frames, order, waitables, *rest) in [r for r in roots.items() if r[0] > 0]:
        task = scheduler.tasks[id] = Task(id, frames, *rest[:2])
        task.order, task.marks, waits[id] = order, rest[2] if rest else 0, waitables
    for key in sorted((key for key in roots if key < 0), reverse=True):
        name, waiter, *arguments = roots[key]
        caller = None if type(waiter) is bool else scheduler.tasks[waiter]
        call = scheduler.calls[-key] = Call(-key, name, arguments, caller)
        call.is_undo = waiter is True
        if caller:
            caller.call = call
    for task in sorted(scheduler.tasks.values(), key=lambda task: task.order):
        if waits[task.id]:
            parking.park(scheduler, task, parking.cases_of(scheduler, task, waits[task.id]))
        elif not task.call:
            scheduler.ready.append(task)
