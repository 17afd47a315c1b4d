"""What goes into an instance's next write, and whether it needs one.

A snapshot is written before a step leaves, when a task begins to wait for a time or the outside,
and when somebody is waiting for what a turn did. Otherwise only the small rows that changed are.
"""

from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.release import fingerprint
from qoqivm.persist.records import Birth, Row, Status, Write, Written
from qoqivm.sched.effects import Effects
from qoqivm.sched.identity import child_seed
from qoqivm.sched.instance import Instance
from qoqivm.sched.journal import Entry, Journal, entries_to_bytes
from qoqivm.sched.move.place import place_of
from qoqivm.sched.scheduler import Halted
from qoqivm.sched.verdicts import waits_for
from qoqivm.vm.failure import Failure

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_HELD_BACK_MS = 1_000, 60_000  # the least and the most that a crowded engine puts one aside for


def _begin(holder: Holder, status: Status) -> Write:
    return Write(holder.row.key, holder.revision, holder.seen, status)


def keeping(holder: Holder) -> Write:
    """What has come from outside, and nothing of the turn."""
    write = _begin(holder, "running" if holder.instance else holder.row.status)
    write.steps = holder.steps.take_unsaved(())
    return write


def handing_over(holder: Holder) -> Write:
    write = keeping(holder)
    write.release = True
    write.wake_ms = None if write.status == "stopped" else holder.core.store.now_ms()
    return write


def _is_busy(holder: Holder, instance: Instance) -> bool:
    """Whether it has, or is about to have, a step to run in this engine."""
    steps = holder.steps
    return bool(instance.scheduler.asked or steps.attempts or steps.departures)


def next_wake_ms(holder: Holder) -> int | None:
    step_ms = holder.steps.next_due_ms()
    timer_ms = holder.instance.next_timer_ms() if holder.instance else None
    if step_ms is None or timer_ms is None:
        return timer_ms if step_ms is None else step_ms
    return min(step_ms, timer_ms)


def _may_sleep(holder: Holder, instance: Instance, now_ms: int) -> bool:
    if _is_busy(holder, instance):
        return False
    wake_ms = next_wake_ms(holder)
    return wake_ms is None or wake_ms > now_ms


def cancel_before_sleep(holder: Holder, instance: Instance) -> bool:
    """A flow that would go to sleep without having listened is cancelled as any other."""
    if not instance.ignores_cancel or instance.ended or holder.steps.open:
        return False
    if instance.effects.watches or not _may_sleep(holder, instance, holder.core.store.now_ms()):
        return False
    instance.abort()
    return True


def decide(holder: Holder) -> Write | None:
    """After a turn. Raises Halted if the snapshot or the result is too large."""
    instance, steps = holder.instance, holder.steps
    if instance is None:
        write = keeping(holder)
        write.release, write.place = not steps.attempts, holder.stopped_at
        return write if write.release or write.steps else None
    if instance.ended:
        write = _begin(holder, instance.ended)
        write.release, write.cancelled = True, instance.cancelled
        _add_effects(holder, instance, write)
        return write
    now_ms, scheduler = holder.core.store.now_ms(), instance.scheduler
    write = _begin(holder, "running")
    _choose_release(holder, instance, write, now_ms)
    asked, asleep = scheduler.asked, write.release
    if holder.doze and holder.doze.keeps(instance, asleep, now_ms):
        write.release = False
    if (
        asked
        or instance.effects.awaited
        or scheduler.staged
        or scheduler.began_waiting
        or (asleep and instance.changed)
    ):
        first = next(iter(scheduler.tasks.values()), None) if write.status == "waiting" else None
        if first and first.id in scheduler.changed:
            holder.journal.note("wait", waits_for(first))
        part = instance.save(now_ms)
        write.snapshot, write.whole = part.data, part.whole
        holder.weigh(instance.saver.size_bytes)
        _add_effects(holder, instance, write)
        holder.probation.survived()
        scheduler.asked, scheduler.began_waiting, instance.resumed = [], False, None
        if write.watches and instance.ignores_cancel:
            holder.alarm.ring()  # only once the store has looked is it known whether it sleeps
    if write.release and instance.roots:
        write.place = place_of(instance.roots, holder.release.program).encode()
    steps.admit(asked, now_ms, leave=not asleep)
    write.steps = steps.take_unsaved(write.finished)
    decided = write.snapshot or write.release or write.steps or write.status != holder.row.status
    owed = holder.unborn or holder.journal.entries or holder.probation.unsaved
    return write if decided or owed else None


def _choose_release(holder: Holder, instance: Instance, write: Write, now_ms: int) -> None:
    steps, core = holder.steps, holder.core
    if steps.attempts or (instance.scheduler.asked and not core.closing):
        return
    if _may_sleep(holder, instance, now_ms) and not instance.ignores_cancel:
        write.release, write.wake_ms = True, next_wake_ms(holder)
        write.status = "running" if steps.open else "waiting"
    elif core.closing or (_may_sleep(holder, instance, now_ms) and steps.open):
        write.release = True
        write.wake_ms = now_ms if core.closing else next_wake_ms(holder)
    elif core.crowded and (since_ms := steps.departures.held_back_since_ms()):
        # It only waits for a place at a queue, so it gives its memory to those that can run.
        aside_ms = min(max(now_ms - since_ms, _HELD_BACK_MS[0]), _HELD_BACK_MS[1])
        write.release = True
        write.wake_ms = min(now_ms + aside_ms, next_wake_ms(holder) or now_ms + aside_ms)


def _add_effects(holder: Holder, instance: Instance, write: Write) -> None:
    effects, returned = instance.effects, instance.scheduler.returned
    if returned and holder.row.result is None:
        try:
            write.result = holder.release.packed(returned[0], "the result of `run`")
        except errors.TooLarge as error:
            raise Halted(Failure("size", str(error))) from None
    write.finished, effects.finished = effects.finished, []
    if effects.awaited or effects.unwatch:
        write.taken, write.replies = list(effects.taken.items()), effects.replies
        write.watches, write.unwatch = list(effects.watches.values()), effects.unwatch
        write.births = [_birth(holder, name, *child) for name, child in effects.births.items()]
        write.cancel_children = effects.cancel_children
        instance.effects = Effects()


def _birth(holder: Holder, name: str, flow: str, fields: bytes, adopted: bool) -> Birth:
    """On its parent's version, whose types its fields have. It moves on as any instance does."""
    holder.journal.note("child", f"{'started' if adopted else 'detached'} {flow} '{name}'")
    assert holder.instance
    seed = child_seed(holder.seed, holder.instance.scheduler.counter, name)
    version = holder.release.id
    return Birth(name, flow, version, seed, fields, fingerprint(fields), adopted=adopted)


def add_history(write: Write, journal: Journal) -> list[Entry]:
    entries = list(journal.entries)
    if entries:
        journal.entries.clear()
        write.history, write.history_entries = entries_to_bytes(entries), len(entries)
    return entries


def apply(row: Row, write: Write, written: Written) -> None:
    """Make the holder's row what the store's now is."""
    row.status, row.updated_ms, row.wake_ms = write.status, written.now_ms, write.wake_ms
    row.result, row.cancelled = write.result or row.result, write.cancelled
    row.stop = (write.stop or row.stop) if write.status == "stopped" else None
