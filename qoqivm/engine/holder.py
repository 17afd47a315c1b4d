"""The life of one instance in this engine: take it up, run turns, write, and let it go.

One coroutine does all of it, so an instance has at most one write under way. Whenever memory and
the store may disagree, memory is thrown away and the instance is read again, as after a crash.
"""

import asyncio
import logging
from functools import partial
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine import loading, stops, turns, writes
from qoqivm.engine.alarm import Alarm
from qoqivm.engine.doze import Doze
from qoqivm.engine.probation import Probation
from qoqivm.engine.release import Release
from qoqivm.engine.steps import Steps
from qoqivm.engine.stops import Reload
from qoqivm.engine.unborn import Unborn
from qoqivm.persist.records import SETTLED, Claim, Refused, Write
from qoqivm.persist.store import Unavailable
from qoqivm.sched.instance import Instance
from qoqivm.sched.journal import Journal
from qoqivm.sched.scheduler import Halted
from qoqivm.vm.snapshot import SnapshotError
lazy from qoqivm.engine.moving import place_at_stop

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

log = logging.getLogger("qoqivm")

_STORE_AWAY_S = 0.25


class Holder:
    release: Release

    def __init__(self, core: Core, claim: Claim, unborn: Unborn | None = None) -> None:
        self.core = core
        self.claim: Claim | None = claim  # to be loaded
        self.unborn = unborn
        self.row, self.seed, self.revision, self.seen = claim.row, claim.seed, 0, 0
        self.instance: Instance | None = None  # None while it is stopped
        self.steps = Steps(self)
        self.probation = Probation()
        self.doze: Doze | None = None
        echo = unborn.output.append if unborn else partial(core.output, claim.row.name)
        self.journal = Journal(core.store.now_ms, core.limits.history_entries, echo)
        self.alarm = Alarm(core.long_sleeps)
        self.behind = False  # the store may have news
        self.taken_names: dict[str, str] = {}
        self.cancel_now = False  # it failed while ignoring its cancellation
        self.moves_refused = 0  # in a row, because news came first
        self.stopped_at: bytes | None = None  # its place, once it has stopped
        self.size_bytes = 0
        self.weigh(sum(map(len, claim.parts)) or len(claim.fields or b""))
        self.task = core.spawn(self._run(claim))

    def weigh(self, size_bytes: int) -> None:
        self.core.held_bytes += size_bytes - self.size_bytes
        self.size_bytes = size_bytes

    @property
    def is_idle(self) -> bool:
        """It only dozes, or waits for a place at a queue."""
        if self.doze and self.doze.until_ms:
            return True
        return not self.steps.attempts and self.steps.departures.held_back_since_ms() is not None

    def nudge(self) -> None:
        self.behind = True
        self.alarm.ring()

    async def _run(self, first: Claim) -> None:
        try:
            while True:
                try:
                    if claim := self.claim or await self._read_again(first):
                        self.claim = None
                        await self._hold(claim)
                    return
                except Reload:
                    self.journal.keep_output()
                except Unavailable as error:
                    if self.unborn:
                        self.core.pump.deployed()  # in case its version was just removed
                        self.unborn.answer(errors.Unavailable(str(error)))
                        return
                    self.journal.keep_output()
                    await asyncio.sleep(_STORE_AWAY_S)
        finally:
            self.probation.end()
            self.steps.abandon()
            self.core.let_go(self)
            self._forget_instance()
            if self.unborn:
                self.unborn.answer(errors.Unavailable("the engine is stopping"))

    def _forget_instance(self) -> None:
        if self.instance:
            self.instance.dispose()
        self.instance = self.doze = None

    async def _read_again(self, first: Claim) -> Claim | None:
        if self.unborn:
            self.unborn.output.clear()
            self.journal.entries.clear()
            return first
        claim = await self.core.store.claim(self.row.key)
        if claim is None:
            await self.core.hand_in_answers(self)
        return claim

    async def _hold(self, claim: Claim) -> None:
        self.row, self.revision, self.seen = claim.row, claim.revision, claim.news.seen
        self._forget_instance()
        self.steps.load(claim.steps)
        try:
            if await loading.load(self, claim):
                claim.parts = ()  # or the instance would be in memory twice
                await self._work()
        except Reload, Unavailable:
            raise
        except Exception as error:
            await self._stop(error)

    async def _work(self) -> None:
        steps, now_ms = self.steps, self.core.store.now_ms
        while True:
            self.alarm.rung = False
            if self.doze and self.doze.outdated:
                raise Reload
            steps.collect()
            if self.behind:
                await turns.read_news(self)
            if self.instance:
                await turns.run_turn(self, self.instance)
            write = writes.decide(self)
            if write and await self.write(write):
                return
            if self.instance and self.instance.scheduler.staged:
                raise Reload  # so that it is taken up, and moved, at the stage
            if not (self.alarm.rung or self.behind):
                due_ms = writes.next_wake_ms(self)
                if self.doze and self.doze.until_ms:
                    due_ms = min(due_ms or self.doze.until_ms, self.doze.until_ms)
                await self.alarm.sleep(None if due_ms is None else (due_ms - now_ms()) / 1000)
            elif not write:
                await asyncio.sleep(0)

    async def _stop(self, error: Exception) -> None:
        """Throw the turn away, keep what came before it, and see the steps under way out."""
        if type(error) is stops.HandOver:
            await self.write(writes.handing_over(self))
            return
        if not isinstance(error, Halted | stops.Stopping | SnapshotError | errors.Error):
            log.error("an instance met a fault of qoqivm's", exc_info=error)
        if self.instance and self.instance.ignores_cancel and not self.cancel_now:
            self.cancel_now = True
            raise Reload from None
        self.stopped_at = await place_at_stop(self, error) if self.instance else None
        write = stops.stopping(self, error)
        write.place = self.stopped_at
        self._forget_instance()
        if not await self.write(write):
            raise Reload from None

    async def write(self, write: Write) -> bool:
        """Commit, then let the attempts in it leave. True if the instance was let go."""
        core, unborn = self.core, self.unborn
        if write.release:
            self.probation.end()
        if self.probation.unsaved:
            write.suspicion, self.probation.unsaved = self.probation.unsaved, None
        if unborn:
            write.birth = unborn.birth
        entries = writes.add_history(write, self.journal)
        outcome = await core.store.write(write)
        if isinstance(outcome, Refused):
            self.journal.entries.extendleft(reversed(entries))
            self.probation.unsaved = self.probation.unsaved or write.suspicion
            if self._name_is_taken(outcome):
                return True
            raise Reload
        self.revision += 1
        writes.apply(self.row, write, outcome)
        if outcome.behind:
            self.behind = True
        elif self.instance:
            self.instance.scheduler.horizon = outcome.now_ms
        if unborn:
            self._come_to_life(unborn, outcome.key)
        core.wrote(self, write)
        if write.release and (not outcome.behind or write.status in SETTLED):
            return True
        await self.steps.committed()
        return False

    def _come_to_life(self, unborn: Unborn, key: int) -> None:
        self.unborn, self.row.key = None, key
        self.core.born(self)
        self.core.stats.started += 1
        self.journal.echo = partial(self.core.output, self.row.name)
        for text in unborn.output:
            self.journal.echo(text)
        unborn.answer(self.row, born=True)

    def _name_is_taken(self, refused: Refused) -> bool:
        for row in refused.taken:
            if self.unborn and row.name == self.row.name:
                self.unborn.answer(row)
                return True
            self.taken_names[row.name] = row.flow
        return False
