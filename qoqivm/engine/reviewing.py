"""Decide what is next for a step: to be answered, to leave, to wait, to be dropped, or to stick.

A step that no task waits for is dropped, unless an undo may be owed for what it did.
"""

import heapq
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm.engine import retries
from qoqivm.engine.retries import Problem, problem_of, with_problem
from qoqivm.persist.records import StepRow, StepState
from qoqivm.sched.ending import refusal_of
from qoqivm.sched.portrait import shown
from qoqivm.sched.task import Call
from qoqivm.vm.values import UNKNOWN, Value, Variant

if TYPE_CHECKING:
    from qoqivm.engine.steps import Steps

DUE, OPEN, LATER, ANSWERED, STUCK = (int(state) for state in StepState)
_SHOWN_CHARACTERS = 200


def reconsider(steps: Steps, calls: list[Call]) -> None:
    """Their tasks no longer wait for these."""
    instance = steps.holder.instance
    assert instance
    if unwritten := [call for call in instance.scheduler.asked if not call.wanted]:
        instance.scheduler.asked = [call for call in instance.scheduler.asked if call.wanted]
        for call in unwritten:
            instance.scheduler.forget(call)
    for call in calls:
        row = steps.rows.get(call.number)
        if row and row.state == DUE:
            steps.departures.remove(call.number)
            review(steps, row)


def review(steps: Steps, row: StepRow) -> None:
    call = steps.call_of(row)
    if row.state == ANSWERED:
        if told := call and retries.newly_told(row):
            steps.put(told)
        deliver(steps, row, row.due_ms, *retries.answer_of(row), tell=bool(told))
    elif row.state == STUCK:
        # A failure is what cancelled the instance, so it does not stop it as well.
        if call and steps.holder.cancel_now and not (call.wanted or _owes(steps, row, call)):
            _review_due(steps, row, call)
        else:
            steps.stuck = steps.stuck or row
    elif row.state != DUE:
        heapq.heappush(steps.alarms, (row.due_ms, row.number, row.attempt))
    elif call:
        _review_due(steps, row, call)


def _review_due(steps: Steps, row: StepRow, call: Call) -> None:
    step, problem, holder = steps.step_of(row), problem_of(row), steps.holder
    assert holder.instance
    now_ms = holder.core.store.now_ms()
    owes = _owes(steps, row, call)
    if owes and (step.settled or (problem.too_large and not call.wanted)):
        if holder.instance.resumed != retries.UNCERTAIN:
            why = f"{problem.message}; nobody knows what it did, so what to undo is uncertain"
            _stick(steps, row, replace(problem, message=why, code=retries.UNCERTAIN))
            return
        owes = False
    if not (call.wanted or owes):
        del steps.rows[row.number]
        holder.instance.forget(call)
    elif step.settled and problem.may_have_run:
        deliver(steps, row, now_ms, Variant(UNKNOWN), ())
    elif row.due_ms > now_ms:
        heapq.heappush(steps.alarms, (row.due_ms, row.number, row.attempt))
    else:
        steps.departures.add(row.number, steps.queue_of(step), row.due_ms)


def _owes(steps: Steps, row: StepRow, call: Call) -> bool:
    """Whether an undo may be owed for what the step did, which only its answer can say."""
    unwanted_undo = steps.step_of(row).notes_undo and not call.wanted
    return (call.is_undo or unwanted_undo) and problem_of(row).may_have_run


def _stick(steps: Steps, row: StepRow, problem: Problem) -> None:
    steps.put(row := with_problem(row, problem, steps.holder.core.store.now_ms()))
    steps.stuck = steps.stuck or row


def deliver(
    steps: Steps, row: StepRow, at_ms: int, value: Value, undos: Sequence[Value], tell: bool = True
) -> None:
    holder = steps.holder
    if (instance := holder.instance) is None:
        return
    call = instance.scheduler.calls[row.number]
    if call.is_undo and (refusal := refusal_of(value)):
        why = f"the undo answered {shown(refusal, _SHOWN_CHARACTERS)}"
        _stick(steps, row, Problem(why, False, retries.UNDO_FAILED))
        return
    if tell:
        text = f"{row.name} gave {shown(value, _SHOWN_CHARACTERS)}"
        holder.journal.note("undo" if call.is_undo else "step", text)
    del steps.rows[row.number]
    instance.answer(call, at_ms, value, undos)
