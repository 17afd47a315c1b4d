"""Keep a queue's attempts within its concurrency and its rate, and hold them while it is down.

Places go round the instances in line, one each, so a wide batch never keeps a small flow waiting.
The limits are the store's to share out, so they hold over all of its daemons.
"""

from __future__ import annotations

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from qoqivm import errors
from qoqivm.persist.store import Store, StoreError
from qoqivm.queues.contract import NotSent, Outcome
from qoqivm.vm.durations import parse_duration
from qoqivm.vm.limits import Limits

log = logging.getLogger("qoqivm")

_USUAL_CONCURRENCY = 256  # for each daemon, of a queue that states none
_BURST_S = 0.02  # a rate may be caught up on for this long, since timers are coarse
_SHARE_EVERY_S = 0.1
_FIRST_BACK_OFF_S, _LONGEST_BACK_OFF_S = 0.25, 5.0


class Pace(Struct, frozen=True):
    concurrency: int | None
    per_second: float | None

    @staticmethod
    def of(queue: str, concurrency: int | None, rate: str | None) -> Pace:
        if concurrency is not None and (
            type(concurrency) is not int or not 0 < concurrency < 2**31
        ):
            raise errors.Invalid(f"queue '{queue}': concurrency must be a whole number above 0")
        if rate is None:
            return Pace(concurrency, None)
        count, _, period = str(rate).replace(" per ", "/").partition("/")
        with suppress(ValueError, ZeroDivisionError):
            period_ms = parse_duration(period if period.strip()[:1].isdecimal() else f"1 {period}")
            if 0 < (per_second := 1000 * float(count) / period_ms) < math.inf:
                return Pace(concurrency, per_second)
        raise errors.Invalid(
            f'queue \'{queue}\': rate must be like "50/s" or "100/5m", not {rate!r}'
        )


class FairGate:
    store: Store

    def __init__(self, name: str, pace: Pace) -> None:
        self.name, self.pace = name, pace
        self.running = 0
        self.line: OrderedDict[int, Callable[[], bool]] = OrderedDict()
        self.trouble: str | None = None  # why the queue is down
        self._places = pace.concurrency or _USUAL_CONCURRENCY  # this daemon's share
        self._tickets = 0.0 if pace.per_second else math.inf  # drawn from the rate
        self._shared = False
        self._back_off_s = _FIRST_BACK_OFF_S
        self._resting: asyncio.TimerHandle | None = None
        self._wanted = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def open(self, store: Store) -> None:
        self.store = store
        if store.shared and self.pace.concurrency:
            self._shared, self._places = True, 0
            self._tasks.append(asyncio.create_task(self._share(self.pace.concurrency)))
        if self.pace.per_second:
            self._tasks.append(asyncio.create_task(self._draw_tickets(self.pace.per_second)))

    async def close(self) -> None:
        if self._resting:
            self._resting.cancel()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def enter(self) -> bool:
        return not self.line and self._take_place()

    def line_up(self, instance: int, admit: Callable[[], bool]) -> None:
        self.line[instance] = admit
        self._wanted.set()

    def withdraw(self, instance: int) -> None:
        self.line.pop(instance, None)

    def leave(self) -> None:
        self.running -= 1
        self._admit()

    def _take_place(self) -> bool:
        # A queue that is down is tried with one attempt at a time.
        places = min(self._places, 1) if self.trouble else self._places
        if self.running >= places or self._tickets < 1 or self._resting:
            return False
        if self._shared and not self.store.has_lease():
            return False
        self.running += 1
        self._tickets -= 1
        return True

    def _admit(self) -> None:
        while self.line and self._take_place():
            instance, admit = self.line.popitem(last=False)
            if admit():
                self.line[instance] = admit

    def noting(self, outcome: Outcome) -> Outcome:
        """Learn from an attempt's outcome whether the queue is up."""
        if type(outcome) is NotSent and not self._resting:
            if self.trouble is None:
                log.warning("a queue is down", extra={"queue": self.name, "why": outcome.reason})
            self.trouble = outcome.reason
            self._resting = asyncio.get_running_loop().call_later(self._back_off_s, self._try_again)
            self._back_off_s = min(2 * self._back_off_s, _LONGEST_BACK_OFF_S)
        elif type(outcome) is not NotSent and self.trouble:
            log.info("a queue is up again", extra={"queue": self.name})
            self.trouble, self._back_off_s = None, _FIRST_BACK_OFF_S
        return outcome

    def _try_again(self) -> None:
        self._resting = None
        self._admit()

    async def _until_wanted(self) -> None:
        while not self.line:
            self._wanted.clear()
            await self._wanted.wait()

    async def _share(self, limit: int) -> None:
        while True:
            wanted, self._places = limit if self.line else self.running, 0
            with suppress(StoreError):
                self._places = await self.store.share_slots(self.name, limit, wanted, self.running)
            self._admit()
            await (asyncio.sleep(_SHARE_EVERY_S) if wanted else self._until_wanted())

    async def _draw_tickets(self, per_second: float) -> None:
        burst = max(round(per_second * _BURST_S), 1)
        while True:
            await self._until_wanted()
            wait_s = _BURST_S
            if self._tickets < 1:
                with suppress(StoreError):
                    drawn, wait_ms = await self.store.take_rate(self.name, per_second, burst, burst)
                    self._tickets, wait_s = drawn, wait_ms / 1000
                self._admit()
            await asyncio.sleep(max(wait_s, 0.001))


class GatedCarrier:
    """What every kind of queue has in common."""

    def __init__(self, name: str, pace: Pace) -> None:
        self.name = name
        self.gate = FairGate(name, pace)

    async def open(self, store: Store, limits: Limits) -> None:
        self.gate.open(store)

    async def close(self) -> None:
        await self.gate.close()

    def health(self) -> dict[str, object]:
        gate = self.gate
        return {
            "running": gate.running,
            "heldBack": len(gate.line),  # instances
            "down": gate.trouble,
            "concurrency": gate.pace.concurrency,
            "perSecond": gate.pace.per_second,
        }
