"""A queue's limits, held over all the daemons. The queue's row is the lock for both."""

import math

from qoqivm.persist.drivers.driver import Clock, Transaction

_TURN_MS = 1000  # for how long one daemon is first in line for what does not divide evenly
_LOCK = """
    INSERT INTO store.queues AS old (name, spent_us) VALUES (?, 0)
    ON CONFLICT (name) DO UPDATE SET spent_us = old.spent_us RETURNING spent_us, NOW_MS"""
_SHARES = """
    SELECT d.daemon, coalesce(wanted, 0), coalesce(granted, 0)
    FROM store.daemons d LEFT JOIN store.shares s ON s.name = ? AND s.daemon = d.daemon
    WHERE expires_ms > 0 ORDER BY d.daemon"""
_PUT_SHARE = """
    INSERT INTO store.shares (name, daemon, wanted, granted) VALUES (?, ?, ?, ?)
    ON CONFLICT (name, daemon) DO UPDATE SET wanted = excluded.wanted, granted = excluded.granted"""


async def _lock(transaction: Transaction, clock: Clock, queue: str) -> int:
    spent_us, database_ms = (await transaction.rows(_LOCK, queue))[0]
    clock.set(database_ms)
    return int(spent_us)


def fair_shares(limit: int, demands: list[int]) -> list[int]:
    """The modest get what they ask and the others alike, the earlier of them any odd ones."""
    shares = [0] * len(demands)
    modest_first = sorted(range(len(demands)), key=lambda i: (min(demands[i], limit), -i))
    for served, index in enumerate(modest_first):
        shares[index] = min(demands[index], limit // (len(demands) - served))
        limit -= shares[index]
    return shares


async def share_slots(
    transaction: Transaction,
    clock: Clock,
    daemon: int,
    queue: str,
    limit: int,
    wanted: int,
    using: int,
) -> int:
    await _lock(transaction, clock, queue)
    rows = await transaction.rows(_SHARES, queue)
    demands = {id: wanted if id == daemon else theirs for id, theirs, _ in rows}
    if daemon not in demands:
        return 0
    line = [id for id in demands if demands[id] or id == daemon]
    first = clock.now_ms() // _TURN_MS % len(line)
    line = line[first:] + line[:first]
    fair = fair_shares(limit, [demands[id] for id in line])[line.index(daemon)]
    free = limit - sum(granted for id, _, granted in rows if id != daemon)
    share: int = max(0, min(fair, free))
    await transaction.rows(_PUT_SHARE, queue, daemon, wanted, max(share, using))
    return share


async def take_rate(
    transaction: Transaction, clock: Clock, queue: str, per_second: float, burst: int, wanted: int
) -> tuple[int, int]:
    """The bucket is one time: each token spends an interval, and none is saved past `burst`."""
    spent_us = await _lock(transaction, clock, queue)
    now_us, interval_us = clock.now_ms() * 1000, math.ceil(1_000_000 / per_second)
    spent_us = max(spent_us, now_us - burst * interval_us)
    taken = max(0, min(wanted, (now_us - spent_us) // interval_us))
    spent_us += taken * interval_us
    await transaction.rows("UPDATE store.queues SET spent_us = ? WHERE name = ?", spent_us, queue)
    return taken, max(0, math.ceil((spent_us + interval_us - now_us) / 1000))
