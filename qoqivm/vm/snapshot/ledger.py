"""What is stored of a large instance, and the parts that bring that up to date.

Between saves, the row of every object that the ledger knows matches the object unless it is in
`touched`. That holds for unreachable objects too, since one may be linked in again later.
"""

from collections.abc import Iterable
from typing import Any

from qoqivm.vm.fiber import Frame
from qoqivm.vm.snapshot.changes import StoredArray, StoredEntries, last_keys
from qoqivm.vm.snapshot.layout import GONE, Roots, Row
from qoqivm.vm.snapshot.texts import Texts
from qoqivm.vm.snapshot.writer import Content, Writer
from qoqivm.vm.values import Map, Set, Value

# By id(object) if any of it may have changed, or by (id(object), key) if only that item may have.
Touched = dict[Any, Value]

# A call that waits for another to return cannot change, so a deep stack is read only near its top.
_FRAMES_READ = 16
_REMOVED = (GONE,)


class Ledger:
    def __init__(self, writer: Writer, restored_rows: list[Row] | None = None) -> None:
        """Takes over from the writer of a whole part."""
        self.writer = writer
        self.touched: Touched = {}
        self.texts = writer.texts = Texts()
        self._copies: dict[int, StoredArray | StoredEntries] = {}
        self._copy_long(restored_rows)

    def changes(self, roots: Roots, changed: Iterable[int]) -> list[Any]:
        """The table of a part to append."""
        writer, named = self.writer, dict.fromkeys(changed)
        shapes_known = len(writer.shapes)
        last = last_keys(roots, named)
        contents: list[Content] = []
        for key in named:
            contents.append((key, _REMOVED if key in last else roots.get(key, _REMOVED)))
            self._touch_frames(roots.get(key, ()))
        items = writer.link(contents + [(key, roots[key]) for key in last])
        patches = self._patches()
        rows = writer.rows()
        self._copy_long()
        return [writer.spellings(shapes_known), items, rows, patches]

    def keep_only(self, reachable: Writer) -> None:
        """Let go of all that `reachable` has not met. Any that turns up again is written anew."""
        writer, live = self.writer, reachable.numbers
        writer.kept = [thing for thing in writer.kept if id(thing) in live]
        writer.numbers = {id(thing): writer.numbers[id(thing)] for thing in writer.kept}
        self._copies = {key: copy for key, copy in self._copies.items() if key in live}
        self.texts = writer.texts = Texts()
        for thing in writer.kept:
            if type(thing) is str:
                self.texts.add(thing)

    def _touch_frames(self, root: tuple[Value, ...]) -> None:
        """The machine does not report what it does to a task's own frames."""
        for frames in root:
            if type(frames) is list and (not frames or type(frames[0]) is Frame):
                self.touched[id(frames)] = frames
                left = _FRAMES_READ
                for frame in reversed(frames):
                    if id(frame) in self.writer.numbers:
                        self.touched[id(frame)] = frame
                        if not (left := left - 1):
                            break

    def _patches(self) -> list[Row]:
        writer, copies = self.writer, self._copies
        things: dict[int, Value] = {}
        keys: dict[int, set[Any]] = {}
        for note, thing in self.touched.items():
            if writer.numbers.get(id(thing), writer.next) < writer.next:  # else new, or garbage
                things[id(thing)] = thing
                if id(thing) in copies and id(thing) not in self.touched:
                    keys.setdefault(id(thing), set()).add(note[1])
        self.touched.clear()
        patches: list[Row] = []
        for identity, thing in things.items():
            number = writer.numbers[identity]
            splices = copies[identity].splices(keys.get(identity)) if identity in copies else None
            if splices is None:
                copies.pop(identity, None)
                patches.append([number, *writer.link(writer.contents([thing]))])
            else:
                patches += writer.link((number, [*span, *items]) for *span, items in splices)
        return patches

    def _copy_long(self, rows: list[Row] | None = None) -> None:
        for thing in self.writer.long:
            kind = type(thing)
            if kind is str:
                self.texts.add(thing)
            elif kind is list:
                self._copies[id(thing)] = StoredArray(thing)
            elif kind is dict or kind is Map or kind is Set:
                row = rows[self.writer.numbers[id(thing)]] if rows else None
                self._copies[id(thing)] = StoredEntries(thing, row)
        self.writer.long.clear()
