"""A store in memory, for trials and the simulation. It has no thread and no real timer."""

from collections.abc import Callable
from contextlib import closing
from functools import cache

from qoqivm.persist import LEASE_MS
from qoqivm.persist.drivers.driver import Hints
from qoqivm.persist.drivers.sqlite import SqliteDriver, Writer, connect, spelled
from qoqivm.persist.schema import MIGRATIONS
from qoqivm.persist.sql_store import SqlStore


@cache
def _empty_store() -> bytes:
    with closing(connect(":memory:")) as connection:
        connection.execute("PRAGMA page_size = 1024")
        connection.executescript(spelled(";".join(MIGRATIONS)))
        return connection.serialize()


class MemoryDatabase:
    """What outlives a daemon. Each `store()` is another daemon's, which `kill()` can crash.

    If it is `shared`, they run side by side as on Postgres, and each renews its lease, by the
    given clock, when it calls `claim_due`. If not, it is like a file: each one that opens
    takes over at once from the one before.
    """

    def __init__(
        self, now_ms: Callable[[], int] | None = None, lease_ms: int = LEASE_MS, shared: bool = True
    ) -> None:
        # Not by `deserialize` alone: a database made that way cannot grow past 1 GiB.
        connection = connect(":memory:")
        with closing(connect(":memory:")) as empty:
            empty.deserialize(_empty_store())
            empty.backup(connection)
        self.writer = Writer(connection)
        self.listeners: dict[MemoryDriver, Callable[[Hints], None]] = {}
        self.shared = shared
        self._now_ms = now_ms
        self._lease_ms = lease_ms

    def store(self) -> SqlStore:
        return SqlStore(MemoryDriver(self, self._now_ms), self._lease_ms)

    def __del__(self) -> None:
        self.writer.connection.close()


class MemoryDriver(SqliteDriver):
    def __init__(self, database: MemoryDatabase, now_ms: Callable[[], int] | None) -> None:
        super().__init__(now_ms)
        self.shared = database.shared
        self.writer = database.writer
        self._database = database

    async def open(self, hear: Callable[[Hints], None]) -> None:
        self._database.listeners[self] = hear

    async def close(self) -> None:
        self._database.listeners.pop(self, None)
        await self.abort_steps()

    def publish(self, hints: Hints) -> None:
        for driver, hear in list(self._database.listeners.items()):
            if driver is not self:
                hear(hints)
