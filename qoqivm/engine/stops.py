"""What cuts a turn short, and the write that stops an instance for a person to look at.

A stop keeps what came from outside and nothing of the turn, so resuming runs that turn again.
"""

from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.failures import drawn, stop_record
from qoqivm.engine.retries import problem_of
from qoqivm.engine.writes import keeping
from qoqivm.persist.records import StepRow, Write
from qoqivm.sched.portrait import tasks_of
from qoqivm.sched.scheduler import Halted
from qoqivm.sched.task import Task
from qoqivm.sched.verdicts import own_frame
from qoqivm.vm.snapshot import SnapshotError
from qoqivm.vm.unwind import place

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_SHOWN_CHARACTERS = 2_000  # of a variable, at a failure


class Reload(Exception):
    """Memory and the store may disagree: read the instance again."""


class HandOver(Exception):
    """The engine is closing in the middle of a long turn."""


class Stopping(Exception):
    """The instance must stop, for a reason that is not a failure of one of its tasks."""

    def __init__(
        self, code: str, message: str, at: str = "", details: str = "", task: Task | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.at, self.details, self.task = code, at, details, task


def stuck(holder: Holder, row: StepRow) -> Stopping:
    assert holder.instance
    problem, program = problem_of(row), holder.release.program
    task, step = holder.instance.scheduler.calls[row.number].task, program.steps[row.name]
    at = place(own_frame(task, program)) if task else f"{step.file}:{step.line}:1"
    message = f"step '{row.name}' (at {at.rpartition(':')[0]}): {problem.message}"
    return Stopping(problem.code, message, at, problem.details, task)


def stopping(holder: Holder, error: Exception) -> Write:
    instance = holder.instance
    if isinstance(error, Halted):
        failure, task, kind = error.failure, error.task, error.kind
        details = drawn(failure, holder.release.program) if failure.at else ""
        error = Stopping(failure.code, failure.message, failure.at, details, task)
    elif isinstance(error, Stopping):
        kind = error.code
    else:
        known = isinstance(error, SnapshotError | errors.Error)
        message = str(error) if known else f"a fault in qoqivm: {type(error).__name__}: {error}"
        error, kind = Stopping("R0007" if isinstance(error, errors.Error) else "R0010", message), ""
    tasks = tasks_of(instance.scheduler, _SHOWN_CHARACTERS, error.task) if instance else []
    holder.journal.keep_past()
    holder.journal.note("stopped", f"{error.code}: {error}")
    holder.steps.withdraw()
    write = keeping(holder)
    write.status, write.release = "stopped", not holder.steps.attempts
    write.stop = stop_record(error.code, str(error), error.at, error.details, tasks)
    write.stop_kind = kind or error.code
    return write
