"""A SQLite store in a file: whose it is, who has it, and how the loop is spared the disk."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from mmap import PAGESIZE
from pathlib import Path

lazy import sqlite_utils

from qoqivm.persist.drivers.driver import Hints, Reader, Record
from qoqivm.persist.drivers.sqlite import (
    SqliteDriver,
    SqliteReader,
    Writer,
    bound,
    connect,
    failure,
    spelled,
)
from qoqivm.persist.schema import MIGRATIONS, require_known
from qoqivm.persist.sessions.sqlite import BUSY_WAIT_S, error_code
from qoqivm.persist.store import StoreError

_OLDEST_SQLITE = (3, 35)  # RETURNING
_QUICK_COMMIT_S = 0.001
_COMMITS_BETWEEN_TRIALS = 200
_ROWS_BETWEEN_PAUSES = 2000
_LOG_BYTES = 4 << 20  # about what the write-ahead log comes to between two checkpoints
_SETTINGS = f"""
    PRAGMA busy_timeout = {int(BUSY_WAIT_S * 1000)};
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -16000;
    PRAGMA secure_delete = FAST;
    PRAGMA temp_store = MEMORY;
    PRAGMA journal_size_limit = {16 << 20};
"""


async def _to_its_end[T](work: asyncio.Future[T]) -> T:
    """Await a thread. A cancellation waits for it too, since it is using a connection."""
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        await asyncio.wait([work])
        raise


class FileWriter(Writer):
    """Commits on the loop while the disk is quicker than a hand-over to a thread and back."""

    def __init__(self, connection: sqlite3.Connection, thread: ThreadPoolExecutor) -> None:
        super().__init__(connection)
        self.thread = thread
        self._usual_s = 0.0
        self._handed_over = 0

    async def commit(self, large: bool) -> None:
        slow = self._usual_s > _QUICK_COMMIT_S
        # Time spent in the thread includes waits for the interpreter, so it can prove the disk
        # quick but not slow: now and then a commit on the loop finds out.
        if large or (slow and self._handed_over < _COMMITS_BETWEEN_TRIALS):
            self._handed_over += 1
            loop = asyncio.get_running_loop()
            took_s = await _to_its_end(loop.run_in_executor(self.thread, self._timed_commit))
            self._usual_s = min(self._usual_s, took_s)
        else:
            self._handed_over = 0
            took_s = self._timed_commit()
            self._usual_s = took_s if slow else self._usual_s + (took_s - self._usual_s) / 16

    def _timed_commit(self) -> float:
        began_s = time.perf_counter()
        self.connection.execute("COMMIT")
        return time.perf_counter() - began_s


class LongReader(SqliteReader):
    """Finds a first row in a thread, as that is where a sort is done, and the rest in slices."""

    async def rows(self, statement: str, *parameters: object) -> Sequence[Record]:
        found: list[Record] = []
        try:
            with closing(self.connection.cursor()) as cursor:
                start = partial(cursor.execute, spelled(statement), bound(parameters))
                await _to_its_end(asyncio.get_running_loop().run_in_executor(None, start))
                while some := cursor.fetchmany(_ROWS_BETWEEN_PAUSES):
                    found += some
                    await asyncio.sleep(0)
        except sqlite3.Error as error:
            raise failure(error) from None
        return found


class FileDriver(SqliteDriver):
    keeps_time = True

    def __init__(self, path: str, now_ms: Callable[[], int] | None) -> None:
        super().__init__(now_ms)
        self._shown = path
        self._opened = ExitStack()
        self._long_turn = asyncio.Lock()

    async def open(self, hear: Callable[[Hints], None]) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StoreError(f"qoqivm needs SQLite 3.35 or later, not {sqlite3.sqlite_version}")
        try:
            with ExitStack() as stack:
                self._open(Path(self._shown).expanduser().resolve(), stack)
                self._opened = stack.pop_all()
        except (OSError, ValueError, sqlite3.Error) as error:
            if error_code(error) == sqlite3.SQLITE_NOTADB:
                raise self._not_ours("it is no SQLite database") from None
            reason = getattr(error, "strerror", None) or error
            raise StoreError(f"cannot open the store {self._shown}: {reason}") from None

    async def close(self) -> None:
        await self.abort_steps()
        async with self.writer.turn, self._long_turn:
            self._opened.close()

    async def read[T](self, work: Callable[[Reader], Awaitable[T]], kind: str = "quick") -> T:
        if kind == "long":
            async with self._long_turn:
                return await work(self._long_reader)
        if not self.writer.turn.locked():
            return await super().read(work)  # its cache is warm
        await self._reader.rows("BEGIN")
        try:
            return await work(self._reader)
        finally:
            self._reader.connection.rollback()

    def _open(self, path: Path, stack: ExitStack) -> None:
        if path.is_dir():
            raise StoreError(f"the store {self._shown} is a folder: name a file in it")
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        _make_private(path)
        if not os.access(path, os.W_OK):
            raise StoreError(f"the store {self._shown} is read-only")
        with closing(connect(path.as_uri())) as probe:
            probe.execute(f"PRAGMA busy_timeout = {int(BUSY_WAIT_S * 1000)}")
            self._applied(probe)  # before anything is made beside a file that is not ours
        self._lock(path.with_name(path.name + ".lock"), stack)
        connection = stack.enter_context(closing(connect(path.as_uri())))
        connection.executescript(_SETTINGS)
        if self._applied(connection) < len(MIGRATIONS):
            _migrate(connection)
        _lay_out_log(connection, path.with_name(path.name + "-wal"))
        connection.execute("PRAGMA busy_timeout = 0")
        thread = stack.enter_context(ThreadPoolExecutor(1, "qoqivm-store"))
        self.writer = FileWriter(connection, thread)
        # These can neither write nor checkpoint, and are closed first.
        readers = [stack.enter_context(closing(connect(f"{path.as_uri()}?mode=ro"))) for _ in "12"]
        self._reader, self._long_reader = SqliteReader(readers[0]), LongReader(readers[1])

    def _lock(self, path: Path, stack: ExitStack) -> None:
        """SQLite's own lock, on an empty file: it works on every system, and dies with us."""
        _make_private(path)
        lock = stack.enter_context(closing(connect(path.as_uri())))
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error_code(error) != sqlite3.SQLITE_BUSY:
                raise
            raise StoreError(
                f"the store {self._shown} is in use by another daemon: stop that one, "
                "or use Postgres to run several"
            ) from None

    def _applied(self, connection: sqlite3.Connection) -> int:
        """How many migrations the file has had. The application's tables may be there first."""
        ours = "SELECT name FROM sqlite_master WHERE name LIKE 'qoqivm!_%' ESCAPE '!'"
        names = [name for (name,) in connection.execute(ours)]
        if "qoqivm_migrations" in names:
            applied = len(connection.execute("SELECT 1 FROM qoqivm_migrations").fetchall())
            require_known(applied, f"the store {self._shown}")
            return applied
        if names:
            raise self._not_ours(f"it has a table {names[0]} that qoqivm did not make")
        if connection.execute("PRAGMA application_id").fetchone()[0]:
            raise self._not_ours("it is marked as another program's file")
        return 0

    def _not_ours(self, why: str) -> StoreError:
        return StoreError(f"{self._shown} is not a qoqivm store, and was left as it is: {why}")


