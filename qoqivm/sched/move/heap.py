"""Visits everything that some values hold, once each and without recursion."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from operator import attrgetter

from qoqivm.vm.fiber import Frame
from qoqivm.vm.values import Cell, Closure, Map, Set, Struct, Value, Variant

_LONG = 32  # items, from which on it pays to ask first whether any holds anything

_CONTENTS: dict[type, Callable[[Value], Value]] = {
    list: lambda items: items,
    tuple: lambda items: items,
    dict: dict.values,
    Struct: attrgetter("fields"),
    Variant: attrgetter("fields"),
    Closure: attrgetter("captured"),
    Cell: lambda cell: (cell.value,),
    Map: lambda holder: [*chain.from_iterable(holder.entries.values())],
    Set: lambda holder: holder.entries.values(),
}
_HOLDERS = frozenset({*_CONTENTS, Frame})


def holders(values: Iterable[Value], kept: Callable[[Frame], list[Value]]) -> Iterator[Value]:
    """Each object is opened after it is given, so the caller may change what it holds.

    `kept` gives the values that a frame would have in a snapshot.
    """
    seen: dict[int, Value] = {}  # keeps them alive, so that no id is used again
    pending = [values]
    while pending:
        for thing in pending.pop():
            kind = type(thing)
            if kind in _HOLDERS and id(thing) not in seen:
                seen[id(thing)] = thing
                yield thing
                contents = kept(thing) if kind is Frame else _CONTENTS[kind](thing)
                if len(contents) < _LONG or not _HOLDERS.isdisjoint(map(type, contents)):
                    pending.append(contents)
