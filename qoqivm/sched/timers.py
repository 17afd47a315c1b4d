"""Timers. Each is written down as the moment at which it ends."""

import heapq

from qoqivm.sched.case import Case, Kind
from qoqivm.vm.dates import format_date
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Value

LAST_MOMENT_MS = 253_402_300_799_999  # the end of the year 9999


def timer(moment_ms: int) -> Value:
    if moment_ms > LAST_MOMENT_MS:
        raise Failure("argument", "a timer cannot end after the year 9999")
    return (Kind.TIMER, max(moment_ms, 0))


class Timer(Case):
    __slots__ = ("live",)

    def ready_at(self) -> int | None:
        end_ms: int = self.waitable[1]
        return end_ms if end_ms <= self.scheduler.moment else None

    def take(self) -> None:
        return None

    def describe(self) -> str:
        return f"a timer until {format_date(self.waitable[1], 'UTC')}"

    def may_take_long(self) -> bool:
        return bool(self.waitable[1] > self.scheduler.machine.host.now_ms())

    def listen(self) -> None:
        self.live = True
        self.scheduler.timers.add(self)

    def leave(self) -> None:
        self.live = False
        self.scheduler.timers.live -= 1


class Timers:
    """The running timers, earliest first. Those given up are swept out once they are the most."""

    __slots__ = ("_heap", "live")

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, int, Timer]] = []
        self.live = 0

    def add(self, timer: Timer) -> None:
        if len(self._heap) > 2 * self.live + 16:
            self._heap = sorted(entry for entry in self._heap if entry[3].live)
        self.live += 1
        heapq.heappush(self._heap, (timer.waitable[1], timer.task.order, timer.index, timer))

    def first(self) -> Timer | None:
        if not self.live:
            return None
        while not self._heap[0][3].live:
            heapq.heappop(self._heap)
        return self._heap[0][3]
