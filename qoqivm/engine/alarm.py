"""A place for one coroutine to sleep until it is rung, or until a time."""

import asyncio

_LONG_S = 2
_LONGEST_S = 86_400
_SHORTEST_S = 0.001  # for less, uvloop would not wait at all, and an early caller would spin


class Alarm:
    """A ring that comes while nobody sleeps ends the next sleep at once, so none is lost."""

    __slots__ = ("_future", "_long", "rung")

    def __init__(self, long: LongSleeps | None = None) -> None:
        self.rung = False
        self._long = long
        self._future: asyncio.Future[None] | None = None

    def ring(self) -> None:
        self.rung = True
        if future := self._future:
            self._future = None
            if not future.cancelled():
                future.set_result(None)

    async def sleep(self, seconds: float | None) -> None:
        """May end up to a second early: the caller looks at its clock again."""
        if not self.rung:
            loop = asyncio.get_running_loop()
            self._future = future = loop.create_future()
            if seconds is None:
                await future
            elif self._long is not None and _LONG_S <= seconds <= _LONGEST_S:
                sleepers = self._long[int(loop.time() + seconds)]
                sleepers[self] = None
                try:
                    await future
                finally:
                    del sleepers[self]
            else:
                bounded_s = 0 if seconds <= 0 else min(max(seconds, _SHORTEST_S), _LONGEST_S)
                timer = loop.call_later(bounded_s, self.ring)
                try:
                    await future
                finally:
                    timer.cancel()
        self.rung = False


class LongSleeps(dict[int, dict[Alarm, None]]):
    """Nearly all are cut short by a ring. So those that end in one second share a timer."""

    def __missing__(self, second: int) -> dict[Alarm, None]:
        asyncio.get_running_loop().call_at(second, self._ring, second)
        return self.setdefault(second, {})

    def _ring(self, second: int) -> None:
        for alarm in self.pop(second):
            alarm.ring()
