"""The life of one instance in this engine: take it up, run turns, write, and let it go.

One coroutine does all of it, so an instance has at most one write under way. Whenever memory and
the store may disagree, memory is thrown away and the instance is read again, as after a crash.
"""

from __future__ import annotations

import asyncio
import logging
from functools import partial
from time import perf_counter, thread_time
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine import writes
from qoqivm.engine.alarm import Alarm
from qoqivm.engine.doze import Doze
from qoqivm.engine.probation import GUILTY_STRIKES, Probation
from qoqivm.engine.release import Release
from qoqivm.engine.steps import Steps
from qoqivm.persist.records import SETTLED, Birth, Claim, Refused, Row, Write
from qoqivm.persist.store import Unavailable
from qoqivm.sched.effects import Journal
from qoqivm.sched.instance import Instance
from qoqivm.sched.needs import Breathe, Fetch, Lookup, Need
from qoqivm.sched.scheduler import Halted
from qoqivm.vm.failure import Failure
from qoqivm.vm.snapshot import SnapshotError, restore, unpack
from qoqivm.vm.values import Struct

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

log = logging.getLogger("qoqivm")

_PAGE = 256  # messages read at a time
_LONG_TURN_S = 0.02  # of processor time, after which what came before the turn is written
_STORE_AWAY_S = 0.25
_MOVE_TRIES = 3  # after which an instance that news keeps reaching runs on as it is


class Reload(Exception):
    """Read the instance again."""


