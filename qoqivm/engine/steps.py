"""The steps of one held instance: their rows and their attempts, from leaving to closing.

An attempt is remembered until its closing has committed. So when a turn is thrown away and the
instance is read again, an answer that was only in memory is taken in again, not run again.
"""

import heapq
from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm.engine import retries
from qoqivm.engine.attempt import Attempt
from qoqivm.engine.departures import Departures
from qoqivm.engine.retries import TIMED_OUT, problem_of
from qoqivm.engine.reviewing import DUE, LATER, OPEN, deliver, review
from qoqivm.persist.records import StepRow
from qoqivm.queues.contract import Again, Answered, Broken, Carrier, Later, NotSent, Unanswered
from qoqivm.sched.task import Call
from qoqivm.sched.timers import LAST_MOMENT_MS
from qoqivm.vm.program import Step

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder


class Steps:
    def __init__(self, holder: Holder) -> None:
        self.holder = holder
        self.rows: dict[int, StepRow] = {}  # those whose answers the instance has not been given
        # An attempt stands for its answer, which seldom needs a row: the snapshot takes it in.
        self.unsaved: dict[int, StepRow | Attempt] = {}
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

    def step_of(self, row: StepRow) -> Step:
        return self.holder.release.program.steps[row.name]

    def call_of(self, row: StepRow) -> Call | None:
        instance = self.holder.instance
        return instance.scheduler.calls[row.number] if instance else None

    def queue_of(self, step: Step) -> Carrier | None:
        return self.holder.core.queues[step.queue].carrier(step.name) if step.queue else None

    def put(self, row: StepRow, saved: bool = False) -> None:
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
            self.put(row, saved=True)
        for attempt in known:
            if self._is_open(attempt):
                self.attempts[attempt.row.number] = attempt
                self.closing += [attempt.afresh()] if attempt.outcome else []
            else:
                attempt.give_up()

    def _is_open(self, attempt: Attempt) -> bool:
        row = self.rows.get(attempt.row.number)
        return row is not None and row.state == OPEN and row.attempt == attempt.row.attempt

    # What has happened.

    def hear(self, answered: Sequence[StepRow]) -> bool:
        """Take in answers that others gave. False if one contradicts what is in memory."""
        if any(row.number in self.unsaved or row.number not in self.rows for row in answered):
            return False
        for row in answered:
            self.put(row, saved=True)
            self.departures.remove(row.number)
            if attempt := self.attempts.pop(row.number, None):
                attempt.give_up(Later())
            review(self, row)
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
                review(self, row)
            elif attempt := self.attempts.get(row.number):
                attempt.give_up()
                self._take_outcomes()
            else:
                self.put(row := self.unanswered(row, Unanswered(TIMED_OUT), now_ms))
                review(self, row)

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
            if holder.instance:
                self.unsaved[row.number] = attempt
                deliver(self, row, attempt.closed_ms, outcome.value, outcome.undos)
            else:
                self.put(attempt.answered_row())
            return
        if type(outcome) is Later:
            row = replace(row, state=LATER)
        else:
            assert isinstance(outcome, Again | Broken | Unanswered | NotSent)
            row = self.unanswered(row, outcome, attempt.closed_ms)
        self.put(row)
        review(self, row)

    def unanswered(
        self, row: StepRow, outcome: Again | Broken | Unanswered | NotSent, now_ms: int
    ) -> StepRow:
        core = self.holder.core
        draw = core.environment.random_bytes
        row = retries.closed(row, self.step_of(row), outcome, now_ms, core.limits, draw)
        note = f"{row.name}, attempt {row.attempt}: {problem_of(row).message}"
        self.holder.journal.note("attempt", note)
        return row

    # Leaving.

    def admit(self, asked: list[Call], now_ms: int, leave: bool) -> None:
        """Give new calls their rows, and open an attempt for each step that may leave."""
        steps = self.holder.release.program.steps
        for call in asked:
            row = StepRow(call.number, call.name, DUE, 0, now_ms)
            queue = self.queue_of(steps[call.name])
            if leave and self.departures.enter(queue, len(self.attempts) + len(self.leaving)):
                self._open(row, call, queue, now_ms)
            else:
                self.put(row)
                self.departures.add(row.number, queue, now_ms)
        if leave and self.departures.lines:
            for number, queue in self.departures.take(len(self.attempts) + len(self.leaving)):
                row = replace(self.rows[number])
                self._open(row, self.call_of(row), queue, now_ms)

    def _open(self, row: StepRow, call: Call | None, queue: Carrier | None, now_ms: int) -> None:
        assert call
        release = self.holder.release
        row.state, row.attempt = OPEN, row.attempt + 1
        row.due_ms = min(now_ms + release.within_ms[row.name], LAST_MOMENT_MS)
        self.put(row)
        step = release.program.steps[row.name]
        self.leaving.append(Attempt(self.holder, row, step, call.arguments, queue))

    def take_unsaved(self, finished: Sequence[int]) -> list[StepRow]:
        for number in finished:
            self.unsaved.pop(number, None)
        rows = []
        for each in self.unsaved.values():
            rows.append(each if isinstance(each, StepRow) else each.answered_row(told=True))
        return rows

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
                review(self, attempt.row)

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
