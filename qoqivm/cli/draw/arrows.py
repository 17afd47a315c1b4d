"""Jumps as arrows in a margin. The shortest lie nearest the code, so that they cross least."""

from collections.abc import Mapping

_LANES = 8  # a jump that finds no lane free has only its operand to say where it goes
_UP, _DOWN, _LEFT, _RIGHT = 1, 2, 4, 8
_GLYPHS = " ╵╷│╴╯╮┤╶╰╭├─┴┬┼"  # by the sum of a cell's directions


class Arrows:
    def __init__(self, length: int, jumps: Mapping[int, int]) -> None:
        """`jumps` gives the target of each position that may jump."""
        self._targets = set(jumps.values())
        self._lanes: list[bytearray] = []
        ends: dict[int, set[int]] = {}  # jumps to one place share a line
        for source, target in jumps.items():
            ends.setdefault(target, {target}).add(source)
        taken: list[bytearray] = []
        for rows in sorted(ends.values(), key=lambda rows: max(rows) - min(rows)):
            top, bottom = min(rows), max(rows)
            free = (n for n, lane in enumerate(taken) if lane.find(1, top, bottom + 1) < 0)
            if (number := next(free, len(taken))) == _LANES:
                continue
            if number == len(taken):
                taken.append(bytearray(length))
                self._lanes.append(bytearray(length))
            taken[number][top : bottom + 1] = b"\1" * (bottom + 1 - top)
            self._draw(number, rows)

    def _draw(self, number: int, rows: set[int]) -> None:
        lane = self._lanes[number]
        for row in range(min(rows), max(rows)):
            lane[row] |= _DOWN
            lane[row + 1] |= _UP
        for row in rows:
            lane[row] |= _RIGHT
            for nearer in self._lanes[:number]:
                nearer[row] |= _LEFT | _RIGHT

    def at(self, row: int) -> str:
        cells = [lane[row] for lane in reversed(self._lanes)]
        head = "▶" if row in self._targets else "─" if cells and cells[-1] & _RIGHT else " "
        return "".join(_GLYPHS[cell] for cell in cells) + head

    def above(self, row: int) -> str:
        """For a line that is put in just before this row."""
        return "".join("│" if lane[row] & _UP else " " for lane in reversed(self._lanes)) + " "
