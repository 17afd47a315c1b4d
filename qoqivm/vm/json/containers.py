"""Readers for the built-in types that hold others, and for the two that hold anything.

A reader recurses once for each level of its input, and refuses more than JSON_DEPTH of them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import repeat
from typing import Any

import msgspec

from qoqivm.vm.compare import freeze
from qoqivm.vm.json.mismatch import Mismatch, expected, too_deep
from qoqivm.vm.json.python import outermost
from qoqivm.vm.json.scalars import read_float, read_int, read_string
from qoqivm.vm.limits import JSON_DEPTH
from qoqivm.vm.values import INT_MAX, INT_MIN, Map, Set, Value, Variant, shape

JSON = "std.json.Json"
_VALUES_AT_A_TIME = 1_000
_NULL = Variant(shape(JSON, "Null"))
_JSON_SHAPES = {
    kind: shape(JSON, name, ("0",))
    for kind, name in [
        *[(bool, "Bool"), (int, "Int"), (float, "Float")],
        *[(str, "Text"), (list, "Array"), (dict, "Object")],
    ]
}


class Options(msgspec.Struct, gc=False):
    default: Callable[[int], Value]  # runs the function that gives a field's default
    skip_unknown: bool


# Takes the plain data, the options, and the number of levels that lie around the data.
Reader = Callable[[Any, Options, int], Value]


def opened(plain: Any, kind: type, what: str, depth: int) -> Any:
    """`plain` as the list or dict that it must be."""
    if type(plain) is not kind:
        given, plain = plain, outermost(plain)
        if type(plain) is not kind:
            raise expected(what, given)
    if depth >= JSON_DEPTH:
        raise too_deep()
    return plain


def optional_reader(read: Reader) -> Reader:
    return lambda plain, options, depth: None if plain is None else read(plain, options, depth)


def array_reader(what: str, read: Reader) -> Reader:
    def read_array(plain: Any, options: Options, depth: int) -> Value:
        return _read_items(opened(plain, list, what, depth), repeat(read), options, depth + 1)

    return read_array


def tuple_reader(what: str, readers: list[Reader]) -> Reader:
    def read_tuple(plain: Any, options: Options, depth: int) -> Value:
        items = opened(plain, list, what, depth)
        if len(items) != len(readers):
            raise expected(what, items)
        return tuple(_read_items(items, readers, options, depth + 1))

    return read_tuple


def dict_reader(what: str, read: Reader) -> Reader:
    def read_dict(plain: Any, options: Options, depth: int) -> Value:
        values = {}
        for key, item in opened(plain, dict, what, depth).items():
            usual = type(key) is str and key.isascii()
            if not (usual or isinstance(key, str)):
                raise expected("a text as each key", key)
            try:
                values[key if usual else read_string(key)] = read(item, options, depth + 1)
            except Mismatch as error:
                raise error.inside(key) from None
        return values

    return read_dict


def set_reader(what: str, read: Reader) -> Reader:
    read_array = array_reader(what, read)

    def read_set(plain: Any, options: Options, depth: int) -> Value:
        made = Set()
        for item in read_array(plain, options, depth):
            made.entries.setdefault(freeze(item), item)
        return made

    return read_set


def map_reader(what: str, read_key: Reader, read_value: Reader) -> Reader:
    read_pair = tuple_reader("a [key, value] pair", [read_key, read_value])
    read_pairs = array_reader(f"{what} as an array of pairs", read_pair)

    def read_map(plain: Any, options: Options, depth: int) -> Value:
        made = Map()
        pairs = list(plain.items()) if isinstance(plain, Mapping) else plain
        for index, pair in enumerate(read_pairs(pairs, options, depth)):
            if made.entries.setdefault(freeze(pair[0]), pair) is not pair:
                raise Mismatch("this key is given twice").inside(index)
        return made

    return read_map


def untyped_reader(as_json: bool) -> Reader:
    """Reads whatever comes: as it is, or with each value in it made a `Json`."""

    def read(plain: Any, options: Options, depth: int) -> Value:
        kind = type(plain)
        if kind is list and depth < JSON_DEPTH:
            plain = _read_items(plain, repeat(read), options, depth + 1)
        elif kind is dict:
            plain = read_dict(plain, options, depth)
        elif kind is str:
            plain = plain if plain.isascii() else read_string(plain)
        elif plain is None:
            return _NULL if as_json else None
        elif not (kind is float or kind is bool or (kind is int and INT_MIN <= plain <= INT_MAX)):
            return read(_made_usual(plain), options, depth)
        return Variant(_JSON_SHAPES[kind], (plain,)) if as_json else plain

    read_dict = dict_reader("an object", read)
    return read


def make_json(root: list[Any]) -> Iterator[None]:
    """Make the items of `root`, which `parse` gave, `Json` in place, stopping every so often.

    A Mismatch from here has no path.
    """
    read, options = untyped_reader(as_json=True), Options(int, skip_unknown=False)
    pending: list[Any] = [root]
    count = 0
    while pending:
        holder = pending.pop()
        for key, item in holder.items() if type(holder) is dict else enumerate(holder):
            if type(item) is list or type(item) is dict:
                holder[key] = Variant(_JSON_SHAPES[type(item)], (item,))
                pending.append(item)
            else:
                holder[key] = read(item, options, 0)
            if not (count := count + 1) % _VALUES_AT_A_TIME:
                yield


def _made_usual(given: Any) -> Any:
    """What the untyped reader takes at once, in place of a value that it does not."""
    plain = outermost(given)
    kind = type(plain)
    if type(given) is list:
        raise too_deep()
    if kind is Decimal and plain.is_finite() and plain == plain.to_integral_value():
        return read_int(plain) if INT_MIN <= plain <= INT_MAX else read_float(plain)
    if kind is int or kind is Decimal:
        return read_int(plain) if kind is int else read_float(plain)
    if kind not in _JSON_SHAPES:
        raise expected("data that JSON can hold", plain)
    return plain


def _read_items(
    items: list[Any], readers: Iterable[Reader], options: Options, depth: int
) -> list[Value]:
    values: list[Value] = []
    try:
        for item, read in zip(items, readers, strict=False):
            values.append(read(item, options, depth))
    except Mismatch as error:
        raise error.inside(len(values)) from None
    return values
