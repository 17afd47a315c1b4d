"""The store on Postgres.

Nothing depends on a session: what a transaction needs it sets for itself, so it works behind
PgBouncer. Only a connection that is found to reach the server directly keeps prepared
statements, or listens. The weak point: a daemon that freezes with instances locked holds up the
others' writes to those instances, and what is batched with them, for half a lease.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from qoqivm.persist.database import DatabaseError, without_password
from qoqivm.persist.drivers.driver import (
    Clock,
    Contended,
    Hints,
    Lane,
    Reader,
    Record,
    StepSession,
    Transaction,
)
from qoqivm.persist.drivers.postgres_hints import Channel
from qoqivm.persist.drivers.postgres_pool import Pool, failure
from qoqivm.persist.drivers.postgres_schema import migrate
from qoqivm.persist.drivers.postgres_sql import (
    NEW_KEYS,
    arrays,
    for_each,
    spelled,
    together,
    together_if,
)
from qoqivm.persist.drivers.postgres_step import PostgresStep
from qoqivm.persist.sessions.postgres import ERRORS, Connection, connect, connect_for_program
from qoqivm.persist.store import StoreError, Unavailable

_SILENCE_S = 30.0  # then the connection is taken for dead
_READERS = 4
_STEPS = 4
_SPARE_MS = 50  # lists are in the order of keys, so one that was drawn ahead must be used soon
# A kept plan may have been made while a table was tiny, and must still suit it when it is huge.
_BY_INDEX = ["enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin", "jit"]
_DIRECT = "".join(f"SET {name} = off; " for name in _BY_INDEX)
_DIRECT += "SET plan_cache_mode = force_generic_plan"
_EVICT = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name IN ?"""


def _label(daemon: int) -> str:
    return f"qoqivm daemon {daemon}"


class PostgresTransaction:
    """A connection on loan: in a transaction once `control` has begun one."""

    def __init__(self, pool: Pool, connection: Connection, silence_s: float = _SILENCE_S) -> None:
        self.connection = connection
        self._pool: Pool | None = pool
        self._silence_s = silence_s

    async def rows(self, statement: str, *parameters: object) -> Sequence[Record]:
        return await self._call(self.connection.fetch, spelled(statement), *parameters)

    async def each(self, query: str, rows: Sequence[Record]) -> Sequence[Record]:
        if not rows:
            return ()
        return await self.rows(for_each(query), *arrays([query], {query: rows}))

    async def apply(self, changes: Mapping[str, Sequence[Record]]) -> None:
        statements = tuple(sorted(changes))
        await self.rows(together(statements), *arrays(statements, changes))

    async def new_keys(self, count: int) -> Sequence[int]:
        return [key for (key,) in await self.rows(NEW_KEYS, count)]

    async def control(self, statements: str) -> None:
        await self._call(self.connection.execute, statements)

    async def commit(self, large: bool = False) -> None:
        try:
            await self.control("COMMIT")
        finally:
            self._give_back()

    async def rollback(self) -> None:
        try:
            if (
                self._pool
                and not self.connection.is_closed()
                and self.connection.is_in_transaction()
            ):
                with suppress(StoreError):
                    await self.control("ROLLBACK")
        finally:
            self._give_back()

    def _give_back(self) -> None:
        if pool := self._pool:
            self._pool = None
            pool.give_back(self.connection)

    async def _call(
        self, method: Callable[..., Awaitable[Sequence[Record]]], *arguments: Any
    ) -> Sequence[Record]:
        timer = asyncio.get_running_loop().call_later(self._silence_s, self.connection.terminate)
        try:
            return await method(*arguments)
        except asyncio.CancelledError:
            self.connection.terminate()
            raise
        except ERRORS as error:
            problem = self.failure(error)
            if isinstance(problem, Unavailable) and not isinstance(problem, Contended):
                self.connection.terminate()  # the next may find a server that can write
            raise problem from None
        finally:
            timer.cancel()

    def failure(self, error: Exception) -> Exception:
        return failure(error)


class StepsTransaction(PostgresTransaction):
    def failure(self, error: Exception) -> Exception:
        problem = failure(error)
        if isinstance(problem, Unavailable):
            return problem
        return DatabaseError("constraint", str(error))  # the application's, deferred till now


