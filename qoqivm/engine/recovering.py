"""Take up the steps that the store has, among them those whose attempts died with a daemon."""

from typing import TYPE_CHECKING

from qoqivm.engine import retries
from qoqivm.engine.reviewing import OPEN, STUCK, review
from qoqivm.persist.records import StepRow
from qoqivm.queues.contract import Unanswered
from qoqivm.vm.program import Step

if TYPE_CHECKING:
    from qoqivm.engine.steps import Steps

_GONE = "its daemon stopped while it ran"


def review_all(steps: Steps, now_ms: int) -> None:
    for row in sorted(steps.rows.values(), key=lambda row: (row.due_ms, row.number)):
        if steps.holder.instance:
            review(steps, _recovered(steps, row, now_ms))
        elif row.number in steps.attempts:
            review(steps, row)


def _recovered(steps: Steps, row: StepRow, now_ms: int) -> StepRow:
    """The row of a step that was stuck until now, or whose attempt died with its daemon."""
    step = steps.step_of(row)
    if row.state == STUCK:
        row = retries.renewed(row, now_ms)
    elif row.state == OPEN and row.number not in steps.attempts and not _may_linger(steps, step):
        first = row.unanswered == 0
        row = steps.unanswered(row, Unanswered(_GONE), now_ms)
        row.due_ms = now_ms if first else row.due_ms
    else:
        return row
    steps.put(row)
    return row


def _may_linger(steps: Steps, step: Step) -> bool:
    """Whether a request of a dead daemon's, still on its way, could do harm."""
    queue, holder = steps.queue_of(step), steps.holder
    body = holder.core.versions.for_body(holder.release, holder.row.flow, step.name)
    reads_attempt = step.reads_attempt or body.program.steps[step.name].reads_attempt
    return step.settled or reads_attempt or bool(queue and queue.remote)
