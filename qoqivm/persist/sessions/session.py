"""What a program's connection does on either database: take turns, nest, and bound results."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from qoqivm.persist.database import DatabaseError, Scalar, Table

NOT_THE_STEPS = (
    "a step may use the application's tables, but not end its transaction, change the "
    "connection's settings or touch the engine's tables"
)
_CELL_BYTES = 32  # about what a value costs in memory, whatever it holds


class Budget:
    """Collects a result's rows, and refuses them as soon as they are too many."""

    def __init__(self, limit_bytes: int) -> None:
        self.rows: list[Sequence[Scalar]] = []
        self._limit_bytes = limit_bytes
        self._left_bytes = limit_bytes

    def add(self, row: Sequence[Scalar]) -> None:
        self._left_bytes -= _CELL_BYTES * len(row)
        for value in row:
            if isinstance(value, str | bytes):
                self._left_bytes -= len(value)
        if self._left_bytes < 0:
            limit = f"{self._limit_bytes:,} bytes"
            raise DatabaseError("size", f"the result is over the limit of {limit}: use LIMIT")
        self.rows.append(row)


class Session(ABC):
    """A `Database`, given the three things that differ."""

    opening = "BEGIN"

    def __init__(self, timeout_s: float, result_bytes: int, depth: int = 0) -> None:
        self.timeout_s = timeout_s
        self.result_bytes = result_bytes
        self.closed: str | None = None  # why
        self.interruption: str | None = None  # the first error that came of the database's state
        self.turn = asyncio.Lock()  # a step's tasks share the connection
        self._depth = self._least_depth = depth

    @abstractmethod
    async def run(
        self, statement: str, parameters: Sequence[Scalar], wants_rows: bool
    ) -> tuple[int, Table]:
        """Run a statement of the program's."""

    @abstractmethod
    async def control(self, statement: str) -> None:
        """Run a statement of ours that opens or ends a transaction."""

    @abstractmethod
    async def close(self) -> None: ...

    async def execute(self, statement: str, parameters: Sequence[Scalar] = ()) -> int:
        async with self._in_turn():
            return (await self.run(statement, parameters, False))[0]

    async def query(self, statement: str, parameters: Sequence[Scalar] = ()) -> Table:
        async with self._in_turn():
            return (await self.run(statement, parameters, True))[1]

    async def begin(self) -> None:
        async with self._in_turn():
            await self.control("SAVEPOINT nested" if self._depth else self.opening)
            self._depth += 1

    async def finish(self, keep: bool) -> None:
        async with self._in_turn():
            if self._depth == self._least_depth:
                raise DatabaseError("statement", "no transaction is open")
            self._depth -= 1
            if self._depth:
                if not keep:
                    await self.control("ROLLBACK TO nested")
                await self.control("RELEASE nested")
            else:
                await self.control("COMMIT" if keep else "ROLLBACK")

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        async with self.turn:
            self.require_open()
            try:
                yield
            except DatabaseError as error:
                if error.kind in ("connection", "busy", "timeout"):
                    self.interruption = self.interruption or error.message
                raise

    def timed_out(self) -> DatabaseError:
        return DatabaseError("timeout", f"the statement took more than {self.timeout_s:g} s")

    def require_open(self) -> None:
        if self.closed is not None:
            raise DatabaseError("closed", self.closed)
