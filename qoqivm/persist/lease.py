"""A daemon's lease, and the revoking of others' that have run out.

A lease ends when another daemon revokes it, not when its time passes, so an outage that silences
everybody costs nobody their work. Revoking deletes the daemon's fence: a row that each of its
batches updates first, so none of them commits afterwards.
"""

import math
from collections.abc import Sequence

from qoqivm.persist.drivers.driver import Driver, Reader, Transaction, transact
from qoqivm.persist.records import Daemon
from qoqivm.persist.verbs.catalog import next_number
from qoqivm.persist.verbs.claims import HELD, release
from qoqivm.persist.verbs.ledger import Ledger

_RENEWALS_PER_LEASE = 10
_TRUSTED = 0.9  # of a lease's length; the rest allows for clocks that run at different speeds
_OVERDUE = 0.7  # of a lease's length: with less trust left than this, a renewal has been missed
_GRACE = 0.3  # of a lease's length: how long others get to come back from an outage like ours
_FOR_EVER_MS = (1 << 63) - 1

_ENROL = "INSERT INTO store.daemons (daemon, since_ms, expires_ms, info) VALUES (?, ?, ?, ?)"
_LOOK = "SELECT daemon, expires_ms, NOW_MS FROM store.daemons"
# The loop and its understudy both renew, and the slower must not shorten what the other got.
_RENEW = """
    UPDATE store.daemons SET expires_ms = CASE WHEN expires_ms < ? THEN ? ELSE expires_ms END
    WHERE daemon = ? AND expires_ms > 0 RETURNING 1"""
_LOCK_EXPIRED = """
    SELECT daemon FROM store.daemons JOIN store.fences USING (daemon)
    WHERE daemon IN ? AND expires_ms < ? FOR UPDATE SKIP LOCKED"""
_REVOKED = "SELECT daemon FROM store.daemons WHERE expires_ms = 0"
_PASS_FENCE = "UPDATE store.fences SET commits = commits + 1 WHERE daemon = ? RETURNING commits"
# A commit that is still on its way finds its number passed over, and so does nothing.
_SETTLE_FENCE = """
    UPDATE store.fences SET commits = CASE WHEN commits < ? THEN ? ELSE commits END
    WHERE daemon = ? RETURNING commits"""
_ALIVE = "SELECT daemon, since_ms, info FROM store.daemons WHERE expires_ms > ? ORDER BY daemon"
_FORGET = [f"DELETE FROM store.{table} WHERE daemon = :daemon" for table in ("daemons", "shares")]


