"""A step's own statements in the store's Postgres, kept away from what is the engine's.

A statement is refused by its words. What gets past those, through a view or a function, shows
in the transaction's locks, and then nothing is committed.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qoqivm.persist.database import (
    RESULT_BYTES,
    STATEMENT_TIMEOUT_S,
    DatabaseError,
    Scalar,
    Table,
)
from qoqivm.persist.drivers.postgres_sql import SCHEMA
from qoqivm.persist.sessions.postgres import TOKEN, PostgresSession
from qoqivm.persist.sessions.session import NOT_THE_STEPS

if TYPE_CHECKING:
    from qoqivm.persist.drivers.postgres import PostgresTransaction

_ENDS_A_TRANSACTION = {"begin", "start", "commit", "end", "rollback", "abort", "prepare"}
_OUTLASTS_IT = {"savepoint", "release", "set", "reset", "discard", "listen", "declare", "load"}
_HARMLESS = [["set", "constraints"], ["set", "local"]]
_TEMPORARY = [["create", "temp"], ["create", "temporary"]]
_TOUCHED = f"""
    SELECT FROM pg_locks JOIN pg_class ON oid = relation
    WHERE pid = pg_backend_pid() AND relnamespace = '{SCHEMA}'::regnamespace"""


def _is_allowed(statement: str) -> bool:
    words: list[str] = []
    for token in TOKEN.finditer(statement):
        if token["comment"] and token[0].startswith("/*") and "/*" in token[0][2:]:
            return False  # nested, so its end is not where it seems
        if not token["comment"] and token[0] != ";":
            words.append(token[0].lower().strip('"'))
    if SCHEMA in words or "synchronous_commit" in words or words[:2] in _TEMPORARY:
        return False
    return words[:2] in _HARMLESS or (_ENDS_A_TRANSACTION | _OUTLASTS_IT).isdisjoint(words[:1])


class PostgresStep(PostgresSession):
    def __init__(self, transaction: PostgresTransaction) -> None:
        super().__init__(transaction.connection, STATEMENT_TIMEOUT_S, RESULT_BYTES, depth=1)
        self._transaction = transaction
        self._handed_back = False

    async def run(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        if not _is_allowed(statement):
            raise DatabaseError("refused", NOT_THE_STEPS)
        return await super().run(statement, parameters, wants_rows)

    async def close(self) -> None:
        """It is not the step's to close."""

    async def hand_back(self) -> PostgresTransaction:
        async with self.turn:
            self.require_open()
            self.closed = "the step has ended"
            if await self._transaction.rows(_TOUCHED):
                raise DatabaseError("refused", NOT_THE_STEPS)
            self._handed_back = True
            return self._transaction

    async def abort(self) -> None:
        self.closed = "the step has ended"
        async with self.turn:
            if not self._handed_back:
                await self._transaction.rollback()
