"""Hear every commit, attempt and acknowledgement, and check what can be checked at that moment."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from qoqivm.engine.attempt import Attempt
from qoqivm.engine.failures import why_stopped
from qoqivm.engine.retries import answer_of
from qoqivm.persist.records import StepRow, StepState
from qoqivm.persist.verbs.instance import DONE, STOPPED
from qoqivm.vm.snapshot import unpack
from qoqivm.vm.values import UNKNOWN, Variant
from tools.simulate.kernel import Kernel

UNDOS = {"release", "repay"}
SETTLED_STEPS = {"once", "wire", "queuedOnce"}
# Attempts used up, a refused undo, an uncertain one, and too many crashes in a row.
_EARNED_STOPS = {"R0013", "R0014", "R0015", "R0011"}


@dataclass
class Call:
    """One call of a step."""

    instance: Instance
    step: str
    attempt: int = 0  # the last that was written
    is_open: bool = False
    finished: bool = False
    key: str = ""  # from here on, known once an attempt has left
    label: str = ""
    arguments: list[Any] = field(default_factory=list)
    left: int = 0
    runs: dict[int, str] = field(default_factory=dict)  # what the provider said to each attempt
    late: set[str] = field(default_factory=set)
    by_hand: set[str] = field(default_factory=set)
    kept: str | None = None  # the answer, if it had a row of its own

    def __str__(self) -> str:
        return f"{self.step} {self.label} of {self.instance.name}"


@dataclass
class Instance:
    name: str
    parent: int
    status: int = 0
    diary: list[str] = field(default_factory=list)  # the longest that has got out
    calls: dict[int, Call] = field(default_factory=dict)  # by number
    labels: dict[str, Call] = field(default_factory=dict)
    mail: list[tuple[str, int]] = field(default_factory=list)  # as stored, and when


class Audit:
    def __init__(
        self, kernel: Kernel, tally: Counter[str], trace: Callable[[str], object] | None
    ) -> None:
        self._kernel, self._tally, self._trace = kernel, tally, trace
        self.instances: dict[int, Instance] = {}  # by key
        self.alive: dict[str, None] = {}
        self.calls: dict[str, Call] = {}  # by key
        self.stored_messages: set[str] = set()
        self.on_stop: Callable[[str], None] = lambda name: None
        self._serials = count(1)

    def require(self, promise: object, otherwise: str, subject: object = "") -> None:
        if not promise:
            self._kernel.violations.append(f"{otherwise}: {subject}")

    def _note(self, *event: object) -> None:
        if self._trace:
            self._trace(f"{self._kernel.now_ms:>7} {' '.join(map(str, event))}")

    # The disk.

    def committed(self, changes: Sequence[tuple[Any, ...]]) -> None:
        for kind, *columns in sorted(_with_steps_gone(changes), key=lambda c: c[0] != "instance"):
            self._note("commit:", kind, *(str(column)[:150] for column in columns))
            getattr(self, f"_{kind}")(*columns)

    def _instance(self, key: int, name: str, parent: int, status: int, stop: bytes | None) -> None:
        if key not in self.instances:
            self.instances[key], self.alive[name] = Instance(name, parent), None
            self._tally["instances"] += 1
        instance = self.instances[key]
        before, instance.status = instance.status, status
        self.require(before < DONE or before == status, "an instance came back from its end", name)
        if status >= DONE:
            self.alive.pop(name, None)
        elif status == STOPPED and stop:
            why = why_stopped(stop)
            earned = why["code"] in _EARNED_STOPS or "as ordered" in why["message"]
            self.require(earned, f"{name} stopped for no fault of its own", why)
            if before != STOPPED:
                self._tally["stops"] += 1
                self.on_stop(name)

    def _step(
        self, key: int, number: int, step: str, state: int, attempt: int, due_ms: int, detail: bytes
    ) -> None:
        instance = self.instances[key]
        if number not in instance.calls and step in UNDOS:
            self._undo_begins(key)
        call = instance.calls.setdefault(number, Call(instance, step))
        self.require(not call.finished, "a finished step was written again", call)
        self.require(attempt >= call.attempt, "an attempt's number went back", call)
        if state == StepState.OPEN and not call.is_open:
            self.require(attempt > call.attempt, "an attempt's number was used again", call)
        call.attempt, call.is_open = attempt, state in (StepState.OPEN, StepState.LATER)
        if state == StepState.ANSWERED and step not in UNDOS:
            answer = answer_of(StepRow(number, step, state, attempt, due_ms, detail=detail))[0]
            self._keep(call, _text_of(answer))
        elif call.kept is not None:
            self.require(False, "a kept answer changed", call)

    def _keep(self, call: Call, answer: str) -> None:
        self.require(call.kept in (None, answer), "a kept answer changed", call)
        call.kept = answer

    def _undo_begins(self, key: int) -> None:
        self._tally["undos"] += 1
        alive = [i.name for i in self.instances.values() if i.parent == key and i.status < DONE]
        self.require(not alive, "an undo began while children were alive", alive)

    def _step_gone(self, key: int, number: int) -> None:
        self.instances[key].calls[number].finished = True

    def _message(self, key: int, at_ms: int, body: bytes) -> None:
        message = unpack(body)
        self.require(message not in self.stored_messages, "a message was stored twice", message)
        self.stored_messages.add(message)
        self.instances[key].mail.append((message, at_ms))
        self._tally["messages"] += 1

    def _part(self) -> None:
        self._tally["snapshot parts"] += 1

    def _move(self) -> None:
        self._tally["moves"] += 1

    # The world.

    def leaves(self, attempt: Attempt) -> None:
        row, arguments, key = attempt.row, attempt.arguments(), attempt.key
        self._note("leaves:", attempt.holder.row.name, row.name, row.number, row.attempt, arguments)
        self._tally["attempts"] += 1
        instance = self.instances.get(attempt.holder.row.key)
        call = instance and instance.calls.get(row.number)
        if not (instance and call and call.attempt >= row.attempt):
            self.require(False, "an attempt left before it was written", arguments)
            return
        self.require(call.attempt == row.attempt, "an attempt left after a later one", call)
        self.require(call.left < row.attempt, "an attempt left twice", call)
        call.left = row.attempt
        if call.key:
            self.require(call.key == key, "a call's key changed", call)
            self.require(call.arguments == arguments, "a call's arguments changed", call)
            return
        call.key, call.arguments = key, arguments
        call.label, diary = _label_and_diary(row.name, arguments)
        self.require(self.calls.setdefault(key, call) is call, "two calls share a key", call)
        first = instance.labels.setdefault(call.label, call)
        self.require(first is call, "a call was made again under another key", call)
        self.tells(instance, diary)

    def tells(self, instance: Instance, diary: str) -> None:
        shorter, longer = sorted([instance.diary, diary.split()], key=len)
        unchanged = longer[: len(shorter)] == shorter
        self.require(unchanged, "a kept answer changed", (instance.name, shorter, longer))
        instance.diary = longer

    def step_of(self, key: str) -> str:
        return self.calls[key].step if key in self.calls else ""

    def ran(self, key: str, attempt: int, order: str | None, late: bool) -> str:
        """The provider's answer, unless it gives an order."""
        if (call := self.calls.get(key)) is None:
            self.require(False, "a step ran under a key that never left", key)
            return ""
        again = call.step in SETTLED_STEPS and call.runs
        self.require(not again, "a Settled step ran twice", call)
        self.require(attempt not in call.runs, "an attempt ran twice", call)
        answer = call.runs[attempt] = order or f"{call.label}#{next(self._serials)}"
        if late:
            call.late.add(answer)
        self._note("ran:", call, attempt, answer, "late" * late)
        return answer

    # Clients.

    def made_up_answer(self, key: str) -> str | None:
        """For a person to give, unless the step has effects that an answer cannot stand for."""
        call = self.calls.get(key)
        if call is None or call.step in {*UNDOS, "record", "reserve"} or call.label[0] == "p":
            return None
        call.by_hand.add(answer := f"{call.label}#{next(self._serials)}")
        return answer

    def answer_accepted(self, key: str, answer: str) -> None:
        self._tally["answers from outside"] += 1
        call = self.calls[key]
        self.require(call.kept == answer, "an accepted answer was not kept", call)

    def start_accepted(self, name: str, message: str | None) -> None:
        stored = any(instance.name == name for instance in self.instances.values())
        self.require(stored, "an accepted start was not stored", name)
        if message:
            self.message_accepted(message)

    def message_accepted(self, message: str) -> None:
        self.require(message in self.stored_messages, "an accepted message was lost", message)

    def message_refused(self, message: str) -> None:
        self.require(message not in self.stored_messages, "a stored message was refused", message)


def _with_steps_gone(changes: Sequence[tuple[Any, ...]]) -> Iterator[tuple[Any, ...]]:
    """A step that leaves its instance's row is gone, unless it gets a row of its own."""
    written = {change[1:3] for change in changes if change[0] == "step"}
    for change in changes:
        if change[0] != "step_left_row":
            yield change
        elif change[1:] not in written:
            yield "step_gone", *change[1:]


def _text_of(answer: Any) -> str:
    if type(answer) is not Variant:
        return answer
    if answer.shape.type_name.endswith("Settled"):
        return "unknown" if answer.shape is UNKNOWN else answer.fields[0]
    return str(answer.shape.variant == "Ok").lower()


def _label_and_diary(step: str, arguments: list[Any]) -> tuple[str, str]:
    if step == "release":
        return f"undo {arguments[0].partition('#')[0]}", ""
    if step == "repay":
        label, _, diary = arguments[0].partition(" ")
        return f"undo {label}", diary
    if step.endswith("deliver"):
        return arguments[2].strip('"').partition(":")[2], ""
    return arguments[0], arguments[1]
