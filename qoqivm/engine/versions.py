"""Which version of a program runs what, while there are several.

With one version nothing here does any work, and the code that compares versions is not imported.
"""

import asyncio
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from qoqivm import errors
from qoqivm.engine.release import Release
from qoqivm.engine.views import View
from qoqivm.persist.records import ENDED, Row
from qoqivm.sched.move.place import Place
from qoqivm.sched.scheduler import Halted
from qoqivm.vm.failure import Failure
from qoqivm.vm.json import Mismatch, to_plain
from qoqivm.vm.snapshot import pack, unpack
lazy from qoqivm.sched.move.upgrade import Upgrade

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

_PAIRS_KEPT = 64
_MOVE_PATIENCE_S = 1.0


class Versions:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.upgrade = lru_cache(_PAIRS_KEPT)(_upgrade)
        self._lends_body = lru_cache(_PAIRS_KEPT**2)(
            lambda own, other, step: self.upgrade(own, other).lends_body(step)
        )

    def newer(self, release: Release, flow: str) -> Release | None:
        """The version that an instance would move to, if it is not on it."""
        catalog = self._core.catalog
        newest = catalog.newest.get(flow, release)
        return None if newest is release or newest.id in catalog.lacking else newest

    def for_body(self, release: Release, flow: str, step: str) -> Release:
        """The newest version of an instance's program that has this step, with the same types."""
        catalog = self._core.catalog
        if catalog.newest.get(flow, release) is release:
            return release
        for other in reversed(catalog.releases.values()):
            if other is release:
                break
            if flow in other.program.flows and self._lends_body(release, other, step):
                return other
        return release

    def stages(self, release: Release, flow: str) -> Collection[str]:
        """Those at which an instance should pause, to try to move."""
        newest = self.newer(release, flow)
        return self.upgrade(release, newest).shared_stages(flow) if newest else ()

    def routes(self, own: Release, newest: Release, flow: str, place: Place) -> list[list[Release]]:
        """The ways to the newest version that may work, in the order to try them.

        At a stage, that is first through the migration of each version in between.
        """
        direct = self.upgrade(own, newest)
        routes = [] if direct.verdict(flow, place) else [[newest]]
        stage = direct.stage_at(place)
        if stage is None or (routes and direct.after_migration(flow, place) is None):
            return routes
        releases = list(self._core.catalog.releases.values())
        hops, last = [], own
        for release in releases[releases.index(own) + 1 :] if own in releases else ():
            its = release.program.flows.get(flow)
            between = release is not newest and its and stage.label in its.migrations
            if between and (after := self.upgrade(last, release).after_migration(flow, place)):
                hops.append(release)
                last, place = release, after
        if hops and not self.upgrade(last, newest).verdict(flow, place):
            return [[*hops, newest], *routes]
        return routes

    def why_it_stays(
        self, own: Release, newest: Release, flow: str, stored: bytes | None
    ) -> View | None:
        """One that has never slept has no place yet, and is judged as if it had not begun."""
        place, upgrade = Place.decode(stored) if stored else Place(), self.upgrade(own, newest)
        stay = upgrade.verdict(flow, place)
        if stay is None or self.routes(own, newest, flow, place):
            return None
        why = asdict(stay)
        for stage, there in upgrade.stages_ahead(flow, place):
            if self.routes(own, newest, flow, there):
                reason = f"{stay.reason}; it will move at stage '{stage}'"
                return why | {"reason": reason, "stage": stage}
        return why

    def outlook(self, row: Row) -> View:
        """For `show`: why an instance that is on an older version stays there."""
        own = self._core.catalog.releases.get(row.version)
        newest = own and row.status not in ENDED and self.newer(own, row.flow)
        if not (own and newest):
            return {}
        why = self.why_it_stays(own, newest, row.flow, row.place)
        return {"stays": why} if why else {"movesTo": newest.id}

    async def move_now(self, row: Row) -> bool:
        """Wake a sleeper only to move it, as for a message that only the newest version takes."""
        core = self._core
        if row.status != "waiting" or row.key in core.holders or "movesTo" not in self.outlook(row):
            return False
        if claim := await core.store.claim(row.key):
            core.take_up(claim)
            await asyncio.wait([core.holders[row.key].task], timeout=_MOVE_PATIENCE_S)
        now = (await core.store.find([row.name], results=False)).get(row.name)
        return now is not None and now.version != row.version

    def with_results_for(self, release: Release, rows: Mapping[str, Row]) -> Mapping[str, Row]:
        """Rows whose results have this version's shapes, whichever version each ended on."""
        foreign = [
            row
            for row in rows.values()
            if row.version != release.id and row.result and row.flow in release.program.flows
        ]
        return {**rows, **{row.name: _with_result_for(release, row) for row in foreign}}


def _upgrade(old: Release, new: Release) -> Upgrade:
    return Upgrade(old.program, new.program)


def _with_result_for(release: Release, row: Row) -> Row:
    assert row.result
    expected = release.program.flows[row.flow].result
    try:
        value = release.read(to_plain(unpack(row.result)), expected, "result", skip_unknown=True)
    except (errors.Invalid, Mismatch) as error:
        problem = f"'{row.name}' ended on version {row.version}, whose result does not fit: {error}"
        raise Halted(Failure("cast", problem)) from None
    return replace(row, result=pack(value))
