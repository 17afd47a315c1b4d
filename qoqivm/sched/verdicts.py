"""What is wrong with a scheduler in which nothing can go on: a deadlock, or a failure unheard."""

from qoqivm.sched.scheduler import Halted, Scheduler
from qoqivm.sched.task import MAIN, Task
from qoqivm.vm.failure import Failure
from qoqivm.vm.fiber import Frame
from qoqivm.vm.program import Program
from qoqivm.vm.unwind import locate

UNHEEDED = "unheeded"  # a kind of halt


def waits_for(task: Task) -> str:
    if task.call:
        return f"the step {task.call.name}"
    return " or ".join(case.describe() for case in task.cases or ()) or "its turn"


def own_frame(task: Task, program: Program) -> Frame:
    """The innermost call that is in the user's code, if any is."""
    frames = task.frames
    return next((f for f in reversed(frames) if f.function.file in program.sources), frames[-1])


def require_way_forward(scheduler: Scheduler) -> None:
    """Raise R0009 unless a call, a timer or something from outside can still wake a task."""
    if scheduler.calls or scheduler.timers.live or scheduler.ready:
        return
    tasks = scheduler.tasks.values()
    if any(case.outside for task in tasks for case in task.cases or ()):
        return
    program = scheduler.machine.image.program
    lines = ["deadlock: every task waits for another, and nothing from outside can wake any"]
    for task in tasks:
        frame = own_frame(task, program)
        function, line = frame.function, frame.function.places[frame.pc - 1][0]
        place = f"in {function.name} at {function.file}:{line}"
        lines.append(f"  task {task.id}, {place}, waits for {waits_for(task)}")
    failure = Failure("deadlock", "\n".join(lines))
    locate(failure, scheduler.tasks[MAIN].frames, program)
    raise Halted(failure)


def require_all_heeded(scheduler: Scheduler) -> None:
    """At the end, raise the first failure of a task that nobody waited for."""
    if scheduler.unheeded:
        failure = Failure.from_value(next(iter(scheduler.unheeded.values())))
        failure.message = f"a task failed, and nobody waited for it: {failure.message}"
        raise Halted(failure, kind=UNHEEDED)
