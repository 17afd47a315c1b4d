"""Watches: each counts down as its members settle, and is news to its watcher once.

A member is locked while a watch is put on it, so no change of its status is missed or counted
twice.
"""

from collections.abc import Iterable, Sequence

from qoqivm.persist.records import Watch, WatchMode, Write
from qoqivm.persist.verbs.instance import DONE, PINNING, STOPPED, WATCHED, Instance
from qoqivm.persist.verbs.ledger import Ledger
from qoqivm.persist.verbs.lifecycle import live_children

_PUT = """
    INSERT INTO store.watches (key, number, mode, pending, seq, at_ms)
    VALUES (:key, :number, :mode, :pending, :seq, :at_ms)"""
_COUNT = """
    UPDATE store.watches SET pending = :pending, seq = :seq, at_ms = :at_ms
    WHERE key = :key AND number = :number"""
_DROP = "DELETE FROM store.watches WHERE key = :key AND number = :number"
_PUT_MEMBER = "INSERT INTO store.members (key, number, target) VALUES (:key, :number, :target)"
_DROP_MEMBERS = "DELETE FROM store.members WHERE key = :key AND number = :number"
_PIN = "INSERT INTO store.pins (key, target) VALUES (:key, :target) ON CONFLICT DO NOTHING"
_UNFIRED = """
    SELECT m.target, w.key, w.number, w.mode, w.pending
    FROM store.members m CROSS JOIN store.watches w
    WHERE m.target = :target AND w.key = m.key AND w.number = m.number AND w.seq = 0"""


def _counts(mode: int, status: int) -> bool:
    return status >= (STOPPED if mode <= WatchMode.ALL_SETTLED else DONE)


def _decides(mode: int, member: Instance) -> bool:
    """Whether this member is enough to fire the watch."""
    return _counts(mode, member.status) and (
        mode == WatchMode.ANY_SETTLED
        or (mode == WatchMode.ALL_ENDED_OR_ANY_CANCELLED and member.cancelled is not None)
    )


def pin(ledger: Ledger, owner: Instance, targets: Iterable[Instance]) -> None:
    """Keep them from expiring while the owner lives."""
    if not owner.flags & PINNING:
        ledger.restate(owner)
        owner.flags |= PINNING
    for target in targets:
        ledger.changes[_PIN].append((owner.key, target.key))


async def update(ledger: Ledger, writes: Sequence[tuple[Instance, Write]] = ()) -> None:
    """Count the changes of status so far, and carry out what the writes say of watches."""
    new = []
    for instance, write in writes:
        if instance.status < DONE:
            put = {watch.number: watch for watch in write.watches}
            new += [(instance, watch) for watch in put.values()]
            for number in (*write.unwatch, *put):
                ledger.changes[_DROP].append((instance.key, number))
                ledger.changes[_DROP_MEMBERS].append((instance.key, number))
    if ledger.status_before:
        await _count_down(ledger)
    if new:
        await ledger.flush()
        parents = [watcher for watcher, watch in new if watch.mode == WatchMode.CHILDREN_ENDED]
        children = await live_children(ledger, parents)
        for watcher, watch in new:
            if watch.mode == WatchMode.CHILDREN_ENDED:
                _put(ledger, watcher, watch, children.get(watcher.key, []), True)
            else:
                names = dict.fromkeys(watch.names)
                members = [ledger.named[name] for name in names if name in ledger.named]
                _put(ledger, watcher, watch, members, len(members) == len(names))


def _put(
    ledger: Ledger, watcher: Instance, watch: Watch, members: list[Instance], all_known: bool
) -> None:
    pin(ledger, watcher, members)
    pending = sum(not _counts(watch.mode, member.status) for member in members)
    deciding_ms = [member.updated_ms for member in members if _decides(watch.mode, member)]
    seq = at_ms = 0
    if not all_known or not members:
        seq, at_ms = ledger.post(watcher), ledger.now_ms
    elif deciding_ms:
        seq, at_ms = ledger.post(watcher), min(deciding_ms)
    elif not pending:
        seq, at_ms = ledger.post(watcher), max(member.updated_ms for member in members)
    else:
        for member in members:
            if member.status < DONE:  # one that is stopped may be resumed
                ledger.changes[_PUT_MEMBER].append((watcher.key, watch.number, member.key))
                if not member.flags & WATCHED:
                    ledger.restate(member)
                    member.flags |= WATCHED
    ledger.changes[_PUT].append((watcher.key, watch.number, watch.mode, pending, seq, at_ms))


async def _count_down(ledger: Ledger) -> None:
    before, ledger.status_before = ledger.status_before, {}
    targets = [
        (key,) for key in before if max(before[key], ledger.instances[key].status) >= STOPPED
    ]
    rows = await ledger.each(_UNFIRED, targets)
    if unlocked := {row[1] for row in rows if row[1] not in ledger.instances}:
        await ledger.lock(unlocked)
        if ledger.shared:
            rows = await ledger.each(_UNFIRED, targets)  # as they are under the lock
    pending: dict[tuple[int, int], int] = {}
    for target, key, number, mode, stored in rows:
        member = ledger.instances[target]
        pending.setdefault((key, number), stored)
        pending[key, number] += _counts(mode, before[target]) - _counts(mode, member.status)
    decided = {
        (key, number)
        for target, key, number, mode, _ in rows
        if _decides(mode, ledger.instances[target])
    }
    for (key, number), left in pending.items():
        seq = ledger.post(ledger.instances[key]) if not left or (key, number) in decided else 0
        ledger.changes[_COUNT].append((left, seq, ledger.now_ms, key, number))