class Lease:
    def __init__(self, driver: Driver, length_ms: int) -> None:
        self.length_ms = length_ms
        self.interval_s = length_ms / _RENEWALS_PER_LEASE / 1000
        self.revoked = False
        self._driver = driver
        self._clock = driver.clock
        self._info = b""
        self._trusted_until_ms = -math.inf
        self._renewed_ms = -math.inf
        self._grace_until_ms = -math.inf

    def is_valid(self) -> bool:
        until_ms = self._trusted_until_ms
        return not self.revoked and (until_ms == math.inf or self._clock.steady_ms() < until_ms)

    def needs_renewal(self) -> bool:
        return self._clock.steady_ms() >= self._renewed_ms + self.interval_s * 1000

    def is_overdue(self) -> bool:
        return self._trusted_until_ms - self._clock.steady_ms() < self.length_ms * _OVERDUE

    async def begin(self) -> None:
        driver, asked_ms = self._driver, self._clock.steady_ms()

        async def enrol(transaction: Transaction) -> int:
            daemon = await next_number(transaction, "daemons")
            now_ms = self._clock.now_ms()
            expires_ms = now_ms + self.length_ms if driver.shared else _FOR_EVER_MS
            if not driver.shared:  # having the store at all proves that the others are gone
                await _revoke(transaction, [row[0] for row in await transaction.rows(_LOOK)])
            await transaction.rows(_ENROL, daemon, now_ms, expires_ms, self._info)
            await transaction.rows("INSERT INTO store.fences VALUES (?, 0)", daemon)
            return daemon

        driver.daemon = await transact(driver, enrol, "lease")
        self.revoked = False
        self._trusted_until_ms = asked_ms + self.length_ms * _TRUSTED if driver.shared else math.inf

    async def renew(self) -> None:
        """Sets `revoked` if it is too late. Also revokes the leases that have run out."""
        driver, daemon, asked_ms = self._driver, self._driver.daemon, self._clock.steady_ms()
        if self._renewed_ms > -math.inf and asked_ms - self._renewed_ms > self.length_ms / 2:
            self._grace_until_ms = asked_ms + self.length_ms * _GRACE

        async def work(transaction: Transaction) -> tuple[bool, int]:
            rows = await transaction.rows(_LOOK)
            self._clock.set(rows[0][2] if rows else 0)
            now_ms = self._clock.now_ms()
            if not await self._prolong(transaction, daemon, now_ms):
                return False, 0
            others = [(id, expires_ms) for id, expires_ms, _ in rows if id != daemon and expires_ms]
            expired = [id for id, expires_ms in others if expires_ms < now_ms]
            if expired and asked_ms >= self._grace_until_ms:
                await driver.evict(transaction, expired)
                locked = await transaction.rows(_LOCK_EXPIRED, expired, now_ms)
                await _revoke(transaction, [id for (id,) in locked])
            return True, len(others)

        renewed, others = await transact(driver, work, "lease")
        if daemon != driver.daemon:
            return
        if renewed:
            self._renewed_ms = asked_ms
            self._trust_from(asked_ms)
            await driver.tend(others)
        else:
            self.revoked = True

    async def extend(self, aside: Driver) -> None:
        """Renew it and do nothing more, from another thread and on a driver of that thread's."""
        aside.daemon, asked_ms = self._driver.daemon, self._clock.steady_ms()

        async def work(transaction: Transaction) -> bool:
            ((now_ms,),) = await transaction.rows("SELECT NOW_MS")
            return await self._prolong(transaction, aside.daemon, now_ms)

        if await transact(aside, work, "lease") and aside.daemon == self._driver.daemon:
            self._trust_from(asked_ms)

    async def _prolong(self, transaction: Transaction, daemon: int, now_ms: int) -> bool:
        until_ms = now_ms + self.length_ms
        return bool(await transaction.rows(_RENEW, until_ms, until_ms, daemon))

    def _trust_from(self, asked_ms: float) -> None:
        self._trusted_until_ms = max(self._trusted_until_ms, asked_ms + self.length_ms * _TRUSTED)

    async def end(self) -> None:
        """Whatever is still held is let go by the next daemon to look, as after a crash."""
        self.revoked = True

        async def leave(transaction: Transaction) -> None:
            daemon = self._driver.daemon
            await _revoke(transaction, [daemon])
            if not await transaction.rows(HELD, daemon, 1):
                await transaction.apply({statement: [(daemon,)] for statement in _FORGET})

        await transact(self._driver, leave, "lease")

    async def pass_fence(self, transaction: Transaction) -> int | None:
        """The number of the commit that this transaction will be; None if it may not be one."""
        rows = await transaction.rows(_PASS_FENCE, self._driver.daemon)
        self.revoked |= not rows
        return rows[0][0] if rows else None

    async def has_committed(self, number: int) -> bool | None:
        """Wait for a transaction whose end went unheard. None if the lease is lost."""
        given = number, number + 1, self._driver.daemon
        rows = await transact(self._driver, lambda t: t.rows(_SETTLE_FENCE, *given), "batch")
        self.revoked |= not rows
        return rows[0][0] == number if rows else None

    async def describe(self, info: bytes) -> None:
        self._info = info
        statement = "UPDATE store.daemons SET info = ? WHERE daemon = ?"
        await transact(self._driver, lambda t: t.rows(statement, info, self._driver.daemon))

    async def daemons(self, reader: Reader) -> list[Daemon]:
        rows = await reader.rows(_ALIVE, self._clock.now_ms())
        return [
            Daemon(id, since_ms, info, id == self._driver.daemon) for id, since_ms, info in rows
        ]


async def _revoke(transaction: Transaction, daemons: Sequence[int]) -> None:
    if daemons:
        await transaction.rows("DELETE FROM store.fences WHERE daemon IN ?", daemons)
        await transaction.rows("UPDATE store.daemons SET expires_ms = 0 WHERE daemon IN ?", daemons)


async def any_revoked(reader: Reader) -> bool:
    return bool(await reader.rows(_REVOKED))


async def clear_revoked(ledger: Ledger, _: None) -> bool:
    """Let go of a batch of what dead daemons held, and say whether that was all."""
    for (daemon,) in await ledger.rows(f"{_REVOKED} FOR UPDATE SKIP LOCKED"):
        if not await release(ledger, daemon):
            return False
        for statement in _FORGET:
            ledger.changes[statement].append((daemon,))
    return True
