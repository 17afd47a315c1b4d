"""A program's SQL on SQLite. It runs in a thread, so no statement blocks the event loop."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from qoqivm.persist.database import DatabaseError, ErrorKind, Scalar, Table
from qoqivm.persist.sessions.session import Budget, Session

BUSY_WAIT_S = 5.0
_OPCODES_BETWEEN_POLLS = 100_000
_KINDS: dict[int, ErrorKind] = {
    sqlite3.SQLITE_CONSTRAINT: "constraint",
    sqlite3.SQLITE_BUSY: "busy",
    sqlite3.SQLITE_LOCKED: "busy",
    sqlite3.SQLITE_TOOBIG: "size",
    sqlite3.SQLITE_CANTOPEN: "connection",
    sqlite3.SQLITE_NOTADB: "connection",
    sqlite3.SQLITE_IOERR: "connection",
    sqlite3.SQLITE_FULL: "connection",
    sqlite3.SQLITE_READONLY: "connection",
}


def error_code(error: Exception) -> int:
    """SQLite's primary result code; 0 for an error of Python's own."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


class SqliteSession(Session):
    # A transaction that began as a reader could not wait for its turn to write.
    opening = "BEGIN IMMEDIATE"

    def __init__(
        self,
        connection: sqlite3.Connection,
        thread: Executor | None,
        timeout_s: float,
        result_bytes: int,
        depth: int = 0,
    ) -> None:
        super().__init__(timeout_s, result_bytes, depth)
        self.connection = connection
        self.thread = thread
        self.give_up_s = 0.0  # on time.monotonic(); the running statement polls it

    async def run(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        return await self.call(partial(self.run_here, statement, parameters, wants_rows))

    async def control(self, statement: str) -> None:
        await self.call(partial(self._control_here, statement))

    async def close(self) -> None:
        if self.closed is None:
            self.closed = "the connection is closed"
            await self.call(self.connection.close)
            if self.thread:
                self.thread.shutdown(wait=False)

    async def call[T](self, work: Callable[[], T]) -> T:
        try:
            if self.thread is None:
                return work()
            return await asyncio.get_running_loop().run_in_executor(self.thread, work)
        except asyncio.CancelledError:
            self.give_up_s = 0.0
            raise
        except (sqlite3.Error, UnicodeError, OverflowError) as error:
            if error_code(error) == sqlite3.SQLITE_INTERRUPT:
                raise self.timed_out() from None
            raise DatabaseError(_KINDS.get(error_code(error), "statement"), str(error)) from None

    def run_here(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        connection = self.connection
        cursor = connection.cursor()
        budget = Budget(self.result_bytes)
        self.give_up_s = time.monotonic() + self.timeout_s
        connection.set_progress_handler(self._is_late, _OPCODES_BETWEEN_POLLS)
        try:
            for row in cursor.execute(statement, parameters):
                if wants_rows:
                    budget.add(row)
            columns = [column[0] for column in cursor.description or ()]
            return max(cursor.rowcount, 0), Table(columns, budget.rows)
        finally:
            connection.set_progress_handler(None, 0)
            cursor.close()

    def _is_late(self) -> bool:
        return self.closed is not None or time.monotonic() > self.give_up_s

    def _control_here(self, statement: str) -> None:
        if statement == "ROLLBACK":
            self.connection.rollback()  # which SQLite may have done by itself
            return
        try:
            self.connection.execute(statement)
        except sqlite3.Error:
            if statement == "COMMIT":
                self.connection.rollback()
            raise


async def open_sqlite(path: str, timeout_s: float, result_bytes: int) -> SqliteSession:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            path, timeout=min(BUSY_WAIT_S, timeout_s), isolation_level=None
        )
        try:
            connection.execute("PRAGMA foreign_keys = ON")  # as on Postgres
            connection.execute("PRAGMA schema_version")  # fails if it is no database
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    thread = ThreadPoolExecutor(1, "qoqivm-sql")
    try:
        connection = await asyncio.get_running_loop().run_in_executor(thread, connect)
    except (sqlite3.Error, ValueError) as error:
        thread.shutdown(wait=False)
        raise DatabaseError("connection", f"cannot open {path}: {error}") from None
    return SqliteSession(connection, thread, timeout_s, result_bytes)
