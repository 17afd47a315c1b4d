"""The `Store`, on any driver: it hands each verb to the batcher, a reader or a transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal

from qoqivm.persist import lease
from qoqivm.persist.batcher import Batcher, singly
from qoqivm.persist.drivers.driver import Driver, Hints, Reader, Transaction, transact
from qoqivm.persist.records import (
    Activity,
    Claim,
    Daemon,
    Due,
    Letter,
    Message,
    News,
    Refused,
    Row,
    Schedule,
    Status,
    StepRow,
    Token,
    Version,
    Write,
    Written,
)
from qoqivm.persist.step_transaction import SqlStepTransaction
from qoqivm.persist.store import Listener, Posting, StepTransaction, StoreError
from qoqivm.persist.understudy import Understudy
from qoqivm.persist.verbs import (
    allowances,
    catalog,
    claims,
    mail,
    orders,
    reads,
    retention,
    tallies,
    writes,
)
from qoqivm.persist.verbs.history import note_all, read_history

_CLOSE_S = 10.0  # then the lease is left to run out
_MANY_NAMES = 2000


class SqlStore:
    def __init__(
        self, driver: Driver, lease_ms: int, new_driver: Callable[[], Driver] | None = None
    ) -> None:
        """With `new_driver`, the lease has an understudy."""
        self.driver = driver
        self.shared = driver.shared
        self.now_ms = driver.clock.now_ms
        self._lease = lease.Lease(driver, lease_ms)
        self._is_open = False
        self._heartbeat: asyncio.Task[None] | None = None
        self._new_driver = new_driver
        self._understudy: Understudy | None = None
        self._lost_daemon = 0
        self._given: dict[int, int] = {}  # by key: the latest news read, until the next poll

    async def open(self, listener: Listener, *, history_entries: int) -> None:
        self._listener = listener
        self._batcher = Batcher(
            self.driver, self._lease, history_entries, self._announce, self._report_loss
        )
        self._submit = self._batcher.submit
        await self.driver.open(self._hear)
        try:
            await self._lease.begin()
            if self.shared:
                await self._lease.renew()
        except BaseException:
            await self.driver.close()
            raise
        self._is_open = True
        if self.shared and self.driver.keeps_time:
            self._heartbeat = asyncio.create_task(self._keep_renewing())
        if self._new_driver:
            self._understudy = Understudy(self._lease, self._new_driver)

    async def close(self) -> None:
        if not self._is_open:
            return
        try:
            with suppress(StoreError, TimeoutError):
                async with asyncio.timeout(_CLOSE_S if self.driver.keeps_time else None):
                    await self.driver.abort_steps()
                    while not await self._submit(singly(claims.release_own), None):
                        pass
                    await self._stop()
                    await self._lease.end()
        finally:
            await self.kill()

    async def kill(self) -> None:
        """Stop as a crash would: all that this daemon holds stays held, and its lease runs on."""
        await self._stop()
        await self.driver.close()

    async def _stop(self) -> None:
        self._is_open = False
        if self._understudy:
            self._understudy.dismiss()
        if self._heartbeat:
            self._heartbeat.cancel()
            await asyncio.wait([self._heartbeat])
        await self._batcher.close()

    def has_lease(self) -> bool:
        return self._is_open and self._lease.is_valid()

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(self._lease.interval_s)
            with suppress(StoreError):
                await self._renew()

    async def _renew(self) -> None:
        await self._lease.renew()
        if self._lease.revoked:
            # The batcher takes a new lease, between one batch and the next.
            await self._submit(singly(lease.clear_revoked), None)

    def _report_loss(self) -> None:
        if self._lost_daemon != self.driver.daemon:
            self._lost_daemon = self.driver.daemon
            self._listener.lost()

    def _announce(self, hints: Hints) -> None:
        if hints.changed or hints.behind or hints.due_ms is not None or hints.deployed:
            self._hear(hints)
            self.driver.publish(hints)

    def _hear(self, hints: Hints) -> None:
        asyncio.get_running_loop().call_soon(self._tell, hints)

    def _tell(self, hints: Hints) -> None:
        if not self._is_open:
            return
        if hints.deployed:
            self._listener.deployed()
        for name in hints.changed:
            self._listener.changed(name)
        for holder, key in hints.behind:
            if holder == self.driver.daemon:
                self._listener.behind(key)
        if hints.due_ms is not None:
            self._listener.due(hints.due_ms)

    def _read[T](
        self,
        work: Callable[[Reader], Awaitable[T]],
        kind: Literal["quick", "at one moment", "long"] = "quick",
    ) -> Awaitable[T]:
        self._require_open()
        return self.driver.read(work, kind)

    def _transact[T](self, work: Callable[[Transaction], Awaitable[T]]) -> Awaitable[T]:
        self._require_open()
        return transact(self.driver, work)

    def _require_open(self) -> None:
        if not self._is_open:
            raise StoreError("the store is closed")

    # What a holder does.

    def write(self, write: Write) -> Awaitable[Written | Refused]:
        alone = not (write.births or write.watches)
        names = () if alone and not write.birth else writes.names_in(write)
        size_bytes, patient = writes.size_of(write), not write.birth
        return self._submit(writes.write_all, write, write.key, names, size_bytes, patient, alone)

    async def claim_due(self, limit: int, skip_versions: Collection[str]) -> Due:
        self._require_open()
        if self.shared and not self.driver.keeps_time and self._lease.needs_renewal():
            await self._renew()
        skipped = list(skip_versions)

        async def look(reader: Reader) -> tuple[bool, dict[int, int], int | None]:
            behind = await claims.behind(reader, self.driver.daemon) if self.shared else {}
            revoked = await lease.any_revoked(reader)
            return revoked, behind, await claims.next_wake_ms(reader, skipped)

        revoked, latest, next_ms = await self._read(look)
        behind = [key for key, seq in latest.items() if seq > self._given.get(key, 0)]
        self._given = {key: self._given[key] for key in latest if key in self._given}
        cleared = not revoked or await self._submit(singly(lease.clear_revoked), None)
        if limit < 1 or not (revoked or (next_ms is not None and next_ms <= self.now_ms())):
            return Due((), behind, next_ms)
        due = await self._submit(singly(claims.claim_due), (limit, skipped))
        return Due(due.claims, behind, due.next_wake_ms if cleared else self.now_ms())

    async def claim(self, key: int) -> Claim | None:
        return await self._submit(claims.claim_all, key, key)

    async def news(self, key: int, revision: int, seen: int) -> News | None:
        news = await self._submit(claims.news_all, (key, revision, seen), key)
        if news and self.shared:
            self._given[key] = news.seen
        return news

    async def messages(self, key: int, inbox: str | None, after: int, limit: int) -> list[Message]:
        return await self._read(lambda reader: mail.unread(reader, key, inbox, after, limit))

    async def begin_step(self) -> StepTransaction:
        self._require_open()
        daemon = self.driver.daemon
        session = await self.driver.begin_step()
        return SqlStepTransaction(session, daemon, self._batcher.committer, self._announce)

    # What anybody may do.

    def send(self, row: Row, letter: Letter, claim: bool) -> Posting:
        return self._submit(
            mail.send_all, (row, letter, claim), row.key, size_bytes=len(letter.body)
        )

    async def answer(
        self, key: int, answer: StepRow, by_hand: bool, version: str | None = None
    ) -> bool:
        order, size_bytes = orders.Answer(key, answer, by_hand, version), len(answer.detail or b"")
        return await self._submit(orders.answer_all, order, key, size_bytes=size_bytes)

    async def cancel(self, key: int, reason: str, now: bool) -> bool:
        return await self._submit(orders.cancel_all, (key, reason, now), key)

    async def resume(self, key: int) -> bool:
        return await self._submit(orders.resume_all, key, key)

    async def end(self, key: int, reason: str) -> bool:
        return await self._submit(orders.end_all, (key, reason), key)

    async def note(self, key: int, history: bytes) -> None:
        await self._submit(note_all, (key, history), key)

    # Reading.

    async def find(self, names: Sequence[str], results: bool = True) -> dict[str, Row]:
        return await self._read(
            lambda reader: reads.find(reader, names, results),
            "long" if len(names) > _MANY_NAMES else "quick",
        )

    async def inspect(self, key: int) -> Claim | None:
        now_ms = self.now_ms()
        return await self._read(lambda reader: claims.inspect(reader, key, now_ms), "at one moment")

    async def step(self, key: int, number: int) -> tuple[Row, bytes, StepRow | None] | None:
        if max(abs(key), abs(number)) >> 63:  # they may come from a stranger's request
            return None
        return await self._read(lambda reader: reads.step(reader, key, number), "at one moment")

    async def reply(self, key: int, inbox: str, message_key: str) -> bytes | None:
        return await self._read(lambda reader: mail.reply(reader, key, inbox, message_key))

    async def history(self, key: int) -> list[tuple[int, bytes]]:
        return await self._read(lambda reader: read_history(reader, key))

    async def instances(
        self,
        *,
        flow: str | None = None,
        status: Status | None = None,
        prefix: str | None = None,
        parent: int | None = None,
        after: int | None = None,
        limit: int,
    ) -> list[Row]:
        return await self._read(
            lambda reader: reads.instances(reader, flow, status, prefix, parent, after, limit),
            "long" if prefix else "quick",
        )

    async def counts(self) -> list[tuple[str, Status, int]]:
        return await self._read(tallies.counts)

    async def activity(self, since_ms: int, bucket_ms: int) -> list[Activity]:
        return await self._read(lambda r: tallies.activity(r, since_ms, bucket_ms), "long")

    # Versions.

    async def deploy(self, version: str, entry: str, bytecode: bytes) -> None:
        await self._transact(lambda t: catalog.deploy(t, version, entry, bytecode, self.now_ms()))
        self._announce(Hints(deployed=True))

    async def versions(self) -> list[Version]:
        return await self._read(catalog.versions)

    async def bytecode(self, version: str) -> bytes | None:
        return await self._read(lambda reader: catalog.bytecode(reader, version))

    async def places(self) -> list[tuple[str, str, bytes | None, int]]:
        return await self._read(tallies.places)

    async def wake_sleepers(
        self, version: str, flow: str, places: Collection[bytes], after: int, limit: int
    ) -> tuple[int, int | None]:
        request = (version, flow, set(places), after, limit)
        return await self._submit(singly(claims.wake_sleepers), request)

    async def remove_versions(self, keep: Collection[str]) -> list[str]:
        return await self._transact(lambda t: catalog.remove_versions(t, keep))

    # Tokens and schedules.

    async def add_token(self, name: str, role: str, hash: bytes) -> bool:
        token = Token(name, role, hash, self.now_ms())
        return await self._transact(lambda t: catalog.add_token(t, token))

    async def tokens(self) -> list[Token]:
        return await self._read(catalog.tokens)

    async def remove_token(self, name: str) -> bool:
        return await self._transact(lambda t: catalog.remove(t, "tokens", name))

    async def put_schedule(self, schedule: Schedule) -> None:
        await self._transact(lambda t: catalog.put_schedule(t, schedule))

    async def schedules(self, id: str | None = None) -> list[Schedule]:
        return await self._read(lambda r: catalog.schedules(r, id))

    async def remove_schedule(self, id: str) -> bool:
        return await self._transact(lambda t: catalog.remove(t, "schedules", id))

    async def advance_schedule(self, seen: Schedule, next_ms: int | None, last: str | None) -> bool:
        return await self._transact(lambda t: catalog.advance_schedule(t, seen, next_ms, last))

    # The daemons, and what they share.

    async def daemons(self) -> list[Daemon]:
        return await self._read(self._lease.daemons)

    async def describe(self, info: bytes) -> None:
        self._require_open()
        await self._lease.describe(info)

    async def share_slots(self, queue: str, limit: int, wanted: int, using: int) -> int:
        clock, daemon = self.driver.clock, self.driver.daemon
        return await self._transact(
            lambda t: allowances.share_slots(t, clock, daemon, queue, limit, wanted, using)
        )

    async def take_rate(
        self, queue: str, per_second: float, burst: int, wanted: int
    ) -> tuple[int, int]:
        clock = self.driver.clock
        return await self._transact(
            lambda t: allowances.take_rate(t, clock, queue, per_second, burst, wanted)
        )

    # Retention.

    async def expire(self, before_ms: int, limit: int) -> int:
        total = 0
        while total < limit:
            deleted, pinned = await self._submit(
                singly(retention.expire), (before_ms, limit - total)
            )
            total += deleted
            if not pinned:
                break
        return total
