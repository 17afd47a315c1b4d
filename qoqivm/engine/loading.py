"""Make an instance in memory of what the store has, on the newest version that it fits."""

from typing import TYPE_CHECKING

from qoqivm.engine import recovering, stops, writes
from qoqivm.engine.doze import Doze
from qoqivm.engine.probation import GUILTY_STRIKES, calm_at_ms
from qoqivm.engine.release import Release
from qoqivm.persist.records import Claim
from qoqivm.sched.instance import Instance
from qoqivm.sched.scheduler import Halted
from qoqivm.vm.failure import Failure
lazy from qoqivm.engine.moving import prepare_move

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_MOVE_TRIES = 3  # after which an instance that news keeps reaching runs on as it is


async def load(holder: Holder, claim: Claim) -> bool:
    """False if it is not for this engine to run, and has been let go."""
    core, row = holder.core, holder.row
    release = core.catalog.releases.get(row.version) or await core.catalog.release(row.version)
    if release is None:
        raise Halted(Failure("internal", core.catalog.why_missing(row.version)))
    holder.release = release
    if row.version in core.catalog.lacking:
        await _leave(holder)
        return False
    if row.status != "stopped":
        if holder.probation.load(claim):
            if (calm_ms := await calm_at_ms(claim, core.store)) > core.store.now_ms():
                await _leave(holder, calm_ms)
                return False
            await _go_on_probation(holder, claim)
        if newest := core.versions.newer(release, row.flow):
            await _move(holder, claim, newest)
        instance = _revive(holder, claim)
        instance.resumed, instance.taken_names = claim.resumed, holder.taken_names
        instance.hear(claim.news)
        if holder.cancel_now and instance.cancel:
            instance.abort()
        holder.instance = instance
    if claim.steps:
        recovering.review_all(holder.steps, core.store.now_ms())
    if holder.unborn and holder.unborn.birth.letter:
        await holder.write(writes.keeping(holder))
    return True


async def _leave(holder: Holder, until_ms: int | None = None) -> None:
    write = writes.handing_over(holder)
    write.wake_ms = until_ms or write.wake_ms
    if not await holder.write(write):
        raise stops.Reload  # news came first, so it is still held


async def _move(holder: Holder, claim: Claim, newest: Release) -> None:
    """Bring the instance, and with it the claim, to the newest version if it can go there."""
    steps = holder.steps
    if holder.unborn or steps.attempts or steps.closed or holder.moves_refused >= _MOVE_TRIES:
        return
    if (write := await prepare_move(holder, claim, newest)) is None:
        return
    holder.moves_refused += 1
    await holder.write(write)
    holder.journal.note("moved", f"moved from version {holder.release.id} to {newest.id}")
    holder.moves_refused, holder.release, holder.row.version = 0, newest, newest.id
    claim.parts, claim.steps = [write.snapshot or b""], write.steps
    steps.load(claim.steps)


def _revive(holder: Holder, claim: Claim) -> Instance:
    fields = None
    if unborn := holder.unborn:
        fields, unborn.fields = unborn.fields, None  # a turn may change them, and be thrown away
    instance = holder.release.instance_of(claim, holder.journal, fields)
    if claim.parts:
        holder.doze = Doze.of(holder.core, instance)
    return instance


async def _go_on_probation(holder: Holder, claim: Claim) -> None:
    if claim.strikes >= GUILTY_STRIKES:
        problem = f"the daemon died {claim.crashes} times in a row while running this instance"
        raise stops.Stopping("R0011", problem)
    if holder.probation.excuse(holder.core.alone):
        await holder.write(writes.keeping(holder))
    await holder.probation.begin(holder.core.alone)
    await holder.write(writes.keeping(holder))
    holder.probation.watch(holder.alarm.ring)
