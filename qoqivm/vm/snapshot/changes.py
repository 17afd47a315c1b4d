"""What changed in a long array, Dict, Map or Set since it was stored, as splices of its row.

Each keeps a shallow copy of what is stored and compares by identity, never by `==`, to which 1,
1.0 and true are alike, and so are two arrays that merely hold the same. Given the keys that were
touched, only those are looked at; given none, the whole is scanned at C speed.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, count, islice, repeat, takewhile
from operator import contains, is_, is_not
from typing import Any

from qoqivm.vm.snapshot.layout import GONE, Row
from qoqivm.vm.values import Set, Value

# The items that take the place of row[start:stop]. A row's items begin at 1, after its kind.
Splice = tuple[int, int, Sequence[Value]]

PUSHED = -1  # the key under which an array is touched when it only grew at its end
# A removal's key is (turn, index), its turn being `len(touched)`. Turns stop counting here, so that
# a long computation leaves few notes; from then on the order is lost, and the array is scanned.
LAST_TURN = 256

_SCATTERED_SHARE = 8  # past one item in this many, a splice for each costs more than it saves
_SHIFTS_TRIED = 4


class StoredArray:
    __slots__ = ("_items", "_stored")

    def __init__(self, items: list[Value]) -> None:
        self._items = items
        self._stored = items.copy()

    def splices(self, touched: Collection[Any] | None) -> list[Splice] | None:
        """Brings the copy up to date, or gives None if the row had better be written anew."""
        removals = sorted(note for note in touched or () if type(note) is tuple)
        indexes = [note for note in touched or () if type(note) is int and note != PUSHED]
        # A removal moves the items after it, so an index noted beside one may mean any of them.
        if touched is None or (removals and (indexes or removals[-1][0] >= LAST_TURN)):
            return self._edit(None)
        removed: list[Splice] = []
        for _, index in removals:
            if index < len(self._stored):
                del self._stored[index]
                removed.append((index + 1, index + 2, []))
        rest = self._edit(indexes)
        return None if rest is None else removed + rest

    def _edit(self, indexes: list[int] | None) -> list[Splice] | None:
        old, new = self._stored, self._items
        shared = min(len(old), len(new))
        most = shared // _SCATTERED_SHARE
        if indexes is None:
            changed = list(islice(_differences(old, new), most + 1))
        else:
            changed = sorted(i for i in indexes if 0 <= i < shared and old[i] is not new[i])
        if len(changed) > most:
            edits = _shifted(old, new, changed[0])
        else:
            edits = [(index, index + 1, new[index : index + 1]) for index in changed]
            if len(old) != len(new):
                edits.append((shared, len(old), new[shared:]))
        if sum(len(items) for _, _, items in edits) >= len(new):
            return None
        for start, stop, items in edits:
            old[start:stop] = items
        return [(start + 1, stop + 1, items) for start, stop, items in edits]


def _shifted(old: list[Value], new: list[Value], start: int) -> list[Splice]:
    """Edits for arrays that part at `start` and stay apart: items were put in or taken out."""
    # A queue loses items at one place and gains them at its end, so the ends do not match.
    found = compress(count(start), map(is_, islice(old, start, None), repeat(new[start])))
    for resume in islice(found, _SHIFTS_TRIED):
        end = start + len(old) - resume
        if end <= len(new) and all(
            map(is_, islice(old, resume, None), islice(new, start, None), strict=False)
        ):
            return [(start, resume, []), (end, end, new[end:])]
    room = min(len(old), len(new)) - start
    same_end = min(room, next(_differences(reversed(old), reversed(new)), room))
    return [(start, len(old) - same_end, new[start : len(new) - same_end])]


class StoredEntries:
    """An entry keeps its place in the row. One that is removed leaves GONE there."""

    __slots__ = ("_end", "_holder", "_places", "_row", "_stored", "_width")

    def __init__(self, holder: Value, row: Row | None = None) -> None:
        """`row` is what was restored, if that may have GONE in it."""
        self._holder = holder
        self._stored = entries_of(holder).copy()
        self._width = 1 if type(holder) is Set else 2
        self._row = row
        self._end = len(row) if row else 1 + len(self._stored) * self._width
        self._places: dict[Any, int] | None = None  # most are never changed, and never need it

    def splices(self, touched: Collection[Any] | None) -> list[Splice] | None:
        """Brings the copy up to date, or gives None if the row had better be written anew."""
        stored, entries = self._stored, entries_of(self._holder)
        if touched is None:
            touched = _changed_keys(stored, entries)
        if len(touched) > len(entries) // 2 or (places := self._find_places()) is None:
            return None
        last = last_keys(entries, touched)
        splices: list[Splice] = []
        for key in filter(stored.__contains__, touched):
            place = places[key]
            if key in last or key not in entries:
                del stored[key], places[key]
                splices.append((place, place + self._width, [GONE] * self._width))
            elif entries[key] is not stored[key]:
                stored[key] = entries[key]
                splices.append((place, place + self._width, self._items(key)))
        added: list[Value] = []
        for key in last:
            stored[key], places[key] = entries[key], self._end + len(added)
            added += self._items(key)
        if added:
            splices.append((self._end, self._end, added))
            self._end += len(added)
        return splices if len(stored) == len(entries) else None

    def _items(self, key: Any) -> Sequence[Value]:
        entry = self._stored[key]
        if type(self._holder) is dict:
            return key, entry
        return [entry] if self._width == 1 else list(entry)

    def _find_places(self) -> dict[Any, int] | None:
        if self._places is None:
            places: Sequence[int] = range(1, self._end, self._width)
            if self._row:
                in_use = map(is_not, self._row[1 :: self._width], repeat(GONE))
                places, self._row = list(compress(places, in_use)), None
            # Keys that were changed in place can come back as one, and then places are unknown.
            if len(places) == len(self._stored):
                self._places = dict(zip(self._stored, places, strict=True))
        return self._places


def entries_of(holder: Value) -> dict[Any, Value]:
    return holder if type(holder) is dict else holder.entries


def last_keys(entries: dict[Any, Value], touched: Collection[Any]) -> dict[Any, None]:
    """The touched keys that end `entries`, in order. Any that was put in lately is among them."""
    return dict.fromkeys(reversed(list(takewhile(touched.__contains__, reversed(entries)))))


def _changed_keys(old: dict[Any, Value], new: dict[Any, Value]) -> set[Any]:
    if len(old) <= len(new) and all(map(is_, old, new, strict=False)):
        replaced = compress(old, map(is_not, old.values(), new.values(), strict=False))
        return {*replaced, *islice(new, len(old), None)}
    # `contains` uses up the iterator as it searches, so these are the keys still in their order.
    unsearched: Any = iter(old)
    in_order = list(takewhile(partial(contains, unsearched), new))
    replaced = compress(
        in_order, map(is_not, map(old.__getitem__, in_order), new.values(), strict=False)
    )
    return {*replaced, *islice(new, len(in_order), None), *(old.keys() - new.keys())}


def _differences(old: Iterable[Value], new: Iterable[Value]) -> Iterator[int]:
    return compress(count(), map(is_not, old, new, strict=False))
