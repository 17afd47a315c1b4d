"""Who holds an instance: taking it up, keeping up with its news, and letting it go."""

from collections.abc import Collection, Sequence

from qoqivm.persist.drivers.driver import Reader
from qoqivm.persist.records import Claim, Due, News
from qoqivm.persist.verbs import steps
from qoqivm.persist.verbs.instance import (
    DONE,
    FIELDS_SLOT,
    PINNING,
    RESULT_APART,
    RESULT_SLOT,
    RUNNING,
    SELECT,
    STOPPED,
    WAITING,
    Instance,
)
from qoqivm.persist.verbs.ledger import Ledger

CLAIM_BYTES = 64 << 20  # of snapshots and fields in one batch, besides the last
_RELEASE_BATCH = 1000
_SLEEPERS_SEEN_AT_ONCE = 2000
_LOCKED_PAUSE_MS = 20

_PARTS = """
    SELECT key, slot, data FROM store.parts WHERE key = :key AND slot >= :slot AND slot <= :parts"""
_PART_BYTES = "SELECT key, length(data) FROM store.parts WHERE key = :key AND slot = :slot"
_FIRED = """
    SELECT key, seq, number, at_ms FROM store.watches
    WHERE key = :key AND seq > :seq AND seq > 0 ORDER BY seq"""
_DUE = "wake_ms <= ? AND version NOT IN ? ORDER BY wake_ms LIMIT ?"
_NEXT_WAKE = """
    SELECT wake_ms FROM store.instances WHERE wake_ms IS NOT NULL AND version NOT IN ?
    ORDER BY wake_ms LIMIT 1"""
HELD = "SELECT key FROM store.instances WHERE holder = ? AND holder > 0 LIMIT ?"
_BEHIND = "SELECT key, seq FROM store.instances WHERE holder = ? AND holder > 0 AND seq > seen"
_SLEEPERS = f"""
    SELECT key, version, place FROM store.instances
    WHERE status = {WAITING} AND flow = ? AND key + 0 > ? ORDER BY key + 0 LIMIT ?"""


def _begins_from_large_fields(instance: Instance) -> bool:
    return instance.fields is None and instance.snapshot is None and not instance.parts


async def one_batch_of(reader: Reader, instances: Sequence[Instance]) -> Sequence[Instance]:
    """The first so many, which are few if they are large."""
    if len(instances) < 2:
        return instances
    slots = [(each.key, FIELDS_SLOT) for each in instances if _begins_from_large_fields(each)]
    fields_bytes = {row[0]: row[1] for row in await reader.each(_PART_BYTES, slots)}
    room_bytes = CLAIM_BYTES
    for count, instance in enumerate(instances, 1):
        room_bytes -= fields_bytes.get(instance.key, instance.parts_bytes)
        if room_bytes < 0:
            return instances[:count]
    return instances


async def hold(ledger: Ledger, instances: Sequence[Instance]) -> list[Claim]:
    for instance in instances:
        if not instance.holder:
            ledger.claimed.add(instance.key)
            ledger.restate(instance)
            instance.holder, instance.wake_ms = ledger.daemon, None
        if instance.status != STOPPED:
            ledger.set_status(instance, RUNNING)
        if instance.seen != instance.seq:
            ledger.progress(instance)
            instance.seen = instance.seq
    return await _read(ledger, instances, ledger.now_ms, all_fields=False) if instances else []


async def _read(
    reader: Reader, instances: Sequence[Instance], now_ms: int, all_fields: bool
) -> list[Claim]:
    slots = []
    for instance in instances:
        if instance.parts:
            slots.append((instance.key, 0, instance.parts))
        if (all_fields and instance.fields is None) or _begins_from_large_fields(instance):
            slots.append((instance.key, FIELDS_SLOT, FIELDS_SLOT))
        if instance.flags & RESULT_APART:
            slots.append((instance.key, RESULT_SLOT, RESULT_SLOT))
    apart = {(key, slot): data for key, slot, data in await reader.each(_PARTS, slots)}
    calls = await steps.read_all(reader, instances)
    fired: dict[int, list[tuple[int, int]]] = {}
    watchers = [(instance.key, 0) for instance in instances if instance.flags & PINNING]
    for key, _, number, at_ms in await reader.each(_FIRED, watchers):
        fired.setdefault(key, []).append((number, at_ms))

    def claim_of(instance: Instance) -> Claim:
        key = instance.key
        parts = [] if instance.snapshot is None else [instance.snapshot]
        # A part that is missing is left to the snapshot's reader, which stops this instance alone.
        parts += [apart.get((key, slot), b"") for slot in range(instance.parts)]
        return Claim(
            instance.row(apart.get((key, RESULT_SLOT), instance.result)),
            instance.revision,
            instance.seed,
            apart.get((key, FIELDS_SLOT), instance.fields),
            parts,
            calls[key],
            News(instance.seq, now_ms, instance.cancel(), (), fired.get(key, ())),
            None if instance.status == STOPPED else instance.stop_kind,
            instance.crashes,
            instance.strikes,
        )

    return list(map(claim_of, instances))


