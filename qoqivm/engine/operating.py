"""What a person, or an application that answers later, may do to an instance."""

import hmac
import re
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.attempt import read_result
from qoqivm.engine.finding import find
from qoqivm.engine.messaging import release_of
from qoqivm.engine.retries import LATE_CHARACTERS, with_answer
from qoqivm.persist.records import ENDED, Row, StepRow, StepState
from qoqivm.sched.identity import attempt_token, step_key
from qoqivm.vm.json import Mismatch, dumps, from_python
from qoqivm.vm.json.python import check_text
from qoqivm.vm.values import UNKNOWN, Value

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

_TOKEN = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})\.[0-9a-f]{32}")
_REASON_CHARACTERS = 10_000
_LAST_ATTEMPT = 2**32 - 1


def _checked(reason: str) -> str:
    if not isinstance(reason, str):
        raise errors.Invalid("reason: expected a text")
    if len(reason) > _REASON_CHARACTERS:
        over = f"{len(reason):,} characters is over the limit of {_REASON_CHARACTERS:,}"
        raise errors.TooLarge(f"reason: {over}")
    try:
        return check_text(reason)
    except Mismatch as error:
        raise errors.Invalid(f"reason: {error}") from None


def _ended(row: Row) -> errors.Ended:
    return errors.Ended(f"'{row.name}' has ended already")


async def cancel(core: Core, row: Row, reason: str, now: bool) -> None:
    if not await core.store.cancel(row.key, _checked(reason), now):
        raise _ended(row)


async def resume(core: Core, row: Row) -> None:
    """Does nothing to an instance that is running or waiting, so it is safe to repeat."""
    if row.status in ENDED:
        raise _ended(row)
    if row.status == "stopped":
        await core.note(row, "resumed", "resumed by hand")
        await core.store.resume(row.key)


async def end(core: Core, row: Row, reason: str) -> None:
    if not await core.store.end(row.key, _checked(reason)):
        raise _ended(row)
    await core.note(row, "cancel", "ended by hand, with nothing undone")


async def answer(core: Core, row: Row, key: str, plain: object) -> None:
    claim = await core.store.inspect(row.key)
    if claim is None or claim.row.status in ENDED:
        raise _ended(row)
    step = next((step for step in claim.steps if step_key(claim.seed, step.number) == key), None)
    if step is None:
        raise errors.NotFound(f"'{row.name}' has no unanswered step with the key {key!r:.60}")
    if step.attempt == 0:
        raise errors.Conflict(f"'{step.name}' has made no attempt yet, so there is none to answer")
    _, closed = await _answered(core, claim.row, step, plain, by_hand=True)
    if await core.store.answer(row.key, closed, by_hand=True, version=claim.row.version):
        await core.note(row, "attempt", f"{step.name}, attempt {step.attempt}: answered by hand")
    elif (await find(core, row.name, results=False)).version != claim.row.version:
        await answer(core, row, key, plain)  # it has moved, so the step's type may be another
    else:
        raise errors.Conflict(f"'{step.name}' has its answer already")


async def answer_attempt(core: Core, key: str, attempt: int, token: str, plain: object) -> None:
    forged = errors.Forbidden("this token is not that attempt's")
    parts = _TOKEN.fullmatch(token) if isinstance(token, str) else None
    if parts is None or type(attempt) is not int or not 0 < attempt <= _LAST_ATTEMPT:
        raise forged
    instance, number = int(parts[1]), int(parts[2])
    found = await core.store.step(instance, number)
    if found is None:
        raise errors.TooLate("that attempt's instance is gone")
    row, seed, step = found
    genuine = hmac.compare_digest(token, attempt_token(seed, instance, number, attempt))
    if not genuine or key != step_key(seed, number):
        raise forged
    too_late = errors.TooLate(f"attempt {attempt} is closed, so its answer was not used")
    if step is None:
        said = _as_json(plain).replace(token, "(token)")[:LATE_CHARACTERS]
        await core.note(row, "late", f"the step {key}, attempt {attempt}, answered late: {said}")
        raise too_late
    step.attempt = attempt
    try:
        value, closed = await _answered(core, row, step, plain, by_hand=False)
    except errors.Invalid as error:
        raise errors.WrongAnswer(str(error)) from None
    if not await core.store.answer(instance, closed, by_hand=False):
        if step.state != StepState.ANSWERED:
            await core.note_late(row, step, value)
        raise too_late
    core.changes.touched(row.name)


def _as_json(plain: object) -> str:
    """An answer whose step, and so whose type, is no longer known."""
    try:
        return dumps(from_python(plain)).decode()
    except Mismatch as error:
        return f"({error})"


async def _answered(
    core: Core, row: Row, step: StepRow, plain: object, by_hand: bool
) -> tuple[Value, StepRow]:
    release = await release_of(core, row)
    declared = release.program.steps[step.name]
    # A person may spell out the Settled itself. That reading comes first, or "Unknown" for a
    # step that gives a text would tell the flow that it was done.
    spelled = plain == UNKNOWN.variant or (isinstance(plain, dict) and [*plain] == ["Done"])
    if by_hand and declared.settled and spelled:
        value = release.read(plain, declared.result)
    else:
        value = read_result(release, declared, plain)
    return value, with_answer(step, core.store.now_ms(), release.packed(value, "the answer"))
