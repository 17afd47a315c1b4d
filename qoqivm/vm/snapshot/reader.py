"""Rows to objects.

An object is made empty when it is first mentioned and filled afterwards, which is how cycles
close. Rows that nothing leads to are never made into objects.
"""

from collections.abc import Iterable

import cbor2

from qoqivm.vm.compare import freeze
from qoqivm.vm.failure import Failure
from qoqivm.vm.fiber import Frame
from qoqivm.vm.snapshot import layout
from qoqivm.vm.snapshot.layout import FIRST_SHAPE, GONE, Catalog, Row
from qoqivm.vm.snapshot.walk import inner_first, references
from qoqivm.vm.snapshot.writer import LONG_ROW
from qoqivm.vm.values import Cell, Closure, Map, Set, Shape, Struct, Value, Variant, shape

# What reading raises when the bytes are not a table, or the table is not one that was written.
SIGNS_OF_DAMAGE = (cbor2.CBORError, LookupError, TypeError, ValueError, RecursionError, Failure)


class Reader:
    __slots__ = ("_catalog", "_keyed", "_rows", "_shapes", "_unfilled", "made")

    def __init__(self, catalog: Catalog, spelled: list[Shape], rows: list[Row]) -> None:
        self._catalog = catalog
        self._shapes = catalog.shapes + spelled if spelled else catalog.shapes
        self._rows = rows
        self._unfilled: list[int] = []
        self._keyed: dict[int, list[Value]] = {}  # the items of each Map and Set
        self.made: dict[int, Value] = {}  # by number

    def read(self, items: Row) -> list[Value]:
        """The values that `items` stand for, complete."""
        values = self._resolve(items)
        for number in self._unfilled:  # it grows while it is read
            self._fill(number)
        if self._keyed:
            self._fill_keyed()
        return values

    def _resolve(self, items: Row) -> list[Value]:
        if len(items) > LONG_ROW and list not in set(map(type, items)):
            return items
        made, index = self.made, -1
        for item in items:
            index += 1
            if type(item) is list:
                (number,) = item
                items[index] = made[number] if number in made else self._make(number)
        return items

    def _make(self, number: int) -> Value:
        row = self._rows[number]
        kind = row[0]
        thing: Value
        if kind >= FIRST_SHAPE:
            its_shape = self._shapes[kind - FIRST_SHAPE]
            if len(row) != 1 + len(its_shape.fields):
                raise ValueError("a row does not fit its shape")
            thing = Struct(its_shape, []) if its_shape.variant is None else Variant(its_shape)
        elif kind == layout.ARRAY:
            thing = []
        elif kind == layout.TUPLE:
            return self._make_tuple(number)
        elif kind == layout.FRAME:
            function = self._catalog.functions[row[1]]
            thing = Frame(function, row[2], [None] * function.slots, [])
        elif kind == layout.CLOSURE:
            thing = Closure(self._catalog.functions[row[1]])
        elif kind == layout.TEXT or kind == layout.EXTENSION:
            return self.made.setdefault(number, self._text(number))
        else:
            thing = Cell(None) if kind == layout.CELL else _EMPTY[kind]()
        self.made[number] = thing
        self._unfilled.append(number)
        return thing

    def _make_tuple(self, number: int) -> Value:
        """Python's tuples cannot be filled afterwards, so those inside this one come first."""
        nested = self._unmade_tuples(number)
        for each in inner_first([number], self._unmade_tuples) if nested else (number,):
            self.made[each] = tuple(self._resolve(self._rows[each][1:]))
        return self.made[number]

    def _unmade_tuples(self, number: int) -> list[int]:
        rows, made = self._rows, self.made
        return [
            item[0]
            for item in rows[number]
            if type(item) is list and rows[item[0]][0] == layout.TUPLE and item[0] not in made
        ]

    def _text(self, number: int) -> Value:
        """Joined once, however many extensions made it."""
        pieces = []
        while number not in self.made and self._rows[number][0] == layout.EXTENSION:
            _, (start,), added = self._rows[number]
            if not 0 <= start < number:
                raise ValueError("a text extends a later one")
            pieces.append(added)
            number = start
        first = self.made[number] if number in self.made else self._rows[number][1]
        return "".join([first, *reversed(pieces)]) if pieces else first

    def _fill(self, number: int) -> None:
        thing, items = self.made[number], self._resolve(self._rows[number][1:])
        kind = type(thing)
        if kind is Struct:
            thing.fields = items
        elif kind is Variant:
            thing.fields = tuple(items)
        elif kind is list:
            thing += items
        elif kind is Frame:
            index = 2  # past the function and the position
            for slot in self._catalog.kept_slots(thing.function, thing.pc):
                thing.slots[slot] = items[index]
                index += 1
            thing.stack = items[index:]
        elif kind is Closure:
            thing.captured = tuple(items[1:])
        elif kind is Cell:
            (thing.value,) = items
        else:
            if GONE in items:
                items = [item for item in items if item is not GONE]
            if kind is dict:
                thing.update(_pairs(items))
            else:
                self._keyed[number] = items

    def _fill_keyed(self) -> None:
        """A key is frozen by its content, so a Set inside a key must be complete before that."""
        order: Iterable[int] = self._keyed
        if len(self._keyed) > 1 and any(map(self._has_object_keys, self._keyed)):
            order = inner_first(order, lambda number: references(self._rows[number]))
        for number in filter(self._keyed.__contains__, order):
            thing, items = self.made[number], self._keyed[number]
            keys, entries = (items, items) if type(thing) is Set else (items[::2], _pairs(items))
            frozen = keys if set(map(type, keys)) <= {int, str} else map(freeze, keys)
            thing.entries.update(zip(frozen, entries, strict=True))

    def _has_object_keys(self, number: int) -> bool:
        row = self._rows[number]
        return list in map(type, row[1::2] if row[0] == layout.MAP else row)


def shapes_from(spellings: list[list[str]]) -> list[Shape]:
    return [shape(each[0], each[1], tuple(each[2:])) for each in spellings]


def _pairs(items: list[Value]) -> Iterable[tuple[Value, Value]]:
    return zip(items[::2], items[1::2], strict=True)


_EMPTY = {layout.DICT: dict, layout.MAP: Map, layout.SET: Set}
