"""The store on one SQLite connection, which does all the writing and all the checkpointing.

Statements run on the event loop: they take microseconds there, while in a thread each would
wait for the interpreter's lock. The weak point: there is one writer, so a step that holds the
store holds up every other write.
"""

import asyncio
import re
import sqlite3
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import cache

import msgspec

from qoqivm.persist.database import DatabaseError
from qoqivm.persist.drivers.driver import (
    Clock,
    Hints,
    Lane,
    Reader,
    Record,
    StepSession,
    Transaction,
)
from qoqivm.persist.drivers.sqlite_step import Guard, SqliteStep
from qoqivm.persist.sessions.sqlite import BUSY_WAIT_S, error_code
from qoqivm.persist.store import StoreError, Unavailable

_BUSY_POLL_S = 0.005
_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
_LAST_KEY = """
    SELECT max(amount, coalesce((SELECT max(key) FROM store.instances), 0))
    FROM store.counters WHERE name = 'keys'"""


@cache
def spelled(statement: str) -> str:
    statement = re.sub(r"FOR (UPDATE|KEY SHARE)( NOWAIT| SKIP LOCKED)?", "", statement)
    statement = statement.replace("IN ?", "IN (SELECT value FROM json_each(?))")
    return re.sub(r":\w+", "?", statement.replace("store.", "qoqivm_").replace("NOW_MS", "0"))


def bound(parameters: Sequence[object]) -> list[object]:
    return [msgspec.json.encode(p).decode() if type(p) is list else p for p in parameters]


def failure(error: sqlite3.Error) -> StoreError:
    if error_code(error) in _PASSING:
        return Unavailable(f"the store cannot be used just now: {error}")
    return StoreError(f"the store failed: {error}")


def connect(target: str) -> sqlite3.Connection:
    return sqlite3.connect(
        target,
        timeout=0,
        isolation_level=None,
        check_same_thread=False,
        cached_statements=256,
        uri=True,
    )


class SqliteReader:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection

    async def rows(self, statement: str, *parameters: object) -> Sequence[Record]:
        try:
            return self.connection.execute(spelled(statement), bound(parameters)).fetchall()
        except sqlite3.Error as error:
            raise failure(error) from None

    async def each(self, query: str, rows: Sequence[Record]) -> Sequence[Record]:
        execute, text = self.connection.execute, spelled(query)
        try:
            return [found for row in rows for found in execute(text, row)]
        except sqlite3.Error as error:
            raise failure(error) from None


class Writer:
    """The writing connection, and whose turn it is."""

    thread: Executor | None = None

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.execute("PRAGMA foreign_keys = ON")  # for the application's tables
        self.connection = connection
        self.turn = asyncio.Lock()
        self.guard = Guard(connection)

    async def begin(self) -> SqliteTransaction:
        await self.turn.acquire()
        try:
            waited_s = 0.0
            while True:
                try:
                    self.connection.execute("BEGIN IMMEDIATE")
                    return SqliteTransaction(self)
                except sqlite3.Error as error:
                    if error_code(error) != sqlite3.SQLITE_BUSY or waited_s > BUSY_WAIT_S:
                        raise failure(error) from None
                # The application is writing its own tables.
                await asyncio.sleep(_BUSY_POLL_S)
                waited_s += _BUSY_POLL_S
        except BaseException:
            self.turn.release()
            raise

    async def commit(self, large: bool) -> None:
        self.connection.execute("COMMIT")


class SqliteTransaction(SqliteReader):
    def __init__(self, writer: Writer) -> None:
        self.connection = writer.connection
        self._writer: Writer | None = writer

    async def apply(self, changes: Mapping[str, Sequence[Record]]) -> None:
        try:
            for statement, rows in changes.items():
                self.connection.executemany(spelled(statement), rows)
        except sqlite3.Error as error:
            raise failure(error) from None

    async def new_keys(self, count: int) -> Sequence[int]:
        last = (await self.rows(_LAST_KEY))[0][0]
        return range(last + 1, last + 1 + count)

    async def commit(self, large: bool = False) -> None:
        assert self._writer
        try:
            await self._writer.commit(large)
        except sqlite3.IntegrityError as error:  # a deferred constraint of the application's
            raise DatabaseError("constraint", str(error)) from None
        except sqlite3.Error as error:
            raise failure(error) from None
        finally:
            self.end()

    async def rollback(self) -> None:
        self.end()

    def end(self) -> None:
        if writer := self._writer:
            self._writer = None
            try:
                self.connection.rollback()
            finally:
                writer.turn.release()


class SqliteDriver:
    """What a file and a database in memory have in common."""

    shared = False
    keeps_time = False
    is_server = False
    writer: Writer

    def __init__(self, now_ms: Callable[[], int] | None) -> None:
        self.clock = Clock(now_ms)
        self.daemon = 0
        self.step: SqliteStep | None = None  # the latest

    async def read[T](self, work: Callable[[Reader], Awaitable[T]], kind: str = "quick") -> T:
        return await work(SqliteReader(self.writer.connection))

    async def begin(self, lane: Lane) -> Transaction:
        return await self.writer.begin()

    async def commit_if(
        self, condition: str, parameters: Sequence[object], changes: Mapping[str, Sequence[Record]]
    ) -> bool:
        transaction = await self.begin("batch")
        try:
            if holds := bool((await transaction.rows(condition, *parameters))[0][0]):
                await transaction.apply(changes)
                await transaction.commit()
            return holds
        finally:
            await transaction.rollback()

    async def draw_keys(self, count: int) -> Sequence[int]:
        raise NotImplementedError

    async def begin_step(self) -> StepSession:
        self.step = SqliteStep(await self.writer.begin(), self.writer.guard, self.writer.thread)
        return self.step

    async def abort_steps(self) -> None:
        if self.step:
            await self.step.abort()

    async def evict(self, transaction: Transaction, daemons: Sequence[int]) -> None:
        """No other transaction can be open."""

    def publish(self, hints: Hints) -> None:
        """There is nobody to tell."""

    async def tend(self, others: int) -> None:
        """There is no connection to mend."""
