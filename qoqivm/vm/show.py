"""Write a value as the text that a program prints.

Works at any depth, without recursion. A value met again inside itself is written as `...`.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from qoqivm.vm.dates import format_date
from qoqivm.vm.durations import format_duration
from qoqivm.vm.failure import too_long
from qoqivm.vm.values import Closure, Map, Set, Struct, Value, Variant, shape

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

# From here on a whole Float is written with an exponent, and not as a long row of digits.
_PLAIN_BELOW = 1e21
_ESCAPES = {code: f"\\u{{{code:X}}}" for code in chain(range(0x20), range(0x7F, 0xA0))}
_ESCAPES |= {0: "\\0", 9: "\\t", 10: "\\n", 13: "\\r", ord('"'): '\\"', ord("\\"): "\\\\"}

# The names of a holder's parts: its fields, none, or _KEYS when every other part is a key.
_Names = Sequence[str] | None
_KEYS: list[str] = []


def _date(moment: int, zone: str) -> str:
    try:
        return format_date(moment, zone)
    except ValueError:
        return f"<Date {moment}>"


# With no machine to run the library's own `show`, these would be told by their insides.
_FOR_PEOPLE: dict[str, Callable[..., str]] = {
    "std.time.Duration": format_duration,
    "std.time.Date": _date,
    "std.flow.Inbox": lambda *_: "<Inbox>",
    "std.flow.Instance": lambda name: f"<Instance {quote(name)}>",
    "std.task.Task": lambda id, outcome, _: f"<Task {id}{', ended' if outcome else ''}>",
    "std.task.Channel": lambda *_: "<Channel>",
}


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


def show_by_parts(value: Struct | Variant, machine: Machine) -> str:
    """The text that it would have if its type had no `show`."""
    nameless = shape("", value.shape.variant, value.shape.fields)
    return show(Variant(nameless, tuple(value.fields)), machine)


def _pieces(root: Value, machine: Machine | None, limit: int | None) -> Iterator[str]:
    parts, closing = enumerate([root]), ""
    names: _Names = None
    outer: dict[int, tuple[enumerate[Value], _Names, str]] = {}  # by the id of each open value
    while True:
        for index, value in parts:
            before = ": " if names is _KEYS and index % 2 else ", " if index else ""
            if names:
                before += f"{names[index]}: "
            text = _whole(value, machine, limit)
            if text is not None:
                yield before + text
                continue
            opening, inner, inner_names, inner_closing = _layout(value)
            if id(value) in outer:
                yield f"{before}{opening}...{inner_closing}"
                continue
            outer[id(value)] = parts, names, closing
            parts, names, closing = enumerate(inner), inner_names, inner_closing
            yield before + opening
            break
        else:
            if not outer:
                return
            yield closing
            _, (parts, names, closing) = outer.popitem()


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
        if not machine and name in _FOR_PEOPLE:
            return _FOR_PEOPLE[name](*value.fields)
        return None if value.fields else value.shape.variant or "{}"
    if kind is Closure:
        return f"<fn {value.function.name}>"
    return None if kind in (list, tuple, dict, Map, Set) else f"<{kind.__name__}>"


def _layout(value: Value) -> tuple[str, Iterable[Value], _Names, str]:
    """What opens a holder, its parts, their names, and what closes it."""
    kind = type(value)
    if kind is list:
        return "[", value, None, "]"
    if kind is tuple:
        return "(", value, None, ")"
    # These are copied, because a `show` method may add a key while they are being written.
    if kind is dict or kind is Map:
        pairs = value.items() if kind is dict else value.entries.values()
        return "{", list(chain.from_iterable(pairs)), _KEYS, "}"
    if kind is Set:
        return "{", list(value.entries.values()), None, "}"
    variant = value.shape.variant
    if value.shape.positional:
        return f"{variant}(", value.fields, None, ")"
    return f"{variant} {{" if variant else "{", value.fields, value.shape.fields, "}"
