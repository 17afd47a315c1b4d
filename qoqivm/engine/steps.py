"""The steps of one held instance: their rows, their attempts, and what is next for each.

An attempt is remembered until its closing has committed. So when a turn is thrown away and the
instance is read again, an answer that was only in memory is taken in again, not run again.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm.engine import retries
from qoqivm.engine.attempt import TIMED_OUT, Attempt
from qoqivm.engine.departures import Departures
from qoqivm.engine.retries import Problem, problem_of, with_problem
from qoqivm.persist.records import StepRow, StepState
from qoqivm.queues.contract import Again, Answered, Broken, Carrier, Later, NotSent, Unanswered
from qoqivm.sched.ending import refusal_of
from qoqivm.sched.portrait import shown
from qoqivm.sched.task import Call
from qoqivm.sched.timers import LAST_MOMENT_MS
from qoqivm.vm.program import Step
from qoqivm.vm.values import UNKNOWN, Value, Variant

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

DUE, OPEN, LATER, ANSWERED, STUCK = (int(state) for state in StepState)
_SHOWN_CHARACTERS = 200
_GONE = "its daemon stopped while it ran"


class Steps:
    def __init__(self, holder: Holder) -> None:
        self.holder = holder
        self.rows: dict[int, StepRow] = {}  # those whose answers the instance has not been given
        self.unsaved: dict[int, StepRow] = {}
        self.attempts: dict[int, Attempt] = {}  # written, and not yet closed in `rows`
        self.closing: list[Attempt] = []  # have an outcome that is not yet in `rows`
        self.closed: list[Attempt] = []  # closed in `rows`, but not yet in the store
        self.leaving: list[Attempt] = []  # in the write under way
        self.alarms: list[tuple[int, int, int]] = []  # (due_ms, number, attempt), a heap
        self.departures = Departures(holder)
        self.stuck: StepRow | None = None

    @property
    def open(self) -> bool:
        """Whether any step has an open attempt, here or elsewhere."""
        return any(OPEN <= row.state <= LATER for row in self.rows.values())

    def _step(self, row: StepRow) -> Step:
        return self.holder.release.program.steps[row.name]

    def _call(self, row: StepRow) -> Call | None:
        instance = self.holder.instance
        return instance.scheduler.calls[row.number] if instance else None

    def _put(self, row: StepRow, saved: bool = False) -> None:
        self.rows[row.number] = row
        if not saved:
            self.unsaved[row.number] = row

    # Taking an instance up.

    def load(self, rows: Sequence[StepRow]) -> None:
        """Begin again from what the store has, keeping the attempts that it still has open."""
        for attempt in self.leaving:
            attempt.leave_gate()
        known = [*self.closed, *self.attempts.values()]
        self.departures.clear()
        self.rows, self.unsaved, self.attempts, self.stuck = {}, {}, {}, None
        self.closing, self.closed, self.leaving, self.alarms = [], [], [], []
        for row in rows:
            self._put(row, saved=True)
        for attempt in known:
            if self._is_open(attempt):
                self.attempts[attempt.row.number] = attempt
                self.closing += [attempt.afresh()] if attempt.outcome else []
            else:
                attempt.give_up()

    def review_all(self, now_ms: int) -> None:
        for row in sorted(self.rows.values(), key=lambda row: (row.due_ms, row.number)):
            if self.holder.instance:
                self._review(self._recovered(row, now_ms))
            elif row.number in self.attempts:
                self._review(row)

    def _is_open(self, attempt: Attempt) -> bool:
        row = self.rows.get(attempt.row.number)
        return row is not None and row.state == OPEN and row.attempt == attempt.row.attempt

    def _recovered(self, row: StepRow, now_ms: int) -> StepRow:
        """The row of a step that was stuck until now, or whose attempt died with its daemon."""
        step = self._step(row)
        if row.state == STUCK:
            row = retries.renewed(row, now_ms)
        elif row.state == OPEN and row.number not in self.attempts and not self._may_linger(step):
            first = row.unanswered == 0
            row = self._unanswered(row, Unanswered(_GONE), now_ms)
            row.due_ms = now_ms if first else row.due_ms
        else:
            return row
        self._put(row)
        return row

    def _may_linger(self, step: Step) -> bool:
        """Whether a request of a dead daemon's, still on its way, could do harm."""
        queue = self._queue(step)
        body = self.holder.core.versions.for_body(
            self.holder.release, self.holder.row.flow, step.name
        )
        reads_attempt = step.reads_attempt or body.program.steps[step.name].reads_attempt
        return step.settled or reads_attempt or bool(queue and queue.remote)

    def _queue(self, step: Step) -> Carrier | None:
        return self.holder.core.queues[step.queue].carrier(step.name) if step.queue else None

    # What has happened.

    def hear(self, answered: Sequence[StepRow]) -> bool:
        """Take in answers that others gave. False if one contradicts what is in memory."""
        if any(row.number in self.unsaved or row.number not in self.rows for row in answered):
            return False
        for row in answered:
            self._put(row, saved=True)
            self.departures.remove(row.number)
            if attempt := self.attempts.pop(row.number, None):
                attempt.give_up(Later())
            self._review(row)
        return True

    def collect(self) -> None:
        """Take in the outcomes that have come, and whatever has fallen due."""
        self._take_outcomes()
        alarms = self.alarms
        while alarms and alarms[0][0] <= (now_ms := self.holder.core.store.now_ms()):
            if not self._stands(alarm := heapq.heappop(alarms)):
                continue
            row = self.rows[alarm[1]]
            if row.state == DUE:
                self._review(row)
            elif attempt := self.attempts.get(row.number):
                attempt.give_up()
                self._take_outcomes()
            else:
                self._put(row := self._unanswered(row, Unanswered(TIMED_OUT), now_ms))
                self._review(row)

    def _take_outcomes(self) -> None:
        if self.closing:
            closing, self.closing = self.closing, []
            for attempt in closing:
                if self.attempts.get(attempt.row.number) is attempt:
                    del self.attempts[attempt.row.number]
                    self._close(attempt)

    def _close(self, attempt: Attempt) -> None:
        outcome, row, holder = attempt.outcome, attempt.row, self.holder
        holder.probation.survived()
        if attempt.kept:
            holder.behind = True
            return
        self.closed.append(attempt)
        if type(outcome) is Answered:
            told = holder.instance is not None
            row = retries.with_answer(row, attempt.closed_ms, attempt.packed, outcome.undos, told)
            self._put(row)
            self._deliver(row, outcome.value, outcome.undos)
            return
        if type(outcome) is Later:
            row = replace(row, state=LATER)
        else:
            assert isinstance(outcome, Again | Broken | Unanswered | NotSent)
            row = self._unanswered(row, outcome, attempt.closed_ms)
        self._put(row)
        self._review(row)

    def _unanswered(
        self, row: StepRow, outcome: Again | Broken | Unanswered | NotSent, now_ms: int
    ) -> StepRow:
        core = self.holder.core
        draw = core.environment.random_bytes
        row = retries.closed(row, self._step(row), outcome, now_ms, core.limits, draw)
        note = f"{row.name}, attempt {row.attempt}: {problem_of(row).message}"
        self.holder.journal.note("attempt", note)
        return row

    # What is next for a step.

    def reconsider(self, calls: list[Call]) -> None:
        """Their tasks no longer wait for these."""
        instance = self.holder.instance
        assert instance
        if unwritten := [call for call in instance.scheduler.asked if not call.wanted]:
            instance.scheduler.asked = [call for call in instance.scheduler.asked if call.wanted]
            for call in unwritten:
                instance.scheduler.forget(call)
        for call in calls:
            row = self.rows.get(call.number)
            if row and row.state == DUE:
                self.departures.remove(call.number)
                self._review(row)

    def _review(self, row: StepRow) -> None:
        call = self._call(row)
        if row.state == ANSWERED:
            if told := call and retries.newly_told(row):
                self._put(told)
            self._deliver(row, *retries.answer_of(row), tell=bool(told))
        elif row.state == STUCK:
            # A failure is what cancelled the instance, so it does not stop it as well.
            if call and self.holder.cancel_now and not (call.wanted or self._owes(row, call)):
                self._review_due(row, call)
            else:
                self.stuck = self.stuck or row
        elif row.state != DUE:
            heapq.heappush(self.alarms, (row.due_ms, row.number, row.attempt))
        elif call:
            self._review_due(row, call)

    def _review_due(self, row: StepRow, call: Call) -> None:
        step, problem, holder = self._step(row), problem_of(row), self.holder
        assert holder.instance
        now_ms = holder.core.store.now_ms()
        owes = self._owes(row, call)
        if owes and (step.settled or (problem.too_large and not call.wanted)):
            if holder.instance.resumed != retries.UNCERTAIN:
                why = f"{problem.message}; nobody knows what it did, so what to undo is uncertain"
                self._stick(row, replace(problem, message=why, code=retries.UNCERTAIN))
                return
            owes = False
        if not (call.wanted or owes):
            del self.rows[row.number]
            holder.instance.forget(call)
        elif step.settled and problem.may_have_run:
            self._deliver(replace(row, due_ms=now_ms), Variant(UNKNOWN), ())
        elif row.due_ms > now_ms:
            heapq.heappush(self.alarms, (row.due_ms, row.number, row.attempt))
        else:
            self.departures.add(row.number, self._queue(step), row.due_ms)

    def _owes(self, row: StepRow, call: Call) -> bool:
        """Whether an undo may be owed for what the step did, which only its answer can say."""
        unwanted_undo = self._step(row).notes_undo and not call.wanted
        return (call.is_undo or unwanted_undo) and problem_of(row).may_have_run

    def _stick(self, row: StepRow, problem: Problem) -> None:
        self._put(row := with_problem(row, problem, self.holder.core.store.now_ms()))
        self.stuck = self.stuck or row

    def _deliver(
        self, row: StepRow, value: Value, undos: Sequence[Value], tell: bool = True
    ) -> None:
        holder = self.holder
        if (instance := holder.instance) is None:
            return
        call = instance.scheduler.calls[row.number]
        if call.is_undo and (refusal := refusal_of(value)):
            why = f"the undo answered {shown(refusal, _SHOWN_CHARACTERS)}"
            self._stick(row, Problem(why, False, retries.UNDO_FAILED))
            return
        if tell:
            text = f"{row.name} gave {shown(value, _SHOWN_CHARACTERS)}"
            holder.journal.note("undo" if call.is_undo else "step", text)
        del self.rows[row.number]
        instance.answer(call, row.due_ms, value, undos)

    # Leaving.

    def admit(self, asked: list[Call], now_ms: int, leave: bool) -> None:
        """Give new calls their rows, and open an attempt for each step that may leave."""
        for call in asked:
            row = StepRow(call.number, call.name, DUE, 0, now_ms)
            queue = self._queue(self._step(row))
            if leave and self.departures.enter(queue, len(self.attempts) + len(self.leaving)):
                self._open(row, call, queue, now_ms)
            else:
                self._put(row)
                self.departures.add(row.number, queue, now_ms)
        if leave and self.departures.lines:
            for number, queue in self.departures.take(len(self.attempts) + len(self.leaving)):
                row = replace(self.rows[number])
                self._open(row, self._call(row), queue, now_ms)

    def _open(self, row: StepRow, call: Call | None, queue: Carrier | None, now_ms: int) -> None:
        assert call
        release = self.holder.release
        row.state, row.attempt = OPEN, row.attempt + 1
        row.due_ms = min(now_ms + release.within_ms[row.name], LAST_MOMENT_MS)
        self._put(row)
        step = release.program.steps[row.name]
        self.leaving.append(Attempt(self.holder, row, step, call.arguments, queue))

    def take_unsaved(self, finished: Sequence[int]) -> list[StepRow]:
        for number in finished:
            self.unsaved.pop(number, None)
        return list(self.unsaved.values())

    async def committed(self) -> None:
        """The write is on disk: now, and not before, its attempts leave."""
        self.unsaved, self.closed = {}, []
        leaving, self.leaving = self.leaving, []
        core = self.holder.core
        processor, store = core.surroundings.processor, core.store
        until_s = perf_counter() + processor.slice_s
        for attempt in leaving:
            self.attempts[attempt.row.number] = attempt
        for attempt in leaving:
            if perf_counter() > until_s:
                await processor.breathe()
                until_s = perf_counter() + processor.slice_s
            if store.has_lease() and store.now_ms() <= attempt.row.due_ms:
                attempt.leave(until_s)
            else:
                attempt.close(NotSent("its time was up before it could leave", counts=True))
            if attempt.outcome is None:
                self._review(attempt.row)

    def next_due_ms(self) -> int | None:
        """When an attempt is next to be given up, or another to be made."""
        alarms = self.alarms
        if len(alarms) > 2 * len(self.rows):
            self.alarms = alarms = sorted(filter(self._stands, alarms))
        while alarms and not self._stands(alarms[0]):
            heapq.heappop(alarms)
        return alarms[0][0] if alarms else None

    def _stands(self, alarm: tuple[int, int, int]) -> bool:
        row = self.rows.get(alarm[1])
        return row is not None and row.state <= LATER and (row.due_ms, row.attempt) == alarm[::2]

    def withdraw(self) -> None:
        """The instance is stopping: nothing more leaves."""
        self.departures.clear()
        self.stuck = None

    def abandon(self) -> None:
        """This engine no longer holds the instance."""
        self.departures.clear()
        for attempt in [*self.leaving, *self.attempts.values()]:
            attempt.give_up()
        vars(self).clear()  # no cycle is left for the collector
