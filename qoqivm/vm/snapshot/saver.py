"""Save an instance again and again, at the cost of what changed, and restore it.

A snapshot is a whole part, then any number of appended ones. A small instance is always written
whole, and nothing is tracked for it. A large one is written whole again only once that costs no
more than the appended parts did, so both the bytes written and the time to wake stay proportional.
"""

from collections.abc import Iterable, Sequence
from itertools import islice, takewhile
from operator import length_hint

import cbor2
import msgspec

from qoqivm.vm.limits import MIB
from qoqivm.vm.program import Program
from qoqivm.vm.snapshot.layout import GONE, Roots, Row, SnapshotError, catalog_of, seal, unseal
from qoqivm.vm.snapshot.ledger import Ledger, Touched
from qoqivm.vm.snapshot.reader import SIGNS_OF_DAMAGE, Reader, shapes_from
from qoqivm.vm.snapshot.writer import LONG_ROW, Writer, encode
from qoqivm.vm.values import Shape, Value

_SMALL_BYTES = 1024  # up to here, rewriting everything is quicker than keeping track
_PART_BYTES = 512  # a part costs as much to store and to load as this much more data would
_WHOLE_S_PER_BYTE = 2e-7  # generously, to encode and to store
_ITEM_BYTES = 8  # what an item is taken to weigh before it is encoded
# Each version of a growing text stays in memory while the ledger knows it, but adds little to the
# parts. They are let go once they outweigh this, and the walk over the instance that finds them.
_OLD_TEXTS_LENGTH = 16 * MIB
_WALK_LENGTH_PER_OBJECT = 2048


class Part(msgspec.Struct):
    data: bytes
    whole: bool  # it replaces all earlier parts; otherwise it comes after them


class Saver:
    """Each part assumes that the one before it was stored. If one was not, ask for a whole one.

    While `touched` is not None, whoever changes an object must note it there before the next
    save: `touched[id(thing)] = thing`, or `touched[id(thing), key] = thing` if only the item at
    that index or (frozen) key was set, added or popped. For an array, the key of a push is -1,
    and that of a removal which moves later items down is `(min(len(touched), LAST_TURN), index)`.
    """

    __slots__ = (
        *("_appended", "_catalog", "_checksum", "_ledger", "_whole_bytes"),
        *("size_bytes", "touched"),
    )

    def __init__(self, program: Program) -> None:
        self._catalog = catalog_of(program)
        self._ledger: Ledger | None = None
        self._checksum = self._whole_bytes = self._appended = 0
        self.size_bytes = 0  # of the last whole part and those since, their garbage included
        self.touched: Touched | None = None

    def save(self, roots: Roots, changed: Iterable[int], whole: bool = False) -> Part:
        """`changed` names the roots added, removed, replaced or run since the last save."""
        ledger, self._ledger = self._ledger, None  # so that after an exception, all is rewritten
        if ledger is None or whole or self._whole_is_due(roots):
            return self._save_whole(roots)
        data, self._checksum = seal(encode(ledger.changes(roots, changed)), self._checksum)
        self._appended += 1
        self.size_bytes += len(data)
        walk_length = _WALK_LENGTH_PER_OBJECT * len(ledger.writer.kept)
        if ledger.texts.extended_length > _OLD_TEXTS_LENGTH + walk_length:
            reachable = Writer(self._catalog)
            reachable.link(roots.items())
            reachable.rows()
            ledger.keep_only(reachable)
        self._ledger = ledger
        return Part(data, False)

    def weigh_tracking(self, computed_s: float) -> None:
        """Keeping track slows a computation, so give it up once a whole part would cost less."""
        if computed_s > self.size_bytes * _WHOLE_S_PER_BYTE:
            self._track(None)

    def _save_whole(self, roots: Roots) -> Part:
        writer = Writer(self._catalog)
        items, rows = writer.link(roots.items()), writer.rows()
        body = encode([writer.spellings(), items, rows, ()])
        data, self._checksum = seal(body, self._catalog.fingerprint)
        self.size_bytes = self._whole_bytes = len(data)
        self._appended = 0
        self._track(Ledger(writer) if len(data) > _SMALL_BYTES else None)
        return Part(data, True)

    def _track(self, ledger: Ledger | None) -> None:
        self._ledger = ledger
        self.touched = ledger.touched if ledger else None

    def _whole_is_due(self, roots: Roots) -> bool:
        parts = self._appended
        if self.size_bytes + parts * _PART_BYTES > 2 * self._whole_bytes:
            return True
        # It may have shrunk. Looking further only as the parts double keeps the looks cheap.
        doubled = parts & (parts - 1) == 0
        return self._fits(roots, max(_SMALL_BYTES, doubled * parts * _PART_BYTES // 2))

    def _fits(self, roots: Roots, room_bytes: int) -> bool:
        """Whether a whole part would fit, found in time proportional to the room."""
        items_left = room_bytes // _ITEM_BYTES - 2 * len(roots)
        if items_left < 0:
            return False

        def has_room(thing: Value) -> bool:
            nonlocal items_left
            length = length_hint(getattr(thing, "entries", getattr(thing, "fields", thing)))
            items_left -= 1 + (length // _ITEM_BYTES if type(thing) is str else length)
            return items_left >= 0

        writer = Writer(self._catalog)
        items, rows = writer.link(roots.items()), writer.rows(takewhile(has_room, writer.fresh))
        return items_left >= 0 and len(encode([writer.spellings(), items, rows])) <= room_bytes


def restore(parts: Sequence[bytes], program: Program) -> tuple[Roots, Saver]:
    """The roots as last saved, and a Saver whose next part may follow these."""
    if not parts:
        raise SnapshotError("the snapshot is damaged: it has no parts")
    saver = Saver(program)
    catalog, checksum = saver._catalog, saver._catalog.fingerprint
    stored: dict[int, Row] = {}
    rows: list[Row] = []
    shapes: list[Shape] = []
    try:
        for part in parts:
            body, checksum = unseal(part, checksum)
            spellings, items, new_rows, patches = cbor2.loads(body)
            shapes += shapes_from(spellings) if spellings else ()
            rows += new_rows
            _apply(items, patches, stored, rows)
            saver.size_bytes += len(part)
        reader = Reader(catalog, shapes, rows)
        values = iter(reader.read([*items for items in stored.values()]))
        roots = {key: tuple(islice(values, len(items))) for key, items in stored.items()}
    except SIGNS_OF_DAMAGE as error:
        raise SnapshotError(f"the snapshot is damaged: {error}") from error
    saver._checksum, saver._whole_bytes, saver._appended = checksum, len(parts[0]), len(parts) - 1
    if saver.size_bytes > _SMALL_BYTES:
        writer, made = Writer(catalog), reader.made
        writer.numbers = dict(zip(map(id, made.values()), made, strict=True))
        writer.next, writer.kept = len(rows), list(made.values())
        writer.long = [t for n, t in made.items() if len(rows[n]) > LONG_ROW or type(t) is str]
        for each in shapes:
            writer.spell(each)
        saver._track(Ledger(writer, rows))
    return roots, saver


def _apply(changed: list[Row], patches: list[Row], roots: dict[int, Row], rows: list[Row]) -> None:
    for key, *items in changed:
        if items and items[0] is GONE:
            roots.pop(key, None)
        else:
            roots[key] = items
    for patch in patches:
        if len(patch) == 2:
            rows[patch[0]] = patch[1]
        else:
            rows[patch[0]][patch[1] : patch[2]] = patch[3:]
