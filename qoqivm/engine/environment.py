"""What an engine is handed in place of the real thing, so that trials run the real engine.

Time needs no entry: the engine reads the store's clock and sets its timers on the running loop.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from qoqivm.stdlib import find_native
from qoqivm.vm.natives import Natives

if TYPE_CHECKING:
    from qoqivm.engine.attempt import Attempt
    from qoqivm.queues.contract import Outcome


def wall_clock_ms() -> int:
    """For what runs with no store, and so without its clock."""
    return time.time_ns() // 1_000_000


class Environment(Struct, frozen=True):
    random_bytes: Callable[[int], bytes] = os.urandom
    natives: Natives = find_native
    # Sees each attempt as it leaves, and may carry it out in the place of its body or queue.
    intercept: Callable[[Attempt], Awaitable[Outcome] | None] | None = None
    slice_s: float = 0.002  # how long a computation keeps the event loop
    poll_s: float | None = 1.0  # None: trust the store's hints, and keep ended instances
    held_instances: int = 10_000  # in memory at once; further ones stay due in the store


class Processor:
    """Shares the event loop among long computations, which together take one slice a pass."""

    def __init__(self, slice_s: float) -> None:
        self.slice_s = slice_s
        self._line = asyncio.Lock()

    async def breathe(self) -> None:
        async with self._line:
            await asyncio.sleep(0)
