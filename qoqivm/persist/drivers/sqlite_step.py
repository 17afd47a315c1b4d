"""A step's own statements on the store's SQLite connection, kept away from what is the engine's.

The step has a transaction to itself, so nothing that it does can undo another's write.
"""

import asyncio
import sqlite3
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING

from qoqivm.persist.database import RESULT_BYTES, DatabaseError, Scalar, Table
from qoqivm.persist.sessions.session import NOT_THE_STEPS
from qoqivm.persist.sessions.sqlite import SqliteSession

if TYPE_CHECKING:
    from qoqivm.persist.drivers.sqlite import SqliteTransaction

HOLD_S = 5.0

_FORBIDDEN = {
    sqlite3.SQLITE_TRANSACTION,
    sqlite3.SQLITE_SAVEPOINT,
    sqlite3.SQLITE_ATTACH,
    sqlite3.SQLITE_DETACH,
    sqlite3.SQLITE_ANALYZE,  # would change how the engine's statements are planned
}
_NAMES_A_COLUMN = {sqlite3.SQLITE_READ, sqlite3.SQLITE_UPDATE}
_HARMLESS_PRAGMAS = {"table_info", "table_xinfo", "index_list", "index_info", "foreign_key_list"}


class Guard:
    """Judges statements as SQLite prepares them, while it is on."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.on = False
        self.refused = False
        self._connection: sqlite3.Connection | None = connection

    def install(self) -> None:
        """Once, and only if needed: it makes SQLite prepare every statement again."""
        if self._connection:
            self._connection.set_authorizer(self._judge)
            self._connection = None

    def _judge(
        self, action: int, first: str | None, second: str | None, database: str | None, _: object
    ) -> int:
        if not self.on:
            return sqlite3.SQLITE_OK
        names = [first] if action in _NAMES_A_COLUMN else [first, second]
        if (
            action in _FORBIDDEN
            or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in _HARMLESS_PRAGMAS)
            # A temporary table would outlive the step, and could hide one of ours.
            or (action == sqlite3.SQLITE_INSERT and database == "temp")
            or any(name and name.lower().startswith("qoqivm_") for name in names)
        ):
            self.refused = True
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK


class SqliteStep(SqliteSession):
    def __init__(
        self, transaction: SqliteTransaction, guard: Guard, thread: Executor | None
    ) -> None:
        super().__init__(transaction.connection, thread, HOLD_S, RESULT_BYTES, depth=1)
        guard.install()
        self._transaction = transaction
        self._guard = guard
        self._ended = False
        self._timer: asyncio.TimerHandle | None = None
        if thread:
            self._timer = asyncio.get_running_loop().call_later(HOLD_S, self._expire)

    def run_here(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        guard = self._guard
        guard.on, guard.refused = True, False
        try:
            # The comment keeps it from finding one of our own statements ready in the cache.
            return super().run_here(f"/* step */ {statement}", parameters, wants_rows)
        except sqlite3.Error as error:
            if not self.connection.in_transaction:
                self.closed = self.closed or f"the step's transaction was rolled back: {error}"
            if guard.refused:
                raise DatabaseError("refused", NOT_THE_STEPS) from None
            raise
        finally:
            guard.on = False

    async def close(self) -> None:
        """It is not the step's to close."""

    async def hand_back(self) -> SqliteTransaction:
        async with self.turn:
            await self.call(lambda: None)  # a cancelled statement may still be running
            if self.closed is None and not self.connection.in_transaction:
                self.closed = "the step's transaction was rolled back"
            self.require_open()
            self._shut("the step has ended")
            return self._transaction

    async def abort(self) -> None:
        if ending := self.drop("the step has ended"):
            await asyncio.shield(ending)

    def drop(self, why: str) -> asyncio.Future[None] | None:
        """Roll back, as soon as no statement is running."""
        if self._ended:
            return None
        self._shut(why)
        if self.thread is None:
            self._transaction.end()
            return None
        idle = asyncio.get_running_loop().run_in_executor(self.thread, lambda: None)
        idle.add_done_callback(lambda _: self._transaction.end())
        return idle

    def _expire(self) -> None:
        self.interruption = f"it held the store for {HOLD_S:g} s, which is the limit on SQLite"
        self.drop(self.interruption)

    def _shut(self, why: str) -> None:
        self._ended = True
        self.closed = self.closed or why
        if self._timer:
            self._timer.cancel()
