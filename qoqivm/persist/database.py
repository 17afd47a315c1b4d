"""A database as a program sees it, behind std.sql and flow.store().

It behaves alike on SQLite and Postgres: one statement at a time, `?` for parameters, and a
statement that fails leaves the transaction around it usable.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

lazy from qoqivm.persist.sessions.sqlite import open_sqlite

STATEMENT_TIMEOUT_S = 60.0
RESULT_BYTES = 64 << 20

# Postgres's other types (dates, numeric, uuid, json) go in and come out as text.
Scalar = bool | int | float | str | bytes | None
# "connection" is also for a database that is there but cannot serve: read-only, or out of room.
ErrorKind = Literal[
    "connection", "statement", "constraint", "busy", "timeout", "size", "refused", "closed"
]


class DatabaseError(Exception):
    """Something that a program may handle. The message holds no password."""

    def __init__(self, kind: ErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Scalar]]


class Database(Protocol):
    async def execute(self, statement: str, parameters: Sequence[Scalar] = ()) -> int:
        """How many rows it changed."""

    async def query(self, statement: str, parameters: Sequence[Scalar] = ()) -> Table: ...

    async def begin(self) -> None:
        """Open a transaction; inside another, a savepoint."""

    async def finish(self, keep: bool) -> None:
        """Commit, or roll back, what the latest `begin` opened."""

    async def close(self) -> None:
        """Roll back what is open. It may be called twice. A step's transaction ignores it."""


def is_postgres(location: str) -> bool:
    return location.startswith(("postgres://", "postgresql://"))


def without_password(location: str) -> str:
    """A path or URL as it may be shown: no user, no password and no options."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return location
    try:
        # An unescaped password may hold any character, so all before the last "@" goes.
        parts = urlsplit("//" + rest.rpartition("@")[2])
    except ValueError:
        return f"{scheme}://..."
    if "password=" in rest.rpartition("@")[0]:
        return f"{scheme}://..."
    return f"{scheme}://{parts.netloc}{parts.path}"


async def open_database(
    location: str, *, timeout_s: float = STATEMENT_TIMEOUT_S, result_bytes: int = RESULT_BYTES
) -> Database:
    """Connect to a path, ":memory:" or a postgres:// URL. The limits are for each statement."""
    if is_postgres(location):
        from qoqivm.persist.sessions.postgres import open_postgres  # fails without the extra

        return await open_postgres(location, timeout_s, result_bytes)
    if "://" in location:
        shown = without_password(location)
        raise DatabaseError("connection", f"{shown} is neither a path nor a postgres:// URL")
    return await open_sqlite(location, timeout_s, result_bytes)
