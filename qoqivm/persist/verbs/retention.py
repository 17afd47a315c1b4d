"""Deleting what has been kept long enough, a batch at a time."""

from qoqivm.persist.verbs.instance import STOPPED
from qoqivm.persist.verbs.ledger import Ledger

_EXPIRED = f"status > {STOPPED} AND kept_ms < ? ORDER BY kept_ms LIMIT ?"
_PINNED = "SELECT target FROM store.pins WHERE target = :target LIMIT 1"
_DROP_ALL = [
    f"DELETE FROM store.{table} WHERE key = :key"
    for table in ("instances", "parts", "history", "messages", "receipts")
]
_NOTE_KEY = "UPDATE store.counters SET amount = :amount WHERE name = 'keys' AND amount < :key"
_OLD_RECEIPTS = """
    SELECT key, inbox, message_key FROM store.receipts WHERE at_ms < ? ORDER BY at_ms LIMIT ?"""
_DROP_RECEIPT = """
    DELETE FROM store.receipts WHERE key = :key AND inbox = :inbox AND message_key = :message_key"""
_OLD_ACTIVITY = """
    SELECT at_ms, shard FROM store.activity WHERE at_ms < ? LIMIT ? FOR UPDATE SKIP LOCKED"""
_DROP_ACTIVITY = "DELETE FROM store.activity WHERE at_ms = :at_ms AND shard = :shard"
_STRAY_TALLIES = """
    SELECT shard, digest, version, flow, status, place, amount FROM store.tallies
    WHERE CASE WHEN shard = ? THEN amount = 0
        ELSE shard NOT IN (SELECT daemon FROM store.daemons) END
    LIMIT ? FOR UPDATE SKIP LOCKED"""
_DROP_TALLY = "DELETE FROM store.tallies WHERE shard = :shard AND digest = :digest"
_ACTIVITY_MS = 30 * 86_400_000


async def expire(ledger: Ledger, request: tuple[int, int]) -> tuple[int, int]:
    """How many were deleted, and how many instances were passed over as pinned."""
    before_ms, limit = request
    expired = await ledger.lock_free(_EXPIRED, before_ms, limit)
    pinned = {key for (key,) in await ledger.each(_PINNED, [(i.key,) for i in expired])}
    for instance in expired:
        if instance.key in pinned:
            # Out of the way of later batches. It is looked at again no later than its owner.
            ledger.restate(instance)
            instance.kept_ms = max(before_ms, ledger.now_ms)
            continue
        ledger.tallies.count(instance, -1)
        del ledger.instances[instance.key]
        ledger.named.pop(instance.name, None)
        for statement in _DROP_ALL:
            ledger.changes[statement].append((instance.key,))
    if expired and not ledger.driver.is_server:
        highest = max(instance.key for instance in expired)
        ledger.changes[_NOTE_KEY].append((highest, highest))
    deleted = len(expired) - len(pinned)
    if len(expired) < limit:
        deleted += await _expire_receipts(ledger, before_ms, limit - deleted)
        await _tidy_counts(ledger, limit)
    return deleted, len(pinned)


async def _expire_receipts(ledger: Ledger, before_ms: int, limit: int) -> int:
    receipts = await ledger.rows(_OLD_RECEIPTS, before_ms, limit)
    if receipts:
        await ledger.lock({key for key, _, _ in receipts})
        ledger.changes[_DROP_RECEIPT] += receipts
    return len(receipts)


async def _tidy_counts(ledger: Ledger, limit: int) -> None:
    """Drop old activity and empty tallies, and take over the tallies of daemons that are gone."""
    for row in await ledger.rows(_OLD_ACTIVITY, ledger.now_ms - _ACTIVITY_MS, limit):
        ledger.changes[_DROP_ACTIVITY].append(row)
    for row in await ledger.rows(_STRAY_TALLIES, ledger.shard, limit):
        shard, digest, version, flow, status, place, amount = row
        ledger.changes[_DROP_TALLY].append((shard, digest))
        ledger.tallies.amounts[version, flow, status, place] += amount
    await ledger.flush()
