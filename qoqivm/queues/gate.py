"""Keep a queue's attempts within its concurrency and its rate, and hold them while it is down.

Places go round the instances in line, one each, so a wide batch never keeps a small flow waiting.
The limits are the store's to share out, so they hold over all of its daemons.
"""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

from qoqivm.persist.store import Store, StoreError
from qoqivm.queues.contract import NotSent, Outcome
from qoqivm.queues.outage import Outage
from qoqivm.queues.pace import Pace

_USUAL_CONCURRENCY = 256  # for each daemon, of a queue that states none
_BURST_S = 0.02  # a rate may be caught up on for this long, since timers are coarse
_SHARE_EVERY_S = 0.1

_Admit = Callable[[], bool]


class FairGate:
    store: Store

    def __init__(self, name: str, pace: Pace) -> None:
        self.name, self.pace = name, pace
        self.running = 0
        self.line: OrderedDict[tuple[Lane, int], _Admit] = OrderedDict()
        self.outage = Outage(f"queue '{name}'", self.admit)
        self._places = pace.concurrency or _USUAL_CONCURRENCY  # this daemon's share
        self._tickets = 0.0 if pace.per_second else math.inf  # drawn from the rate
        self._shared = False
        self._needs_places, self._needs_tickets = asyncio.Event(), asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    def open(self, store: Store) -> None:
        self.store = store
        if store.shared and self.pace.concurrency:
            self._shared, self._places = True, 0
            self._tasks.append(asyncio.create_task(self._share(self.pace.concurrency)))
        if self.pace.per_second:
            self._tasks.append(asyncio.create_task(self._draw_tickets(self.pace.per_second)))

    async def close(self) -> None:
        self.outage.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def take_place(self, lane: Lane) -> bool:
        if self.running >= self._places or (self._shared and not self.store.has_lease()):
            self._needs_places.set()
            return False
        if self.outage.resting:
            return False
        # Drawn only now that all else is ready, or one that had waited would make a burst.
        if self._tickets < 1:
            self._needs_tickets.set()
            return False
        self.running += 1
        self._tickets -= 1
        self.outage.leaving()
        lane.outage.leaving()
        return True

    def admit(self) -> None:
        while self.line:
            lane, instance = first = next(iter(self.line))
            if lane.outage.resting:
                lane.aside[instance] = self.line.pop(first)
            elif not self.take_place(lane):
                return
            elif (admit := self.line.pop(first))():
                self.line[first] = admit

    async def _share(self, limit: int) -> None:
        while True:
            wanted, self._places = limit if self.line else self.running, 0
            try:
                self._places = await self.store.share_slots(self.name, limit, wanted, self.running)
            except StoreError:
                wanted = limit  # so that it asks again, since the store has its old share
            self._needs_places.clear()
            self.admit()
            if wanted == limit:
                await asyncio.sleep(_SHARE_EVERY_S)
            else:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_SHARE_EVERY_S if wanted else None):
                        await self._needs_places.wait()

    async def _draw_tickets(self, per_second: float) -> None:
        burst = max(round(per_second * _BURST_S), 1)
        least_s = _BURST_S / 4  # between draws, since each is a commit
        clock = asyncio.get_running_loop().time
        while True:
            await self._needs_tickets.wait()
            began_s, wait_s = clock(), _SHARE_EVERY_S
            with suppress(StoreError):
                drawn, wait_ms = await self.store.take_rate(self.name, per_second, burst, burst)
                self._tickets, wait_s = drawn, max(wait_ms / 1000, least_s)
            self._needs_tickets.clear()
            self.admit()
            await asyncio.sleep(began_s + wait_s - clock())


class Lane:
    """The gate as one step meets it. While only that step is down, the others pass it by."""

    def __init__(self, gate: FairGate, step: str) -> None:
        self._gate = gate
        self.aside: dict[int, _Admit] = {}  # taken out of the line, in its order, during a rest
        self.outage = Outage(f"step '{step}' of queue '{gate.name}'", self._return_to_line)

    def enter(self) -> bool:
        return not (self._gate.line or self.outage.resting) and self._gate.take_place(self)

    def line_up(self, instance: int, admit: _Admit) -> None:
        if self.outage.resting:
            self.aside[instance] = admit
        else:
            self._gate.line[self, instance] = admit

    def withdraw(self, instance: int) -> None:
        self.aside.pop(instance, None)
        self._gate.line.pop((self, instance), None)

    def leave(self) -> None:
        self._gate.running -= 1
        if self._gate.line:
            self._gate.admit()

    def note(self, outcome: Outcome) -> None:
        """Learn from an attempt what is up and what is down."""
        if type(outcome) is not NotSent:
            self.outage.reached()
            self._gate.outage.reached()
        elif outcome.only_this_step:
            self.outage.refused(outcome.reason)
            self._gate.outage.reached()
        else:
            self._gate.outage.refused(outcome.reason)

    def _return_to_line(self) -> None:
        aside, self.aside = self.aside, {}
        self._gate.line.update(((self, instance), admit) for instance, admit in aside.items())
        self._gate.admit()
