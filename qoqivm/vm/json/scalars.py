"""Readers for the types that hold no other: each gives the exact value or raises Mismatch."""

import math
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

from qoqivm.vm.dates import from_datetime, parse_date
from qoqivm.vm.durations import parse_duration
from qoqivm.vm.json.classes import Member
from qoqivm.vm.json.mismatch import Mismatch, expected
from qoqivm.vm.json.python import check_text, outermost, spell_date
from qoqivm.vm.values import DATE, DURATION, INT_MAX, INT_MIN, Struct

_SPELLED_FLOATS = {"NaN": math.nan, "+Inf": math.inf, "-Inf": -math.inf}


def read_int(plain: Any, *_: object) -> int:
    if type(plain) is int and INT_MIN <= plain <= INT_MAX:
        return plain
    plain = outermost(plain)
    if type(plain) not in (int, float, Decimal) or not Decimal(plain).is_finite():
        raise expected("Int", plain)
    if not INT_MIN <= plain <= INT_MAX:
        raise expected("Int", plain, "it does not fit in 64 bits")
    whole = int(plain)
    if whole != plain:
        raise expected("Int", plain)
    if type(plain) is float and Decimal(repr(plain)) != whole:
        raise expected("Int", plain, "it may have been rounded; write it out in digits")
    return whole


def read_float(plain: Any, *_: object) -> float:
    plain = outermost(plain)
    if type(plain) is float:
        return plain
    if type(plain) is str and plain in _SPELLED_FLOATS:
        return _SPELLED_FLOATS[plain]
    if type(plain) not in (int, Decimal) or not Decimal(plain).is_finite():
        raise expected("Float", plain)
    number = float(Decimal(plain))
    if math.isinf(number) or (plain and not number):
        raise expected("Float", plain, "it is out of range")
    # JavaScript and Go write a large float as its shortest digits, padded with zeros.
    if type(plain) is int and number != plain and Decimal(repr(number)) != plain:
        raise expected("Float", plain, "a Float would round it")
    return number


def read_string(plain: Any, *_: object) -> str:
    if type(plain) is not str:
        if not isinstance(plain, str | Enum | Member):
            raise expected("String", plain)
        return read_string(outermost(plain))
    return plain if plain.isascii() else check_text(plain)


def read_bool(plain: Any, *_: object) -> bool:
    if type(plain) is not bool:
        raise expected("Bool", plain)
    return plain


def read_void(plain: Any, *_: object) -> None:
    if plain is not None:
        raise expected("null", plain)


def read_duration(plain: Any, *_: object) -> Struct:
    plain = outermost(plain)
    if type(plain) is not str:
        raise expected('a Duration such as "90s"', plain)
    try:
        return Struct(DURATION, [parse_duration(plain)])
    except ValueError as error:
        raise Mismatch(str(error)) from None


def read_date(plain: Any, *_: object) -> Struct:
    if isinstance(plain, date):
        moment, zone = from_datetime(plain)
        spell_date(moment, zone)  # so that whatever is let in can be written out again
        return Struct(DATE, [moment, zone])
    if not isinstance(plain, str):
        raise expected('a Date such as "2031-03-14T09:30:00Z"', plain)
    try:
        return Struct(DATE, list(parse_date(plain)))
    except ValueError as error:
        raise Mismatch(str(error)) from None
