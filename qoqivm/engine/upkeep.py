"""Let old versions go: move their sleepers at leisure, and remove those that nothing needs.

Nothing depends on this. Any instance moves by itself when it next wakes.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from qoqivm.persist.store import StoreError

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

# A deploy is left alone this long, so that a quick second one, or going back, moves nobody twice,
# and so that every daemon has heard of it.
_SETTLING_MS = 60_000
_WOKEN_AT_ONCE = 50
_PAUSE_S = 0.1  # between batches: at most 500 moves a second


class Upkeep:
    def __init__(self, core: Core) -> None:
        self._core = core
        # Each place is woken once for a version, or those whose migration fails would be for ever.
        self._woken: set[tuple[str, str, str, bytes]] = set()

    async def run(self) -> None:
        core, catalog = self._core, self._core.catalog
        while True:
            await asyncio.sleep(_SETTLING_MS / 2000)
            if len(catalog.versions) > len(catalog.current) and self._has_settled():
                with suppress(StoreError):
                    places = await core.store.places()
                    await self._wake(places)
                    await self._remove({(version, flow) for version, flow, _, _ in places})

    def _has_settled(self) -> bool:
        last_ms = max(version.deployed_ms for version in self._core.catalog.versions)
        return self._core.store.now_ms() - last_ms >= _SETTLING_MS

    async def _wake(self, places: list[tuple[str, str, bytes | None, int]]) -> None:
        core, store = self._core, self._core.store
        movable = defaultdict[tuple[str, str, str], list[bytes]](list)
        for version, flow, place, _ in places:
            own = core.catalog.releases.get(version)
            newest = own and core.versions.newer(own, flow)
            if own and newest and place and (version, flow, newest.id, place) not in self._woken:
                if not core.versions.why_it_stays(own, newest, flow, place):
                    movable[version, flow, newest.id].append(place)
                await asyncio.sleep(0)
        for (version, flow, newest_id), some in movable.items():
            after: int | None = 0
            while after is not None:
                if not self._has_settled():
                    return
                _, after = await store.wake_sleepers(version, flow, some, after, _WOKEN_AT_ONCE)
                await asyncio.sleep(_PAUSE_S)
            self._woken.update((version, flow, newest_id, place) for place in some)

    async def _remove(self, live: set[tuple[str, str]]) -> None:
        """A later version may hold the migration, or a step's body, that a live instance needs."""
        core, catalog = self._core, self._core.catalog
        await catalog.refresh()
        if not self._has_settled():
            return
        keep, releases = {release.id for release in catalog.current}, [*catalog.releases.values()]
        for version, flow in live:
            if own := catalog.releases.get(version):
                keep |= {core.versions.for_body(own, flow, step).id for step in own.program.steps}
                later = releases[releases.index(own) + 1 :]
                flows = ((each.id, each.program.flows.get(flow)) for each in later)
                keep |= {id for id, declared in flows if declared and declared.migrations}
        if await core.store.remove_versions(keep):
            await catalog.refresh()