async def inspect(reader: Reader, key: int, now_ms: int) -> Claim | None:
    for columns in await reader.rows(f"{SELECT} WHERE key = ?", key):
        return (await _read(reader, [Instance(*columns)], now_ms, all_fields=True))[0]
    return None


async def claim_all(ledger: Ledger, keys: Sequence[int]) -> list[Claim | None]:
    free = [
        instance
        for instance in await ledger.lock(dict.fromkeys(keys))
        if instance.status < DONE and instance.holder in (0, ledger.daemon)
    ]
    claims = {claim.row.key: claim for claim in await hold(ledger, free)}
    return [claims.get(key) for key in keys]


async def claim_due(ledger: Ledger, request: tuple[int, list[str]]) -> Due:
    limit, skip_versions = request
    due = await ledger.lock_free(_DUE, ledger.now_ms, skip_versions, limit)
    claims = await hold(ledger, await one_batch_of(ledger, due))
    next_ms = await next_wake_ms(ledger, skip_versions)
    if not claims and next_ms is not None and next_ms <= ledger.now_ms:
        next_ms = ledger.now_ms + _LOCKED_PAUSE_MS  # another daemon has it locked: do not spin
    return Due(claims, (), next_ms)


async def next_wake_ms(reader: Reader, skip_versions: list[str]) -> int | None:
    rows = await reader.rows(_NEXT_WAKE, skip_versions)
    return rows[0][0] if rows else None


async def behind(reader: Reader, daemon: int) -> dict[int, int]:
    """The latest news of each held instance that was last written without it."""
    return {row[0]: row[1] for row in await reader.rows(_BEHIND, daemon)}


async def news_all(ledger: Ledger, requests: Sequence[tuple[int, int, int]]) -> list[News | None]:
    def held(key: int, revision: int) -> Instance | None:
        instance = ledger.instances.get(key)
        fits = instance and instance.holder == ledger.daemon and instance.revision == revision
        return instance if fits else None

    since: dict[int, int] = {}
    for key, revision, seen in requests:
        if (instance := held(key, revision)) and instance.seq > seen:
            since[key] = min(seen, since.get(key, seen))
    answered = await steps.answered_since(ledger, list(since.items()))
    fired: dict[int, list[tuple[int, tuple[int, int]]]] = {}
    watchers = [pair for pair in since.items() if ledger.instances[pair[0]].flags & PINNING]
    for key, seq, number, at_ms in await ledger.each(_FIRED, watchers):
        fired.setdefault(key, []).append((seq, (number, at_ms)))

    def news_of(key: int, revision: int, seen: int) -> News | None:
        if (instance := held(key, revision)) is None:
            return None
        answers = [step for seq, step in answered.get(key, ()) if seq > seen]
        watches = [watch for seq, watch in fired.get(key, ()) if seq > seen]
        return News(instance.seq, ledger.now_ms, instance.cancel(), answers, watches)

    return [news_of(*request) for request in requests]


def _let_go(ledger: Ledger, instance: Instance, crashed: bool) -> None:
    ledger.restate(instance)
    instance.holder = 0
    instance.revision += 1
    if crashed and instance.status != STOPPED:
        instance.crashes += 1
    ledger.make_due(instance, min(instance.updated_ms, ledger.now_ms))


async def abandon(ledger: Ledger, claim: tuple[int, int]) -> None:
    """Let go of what was claimed for a caller who never heard of it."""
    key, revision = claim
    instance = ledger.instances.get(key)
    if instance and instance.holder == ledger.daemon and instance.revision == revision:
        _let_go(ledger, instance, crashed=False)


async def release(ledger: Ledger, daemon: int) -> bool:
    """Let go of a batch of what a daemon holds, and say whether that was all."""
    keys = [key for (key,) in await ledger.rows(HELD, daemon, _RELEASE_BATCH)]
    for instance in await ledger.lock(keys):
        if instance.holder == daemon:
            _let_go(ledger, instance, crashed=daemon != ledger.daemon)
    return len(keys) < _RELEASE_BATCH


async def release_own(ledger: Ledger, _: None) -> bool:
    return await release(ledger, ledger.daemon)


async def wake_sleepers(
    ledger: Ledger, request: tuple[str, str, Collection[bytes], int, int]
) -> tuple[int, int | None]:
    version, flow, places, after, limit = request
    rows = await ledger.rows(_SLEEPERS, flow, after, _SLEEPERS_SEEN_AT_ONCE)
    last = rows[-1][0] if len(rows) == _SLEEPERS_SEEN_AT_ONCE else None
    keys = [key for key, on, place in rows if on == version and place in places]
    if len(keys) > limit:
        keys, last = keys[:limit], keys[limit] - 1
    sleepers = [i for i in await ledger.lock(keys) if i.status == WAITING and not i.holder]
    for instance in sleepers:
        ledger.make_due(instance, ledger.now_ms)
    return len(sleepers), last
