"""Tell an instance that kills its daemon from the neighbours that die with it.

All that a dead daemon held share the blame for the crash. After a few crashes in a row, each goes
on alone for a while, with a strike written against it that only its survival takes back. One
that has a strike first lets the daemons show that they stay up without it.
"""

import asyncio
from collections.abc import Callable

from qoqivm.persist.records import Claim
from qoqivm.persist.store import Store

SUSPECT_CRASHES = 3
GUILTY_STRIKES = 3
_FIRST_WINDOW_S = 0.25  # doubles with each further crash, to catch one that kills slowly
_LONGEST_WINDOW_S = 30.0
_CALM_MS = {1: 5_000, 2: 20_000}  # by strikes


async def calm_at_ms(claim: Claim, store: Store) -> int:
    """Before then it stays in the store, or daemons that keep dying anyway would convict it.

    A death shows as the lease of the daemon that took the dead one's place.
    """
    if claim.strikes not in _CALM_MS:
        return 0
    leases_ms = (daemon.since_ms for daemon in await store.daemons())
    return max(leases_ms, default=store.now_ms()) + _CALM_MS[claim.strikes]


class Probation:
    __slots__ = ("_alone", "_before", "_timer", "unsaved")

    def __init__(self) -> None:
        self._before = (0, 0)
        self._alone: asyncio.Lock | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.unsaved: tuple[int, int] | None = None  # (crashes, strikes), for the next write

    def load(self, claim: Claim) -> bool:
        """Whether it is a suspect that has yet to go on alone."""
        if self._timer is None:
            self._before = (claim.crashes, claim.strikes)
        return self._timer is None and claim.crashes >= SUSPECT_CRASHES

    def excuse(self, alone: asyncio.Lock) -> bool:
        """If it must wait for its turn, take back beforehand a crash that comes while it does.

        Otherwise crashes that it had no part in would lengthen its time alone, and with that its
        chance of a strike.
        """
        if self._alone or not alone.locked():
            return False
        crashes, strikes = self._before
        self.unsaved = (crashes - 1, strikes)
        return True

    async def begin(self, alone: asyncio.Lock) -> None:
        if self._alone is None:  # else its strike was refused, and it has been read again
            await alone.acquire()
            self._alone = alone
        crashes, strikes = self._before
        self.unsaved = (crashes, strikes + 1)

    def watch(self, ring: Callable[[], None]) -> None:
        """The strike is written: start the time that it has to itself."""

        def over() -> None:
            self.end()
            ring()

        window_s = _FIRST_WINDOW_S * 2 ** min(self._before[0] - SUSPECT_CRASHES, 10)
        self._timer = asyncio.get_running_loop().call_later(min(window_s, _LONGEST_WINDOW_S), over)

    def end(self) -> None:
        """It is alive, so the strike is taken back; but it has shown nothing yet."""
        if self._alone:
            self._alone.release()
            self._alone, self.unsaved = None, self._before
            if self._timer:
                self._timer.cancel()

    def survived(self) -> None:
        """It has made progress, which clears it."""
        if self._before != (0, 0):
            self._before = self.unsaved = (0, 0)
            self.end()
