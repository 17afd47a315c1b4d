"""Keep the lease from a thread, while the event loop is too busy to renew it.

A few large values can occupy the loop for longer than a lease lasts. The other daemons would take
this one for dead, and be occupied by the same values in turn. A process that is frozen, or whose
loop is blocked while no thread computes, still loses its lease.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from qoqivm.persist.drivers.driver import Driver
from qoqivm.persist.lease import Lease
from qoqivm.persist.store import StoreError

ENDLESS_S = 60.0  # a loop that has made no pass for this long is taken to be in an endless one
_BUSY = 0.05  # of a core


class Understudy:
    """`new_driver` gives a driver of the same database, since a connection belongs to one loop."""

    def __init__(self, lease: Lease, new_driver: Callable[[], Driver]) -> None:
        self._lease, self._new_driver = lease, new_driver
        self._loop = asyncio.get_running_loop()
        self._passed_s = time.monotonic()
        self._dismissed = threading.Event()
        threading.Thread(target=self._watch, name="qoqivm lease", daemon=True).start()

    def dismiss(self) -> None:
        self._dismissed.set()

    def _watch(self) -> None:
        while True:
            used_s = time.process_time()
            if self._dismissed.wait(self._lease.interval_s):
                return
            is_busy = time.process_time() - used_s > _BUSY * self._lease.interval_s
            try:
                self._loop.call_soon_threadsafe(self._note_pass)
            except RuntimeError:  # the loop was closed with the store still open
                return
            is_endless = time.monotonic() - self._passed_s > ENDLESS_S
            if is_busy and not is_endless and self._lease.is_overdue():
                # Its loop needs descriptors, and a look-up needs a thread. Either may be short now.
                with suppress(StoreError, OSError, RuntimeError), asyncio.Runner() as runner:
                    runner.run(self._step_in())

    def _note_pass(self) -> None:
        self._passed_s = time.monotonic()

    async def _step_in(self) -> None:
        driver = self._new_driver()
        try:
            await self._lease.extend(driver)
        finally:
            await driver.close()
