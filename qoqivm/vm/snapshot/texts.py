"""Find the stored text that a new one begins with, so that `+=` writes only what it added.

A text is filed under the few characters before the largest power of two in its length. Those lie
in its second half, so texts that only share a preamble are soon filed apart.
"""

from collections import deque

# A text of this length or more has a row of its own, and is written once however often it is held.
LONG_TEXT = 256
_MARK_LENGTH = 32
_CANDIDATES = 64  # under one mark; older ones are forgotten, which costs bytes and nothing else


class Texts:
    def __init__(self) -> None:
        self._by_mark: dict[tuple[int, str], deque[str]] = {}
        self.extended_length = 0  # of all that were found a start: memory which no part shows

    def add(self, text: str) -> None:
        mark = _mark(text, _power_within(text))
        if mark not in self._by_mark:
            self._by_mark[mark] = deque(maxlen=_CANDIDATES)
        self._by_mark[mark].append(text)

    def stored_start(self, text: str) -> str | None:
        """The longest known text that `text` begins with."""
        power = _power_within(text)
        while power >= LONG_TEXT:
            for start in sorted(self._by_mark.get(_mark(text, power), ()), key=len, reverse=True):
                if text.startswith(start):
                    self.extended_length += len(text)
                    return start
            power //= 2
        return None


def _power_within(text: str) -> int:
    return 1 << (len(text).bit_length() - 1)


def _mark(text: str, power: int) -> tuple[int, str]:
    return power, text[power - _MARK_LENGTH : power]
