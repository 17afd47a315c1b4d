"""Databases for programs: values to parameters, rows to values, and transactions kept in order.

A connection's transactions form one stack, so two that overlapped could commit or undo each
other's work. Each connection therefore has at most one, and a nested one belongs to that.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import wraps
from weakref import WeakSet

from qoqivm.persist.database import Database, DatabaseError, Scalar, Table, open_database
from qoqivm.stdlib.checks import library_error
from qoqivm.stdlib.registry import native
from qoqivm.stdlib.world import World
from qoqivm.vm.values import Struct, Value, Variant, ok, shape

CONNECTION = shape("std.sql.Connection", None, ("handle",))
ROW = shape("std.sql.Row", None, ("values",))

_NULL = Variant(shape("std.sql.Value", "Null"))
_VALUE_SHAPES = {
    kind: shape("std.sql.Value", name, ("0",))
    for kind, name in [(int, "Int"), (float, "Float"), (str, "Text"), (bool, "Bool")]
}
_ROWS_BETWEEN_PAUSES = 1000


class _Transaction:
    """The handle of the connection that a transaction's function is given."""

    def __init__(self, outer: Database | _Transaction) -> None:
        self.outer = outer
        self.database: Database = outer.database if isinstance(outer, _Transaction) else outer
        self.beginning: asyncio.Future[None] | None = None
        self.ending: asyncio.Future[None] | None = None

    async def end(self, keep: bool) -> None:
        """Only the first call decides. Shielded, so a cancelled task leaves nothing half open."""
        self.ending = self.ending or asyncio.ensure_future(self._end(keep))
        await asyncio.shield(self.ending)

    async def _end(self, keep: bool) -> None:
        try:
            if self.beginning:
                await self.beginning
                await self.database.finish(keep)
        finally:
            _in_transaction.discard(self.outer)


_in_transaction: WeakSet[Database | _Transaction] = WeakSet()


def _as_result[**P](function: Callable[P, Awaitable[Value]]) -> Callable[P, Awaitable[Variant]]:
    @wraps(function)
    async def answer(*args: P.args, **kwargs: P.kwargs) -> Variant:
        try:
            return ok(await function(*args, **kwargs))
        except DatabaseError as error:
            return library_error("sql", error.kind, error.message)

    return answer


def _database(connection: Struct) -> Database:
    handle: Database | _Transaction = connection.fields[0]
    if not isinstance(handle, _Transaction):
        return handle
    if handle.ending:
        raise DatabaseError("closed", "the transaction that this connection belongs to has ended")
    return handle.database


def _scalars(parameters: list[Variant]) -> list[Scalar]:
    return [value.fields[0] if value.fields else None for value in parameters]


def _value(scalar: Scalar) -> Variant:
    if isinstance(scalar, bytes):
        scalar = scalar.hex()
    return _NULL if scalar is None else Variant(_VALUE_SHAPES[type(scalar)], (scalar,))


def _row(table: Table, scalars: Sequence[Scalar]) -> Struct:
    values: dict[str, Variant] = {}
    for column, scalar in zip(table.columns, scalars, strict=True):
        values.setdefault(column, _value(scalar))  # of two columns with one name, the first
    return Struct(ROW, [values])


@native("sql.open", world=True)
@_as_result
async def connect(world: World, location: str) -> Struct:
    database = await open_database(location, result_bytes=world.limits.text_length)
    world.own(database.close)
    return Struct(CONNECTION, [database])


@native("sql.close", world=True)
async def close(world: World, connection: Struct) -> None:
    with suppress(DatabaseError):
        await _database(connection).close()


@native("sql.exec", world=True)
@_as_result
async def execute(world: World, connection: Struct, statement: str, params: list[Variant]) -> int:
    return await _database(connection).execute(statement, _scalars(params))


@native("sql.query", world=True)
@_as_result
async def query(
    world: World, connection: Struct, statement: str, params: list[Variant]
) -> list[Struct]:
    table = await _database(connection).query(statement, _scalars(params))
    if len(table.rows) > (limit := world.limits.array_items):
        raise DatabaseError("size", f"{len(table.rows):,} rows are over the limit of {limit:,}")
    rows = []
    for scalars in table.rows:
        rows.append(_row(table, scalars))
        if len(rows) % _ROWS_BETWEEN_PAUSES == 0:
            await asyncio.sleep(0)
    return rows


@native("sql.one", world=True)
@_as_result
async def one(
    world: World, connection: Struct, statement: str, params: list[Variant]
) -> Struct | None:
    table = await _database(connection).query(statement, _scalars(params))
    return _row(table, table.rows[0]) if table.rows else None


@native("sql.reserve")
def reserve(outer: Struct) -> Variant:
    handle = outer.fields[0]
    if handle in _in_transaction:
        advice = "nest on the connection that it gave, or open another for each task"
        return library_error("sql", "busy", f"this connection is in a transaction: {advice}")
    _in_transaction.add(handle)
    return ok(Struct(CONNECTION, [_Transaction(handle)]))


@native("sql.begin", world=True)
@_as_result
async def begin(world: World, inner: Struct) -> None:
    transaction: _Transaction = inner.fields[0]
    transaction.beginning = asyncio.ensure_future(transaction.database.begin())
    await asyncio.shield(transaction.beginning)


@native("sql.commit", world=True)
@_as_result
async def commit(world: World, inner: Struct) -> None:
    await inner.fields[0].end(keep=True)


@native("sql.release", world=True)
async def release(world: World, inner: Struct) -> None:
    with suppress(DatabaseError):  # whoever began or committed it has been told already
        await inner.fields[0].end(keep=False)
