"""The versions that the store holds, and which is the newest for each flow."""

import logging
from collections.abc import Callable, Collection
from functools import lru_cache

from qoqivm.engine.release import Release
from qoqivm.persist.records import Version
from qoqivm.persist.store import Store
from qoqivm.vm import bytecode
from qoqivm.vm.program import Program

log = logging.getLogger("qoqivm")

# A program never changes, so the engines of one process share these. Every trial opens two.
dump_once, load_once = lru_cache(4)(bytecode.dump), lru_cache(4)(bytecode.load)


class Catalog:
    def __init__(
        self, store: Store, queues: Collection[str], make: Callable[[str, Program], Release]
    ) -> None:
        self._store, self._queues, self.make = store, queues, make
        self.versions: list[Version] = []  # oldest first
        self.releases: dict[str, Release] = {}
        self.unreadable: dict[str, str] = {}  # why, by version
        self.lacking: set[str] = set()  # versions that name a queue which this engine has not
        self.current: list[Release] = []  # the newest of each entry file, oldest first
        self.newest: dict[str, Release] = {}  # by flow
        self._reads = self._applied = 0

    async def refresh(self) -> None:
        self._reads = read = self._reads + 1
        versions = await self._store.versions()
        if versions == self.versions:
            return
        loaded = {version.id: await self._load(version.id) for version in versions}
        if read < self._applied:  # a refresh that began later has finished first
            return
        self._applied, self.versions = read, versions
        self.releases = {id: release for id, release in loaded.items() if release}
        self.lacking = {id for id, r in self.releases.items() if not r.queues <= set(self._queues)}
        last_of_entry = {version.entry: version.id for version in versions}
        self.current = [r for id, r in self.releases.items() if id in last_of_entry.values()]
        self.newest = {flow: release for release in self.current for flow in release.program.flows}

    async def _load(self, version: str) -> Release | None:
        if version in self.releases or version in self.unreadable:
            return self.releases.get(version)
        data = await self._store.bytecode(version)
        try:
            return self.make(version, load_once(data)) if data else None
        except bytecode.BytecodeError as error:
            log.error("a stored version cannot be read", extra={"version": version})
            self.unreadable[version] = str(error)
            return None

    async def release(self, version: str) -> Release | None:
        if version not in self.releases:
            await self.refresh()
        return self.releases.get(version)

    def why_missing(self, version: str) -> str:
        return f"version {version} cannot be read: {self.unreadable.get(version, 'it is gone')}"
