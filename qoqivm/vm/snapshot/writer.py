"""Objects to rows.

An object is numbered when it is first met and written once; every mention of it is that number.
The writer knows objects by `id`, so it keeps each one alive for as long as it knows it.
"""

from __future__ import annotations

from itertools import chain
from operator import length_hint

import cbor2

from qoqivm.vm.fiber import Frame
from qoqivm.vm.snapshot import layout
from qoqivm.vm.snapshot.layout import FIRST_SHAPE, GONE, Catalog, Row, SnapshotError
from qoqivm.vm.snapshot.texts import LONG_TEXT, Texts
from qoqivm.vm.values import Cell, Closure, Map, Set, Shape, Struct, Value, Variant

# A row longer than this is worth a look at C speed, and worth patching rather than rewriting.
LONG_ROW = 64

_TINY = frozenset({int, float, bool, type(None), type(GONE)})
_TEXTS = frozenset({str, bytes})
SCALARS = _TINY | _TEXTS


class Writer:
    __slots__ = ("catalog", "fresh", "kept", "long", "next", "numbers", "shapes", "texts")

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.numbers: dict[int, int] = {}  # by the object's id
        self.next = 0  # the number of the first fresh object
        self.fresh: list[Value] = []  # numbered, and not written yet
        self.kept: list[Value] = []  # written
        self.long: list[Value] = []  # the long texts and rows among those just written
        self.shapes: dict[Shape, int] = {}  # the kinds of those that the catalog lacks
        self.texts: Texts | None = None  # stored texts that a new one may extend

    def link(self, row: Row) -> Row:
        """Put a reference in the place of each object in `row`."""
        if len(row) > LONG_ROW and _is_flat(row):
            return row
        for index, item in enumerate(row):
            if type(item) not in _TINY and (type(item) not in _TEXTS or len(item) >= LONG_TEXT):
                following = self.next + len(self.fresh)
                number = self.numbers.setdefault(id(item), following)
                if number == following:
                    self.fresh.append(item)
                row[index] = [number]
        return row

    def rows(self) -> list[Row]:
        """The rows of the fresh objects, and of all that those lead to, in order of number."""
        rows = [*map(self.row, self.fresh)]  # `fresh` grows while it is read
        self.next += len(rows)
        self.kept += self.fresh
        self.fresh = []
        return rows

    def row(self, thing: Value) -> Row:
        kind = type(thing)
        if kind is tuple:
            row = [layout.TUPLE, *thing]
        elif kind is Struct or kind is Variant:
            row = [self.catalog.kinds.get(thing.shape) or self.spell(thing.shape), *thing.fields]
        elif kind is list:
            row = [layout.ARRAY, *thing]
        elif kind is Frame and self.catalog.functions:
            row = [layout.FRAME, thing.function.index, thing.pc]
            slots = thing.slots
            for slot in self.catalog.kept_slots(thing.function, thing.pc):
                row.append(slots[slot])
            row += thing.stack
        elif kind in _TEXTS:
            return self._text_row(thing)
        else:
            row = self._rarer_row(thing)
        if len(row) > LONG_ROW:
            self.long.append(thing)
        return self.link(row)

    def spellings(self, known: int = 0) -> list[list[str | None]]:
        """The shapes that the catalog lacks, less the first `known` of them."""
        return [*map(layout.spell, self.shapes)][known:] if len(self.shapes) > known else []

    def _rarer_row(self, thing: Value) -> Row:
        kind = type(thing)
        if kind is dict:
            return [layout.DICT, *chain.from_iterable(thing.items())]
        if kind is Map:
            return [layout.MAP, *chain.from_iterable(thing.entries.values())]
        if kind is Set:
            return [layout.SET, *thing.entries.values()]
        if kind is Cell:
            return [layout.CELL, thing.value]
        if kind is Closure and self.catalog.functions:
            return [layout.CLOSURE, thing.function.index, *thing.captured]
        what = "function" if kind is Closure else kind.__name__
        raise SnapshotError(f"a {what} is not data, so it cannot be kept")

    def _text_row(self, text: Value) -> Row:
        self.long.append(text)
        start = self.texts.stored_start(text) if self.texts and type(text) is str else None
        if start is None:
            return [layout.TEXT, text]
        return [layout.EXTENSION, [self.numbers[id(start)]], text[len(start) :]]

    def spell(self, shape: Shape) -> int:
        first = FIRST_SHAPE + len(self.catalog.shapes)
        return self.shapes.setdefault(shape, first + len(self.shapes))


def encode(table: object) -> bytes:
    try:
        return cbor2.dumps(table)
    except UnicodeEncodeError:
        raise SnapshotError("a text with half of a surrogate pair cannot be kept") from None


def _is_flat(row: Row) -> bool:
    kinds = set(map(type, row))
    return kinds <= _TINY or (kinds <= SCALARS and max(map(length_hint, row)) < LONG_TEXT)
