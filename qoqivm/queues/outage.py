"""Whether a queue, or one step of it, is down, and when it may next be tried.

While it is down, one attempt leaves after each rest. The rests go by the clock, not by answers,
so an attempt that gets through and then takes an hour keeps nobody waiting for that hour.
"""

import asyncio
import logging
from collections.abc import Callable

log = logging.getLogger("qoqivm")

_FIRST_REST_S, _LONGEST_REST_S = 0.25, 5.0


class Outage:
    def __init__(self, what: str, rested: Callable[[], None]) -> None:
        self.why: str | None = None  # None while it is up
        self.resting: asyncio.TimerHandle | None = None
        self._what, self._rested = what, rested
        self._rest_s = _FIRST_REST_S
        self._refused = False  # since the last attempt left

    def leaving(self) -> None:
        if self.why:
            doubled_s = min(2 * self._rest_s, _LONGEST_REST_S)
            self._rest_s = doubled_s if self._refused else _FIRST_REST_S
            self._refused = False
            self._rest()

    def refused(self, why: str) -> None:
        if why != self.why:
            log.warning("%s is down: %s", self._what, why)
        self.why, self._refused = why, True
        if not self.resting:
            self._rest()

    def reached(self) -> None:
        if self.why:
            log.info("%s is up again", self._what)
            self.why, self._rest_s = None, _FIRST_REST_S
            self._end_rest()

    def close(self) -> None:
        if self.resting:
            self.resting.cancel()

    def _rest(self) -> None:
        self.resting = asyncio.get_running_loop().call_later(self._rest_s, self._end_rest)

    def _end_rest(self) -> None:
        self.close()
        self.resting = None
        self._rested()