class Unborn:
    """A start whose first write has not committed. `done` gets the row that has its name."""

    def __init__(self, birth: Birth, fields: Struct) -> None:
        self.birth = birth
        self.fields: Struct | None = fields
        self.output: list[str] = []  # held back, since the name may turn out to be taken
        self.done: asyncio.Future[Row] = asyncio.get_running_loop().create_future()

    def answer(self, outcome: Row | Exception) -> None:
        if self.done.done():  # whoever started it has stopped waiting
            return
        if isinstance(outcome, Row):
            self.done.set_result(outcome)
        else:
            self.done.set_exception(outcome)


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
        self.alarm = Alarm()
        self.behind = False  # the store may have news
        self.taken_names: dict[str, str] = {}
        self.cancel_now = False  # it failed while ignoring its cancellation
        self.moves_refused = 0  # in a row, because news came first
        self.stopped_at: bytes | None = None  # its place, once it has stopped
        self.task = core.spawn(self._run(claim))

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
                        self.unborn.answer(errors.Unavailable(str(error)))
                        return
                    self.journal.keep_output()
                    await asyncio.sleep(_STORE_AWAY_S)
        finally:
            self.probation.end()
            self.steps.abandon()
            self.core.let_go(self)
            if self.instance:
                self.instance.dispose()
            if self.unborn:
                self.unborn.answer(errors.Unavailable("the engine is stopping"))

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
        self.instance = self.doze = None
        self.steps.load(claim.steps)
        try:
            if not await self._load(claim):
                await self.write(writes.handing_over(self))
                return
            await self._work()
        except (Reload, Unavailable):
            raise
        except Exception as error:
            await self._stop(error)

    # Taking it up.

    async def _load(self, claim: Claim) -> bool:
        """False if it is not for this engine to run."""
        core, row = self.core, self.row
        release = core.catalog.releases.get(row.version) or await core.catalog.release(row.version)
        if release is None:
            raise Halted(Failure("internal", core.catalog.why_missing(row.version)))
        self.release = release
        if row.version in core.catalog.lacking:
            return False
        if row.status != "stopped":
            if self.probation.load(claim):
                await self._go_on_probation(claim)
            if newest := core.versions.newer(release, row.flow):
                await self._move(claim, newest)
            instance = await self._revive(claim)
            instance.resumed, instance.taken_names = claim.resumed, self.taken_names
            instance.hear(claim.news)
            if self.cancel_now and instance.cancel:
                instance.abort()
            self.instance = instance
        self.steps.review_all(core.store.now_ms())
        if self.unborn and self.unborn.birth.letter:
            await self.write(writes.keeping(self))
        return True

    async def _move(self, claim: Claim, newest: Release) -> None:
        """Bring the instance, and with it the claim, to the newest version if it can go there."""
        from qoqivm.engine.moving import prepare_move

        steps = self.steps
        if self.unborn or steps.attempts or steps.closed or self.moves_refused >= _MOVE_TRIES:
            return
        if (write := await prepare_move(self, claim, newest)) is None:
            return
        self.moves_refused += 1
        await self.write(write)
        self.journal.note("moved", f"moved from version {self.release.id} to {newest.id}")
        self.moves_refused, self.release, self.row.version = 0, newest, newest.id
        claim.parts, claim.steps = [write.snapshot or b""], write.steps
        steps.load(claim.steps)

    async def _revive(self, claim: Claim) -> Instance:
        release, row = self.release, self.row
        flow = release.program.flows[row.flow]
        instance = Instance(release.image, flow, row, self.seed, self.journal)
        if claim.parts:
            instance.restore(*restore(claim.parts, release.program))
            self.doze = Doze.of(self.core, instance)
            return instance
        fields = self.unborn and self.unborn.fields
        if self.unborn:
            self.unborn.fields = None  # the turn may change them, and may then be thrown away
        instance.begin(release.with_inboxes(fields or unpack(claim.fields or b"")))
        return instance

    async def _go_on_probation(self, claim: Claim) -> None:
        if claim.strikes >= GUILTY_STRIKES:
            problem = f"the daemon died {claim.crashes} times in a row while running this instance"
            raise writes.Stopping("R0011", problem)
        await self.probation.begin(self.core.alone)
        await self.write(writes.keeping(self))
        self.probation.watch(self.alarm.ring)

    # Running it.

    async def _work(self) -> None:
        steps, now_ms = self.steps, self.core.store.now_ms
        while True:
            self.alarm.rung = False
            if self.doze and self.doze.outdated:
                raise Reload
            steps.collect(now_ms())
            if self.behind:
                await self._read_news()
            if self.instance:
                await self._turns(self.instance)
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

    async def _read_news(self) -> None:
        self.behind = False
        if self.unborn:
            return
        news = await self.core.store.news(self.row.key, self.revision, self.seen)
        if news is None:
            raise Reload
        self.seen = news.seen
        if self.instance:
            self.instance.hear(news)
        if not self.steps.hear(news.answered):
            raise Reload

    async def _turns(self, instance: Instance) -> None:
        """Run the instance until it has nothing to do but be written."""
        scheduler, steps = instance.scheduler, self.steps
        slice_s = self.core.environment.slice_s
        scheduler.begin_turn()
        instance.machine.stages = self.core.versions.stages(self.release, self.row.flow)
        spent_s, slice_began_s = 0.0, None
        taken: dict[str, int] = {}
        self._allow(instance, spent_s)
        while True:
            if scheduler.abandoned:
                abandoned, scheduler.abandoned = scheduler.abandoned, []
                steps.reconsider(abandoned)
            if steps.stuck:
                raise writes.stuck(self, steps.stuck)
            need = instance.advance(perf_counter() + slice_s)
            if need is None:
                if not scheduler.abandoned and not writes.cancel_before_sleep(self, instance):
                    return
                continue
            # The first slice goes uncounted, so that a usual turn never reads this clock.
            spent_s += 0 if slice_began_s is None else thread_time() - slice_began_s
            if taken != instance.effects.taken:  # a backlog of messages is no endless loop
                spent_s, taken = min(spent_s, _LONG_TURN_S), instance.effects.taken.copy()
            await self._meet(instance, need, spent_s)
            slice_began_s = thread_time()
            self._allow(instance, spent_s)

    def _allow(self, instance: Instance, spent_s: float) -> None:
        left_s = self.core.limits.turn_ms / 1000 - spent_s
        scheduler = instance.scheduler
        if left_s <= 0 and scheduler.ready:
            problem = (
                f"the turn has used its {self.core.limits.turn_ms / 1000:g} s of processor time"
            )
            scheduler.halt(scheduler.ready[0], Failure("budget", problem))
        instance.machine.give_up_s = perf_counter() + left_s

    async def _meet(self, instance: Instance, need: Need, spent_s: float) -> None:
        store = self.core.store
        if type(need) is Breathe:
            await self._breathe(instance, spent_s)
        elif type(need) is Fetch:
            page = (
                []
                if self.unborn
                else await store.messages(self.row.key, need.inbox, need.after, _PAGE)
            )
            instance.mailboxes[need.inbox].fill(page)
        elif type(need) is Lookup:
            rows = await store.find(need.names, need.results)
            instance.learn(need, self.core.versions.with_results_for(self.release, rows))
        else:
            instance.scheduler.horizon = store.now_ms()
            await self._read_news()

    async def _breathe(self, instance: Instance, spent_s: float) -> None:
        instance.scheduler.pressed = True
        if spent_s >= _LONG_TURN_S:
            self.steps.collect(self.core.store.now_ms())
            if self.unborn or self.steps.unsaved or self.journal.entries:
                await self.write(writes.keeping(self))
            if self.core.closing and not self.steps.attempts:
                raise writes.HandOver
        await self.core.surroundings.processor.breathe()
        if self.behind:
            await self._read_news()

    async def _stop(self, error: Exception) -> None:
        """Throw the turn away, keep what came before it, and see the steps under way out."""
        if type(error) is writes.HandOver:
            await self.write(writes.handing_over(self))
            return
        if not isinstance(error, Halted | writes.Stopping | SnapshotError | errors.Error):
            log.error("an instance met a fault of qoqivm's", exc_info=error)
        if self.instance and self.instance.ignores_cancel and not self.cancel_now:
            self.cancel_now = True
            raise Reload from None
        from qoqivm.engine.moving import place_at_stop

        self.stopped_at = await place_at_stop(self, error) if self.instance else None
        write = writes.stopping(self, error)
        self.instance, write.place = None, self.stopped_at
        if not await self.write(write):
            raise Reload from None

    # Writing it.

    async def write(self, write: Write) -> bool:
        """Commit, then let the attempts in it leave. True if the instance was let go."""
        core, unborn = self.core, self.unborn
        if write.release:
            self.probation.end()
        write.suspicion, self.probation.unsaved = self.probation.unsaved, None
        write.birth = unborn.birth if unborn else None
        entries = writes.add_history(write, self.journal)
        outcome = await core.store.write(write)
        if isinstance(outcome, Refused):
            self.journal.entries.extendleft(reversed(entries))
            self.probation.unsaved = self.probation.unsaved or write.suspicion
            if self._name_is_taken(outcome):
                return True
            raise Reload
        self.revision += 1
        self.behind |= outcome.behind
        writes.apply(self.row, write, outcome)
        if self.instance and not outcome.behind:
            self.instance.scheduler.horizon = outcome.now_ms
        if unborn:
            self.unborn = None
            core.born(self)
            self.journal.echo = partial(core.output, self.row.name)
            for text in unborn.output:
                self.journal.echo(text)
            unborn.answer(self.row)
        core.wrote(self, write)
        if write.release and (not outcome.behind or write.status in SETTLED):
            return True
        await self.steps.committed()
        return False

    def _name_is_taken(self, refused: Refused) -> bool:
        if self.unborn and not refused.taken:  # its version was removed meanwhile
            self.core.pump.deployed()
            self.unborn.answer(errors.Unavailable("the flow was being deployed anew"))
            return True
        for row in refused.taken:
            if self.unborn and row.name == self.row.name:
                self.unborn.answer(row)
                return True
            self.taken_names[row.name] = row.flow
        return False