def _make_private(path: Path) -> None:
    """SQLite gives its other files the same mode. A file with content keeps what it has."""
    if not path.exists():
        path.touch(0o600)
    elif path.is_file() and not path.stat().st_size and path.stat().st_mode & 0o077:
        path.chmod(path.stat().st_mode & 0o600)


def _lay_out_log(connection: sqlite3.Connection, path: Path) -> None:
    """A commit that lengthens the log must sync the file system's journal too, at twice the cost.

    SQLite reads a log only as far as its first invalid frame, so zeros at the end are harmless.
    """
    connection.execute("BEGIN IMMEDIATE")  # nobody else writes to it meanwhile
    with suppress(OSError), path.open("r+b", buffering=0) as log:
        size_bytes = log.seek(0, os.SEEK_END)
        try:
            # By the page, or Linux would cache it in large pieces, which are slower to sync.
            for _ in range(size_bytes, _LOG_BYTES, PAGESIZE):
                log.write(bytes(PAGESIZE))
        except OSError:
            log.truncate(size_bytes)  # a disk that is nearly full has better uses for its room
    connection.rollback()


def _migrate(connection: sqlite3.Connection) -> None:
    def run(script: str, database: sqlite_utils.Database) -> None:
        for statement in spelled(script).split(";"):
            database.execute(statement)

    migrations = sqlite_utils.Migrations("qoqivm")
    migrations.migrations_table = "qoqivm_migrations"  # the application may have its own
    for number, script in enumerate(MIGRATIONS, 1):
        migrations(name=str(number))(lambda database, script=script: run(script, database))
    connection.execute("BEGIN IMMEDIATE")
    migrations.apply(
        sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
    )
    connection.execute("COMMIT")
