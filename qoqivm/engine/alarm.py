"""A place for one coroutine to sleep until it is rung, or until a time."""

from __future__ import annotations

import asyncio


class Alarm:
    """A ring that comes while nobody sleeps ends the next sleep at once, so none is lost."""

    __slots__ = ("_future", "rung")

    def __init__(self) -> None:
        self.rung = False
        self._future: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self.rung = True
        if self._future and not self._future.done():
            self._future.set_result(None)

    async def sleep(self, seconds: float | None) -> None:
        """May end a little early, as uvloop's timers do: the caller looks at its clock again."""
        if not self.rung:
            loop = asyncio.get_running_loop()
            self._future = loop.create_future()
            timer = None if seconds is None else loop.call_later(_bounded(seconds), self.ring)
            try:
                await self._future
            finally:
                if timer:
                    timer.cancel()
        self.rung = False


def _bounded(seconds: float) -> float:
    # Under a millisecond, uvloop would not wait at all, and a caller that woke early would spin.
    return 0 if seconds <= 0 else min(max(seconds, 0.001), 86_400)
