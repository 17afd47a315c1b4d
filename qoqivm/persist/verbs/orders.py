"""What is done to an instance from outside: an answer, a cancellation, a resumption, an end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from qoqivm.persist.records import StepRow, StepState
from qoqivm.persist.verbs import lifecycle, watches
from qoqivm.persist.verbs.instance import DONE, FAILED, to_bytes
from qoqivm.persist.verbs.ledger import Ledger

_STEP = """
    SELECT key, number, state, attempt, due_ms FROM store.steps
    WHERE key = :key AND number = :number"""
_ANSWER = f"""
    UPDATE store.steps
    SET state = {StepState.ANSWERED:d}, due_ms = :due_ms, seq = :seq, detail = :detail
    WHERE key = :key AND number = :number"""


class Answer(NamedTuple):
    key: int
    step: StepRow
    by_hand: bool


async def answer_all(ledger: Ledger, answers: Sequence[Answer]) -> list[bool]:
    rows = await ledger.each(_STEP, [(key, step.number) for key, step, _ in answers])
    unanswered = {(key, number): rest for key, number, *rest in rows}

    def close(key: int, answer: StepRow, by_hand: bool) -> bool:
        if (key, answer.number) not in unanswered:
            return False
        state, attempt, due_ms = unanswered[key, answer.number]
        if by_hand:
            fits = attempt > 0 and state != StepState.ANSWERED
        else:
            is_open = state in (StepState.OPEN, StepState.LATER) and ledger.now_ms <= due_ms
            fits = is_open and attempt == answer.attempt
        if not fits:
            return False
        del unanswered[key, answer.number]
        instance = ledger.instances[key]
        if state == StepState.STUCK:
            lifecycle.resume(ledger, instance)
        row = (ledger.now_ms, ledger.post(instance), answer.detail, key, answer.number)
        ledger.changes[_ANSWER].append(row)
        return True

    outcomes = [close(*answer) for answer in answers]
    await watches.update(ledger)
    return outcomes


async def cancel_all(ledger: Ledger, orders: Sequence[tuple[int, str, bool]]) -> list[bool]:
    outcomes = [
        key in ledger.instances and lifecycle.cancel(ledger, ledger.instances[key], reason, now)
        for key, reason, now in orders
    ]
    await watches.update(ledger)
    return outcomes


async def resume_all(ledger: Ledger, keys: Sequence[int]) -> list[bool]:
    instances = ledger.instances
    outcomes = [key in instances and lifecycle.resume(ledger, instances[key]) for key in keys]
    await watches.update(ledger)
    return outcomes


async def end_all(ledger: Ledger, orders: Sequence[tuple[int, str]]) -> list[bool]:
    def end(key: int, reason: str) -> bool:
        instance = ledger.instances.get(key)
        if instance is None or instance.status >= DONE:
            return False
        if instance.holder:
            ledger.hints.behind.append((instance.holder, key))
        ledger.set_status(instance, FAILED)
        instance.revision += 1
        instance.cancelled = to_bytes(reason)
        lifecycle.finish(ledger, instance)
        return True

    outcomes = [end(*order) for order in orders]
    await watches.update(ledger)
    return outcomes
