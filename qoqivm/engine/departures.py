"""The steps of one instance that are due, and wait only for a place to run in.

None has an open attempt, so none can become Unknown, however long it is held back.
"""

from collections import OrderedDict
from functools import partial
from typing import TYPE_CHECKING

from qoqivm.queues.contract import Carrier

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_BODIES_AT_ONCE = 1024  # for each instance, so a wide task.map opens that many sockets at most


class Departures:
    __slots__ = ("_granted", "_holder", "_in_line", "lines")

    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        # Since when each step has been due, by queue; None is for steps with a body.
        self.lines: dict[Carrier | None, OrderedDict[int, int]] = {}
        self._granted: dict[Carrier, int] = {}
        self._in_line: set[Carrier] = set()

    def enter(self, queue: Carrier | None, running: int) -> bool:
        """Take a place for a step that has just been asked for, unless others are before it."""
        if queue in self.lines or self._holder.core.closing:
            return False
        return self._has_place(queue) if queue else running < _BODIES_AT_ONCE

    def add(self, number: int, queue: Carrier | None, since_ms: int) -> None:
        if queue not in self.lines:
            self.lines[queue] = OrderedDict()
        self.lines[queue][number] = since_ms

    def remove(self, number: int) -> None:
        for line in self.lines.values():
            line.pop(number, None)

    def __bool__(self) -> bool:
        return any(self.lines.values())

    def held_back_since_ms(self) -> int | None:
        """If every one of them is in line at a gate: since when the oldest has been due."""
        if any(self._granted.values()) or not self._in_line.issuperset(self.lines):
            return None
        firsts_ms = (next(iter(line.values())) for line in self.lines.values() if line)
        return min(firsts_ms, default=None)

    def take(self, running: int) -> list[tuple[int, Carrier | None]]:
        """Those that have a place now. The instance lines up at the gates for the rest."""
        taken: list[tuple[int, Carrier | None]] = []
        closing = self._holder.core.closing
        for queue, line in list(self.lines.items()):
            room = _BODIES_AT_ONCE - running
            while line and not closing and (self._has_place(queue) if queue else room > 0):
                taken.append((line.popitem(last=False)[0], queue))
                room -= 1
            if queue:
                self._keep_place_in_line(queue, bool(line) and not closing)
            if not line:
                del self.lines[queue]
        return taken

    def _has_place(self, queue: Carrier) -> bool:
        if self._granted.get(queue):
            self._granted[queue] -= 1
            return True
        return queue not in self._in_line and queue.gate.enter()

    def _keep_place_in_line(self, queue: Carrier, wanted: bool) -> None:
        if wanted and queue not in self._in_line:
            self._in_line.add(queue)
            queue.gate.line_up(id(self), partial(self._admit, queue))
        elif not wanted:
            if queue in self._in_line:
                self._in_line.remove(queue)
                queue.gate.withdraw(id(self))
            for _ in range(self._granted.pop(queue, 0)):
                queue.gate.leave()

    def _admit(self, queue: Carrier) -> bool:
        granted = self._granted[queue] = self._granted.get(queue, 0) + 1
        self._holder.alarm.ring()
        if len(self.lines.get(queue, ())) <= granted:
            self._in_line.discard(queue)
        return queue in self._in_line

    def clear(self) -> None:
        for queue in self.lines:
            if queue:
                self._keep_place_in_line(queue, False)
        self.lines.clear()
