"""What is done to an instance from outside: an answer, a cancellation, a resumption, an end."""

from collections.abc import Sequence
from typing import NamedTuple

from qoqivm.persist.records import StepRow, StepState
from qoqivm.persist.verbs import lifecycle, steps, watches
from qoqivm.persist.verbs.instance import DONE, FAILED, to_bytes
from qoqivm.persist.verbs.ledger import Ledger


class Answer(NamedTuple):
    key: int
    step: StepRow
    by_hand: bool
    version: str | None = None  # whose types it was read by


async def answer_all(ledger: Ledger, answers: Sequence[Answer]) -> list[bool]:
    instances = ledger.instances
    wanted = [(instances[key], step.number) for key, step, *_ in answers if key in instances]
    stored = await steps.read_some(ledger, wanted)

    def close(key: int, answer: StepRow, by_hand: bool, version: str | None) -> bool:
        step = stored.get((key, answer.number))
        if step is None or version not in (None, instances[key].version):
            return False
        if by_hand:
            fits = step.attempt > 0 and step.state != StepState.ANSWERED
        else:
            is_open = step.state in (StepState.OPEN, StepState.LATER)
            fits = is_open and ledger.now_ms <= step.due_ms and step.attempt == answer.attempt
        if not fits:
            return False
        instance = instances[key]
        if step.state == StepState.STUCK:
            lifecycle.resume(ledger, instance)
        step.state, step.due_ms, step.detail = StepState.ANSWERED, ledger.now_ms, answer.detail
        steps.put(ledger, instance, step, ledger.post(instance))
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
