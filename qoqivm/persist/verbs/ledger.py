"""One transaction's instances: locked, changed in memory, and written back in a few statements.

An instance's row lock guards all its rows in every table. Daemons do not deadlock, because only
a transaction's first lock waits, and takes its rows in the order of their keys. A row found to
be needed later is taken only if it is free; otherwise the transaction starts again, with that
row in its first lock.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from operator import attrgetter

from msgspec.structs import astuple

from qoqivm.persist.drivers.driver import Driver, Hints, Record, Writing
from qoqivm.persist.verbs.instance import (
    COLUMNS,
    DONE,
    PROGRESS,
    RUNNING,
    SELECT,
    STANDING,
    STOPPED,
    WATCHED,
    Instance,
    storable,
)
from qoqivm.persist.verbs.tallies import Tallies

_INSERT = f"""
    INSERT INTO store.instances ({", ".join(COLUMNS)}) VALUES (:{", :".join(COLUMNS)})"""
_UPDATE = "UPDATE store.instances SET {} WHERE key = :key"
_SAVE_STANDING = _UPDATE.format(", ".join(f"{name} = :{name}" for name in STANDING))
_SAVE_PROGRESS = _UPDATE.format(", ".join(f"{name} = :{name}" for name in PROGRESS))
_standing = attrgetter(*STANDING, "key")
_progress = attrgetter(*PROGRESS, "key")

# The clock is read outside the lock's own query, and so after the lock is had.
_LOCK = f"SELECT *, NOW_MS FROM ({SELECT} WHERE {{}}) AS locked"
_BY_KEY = _LOCK.format("key IN ? ORDER BY key FOR UPDATE")
_BY_KEY_OR_NAME = _LOCK.format("""key IN (
    SELECT key FROM store.instances WHERE key IN ?
    UNION ALL SELECT key FROM store.instances WHERE name IN ?) ORDER BY key FOR UPDATE""")
_AT_ONCE = _LOCK.format("key IN ? FOR UPDATE NOWAIT")
_KEEP_VERSIONS = "SELECT version FROM store.versions WHERE version IN ? FOR KEY SHARE"


class Ledger:
    def __init__(
        self,
        driver: Driver,
        transaction: Writing,
        history_entries: int,
        remembered: dict[int, Instance],
    ) -> None:
        self.transaction = transaction
        self.driver = driver
        self.daemon = driver.daemon
        self.shared = driver.shared
        self.shard = driver.daemon if driver.shared else 0  # of the tallies
        self.history_entries = history_entries
        self.now_ms = driver.clock.now_ms()
        self.instances: dict[int, Instance] = {}
        self.named: dict[str, Instance] = {}  # those that the first lock found
        self.changes: defaultdict[str, list[Record]] = defaultdict(list)
        self.tallies = Tallies()
        self.hints = Hints()
        self.wanted: set[int] = set()  # locked late
        self.claimed: set[int] = set()  # held by this daemon since this transaction
        self.told: dict[int, Instance] = {}  # given news, or made due
        self.status_before: dict[int, int] = {}  # of watched instances, till watches are counted
        self.wrote = False
        self._remembered = remembered
        self._born: dict[int, Instance] = {}
        self._restated: dict[int, Instance] = {}
        self._progressed: dict[int, Instance] = {}

    # Locking and reading.

    async def open(self, keys: Iterable[int], names: Collection[str]) -> None:
        """The first lock."""
        missing = self._recall(keys)
        if self.shared:  # another daemon may have changed them
            missing += self.instances
            self.instances.clear()
        if names:
            found = await self._load(_BY_KEY_OR_NAME, missing, list(filter(storable, names)))
            self.named = {instance.name: instance for instance in found}
        elif missing:
            await self._load(_BY_KEY, missing)

    def _recall(self, keys: Iterable[int]) -> list[int]:
        """Take out of the memory those that are in it, and give the rest."""
        missing = []
        for key in keys:
            if instance := self._remembered.pop(key, None):
                self.instances[key] = instance
            else:
                missing.append(key)
        return missing

    async def keep_versions(self, versions: set[str]) -> set[str]:
        """Those that are stored. They are not removed before this transaction ends."""
        return {version for (version,) in await self.rows(_KEEP_VERSIONS, list(versions))}

    async def lock(self, keys: Collection[int]) -> list[Instance]:
        """Those of them that exist."""
        if missing := [key for key in keys if key not in self.instances]:
            self.wanted.update(missing)
            await self._load(_AT_ONCE, missing)
        return [self.instances[key] for key in keys if key in self.instances]

    async def lock_free(self, condition: str, *parameters: object) -> list[Instance]:
        """Those that meet the condition, passing over any that another transaction has."""
        await self.flush()
        return await self._load(_LOCK.format(f"{condition} FOR UPDATE SKIP LOCKED"), *parameters)

    async def rows(self, query: str, *parameters: object) -> Sequence[Record]:
        await self.flush()
        return await self.transaction.rows(query, *parameters)

    async def each(self, query: str, rows: Sequence[Record]) -> Sequence[Record]:
        if not rows:
            return ()
        await self.flush()
        return await self.transaction.each(query, rows)

    async def _load(self, query: str, *parameters: object) -> list[Instance]:
        found = []
        rows = await self.transaction.rows(query, *parameters)
        for *columns, _ in rows:
            key = columns[0]
            self._remembered.pop(key, None)
            instance = self.instances[key] = self.instances.get(key) or Instance(*columns)
            found.append(instance)
        if rows:
            self.driver.clock.set(rows[-1][-1])
        self.now_ms = self.driver.clock.now_ms()
        return found

    # Changing. `restate` or `progress` is called before the change that it announces.

    def add(self, instance: Instance) -> None:
        self.instances[instance.key] = self._born[instance.key] = instance
        self.named[instance.name] = instance
        self.tallies.started += 1

    def progress(self, instance: Instance) -> None:
        if instance.key not in self._born and instance.key not in self._restated:
            self._progressed[instance.key] = instance

    def restate(self, instance: Instance) -> None:
        if instance.key not in self._born and instance.key not in self._restated:
            self._progressed.pop(instance.key, None)
            self._restated[instance.key] = instance
            self.tallies.count(instance, -1)

    def set_status(self, instance: Instance, status: int) -> None:
        if status == instance.status:
            return
        self.restate(instance)
        if instance.flags & WATCHED:
            self.status_before.setdefault(instance.key, instance.status)
        instance.status = status
        instance.updated_ms = self.now_ms
        if status != STOPPED:
            instance.stop = None
        if status >= STOPPED:
            instance.wake_ms = None
            self.hints.changed.append(instance.name)

    def make_due(self, instance: Instance, at_ms: int) -> None:
        if instance.holder or instance.status >= STOPPED:
            return
        self.set_status(instance, RUNNING)
        if instance.wake_ms is None or instance.wake_ms > at_ms:
            self.restate(instance)
            instance.wake_ms = at_ms
        self.told[instance.key] = instance

    def post(self, instance: Instance) -> int:
        """Give it news, and return the sequence number for that."""
        assert instance.status < DONE
        self.make_due(instance, self.now_ms)
        self.progress(instance)
        self.told[instance.key] = instance
        instance.seq += 1
        return instance.seq

    # Writing.

    async def flush(self, last: bool = False) -> None:
        changes = self.changes
        if self.shared:
            for instance in chain(self._restated.values(), self._progressed.values()):
                instance.stamp += 1
        if self._born:
            born = list(self._born.values())
            if self.shared:
                born.sort(key=attrgetter("name"))  # a name that is being inserted is a lock too
            changes[_INSERT] = list(map(astuple, born))
            self.tallies.count_all(born)
            self._born = {}
        if self._restated:
            changes[_SAVE_STANDING] = list(map(_standing, self._restated.values()))
            self.tallies.count_all(self._restated.values())
            self._restated = {}
        if self._progressed:
            changes[_SAVE_PROGRESS] = list(map(_progress, self._progressed.values()))
            self._progressed = {}
        if last:
            self.tallies.save(changes, self.shard, self.now_ms)
        if changes:
            self.wrote = True
            self.changes = defaultdict(list)
            await self.transaction.apply(changes)

    async def close(self) -> None:
        """Write what is left, and work out the hints."""
        await self.flush(last=True)
        hints = self.hints
        for instance in self.told.values():
            if instance.holder:
                if instance.seq > instance.seen:
                    hints.behind.append((instance.holder, instance.key))
            elif instance.wake_ms is not None and (
                hints.due_ms is None or instance.wake_ms < hints.due_ms
            ):
                hints.due_ms = instance.wake_ms

    def remember(self) -> None:
        """The rows that this daemon holds need not be read again."""
        for key, instance in self.instances.items():
            if instance.holder == self.daemon:
                self._remembered[key] = instance
