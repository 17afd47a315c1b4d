"""Python's own objects as plain data: dataclasses, enums, sets, timedelta, datetime."""

import dataclasses
import math
import sys
from collections.abc import Mapping, Sequence, Set
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any

import msgspec

from qoqivm.vm.dates import MILLISECOND, format_date, from_datetime
from qoqivm.vm.durations import format_duration
from qoqivm.vm.json.classes import Member, Record
from qoqivm.vm.json.mismatch import Mismatch, expected, too_deep
from qoqivm.vm.limits import JSON_DEPTH
from qoqivm.vm.values import INT_MAX, INT_MIN

_PLAIN = frozenset({type(None), bool, int, float, str, list, dict, Decimal})


def from_python(thing: object, *, stand_ins: bool = False) -> Any:
    """Data that `dumps` can write, for a caller who does not know the declared type.

    With `stand_ins`, it keeps what a reader needs to know of dataclasses and enums.
    """
    return _convert(thing, 0, stand_ins)


def stand_in(thing: Any) -> Record | Member | None:
    """What can be told of a member of an Enum, or of an object that has fields."""
    if type(thing) is Record or type(thing) is Member:
        return thing
    if isinstance(thing, Enum):
        has_plain_value = isinstance(thing, int) or isinstance(thing.value, str)
        return Member(str(thing.name), outermost(thing.value) if has_plain_value else thing.name)
    fields = _fields_of(thing)
    if fields is None:
        return None
    return Record(type(thing).__name__, fields, isinstance(thing, tuple))


def outermost(thing: Any) -> Any:
    """`thing` with its outermost layer made plain; unchanged, if it has no plain form."""
    if type(thing) in _PLAIN:
        return thing
    match thing:
        case Enum():
            return outermost(stand_in(thing))
        case Member():
            return thing.plain
        case Record(is_tuple=True):
            return list(thing.values())
        case str():
            return str.__str__(thing)
        case int():
            return int(thing)
        case float():
            return float(thing)
        case timedelta():
            return format_duration(round(thing / MILLISECOND))
        case date():
            return spell_date(*from_datetime(thing))
        case Mapping():
            return dict(thing)
        case Sequence() | Set() if not isinstance(thing, bytes | bytearray | memoryview):
            return list(thing)
    fields = _fields_of(thing)
    return thing if fields is None else fields


def _fields_of(thing: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, a named tuple, a msgspec struct or a pydantic model."""
    kind = type(thing)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif isinstance(thing, msgspec.Struct):
        names = list(thing.__struct_fields__)
    elif (declared := getattr(kind, "_fields", getattr(kind, "model_fields", None))) is not None:
        names = list(declared)
    else:
        return None
    return {name: getattr(thing, name) for name in names}


def spell_float(number: float) -> float | str:
    """JSON has no number for these three, so they travel as text."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"


def spell_date(moment: int, zone: str) -> str:
    try:
        return format_date(moment, zone)
    except ValueError as error:
        raise Mismatch(str(error)) from None


def check_text(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise expected("Unicode text", text, "it holds half of a surrogate pair") from None
    return text


def _is_usual(thing: object) -> bool:
    """Whether it plainly needs neither a check nor a change."""
    if type(thing) is int:
        return INT_MIN <= thing <= INT_MAX
    return thing.isascii() if type(thing) is str else thing is None


def _convert(thing: object, depth: int, stand_ins: bool) -> Any:
    if type(thing) not in _PLAIN and (known := stand_in(thing)) is not None:
        if isinstance(known, Member):
            value = _convert(known.plain, depth, stand_ins)
            return Member(known.name, value) if stand_ins else value
        fields = _convert(dict(known), depth, stand_ins)
        return Record(known.name, fields, known.is_tuple) if stand_ins else fields
    plain = outermost(thing)
    kind = type(plain)
    if kind is str:
        return check_text(plain)
    if kind is float:
        return spell_float(plain)
    if kind is int and plain.bit_length() > sys.float_info.max_exp:
        raise expected("an Int or a Float", plain)
    if kind not in _PLAIN or (kind is Decimal and not plain.is_finite()):
        raise expected("data that JSON can hold", plain)
    if kind is not list and kind is not dict:
        return plain
    if depth >= JSON_DEPTH:
        raise too_deep()
    if kind is dict and not all(isinstance(key, str) for key in plain):
        return _convert(list(plain.items()), depth, stand_ins)  # a Map
    converted = {}
    for key, item in plain.items() if kind is dict else enumerate(plain):
        try:
            name = key if kind is list or _is_usual(key) else check_text(str.__str__(key))
            converted[name] = item if _is_usual(item) else _convert(item, depth + 1, stand_ins)
        except Mismatch as error:
            raise error.inside(key) from None
    return converted if kind is dict else list(converted.values())
