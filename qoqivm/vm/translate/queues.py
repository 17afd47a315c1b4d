"""Take from the front of a long array, or add to it, in constant time.

Python's list moves every other item, which would make a queue quadratic. So once a run does that to
a long array, it goes over to translations in which an array may have a gap at its front. Only the
shortcuts here know of gaps: a gap is closed before any other code can see its array, and all are
closed when translated code is left.
"""

from typing import NoReturn

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.compare import PLAIN
from qoqivm.vm.translate.listing import Retry
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.values import Struct, Value, Variant

LONG_QUEUE = 4096  # moving this many items takes about as long as ten instructions
_ITEMS_TO_A_NEW_PLACE = 64  # so that a gap which is closed unused has cost little
_SEARCHED_VALUES = 64  # past these, a value is taken to hold every array

_GAP = "m.queues.gaps.get(id({a}), 0)"
_B, _C = f"{{a}}[{{b}} + {_GAP}]", f"{{a}}[{{c}} + {_GAP}]"
_CHANGED: dict[str, dict[str, str]] = {
    op.GET_ITEM.name: {"gives": _B},
    op.SET_ITEM.name: {"does": f"{_B} = {{c}}"},
    "arrays.len": {"gives": f"len({{a}}) - {_GAP}"},
    "arrays.first": {"gives": f"{{a}}[{_GAP}] if {{a}} else None"},
    "arrays.at": {"gives": f"{_B} if 0 <= {{b}} < len({{a}}) - {_GAP} else None"},
    "arrays.reversed": {"gives": f"{{a}}[{_GAP}:][::-1]"},
    "arrays.take": {"gives": f"{{a}}[{_GAP}:{{b}} + {_GAP}]"},
    "arrays.drop": {"gives": f"{{a}}[{{b}} + {_GAP}:]"},
    "arrays.swap": {"does": f"{_B}, {_C} = {_C}, {_B}"},
    "arrays.pop": {"gives": "m.queues.pop({a})"},
    "arrays.insertAt": {
        "does": "m.queues.insert({a}, {b}, {c})",
        "unless": f"{{b}} + {_GAP} > len({{a}}) or len({{a}}) >= ARRAY_ITEMS",
    },
    "arrays.removeAt": {"gives": "m.queues.remove({a}, {b})"},
}
QUEUE_SHORTCUTS = {
    name: replace(shortcut, **_CHANGED.get(name, {}))
    for name, shortcut in SHORTCUTS.items()
    if name not in (op.SLICE.name, "arrays.copy", "arrays.concat")
}


class BeginQueueing(Retry):
    """Raised by ordinary translations, which then make way for those that know of gaps."""


def begin_queueing() -> NoReturn:
    raise BeginQueueing


class Queues:
    """The gaps of one stay in translated code. A gap is never more than half of its list."""

    def __init__(self) -> None:
        self.gaps: dict[int, int] = {}  # by the id of a list
        self.needed = False
        self._lists: dict[int, list[Value]] = {}
        self._pinned: set[int] = set()

    def remove(self, items: list[Value], index: int) -> Value:
        key = id(items)
        gap = self.gaps.get(key, 0)
        if index or (not gap and (len(items) < LONG_QUEUE or key in self._pinned)):
            item = items.pop(gap + index)
        else:
            item, items[gap] = items[gap], None
            gap = self.gaps[key] = gap + 1
            self._lists[key] = items
            self.needed = True
        if gap * 2 > len(items):
            self._close(key)
        return item

    def insert(self, items: list[Value], index: int, item: Value) -> None:
        key = id(items)
        gap = self.gaps.get(key, 0)
        if index or (not gap and (len(items) < LONG_QUEUE or key in self._pinned)):
            items.insert(gap + index, item)
            return
        if not gap:
            gap = len(items) // _ITEMS_TO_A_NEW_PLACE
            items[:0] = [None] * gap
            self._lists[key] = items
        self.gaps[key], items[gap - 1], self.needed = gap - 1, item, True

    def pop(self, items: list[Value]) -> Value:
        if id(items) not in self.gaps:
            return items.pop() if items else None
        return self.remove(items, len(items) - self.gaps[id(items)] - 1)

    def pin(self, items: list[Value] | str) -> None:
        """A loop is about to go through these, with an iterator that would not skip a gap."""
        self._close(id(items))
        self._pinned.add(id(items))

    def expose(self, *values: Value) -> None:
        """Close the gap of every array that these values may hold."""
        pending = list(values) if self.gaps else []
        for value in pending:
            kind = type(value)
            if kind not in PLAIN:
                parts = value.fields if kind is Struct or kind is Variant else value
                if type(parts) not in (list, tuple) or len(pending) + len(parts) > _SEARCHED_VALUES:
                    self.close_all()
                    return
                self._close(id(value))
                pending += parts

    def close_all(self) -> None:
        for key in list(self.gaps):
            self._close(key)

    def _close(self, key: int) -> None:
        if key in self.gaps:
            del self._lists.pop(key)[: self.gaps.pop(key)]
