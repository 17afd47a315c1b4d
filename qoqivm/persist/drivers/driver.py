"""What the verbs ask of a database.

Their SQL is what SQLite and Postgres share, and a driver respells the rest:

    store.NAME        one of our tables
    ?                 a parameter; `IN ?` and `NOT IN ?` take a list
    :column           a value from each of many rows, in the order in which they are written
    FOR UPDATE ...    a row lock, which SQLite, having one writer, drops
    NOW_MS            the database's clock, or 0 where that is this machine's
"""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from qoqivm.persist.database import Database
from qoqivm.persist.store import Unavailable

Record = Sequence[Any]
# Each has connections of its own, so that neither reads nor a long commit delay a renewal.
Lane = Literal["batch", "lease", "other"]


class Contended(Unavailable):
    """Another daemon got there first: try again at once."""


class Hints(Struct):
    """What a commit has to tell the daemons."""

    due_ms: int | None = None
    behind: list[tuple[int, int]] = []  # (holder, key)
    changed: list[str] = []
    deployed: bool = False


class Clock:
    """The store's time: the given function, else the database's, else this machine's."""

    def __init__(self, given: Callable[[], int] | None) -> None:
        self._given = given
        self._offset_ms: float | None = None
        self._latest_ms = 0

    def now_ms(self) -> int:
        if self._given:
            now_ms = self._given()
        elif self._offset_ms is None:
            now_ms = time.time_ns() // 1_000_000
        else:
            now_ms = int(self.steady_ms() + self._offset_ms)
        if now_ms > self._latest_ms:
            self._latest_ms = now_ms
        return self._latest_ms

    def steady_ms(self) -> float:
        """For measuring lengths of time."""
        return self._given() if self._given else time.monotonic() * 1000

    def set(self, database_ms: int) -> None:
        """Take a reading of NOW_MS. It is old by now, so the clock is never ahead."""
        if database_ms and not self._given:
            if self._offset_ms is None:
                self._latest_ms = 0
            self._offset_ms = database_ms - self.steady_ms()
            self._latest_ms = max(self._latest_ms, database_ms)


class Reader(Protocol):
    async def rows(self, statement: str, *parameters: object) -> Sequence[Record]: ...

    async def each(self, query: str, rows: Sequence[Record]) -> Sequence[Record]:
        """All that the query gives for each of the rows."""


class Writing(Reader, Protocol):
    async def apply(self, changes: Mapping[str, Sequence[Record]]) -> None:
        """Run each statement for each of its rows, in any order: no two may meet on one row."""

    async def new_keys(self, count: int) -> Sequence[int]:
        """Rising. Asked once in a transaction at most."""


class Transaction(Writing, Protocol):
    async def commit(self, large: bool = False) -> None:
        """After Unavailable it is unknown whether it did, if the store is shared."""

    async def rollback(self) -> None:
        """Never fails, and does nothing once the transaction has ended."""


class StepSession(Database, Protocol):
    """A program's statements, inside a transaction that the store will end."""

    interruption: str | None

    async def hand_back(self) -> Transaction:
        """Refuse the program any more. Raises DatabaseError if its rows cannot be committed."""

    async def abort(self) -> None: ...


class Driver(Protocol):
    shared: bool
    keeps_time: bool  # it has real timers; if not, the lease is renewed by polling
    # It works in another process, and has a sequence for keys. If not, a new key follows the
    # highest that is, or was, in the store.
    is_server: bool
    clock: Clock
    daemon: int  # marks its transactions, so that they can be ended if it freezes

    async def open(self, hear: Callable[[Hints], None]) -> None: ...

    async def close(self) -> None: ...

    async def read[T](
        self,
        work: Callable[[Reader], Awaitable[T]],
        kind: Literal["quick", "at one moment", "long"] = "quick",
    ) -> T: ...

    async def begin(self, lane: Lane) -> Transaction: ...

    async def commit_if(
        self, condition: str, parameters: Sequence[object], changes: Mapping[str, Sequence[Record]]
    ) -> bool:
        """A whole transaction of the batch lane: apply the changes if the query gives true."""

    async def draw_keys(self, count: int) -> Sequence[int]:
        """Outside any transaction. Only for a server."""

    async def begin_step(self) -> StepSession: ...

    async def abort_steps(self) -> None: ...

    async def evict(self, transaction: Transaction, daemons: Sequence[int]) -> None:
        """End the transactions that these daemons have left open."""

    def publish(self, hints: Hints) -> None:
        """Tell the other daemons, if that is easy."""

    async def tend(self, others: int) -> None:
        """Called after each renewal, with the number of other daemons."""


async def transact[T](
    driver: Driver, work: Callable[[Transaction], Awaitable[T]], lane: Lane = "other"
) -> T:
    """Run work that touches no instance, in a transaction of its own."""
    transaction = await driver.begin(lane)
    try:
        outcome = await work(transaction)
        await transaction.commit()
        return outcome
    finally:
        await transaction.rollback()
