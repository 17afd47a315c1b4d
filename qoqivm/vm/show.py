"""Write a value as the text that a program prints.

Works at any depth, without recursion. A value met again inside itself is written as `...`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import TYPE_CHECKING

from qoqivm.vm.failure import too_long
from qoqivm.vm.values import Closure, Map, Set, Struct, Value, Variant

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

# From here on a whole Float is written with an exponent, and not as a long row of digits.
_PLAIN_BELOW = 1e21
_ESCAPES = {code: f"\\u{{{code:X}}}" for code in chain(range(0x20), range(0x7F, 0xA0))}
_ESCAPES |= {0: "\\0", 9: "\\t", 10: "\\n", 13: "\\r", ord('"'): '\\"', ord("\\"): "\\\\"}

# The values inside another, each with the text that goes before it.
_Parts = Iterator[tuple[str, Value]]


def show_float(number: float) -> str:
    if number.is_integer() and abs(number) < _PLAIN_BELOW:
        return f"{number:.0f}"
    if math.isfinite(number):
        return repr(number)
    return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"


def quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def show(value: Value, machine: Machine | None, limit: int | None = None) -> str:
    """The value's text, cut to `limit` characters and an ellipsis if it is longer.

    With a machine, `show` methods are used, and a text past the size limit is a failure.
    """
    if type(value) is str:
        return value if limit is None or len(value) <= limit else value[:limit] + "…"
    if limit is None and (text := _whole(value, machine, limit)) is not None:
        return text
    most = limit if limit is not None else machine.limits.text_length if machine else math.inf
    pieces, length = [], 0
    for piece in _pieces(value, machine, limit):
        pieces.append(piece)
        length += len(piece)
        if length > most:
            if limit is None:
                raise too_long(length, int(most))
            return "".join(pieces)[:limit] + "…"
    return "".join(pieces)


def _pieces(root: Value, machine: Machine | None, limit: int | None) -> Iterator[str]:
    parts: _Parts = iter([("", root)])
    outer: dict[int, tuple[_Parts, str]] = {}  # by the id of each open value: what follows it
    while True:
        for before, value in parts:
            text = _whole(value, machine, limit)
            if text is not None:
                yield before + text
                continue
            opening, inner, closing = _layout(value)
            if id(value) not in outer:
                outer[id(value)] = parts, closing
                parts = inner
                yield before + opening
                break
            yield f"{before}{opening}...{closing}"
        else:
            if not outer:
                return
            _, (parts, closing) = outer.popitem()
            yield closing


def _whole(value: Value, machine: Machine | None, limit: int | None) -> str | None:
    """The text of a value that is not written part by part."""
    kind = type(value)
    if kind is int:
        return str(value)
    if kind is str:
        return quote(value[:limit])
    if kind is float:
        return show_float(value)
    if kind is bool or value is None:
        return "null" if value is None else "true" if value else "false"
    if kind is Struct or kind is Variant:
        name = value.shape.type_name
        if machine and (method := machine.image.shows.get(name)):
            text: str = machine.call(method, [value])
            return text
        if machine and name in machine.image.opaque:
            return f"<{name.rpartition('.')[2]}>"
        return None if value.fields else value.shape.variant or "{}"
    if kind is Closure:
        return f"<fn {value.function.name}>"
    return None if kind in (list, tuple, dict, Map, Set) else f"<{kind.__name__}>"


def _layout(value: Value) -> tuple[str, _Parts, str]:
    kind = type(value)
    if kind is list:
        return "[", _listed(value), "]"
    if kind is tuple:
        return "(", _listed(value), ")"
    if kind is dict:
        return "{", _paired(value.items()), "}"
    if kind is Map:
        return "{", _paired(value.entries.values()), "}"
    if kind is Set:
        return "{", _listed(list(value.entries.values())), "}"
    shape = value.shape
    if shape.positional:
        return f"{shape.variant}(", _listed(value.fields), ")"
    labels = (f"{comma}{name}: " for comma, name in _listed(shape.fields))
    opening = f"{shape.variant} {{" if shape.variant else "{"
    return opening, zip(labels, value.fields, strict=True), "}"


def _listed(items: Iterable[Value]) -> _Parts:
    return zip(chain([""], repeat(", ")), items, strict=False)


def _paired(pairs: Iterable[tuple[Value, Value]]) -> _Parts:
    # A copy, because a `show` method may add a key while its dictionary is being written.
    for comma, (key, value) in _listed(list(pairs)):
        yield comma, key
        yield ": ", value
