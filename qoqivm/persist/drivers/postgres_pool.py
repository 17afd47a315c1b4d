"""Connections to the store's Postgres: made when needed, and dropped at any doubt."""

import asyncio
from collections.abc import Awaitable, Callable

from qoqivm.persist.database import DatabaseError
from qoqivm.persist.drivers.driver import Contended
from qoqivm.persist.drivers.postgres_sql import SCHEMA
from qoqivm.persist.sessions.postgres import Connection
from qoqivm.persist.store import StoreError, Unavailable

_WAIT_S = 30.0
# By SQLSTATE, or its class: the connection, its resources, a shutdown, the disk, a read-only
# spell, and a transaction that stood still for too long.
_PASSING = ("08", "53", "57", "58", "25006", "25P03")
_CONTENDED = ("40", "55P03")
# A name that another daemon has just taken, and a key that the sequence forgot in a crash.
_TAKEN = ((SCHEMA, "qoqivm_named"), (SCHEMA, "instances_pkey"))


def failure(error: Exception) -> StoreError:
    state = getattr(error, "sqlstate", None)
    reason = str(error).partition("\n")[0]  # further lines may quote a row
    if isinstance(error, ValueError) or (state and state.startswith("22")):
        return StoreError("the store cannot keep this: a value is not of a kind that it takes")
    if state is None or state.startswith(_PASSING):
        return Unavailable(f"the store cannot be used just now: {reason or 'it did not answer'}")
    constraint = getattr(error, "schema_name", ""), getattr(error, "constraint_name", "")
    if state.startswith(_CONTENDED) or constraint in _TAKEN:
        return Contended("another daemon is using the same instance")
    return StoreError(f"the store failed: {reason}")


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[Connection]], size: int) -> None:
        self._connect = connect
        self._room = asyncio.Semaphore(size)
        self._idle: list[Connection] = []
        self._all: set[Connection] = set()
        self._closed = False

    async def take(self) -> Connection:
        try:
            async with asyncio.timeout(_WAIT_S if self._room.locked() else None):
                await self._room.acquire()
        except TimeoutError:
            raise Unavailable("the store is overloaded") from None
        try:
            while self._idle and self._idle[-1].is_closed():
                self._all.discard(self._idle.pop())
            connection = self._idle.pop() if self._idle else await self._connect()
            if self._closed:
                connection.terminate()
                raise StoreError("the store is closed")
        except BaseException as error:
            self._room.release()
            if isinstance(error, DatabaseError):
                raise Unavailable(error.message) from None
            raise
        self._all.add(connection)
        return connection

    def give_back(self, connection: Connection) -> None:
        if connection.is_closed() or connection.is_in_transaction():
            connection.terminate()
            self._all.discard(connection)
        else:
            self._idle.append(connection)
        self._room.release()

    def close(self) -> None:
        self._closed = True
        for connection in self._all:
            connection.terminate()
