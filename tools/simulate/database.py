"""The store that the simulated daemons share: the real one in memory, behind a faulty connection.

Triggers report each committed change, so the checks see what is on disk and not what the engine
believes that it wrote.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from qoqivm.persist.drivers.driver import Clock, Hints, Lane, Reader, StepSession, Transaction
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.persist.drivers.sqlite import SqliteDriver, SqliteTransaction, Writer
from qoqivm.persist.store import Unavailable
from qoqivm.testing.loop import START_MS

if TYPE_CHECKING:
    from tools.simulate.daemon import Daemon

_STEP = "new.key, new.number, new.name, new.state, new.attempt, new.due_ms, new.detail"
_INSTANCE = "new.key, new.name, new.parent, new.status, new.stop"
_IN_ROW = "'step', new.key, new.last_step, new.step_name, 1, 1, new.step_due_ms, NULL"
_OTHER_STEP = "(new.last_step, new.step_name) != (old.last_step, old.step_name)"
_REPORTS = {
    "INSERT ON qoqivm_instances WHEN new.step_name != ''": _IN_ROW,
    f"UPDATE ON qoqivm_instances WHEN new.step_name != '' AND {_OTHER_STEP}": _IN_ROW,
    f"UPDATE ON qoqivm_instances WHEN old.step_name != '' AND {_OTHER_STEP}": (
        "'step_left_row', old.key, old.last_step"
    ),
    "INSERT ON qoqivm_steps": f"'step', {_STEP}",
    "UPDATE ON qoqivm_steps": f"'step', {_STEP}",
    "DELETE ON qoqivm_steps": "'step_gone', old.key, old.number",
    "INSERT ON qoqivm_instances": f"'instance', {_INSTANCE}",
    "UPDATE OF status, stop ON qoqivm_instances": f"'instance', {_INSTANCE}",
    "UPDATE OF version ON qoqivm_instances WHEN new.version != old.version": "'move'",
    "INSERT ON qoqivm_parts WHEN new.slot >= 0": "'part'",
    "INSERT ON qoqivm_messages": "'message', new.key, new.at_ms, new.body",
}


class Disk:
    """One for all runs: a new connection would have to prepare every statement again."""

    def __init__(self) -> None:
        self._memory = MemoryDatabase()
        self.connection = connection = self._memory.writer.connection
        self.guard = self._memory.writer.guard
        self.uncommitted: list[tuple[Any, ...]] = []
        connection.create_function("report", -1, lambda *change: self.uncommitted.append(change))
        connection.execute("CREATE TABLE records (key TEXT, value TEXT)")
        for number, (event, change) in enumerate(_REPORTS.items()):
            trigger = f"CREATE TEMP TRIGGER t{number} AFTER {event}"
            connection.execute(f"{trigger} BEGIN SELECT report({change}); END")
        tables = self.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
        self._wipe = [f"DELETE FROM {name}" for (name,) in tables if name != "qoqivm_counters"]

    def rows(self, statement: str, *parameters: object) -> list[Any]:
        return self.connection.execute(statement, parameters).fetchall()

    def wipe(self) -> None:
        self.connection.rollback()
        for statement in [*self._wipe, "UPDATE qoqivm_counters SET amount = 0"]:
            self.connection.execute(statement)


disk = cache(Disk)


class FaultyWriter(Writer):
    """One daemon's way to the disk. All of them share the run's lock."""

    def __init__(self, daemon: Daemon) -> None:
        self.connection, self.guard, self.turn = disk().connection, disk().guard, daemon.run.turn
        self._daemon = daemon
        self.transaction: SqliteTransaction | None = None

    async def begin(self) -> SqliteTransaction:
        # Never in line for the lock, where a frozen daemon would hold up the others.
        while self.turn.locked():
            await asyncio.sleep(0.001)
        await self._daemon.if_alive()
        self.transaction = await super().begin()
        disk().uncommitted.clear()
        return self.transaction

    def cut(self) -> None:
        if self.transaction:
            self.transaction.end()

    async def commit(self, large: bool) -> None:
        daemon, changes = self._daemon, disk().uncommitted
        run = daemon.run
        fault = run.faults.at_commit() if changes else None
        if fault == "crash before a commit":
            daemon.crash()
        await daemon.if_alive()
        if fault == "failed commit":
            raise Unavailable("the commit failed")
        self.connection.execute("COMMIT")
        self.cut()
        run.audit.committed(changes)
        if fault == "crash after a commit":
            daemon.crash()
        elif fault == "pause after a commit":
            daemon.pause()
        await daemon.if_alive()
        if delay_ms := run.faults.latency_ms() or fault == "pause after a commit":
            await asyncio.sleep(delay_ms / 1000)
        if fault == "lost commit reply":
            raise Unavailable("the connection was cut")


class SkewedClock(Clock):
    """As on Postgres: the daemon's own clock, corrected at each renewal by a stale reading."""

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(None)
        self._daemon = daemon
        self.set(0)

    def steady_ms(self) -> float:
        return self._daemon.process.time() * 1000

    def set(self, database_ms: int) -> None:
        run = self._daemon.run
        super().set(START_MS + run.kernel.now_ms - run.random.randrange(5))


class FaultyDriver(SqliteDriver):
    keeps_time = True
    writer: FaultyWriter

    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._run = daemon, daemon.run
        super().__init__(self._run.now_ms)
        self.shared = self._run.shared
        self.writer = FaultyWriter(daemon)
        self.hear: Callable[[Hints], None] | None = None
        if self.shared:
            self.clock = SkewedClock(daemon)

    async def open(self, hear: Callable[[Hints], None]) -> None:
        self.hear = hear

    async def close(self) -> None:
        await self.abort_steps()

    def _require_connection(self) -> None:
        if self._daemon.cut_off_until_ms > self._run.kernel.now_ms:
            raise Unavailable("the store is away")

    async def read[T](self, work: Callable[[Reader], Awaitable[T]], kind: str = "quick") -> T:
        self._require_connection()
        outcome = await super().read(work, kind)
        if delay_ms := self._run.faults.latency_ms():
            await asyncio.sleep(delay_ms / 1000)
        return outcome

    async def begin(self, lane: Lane) -> Transaction:
        if lane == "batch" and self._run.faults.strikes("pause before a write"):
            self._daemon.pause()
            await asyncio.sleep(0)
        self._require_connection()
        return await super().begin(lane)

    async def begin_step(self) -> StepSession:
        self._require_connection()
        return await super().begin_step()

    def publish(self, hints: Hints) -> None:
        for other in self._run.daemons:
            hear = other.driver.hear
            if other is not self._daemon and hear and not self._run.faults.strikes("lost hint"):
                other.process.call_later(self._run.faults.latency_ms() / 1000, hear, hints)