class PostgresDriver:
    shared = True
    keeps_time = True
    is_server = True

    def __init__(self, url: str, now_ms: Callable[[], int] | None, lease_ms: int) -> None:
        self.clock = Clock(now_ms)
        self.daemon = 0
        self._url = url
        self._lease_ms = lease_ms
        self._direct = True
        self._drawn = 0  # keys, for the batch under way
        self._spare_keys: list[int] = []
        self._spare_until_ms = 0.0
        self._pools = {
            "batch": Pool(self._connect, 1),
            "lease": Pool(self._connect, 1),
            "other": Pool(self._connect, _READERS),
            "step": Pool(lambda: connect_for_program(url), _STEPS),
        }
        self._channel: Channel | None = None

    async def open(self, hear: Callable[[Hints], None]) -> None:
        try:
            transaction = await self._begin("lease", "BEGIN ISOLATION LEVEL READ COMMITTED")
            try:
                await migrate(transaction, without_password(self._url))
                self.clock.set((await transaction.rows("SELECT NOW_MS"))[0][0])
                await transaction.commit()
            finally:
                await transaction.rollback()
        except BaseException:
            await self.close()
            raise
        if self._direct:
            self._channel = Channel(self._url, hear)

    async def close(self) -> None:
        if self._channel:
            await self._channel.close()
        for pool in self._pools.values():
            pool.close()

    async def read[T](self, work: Callable[[Reader], Awaitable[T]], kind: str = "quick") -> T:
        opening = "BEGIN ISOLATION LEVEL REPEATABLE READ" if kind == "at one moment" else None
        reader = await self._begin("other", opening)
        try:
            return await work(reader)
        finally:
            await reader.rollback()

    async def begin(self, lane: Lane) -> Transaction:
        if lane == "batch":
            self._spare_keys = []  # it may draw later ones
        return await self._begin(lane, self._opening(max(self._lease_ms // 2, 1)))

    async def commit_if(
        self, condition: str, parameters: Sequence[object], changes: Mapping[str, Sequence[Record]]
    ) -> bool:
        statements, lent = tuple(sorted(changes)), await self._begin("batch", None)
        # Where starts crowd, the next batch will want keys too. The quiet draw theirs as they come.
        ahead, self._drawn = 2 * self._drawn if self._drawn > 1 else 0, 0
        try:
            given = _label(self.daemon), *parameters, *arrays(statements, changes), ahead
            ((holds, keys),) = await lent.rows(together_if(condition, statements), *given)
        finally:
            await lent.rollback()
        if keys:
            self._spare_keys, self._spare_until_ms = keys, self.clock.steady_ms() + _SPARE_MS
        return bool(holds)

    async def draw_keys(self, count: int) -> Sequence[int]:
        self._drawn, spare = count, self._spare_keys
        if count <= len(spare) and self.clock.steady_ms() < self._spare_until_ms:
            self._spare_keys = spare[count:]
            return spare[:count]
        self._spare_keys = []
        lent = await self._begin("batch", None)
        try:
            return await lent.new_keys(count)
        finally:
            await lent.rollback()

    async def begin_step(self) -> StepSession:
        pool = self._pools["step"]
        transaction = StepsTransaction(pool, await pool.take())
        try:
            # A step may compute between its statements, so only its daemon's lease bounds it.
            await transaction.control(self._opening(0))
        except BaseException:
            await transaction.rollback()
            raise
        return PostgresStep(transaction)

    async def abort_steps(self) -> None:
        self._pools["step"].close()

    async def evict(self, transaction: Transaction, daemons: Sequence[int]) -> None:
        await transaction.rows(_EVICT, [_label(daemon) for daemon in daemons])

    def publish(self, hints: Hints) -> None:
        if self._channel:
            self._channel.publish(hints)

    async def tend(self, others: int) -> None:
        if self._channel:
            await self._channel.tend(others)

    def _opening(self, idle_ms: int) -> str:
        return (
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
            f"SET LOCAL idle_in_transaction_session_timeout = {idle_ms}; "
            f"SET LOCAL application_name = '{_label(self.daemon)}'"
        )

    async def _begin(self, lane: Lane, opening: str | None) -> PostgresTransaction:
        pool = self._pools[lane]
        silence_s = max(self._lease_ms / 3000, 2) if lane == "lease" and self.daemon else _SILENCE_S
        transaction = PostgresTransaction(pool, await pool.take(), silence_s)
        try:
            if opening:
                await transaction.control(opening)
        except BaseException:
            await transaction.rollback()
            raise
        return transaction

    async def _connect(self) -> Connection:
        if self._direct:
            connection = await connect(
                self._url,
                statement_cache_size=500,
                max_cacheable_statement_size=0,
                max_cached_statement_lifetime=0,
            )
            try:
                # A pooler makes up the process number that it greets a client with.
                probe = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid()}"
                if await connection.execute(probe, timeout=_SILENCE_S) == "SELECT 1":
                    await connection.execute(_DIRECT, timeout=_SILENCE_S)
                    return connection
            except BaseException as error:
                connection.terminate()
                raise failure(error) if isinstance(error, ERRORS) else error from None
            connection.terminate()
            self._direct = False
        return await connect(self._url)
