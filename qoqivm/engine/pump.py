"""Find what is due in the store and take it up, in bounded batches.

Hints make it prompt. Polling makes it right.
"""

import asyncio
import logging
from typing import TYPE_CHECKING

from qoqivm.engine.alarm import Alarm
from qoqivm.persist.records import SETTLED
from qoqivm.persist.store import StoreError

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

log = logging.getLogger("qoqivm")

_CLAIMED_AT_ONCE = 128
_STORE_AWAY_S = 0.25
_MAKE_ROOM_MS = 1_000  # between tries: one just taken up needs time to get a place at its queue


class Pump:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._alarm = Alarm()
        self._next_ms: int | None = None  # the earliest that anything is known to be due
        self._stale_catalog = False
        self._make_room_ms = 0  # not again before then
        self.waits_for_room = False

    def due(self, at_ms: int) -> None:
        if self._next_ms is None or at_ms < self._next_ms:
            self._next_ms = at_ms
            self._alarm.ring()

    def deployed(self) -> None:
        self._stale_catalog = True
        self.due(0)

    async def run(self) -> None:
        store = self._core.store
        while True:
            try:
                await self._take_up_due()
            except StoreError:
                await asyncio.sleep(_STORE_AWAY_S)
                continue
            while self._next_ms is None or self._next_ms > store.now_ms():
                seconds = self._next_ms and (self._next_ms - store.now_ms()) / 1000
                await self._alarm.sleep(seconds)
            await asyncio.sleep(0)

    async def _take_up_due(self) -> None:
        core = self._core
        self._next_ms = None
        if self._stale_catalog:
            self._stale_catalog = False
            await core.catalog.refresh()
        limit = min(core.room, _CLAIMED_AT_ONCE)
        self.waits_for_room = limit == 0 and not core.closing
        due = await core.store.claim_due(limit, core.catalog.lacking)
        for claim in due.claims:
            core.take_up(claim)
        for key in due.behind:
            core.behind(key)
        if limit and len(due.claims) == limit:
            self.due(0)
        elif limit and due.next_wake_ms is not None:
            # What is overdue and was not given is another daemon's, or is locked just now.
            self.due(max(due.next_wake_ms, core.store.now_ms() + 1))
        elif self.waits_for_room and due.next_wake_ms is not None and (core.holders or core.unborn):
            self._make_room_by(due.next_wake_ms)

    def _make_room_by(self, due_ms: int) -> None:
        """It looks again even if nobody lets go, since an instance may also shrink."""
        now_ms = self._core.store.now_ms()
        if now_ms >= max(due_ms, self._make_room_ms):
            self._make_room_ms = now_ms + _MAKE_ROOM_MS
            self._core.make_room()
        self.due(max(due_ms, self._make_room_ms))

    async def poll(self, every_s: float) -> None:
        """Make up for lost hints, and for a clock that has jumped."""
        core = self._core
        while True:
            await asyncio.sleep(every_s)
            self._stale_catalog |= core.store.shared
            self.due(0)
            if core.store.shared and core.changes.interests:
                try:
                    rows = await core.store.find(list(core.changes.interests), results=False)
                except StoreError:
                    continue
                for name, row in rows.items():
                    if row.status in SETTLED:
                        core.changes.settled(name)
