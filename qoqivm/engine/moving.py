"""Move an instance to the newest version of its program, as it is taken up.

A move is one fenced write of a whole snapshot, with the messages and answers that changed shape.
Everything before that write works on a copy, so an instance that cannot move is as it was.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm.engine import retries
from qoqivm.engine.release import Release
from qoqivm.persist.records import Claim, Message, Move, StepRow, StepState, Write
from qoqivm.sched.move.place import Place, place_of
from qoqivm.sched.move.stay import Stays
from qoqivm.sched.move.upgrade import Upgrade
from qoqivm.sched.scheduler import Halted
from qoqivm.vm.machine import Machine
from qoqivm.vm.snapshot import Roots, Saver, pack, restore, unpack

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_PAGE = 256  # messages read at a time
_BUDGET_S = 5.0  # for defaults and migrations, which run in one piece on the event loop


async def prepare_move(holder: Holder, claim: Claim, newest: Release) -> Write | None:
    """The write that moves it, or None if it stays."""
    failed_at = claim.resumed and claim.row.place and Place.decode(claim.row.place).failed_at
    roots = _roots(holder, claim)
    place = place_of(roots, holder.release.program, failed_at or None)
    routes = holder.core.versions.routes(holder.release, newest, claim.row.flow, place)
    for tried, route in enumerate(routes):
        journey = _Journey(holder, claim, _roots(holder, claim) if tried else roots, place)
        try:
            for release in route:
                await journey.go_to(release)
            return journey.write()
        except Stays as stays:
            stay = stays.stay
            text = f"stays on {holder.release.id}: {stay.reason} ({stay.file}:{stay.line})"
            holder.journal.note("moved", text)
    return None


async def place_at_stop(holder: Holder, error: Exception) -> bytes:
    """The place of its last good snapshot, which is where a resumed instance goes on from."""
    failed_at = None
    if isinstance(error, Halted) and error.failure.at:
        file, line, _ = error.failure.at.rsplit(":", 2)
        failed_at = (file, int(line))
    claim = None if holder.unborn else await holder.core.store.inspect(holder.row.key)
    if claim is None or not claim.parts:
        return Place(failed_at=failed_at).encode()
    program = holder.release.program
    return place_of(restore(claim.parts, program)[0], program, failed_at).encode()


def _roots(holder: Holder, claim: Claim) -> Roots:
    if claim.parts:
        return restore(claim.parts, holder.release.program)[0]
    instance = holder.release.instance_of(claim)
    instance.save(holder.core.store.now_ms())
    return instance.roots


class _Journey:
    """All of an instance that has a version, on its way through one or more of them."""

    def __init__(self, holder: Holder, claim: Claim, roots: Roots, place: Place) -> None:
        self.holder, self.row = holder, claim.row
        self.release = holder.release
        self.roots, self.place = roots, place
        self.steps = list(claim.steps)
        self.messages: Sequence[Message] | None = None  # read only if their shapes change

    async def go_to(self, release: Release) -> None:
        flow, upgrade = self.row.flow, self.holder.core.versions.upgrade(self.release, release)
        if self.messages is None and upgrade.changes_messages(flow):
            self.messages = await self._unread()
        machine = Machine(release.image, release)
        machine.give_up_s = perf_counter() + _BUDGET_S
        capacities = {name: inbox.capacity for name, inbox in release.inboxes[flow].items()}
        upgrade.move(flow, self.place, self.roots, machine, capacities)
        self.steps = [_converted(row, upgrade, machine) for row in self.steps]
        self.messages = self.messages and [
            replace(message, body=pack(upgrade.convert(unpack(message.body), machine)))
            for message in self.messages
        ]
        self.release, self.place = release, place_of(self.roots, release.program)

    async def _unread(self) -> list[Message]:
        store, unread = self.holder.core.store, list[Message]()
        while page := await store.messages(
            self.row.key, None, unread[-1].seq if unread else 0, _PAGE
        ):
            unread += page
        return unread

    def write(self) -> Write:
        holder = self.holder
        write = Write(self.row.key, holder.revision, holder.seen, "running")
        write.snapshot = Saver(self.release.program).save(self.roots, ()).data
        write.steps, write.move = self.steps, Move(self.release.id, self.messages or ())
        return write


def _converted(row: StepRow, upgrade: Upgrade, machine: Machine) -> StepRow:
    if row.state in (StepState.OPEN, StepState.LATER) and upgrade.changes_answers(row.name):
        step = upgrade.new.steps[row.name]
        raise Stays(step.file, step.line, f"step '{row.name}' is under way, and its types changed")
    if row.state != StepState.ANSWERED:
        return row
    value, undos = retries.answer_of(row)
    for name, _ in undos:
        upgrade.check_step(name)
    upgrade.convert((value, undos), machine)
    return retries.with_answer(row, row.due_ms, pack(value), undos, not retries.newly_told(row))
