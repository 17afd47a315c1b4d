"""One value on its own: fields, a message, a step's arguments or its result.

The bytes name their shapes, so they mean the same under any version of any program.
"""

from collections.abc import Sequence
lazy from hashlib import blake2b

import cbor2

from qoqivm.vm.snapshot import layout
from qoqivm.vm.snapshot.layout import FORMAT, NO_PROGRAM, Row, SnapshotError
from qoqivm.vm.snapshot.reader import SIGNS_OF_DAMAGE, Reader, shapes_from
from qoqivm.vm.snapshot.walk import inner_first, references
from qoqivm.vm.snapshot.writer import SCALARS, Writer, encode
from qoqivm.vm.values import Value

_DIGEST_BYTES = 16


def pack(value: Value) -> bytes:
    """Raises SnapshotError for what is not data."""
    if type(value) in SCALARS:
        return encode(value)
    writer, rows = _table_of(value)
    return encode([FORMAT, writer.spellings(), rows])


def unpack(data: bytes) -> Value:
    """A new value, which shares nothing with any other. Raises SnapshotError."""
    try:
        table = cbor2.loads(data)
        if type(table) in SCALARS:
            return table
        layout.check_format(table[0])
        _, spellings, rows = table
        return Reader(NO_PROGRAM, shapes_from(spellings), rows).read([[0]])[0]
    except SIGNS_OF_DAMAGE as error:
        raise SnapshotError(f"a stored value is damaged: {error}") from error


def clone(value: Value) -> Value:
    """What `unpack(pack(value))` gives, but with the very same texts, which need no copying."""
    if type(value) in SCALARS:
        return value
    if type(value) in (list, tuple) and SCALARS.issuperset(map(type, value)):
        return value[:]
    writer, rows = _table_of(value)
    return Reader(NO_PROGRAM, list(writer.shapes), rows).read([[0]])[0]


def copies(values: Sequence[Value]) -> list[Value]:
    """A clone of each."""
    for value in values:
        if type(value) not in SCALARS:
            return [*map(clone, values)]
    return [*values]


def digest(value: Value) -> bytes:
    """The same for values of equal content, however they share parts or order their keys."""
    writer, rows = _table_of((value,))
    spellings = dict(zip(writer.shapes.values(), writer.spellings(), strict=True))
    digests: dict[int, bytes] = {}
    for number in inner_first([0], lambda number: references(rows[number])):
        kind, *items = rows[number]
        content = [spellings.get(kind, kind), _content(kind, items, digests)]
        digests[number] = blake2b(encode(content), digest_size=_DIGEST_BYTES).digest()
    return digests[0]


def _table_of(thing: Value) -> tuple[Writer, list[Row]]:
    """Its own row comes first."""
    writer = Writer(NO_PROGRAM, {id(thing): 0}, 0, [thing])
    return writer, writer.rows()


def _content(kind: int, items: Row, digests: dict[int, bytes]) -> Row:
    for index, item in enumerate(items):
        if type(item) is list:
            items[index] = [digests.get(item[0])]  # None where a cycle closes
        elif type(item) is float:
            items[index] = item + 0.0  # -0.0 equals 0.0
    if kind in (layout.DICT, layout.MAP):
        return sorted(map(encode, zip(items[::2], items[1::2], strict=True)))
    return sorted(map(encode, items)) if kind == layout.SET else items
