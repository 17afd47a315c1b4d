"""What writer and reader agree on: the kinds of row, the numbers of shapes, and a part's seal.

All of this is stored. A change to it needs a new FORMAT.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from zlib import crc32

import cbor2

from qoqivm.vm.program import Function, Program
from qoqivm.vm.values import DATE, DONE, DURATION, ERR, FAILURE, INBOX, OK, UNKNOWN, Shape, shape

FORMAT = 1

# A row is its kind, then its items. An item is a scalar, or [n] for the object in row n.
Row = list[Any]
# What a snapshot is of: tuples under keys. Nothing refers to one, so it has no row of its own.
Roots = dict[int, tuple[Any, ...]]
ARRAY, TUPLE, DICT, MAP, SET, CELL, CLOSURE, FRAME, TEXT, EXTENSION = range(10)
FIRST_SHAPE = 10  # from here on, the kind is the number of a struct's or a variant's shape
COMMON_SHAPES = (OK, ERR, FAILURE, DONE, UNKNOWN, DURATION, DATE, INBOX)
GONE = cbor2.undefined  # where a root, or an entry of a Dict, a Map or a Set, was removed

_FORMAT_BYTE = cbor2.dumps(FORMAT)
_CHECKSUM_BYTES = 4


class SnapshotError(Exception):
    """The bytes are damaged or from a later release, or the value is not one that can be kept."""


class Catalog:
    """What a program says already, so that its snapshots need not."""

    def __init__(self, functions: Sequence[Function], declared: list[Shape]) -> None:
        self.functions = functions
        self.shapes = list(dict.fromkeys([*COMMON_SHAPES, *declared]))
        self.kinds = {each: kind for kind, each in enumerate(self.shapes, FIRST_SHAPE)}
        outline = [[each.name, len(each.code)] for each in functions]
        self.fingerprint = crc32(cbor2.dumps([outline, [*map(spell, self.shapes)]]))
        self._kept_slots: dict[tuple[int, int], list[int]] = {}

    def kept_slots(self, function: Function, pc: int) -> list[int]:
        """The slots in scope in a call that goes on at `pc`. One not yet begun keeps them all."""
        slots = self._kept_slots.get((function.index, pc))
        if slots is None:
            in_scope = {each.slot for each in function.variables if each.start < pc <= each.end}
            slots = sorted(in_scope if pc else range(function.slots))
            self._kept_slots[function.index, pc] = slots
        return slots


@lru_cache(maxsize=256)
def catalog_of(program: Program) -> Catalog:
    declared = []
    for name, declaration in sorted(program.types.items()):
        if declaration.kind in ("struct", "native"):
            declared.append(shape(name, None, tuple(field.name for field in declaration.fields)))
        for case in declaration.cases:
            declared.append(shape(name, case.name, tuple(field.name for field in case.fields)))
    return Catalog(program.functions, declared)


def spell(of: Shape) -> list[str | None]:
    return [of.type_name, of.variant, *of.fields]


def seal(body: bytes, checksum: int) -> tuple[bytes, int]:
    """A part, and its checksum. That goes on from `checksum`, so it vouches for the order too."""
    checksum = crc32(body, checksum)
    return b"".join((_FORMAT_BYTE, body, checksum.to_bytes(_CHECKSUM_BYTES))), checksum


def unseal(part: bytes, checksum: int) -> tuple[bytes, int]:
    """The inverse of `seal`."""
    if len(part) <= len(_FORMAT_BYTE) + _CHECKSUM_BYTES:
        raise SnapshotError("the snapshot is damaged: it is cut short")
    check_format(part[0])
    body = part[1:-_CHECKSUM_BYTES]
    checksum = crc32(body, checksum)
    if checksum != int.from_bytes(part[-_CHECKSUM_BYTES:]):
        raise SnapshotError("the snapshot is damaged, or is of another program: wrong checksum")
    return body, checksum


def check_format(number: int) -> None:
    if number != FORMAT:
        raise SnapshotError(
            f"stored in format {number}, but this release reads format {FORMAT}: "
            "it is damaged, or a later release wrote it"
        )


NO_PROGRAM = Catalog((), [])
