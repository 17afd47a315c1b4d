"""What becomes of a step's row when one of its attempts closes. Decides, and does nothing."""

from collections.abc import Callable, Sequence

import cbor2
from msgspec import Struct
from msgspec.structs import astuple, replace

from qoqivm.engine.failures import storable
from qoqivm.persist.records import StepRow, StepState
from qoqivm.queues.contract import TOO_LARGE, Again, Broken, NotSent, Unanswered
from qoqivm.sched.timers import LAST_MOMENT_MS
from qoqivm.vm.limits import Limits
from qoqivm.vm.program import Step
from qoqivm.vm.snapshot import pack, unpack
from qoqivm.vm.values import Value

_FIRST_DELAY_MS = 1_000
_LONGEST_DELAY_MS = 300_000

# The codes with which a step stops its instance, beside those of a failure in its body.
USED_UP = "R0013"
UNDO_FAILED = "R0014"
UNCERTAIN = "R0015"

TIMED_OUT = "it passed its time limit"
LATE_CHARACTERS = 2_000  # shown of an answer that came after that, which is kept nowhere else


class Problem(Struct, frozen=True):
    """How a step's last attempt ended, if not with an answer."""

    message: str
    may_have_run: bool  # the world may have been told, and nothing says what came of it
    code: str = ""  # set if it needs a person
    details: str = ""
    too_large: bool = False  # it answered, but the answer could not be kept


def problem_of(row: StepRow) -> Problem:
    if row.detail is None or row.state == StepState.ANSWERED:
        return Problem("", False)
    return Problem(*cbor2.loads(row.detail))


def with_problem(row: StepRow, problem: Problem, due_ms: int) -> StepRow:
    state = StepState.STUCK if problem.code else StepState.DUE
    detail = cbor2.dumps([storable(x) if type(x) is str else x for x in astuple(problem)])
    return replace(row, state=state, due_ms=min(due_ms, LAST_MOMENT_MS), detail=detail)


def with_answer(
    row: StepRow, at_ms: int, value: bytes, undos: Sequence[Value] = (), told: bool = False
) -> StepRow:
    """`told`: the history has it, and must not show it again as if the step had run twice."""
    detail = cbor2.dumps([told, value, pack(list(undos))] if undos else [told, value])
    return StepRow(row.number, row.name, StepState.ANSWERED, row.attempt, at_ms, detail=detail)


def answer_of(row: StepRow) -> tuple[Value, list[tuple[str, Value]]]:
    """The step's result, and the undos that its body noted."""
    assert row.detail
    _, value, *undos = cbor2.loads(row.detail)
    return unpack(value), unpack(undos[0]) if undos else []


def newly_told(row: StepRow) -> StepRow | None:
    """An answered row marked as told, unless it is already."""
    assert row.detail
    told, *rest = cbor2.loads(row.detail)
    return None if told else replace(row, detail=cbor2.dumps([True, *rest]))


def closed(
    row: StepRow,
    step: Step,
    outcome: Again | Broken | Unanswered | NotSent,
    now_ms: int,
    limits: Limits,
    random_bytes: Callable[[int], bytes],
) -> StepRow:
    match outcome:
        case Broken(code, message, details, ran):
            too_large = code == TOO_LARGE and not details  # a failure in the body has its calls
            problem = Problem(message, step.settled or too_large or ran, code, details, too_large)
            return with_problem(row, problem, now_ms)
        case NotSent(reason, counts=False):
            return with_problem(row, Problem(reason, problem_of(row).may_have_run), now_ms)
        case Again(reason, after_ms):
            row = replace(row, retries=row.retries + 1)
            problem = Problem(reason, step.settled)
            if row.retries >= limits.retries:
                problem = _used_up(problem, f"asked to be run again {row.retries} times")
            return with_problem(row, problem, now_ms + max(after_ms, 0))
        case NotSent(reason):
            problem = Problem(reason, problem_of(row).may_have_run)
        case Unanswered(reason, details):
            problem = Problem(reason, True, details=details)
    row = replace(row, unanswered=row.unanswered + 1)
    if row.unanswered >= limits.unanswered and not (step.settled and problem.may_have_run):
        problem = _used_up(problem, f"gave no answer in {row.unanswered} attempts")
    return with_problem(row, problem, now_ms + _delay_ms(row.unanswered, random_bytes))


def _used_up(problem: Problem, what: str) -> Problem:
    message = f"it {what}, which is the limit; the last time: {problem.message}"
    return replace(problem, message=message, code=USED_UP)


def _delay_ms(unanswered: int, random_bytes: Callable[[int], bytes]) -> int:
    """Up to a tenth short, so that steps which failed together do not come back together."""
    longest_ms = min(_FIRST_DELAY_MS << min(unanswered - 1, 20), _LONGEST_DELAY_MS)
    return longest_ms - longest_ms * random_bytes(1)[0] // 2560


def renewed(row: StepRow, now_ms: int) -> StepRow:
    """A stuck step after `resume`: due again, with a full allowance."""
    problem = replace(problem_of(row), code="")
    return with_problem(replace(row, retries=0, unanswered=0), problem, now_ms)
