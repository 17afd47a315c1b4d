"""Values to plain data. A value says what it is, so no type is needed.

JSON has no references: what is shared is written out each time. A value that would grow beyond
all use that way is refused in time proportional to its size in memory.
"""

from collections.abc import Iterable
from typing import Any

from qoqivm.vm.durations import format_duration
from qoqivm.vm.json.containers import JSON
from qoqivm.vm.json.mismatch import Mismatch, too_deep
from qoqivm.vm.json.python import spell_date, spell_float
from qoqivm.vm.limits import JSON_DEPTH, MIB
from qoqivm.vm.outcomes import Err, Ok
from qoqivm.vm.values import DATE, DURATION, ERR, INBOX, OK, Map, Set, Struct, Value, Variant

_UNCHANGED = frozenset({type(None), bool, int, str})
_LARGEST_BYTES = 256 * MIB
_REMEMBERED_BYTES = 256  # what is smaller costs less to write again than to remember


def to_plain(value: Value) -> Any:
    """Data that `dumps` can write, with Ok and Err for a Result. Raises Mismatch."""
    return value if type(value) in _UNCHANGED else _Writer(for_python=False).write(value, 0)


def to_python(value: Value) -> Any:
    """As `to_plain`, but NaN and the infinities stay floats."""
    return value if type(value) in _UNCHANGED else _Writer(for_python=True).write(value, 0)


class _Writer:
    __slots__ = ("for_python", "least_bytes", "written")

    def __init__(self, for_python: bool) -> None:
        self.for_python = for_python
        self.least_bytes = 0  # of the JSON text so far
        self.written: dict[int, dict[int, tuple[Any, int]]] = {}  # by identity, then depth

    def write(self, value: Value, depth: int) -> Any:
        if type(value) is Variant and value.shape.type_name == JSON:
            value = value.fields[0] if value.fields else None
        kind = type(value)
        if kind in _UNCHANGED:
            self.least_bytes += len(value) if kind is str else 0
            return value
        if kind is float:
            return value if self.for_python else spell_float(value)
        if id(value) in self.written and depth in self.written[id(value)]:
            plain, size = self.written[id(value)][depth]
            self.least_bytes += size
        else:
            before = self.least_bytes
            plain = self._write_new(value, depth)
            if (size := self.least_bytes - before) > _REMEMBERED_BYTES:
                self.written.setdefault(id(value), {})[depth] = plain, size
        if self.least_bytes > _LARGEST_BYTES:
            raise Mismatch(f"as JSON this would take more than {_LARGEST_BYTES // MIB} MiB")
        return plain

    def _write_new(self, value: Value, depth: int) -> Any:
        kind = type(value)
        if kind is list or kind is tuple:
            return self._array(value, depth)
        if kind is Struct:
            if value.shape is DURATION:
                return format_duration(*value.fields)
            if value.shape is DATE:
                return spell_date(*value.fields)
            return self._object(_named_fields(value), depth)
        if kind is Variant:
            return self._variant(value, depth) if value.fields else value.shape.variant
        if kind is dict:
            return self._object(value.items(), depth)
        if kind is Set or kind is Map:
            return self._array(value.entries.values(), depth)
        raise Mismatch("this is not data, so it has no JSON form")

    def _variant(self, value: Variant, depth: int) -> Any:
        name, fields = str(value.shape.variant), value.fields
        if depth >= JSON_DEPTH:
            raise too_deep()
        try:
            if not value.shape.positional:
                held = self._object(_named_fields(value), depth + 1)
            else:
                held = self.write(fields[0] if len(fields) == 1 else fields, depth + 1)
        except Mismatch as error:
            raise error.inside(name) from None
        if value.shape in (OK, ERR):
            return Ok(held) if value.shape is OK else Err(held)
        return {name: held}

    def _array(self, items: Iterable[Value], depth: int) -> list[Any]:
        if depth >= JSON_DEPTH:
            raise too_deep()
        plain: list[Any] = []
        try:
            for item in items:
                plain.append(item if type(item) is int else self.write(item, depth + 1))
        except Mismatch as error:
            raise error.inside(len(plain)) from None
        self.least_bytes += 2 * len(plain) + 1
        return plain

    def _object(self, items: Iterable[tuple[str, Value]], depth: int) -> Any:
        if depth >= JSON_DEPTH:
            raise too_deep()
        plain = {}
        for name, item in items:
            self.least_bytes += len(name) + 5
            try:
                plain[name] = item if type(item) is int else self.write(item, depth + 1)
            except Mismatch as error:
                raise error.inside(name) from None
        return plain


def _named_fields(value: Struct | Variant) -> list[tuple[str, Value]]:
    return [
        (name, item)
        for name, item in zip(value.shape.fields, value.fields, strict=True)
        if type(item) is not Struct or item.shape.type_name != INBOX.type_name
    ]
