"""Objects to rows.

An object is numbered when it is first met and written once; every mention of it is that number.
The writer knows objects by `id`, so it keeps each one alive for as long as it knows it.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import length_hint

import cbor2
import msgspec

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

Content = tuple[int, Sequence[Value]]  # the number that a row begins with, and its values


class Writer(msgspec.Struct, gc=False):
    catalog: Catalog
    numbers: dict[int, int] = {}  # by the object's id
    next: int = 0  # the number of the first fresh object
    fresh: list[Value] = []  # numbered, and not written yet
    kept: list[Value] = []  # written
    long: list[Value] = []  # the long texts and rows among those just written
    shapes: dict[Shape, int] = {}  # the kinds of those that the catalog lacks
    texts: Texts | None = None  # stored texts that a new one may extend

    def link(self, contents: Iterable[Content]) -> list[Row]:
        """A row for each, with a reference in the place of each object."""
        numbers, fresh, rows = self.numbers, self.fresh, []
        following = self.next + len(fresh)
        for first, values in contents:
            row: Row = [first]
            rows.append(row)
            if len(values) >= LONG_ROW and _is_flat(values):
                row += values
                continue
            for value in values:
                kind = type(value)
                if kind is int or kind in _TINY or (kind in _TEXTS and len(value) < LONG_TEXT):
                    row.append(value)
                    continue
                number = numbers.setdefault(id(value), following)
                if number == following:
                    fresh.append(value)
                    following += 1
                row.append([number])
        return rows

    def rows(self, some: Iterable[Value] | None = None) -> list[Row]:
        """The rows of the fresh objects, and of all that those lead to, in order of number.

        `fresh` grows while it is read. `some` reads it too, but may stop early.
        """
        rows = self.link(self.contents(self.fresh if some is None else some))
        for thing in self.long:
            if type(thing) in _TEXTS:
                rows[self.numbers[id(thing)] - self.next] = self._text_row(thing)
        self.next += len(rows)
        self.kept += self.fresh
        self.fresh = []
        return rows

    def contents(self, things: Iterable[Value]) -> Iterator[Content]:
        catalog = self.catalog
        for thing in things:
            kind = type(thing)
            if kind is Struct or kind is Variant:
                first = catalog.kinds.get(thing.shape) or self.spell(thing.shape)
                values = thing.fields
            elif kind is list:
                first, values = layout.ARRAY, thing
            elif kind is Frame and catalog.functions:
                first, values, slots = layout.FRAME, [thing.function.index, thing.pc], thing.slots
                for slot in catalog.kept_slots(thing.function, thing.pc):
                    values.append(slots[slot])
                values += thing.stack
            elif kind is tuple:
                first, values = layout.TUPLE, thing
            else:
                first, values = self._rarer_content(thing)
            if len(values) >= LONG_ROW:
                self.long.append(thing)
            yield first, values

    def spellings(self, known: int = 0) -> list[list[str | None]]:
        """The shapes that the catalog lacks, less the first `known` of them."""
        return [*map(layout.spell, self.shapes)][known:] if len(self.shapes) > known else []

    def _rarer_content(self, thing: Value) -> Content:
        kind = type(thing)
        if kind is dict:
            return layout.DICT, [*chain.from_iterable(thing.items())]
        if kind in _TEXTS:
            self.long.append(thing)
            return layout.TEXT, ()  # `rows` fills it in, as `link` would make it refer to itself
        if kind is Map:
            return layout.MAP, [*chain.from_iterable(thing.entries.values())]
        if kind is Set:
            return layout.SET, [*thing.entries.values()]
        if kind is Cell:
            return layout.CELL, (thing.value,)
        if kind is Closure and self.catalog.functions:
            return layout.CLOSURE, (thing.function.index, *thing.captured)
        what = "function" if kind is Closure else kind.__name__
        raise SnapshotError(f"a {what} is not data, so it cannot be kept")

    def _text_row(self, text: Value) -> Row:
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


def _is_flat(values: Sequence[Value]) -> bool:
    kinds = set(map(type, values))
    return kinds <= _TINY or (kinds <= SCALARS and max(map(length_hint, values)) < LONG_TEXT)
