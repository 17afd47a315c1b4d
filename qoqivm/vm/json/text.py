"""JSON text to plain data, and back.

A whole number is never rounded: one written with a point or an exponent, which a float would
change, is kept as a Decimal until its type is known.
"""

import codecs
import math
import re
from decimal import Decimal
from itertools import accumulate
from operator import attrgetter
from typing import Any
lazy import json

import msgspec

from qoqivm.vm.json.mismatch import Mismatch
from qoqivm.vm.json.python import check_text
from qoqivm.vm.limits import JSON_DEPTH

_EXACT_DIGITS = 15  # a float gives back any number of this many
_NOT_UNICODE = "the text is not valid Unicode: it holds half of a surrogate pair"
_ESCAPES = rb"(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f])|\\."
_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes, 1 and -1
_NOT_MARKS = bytes(set(range(256)) - set(b'[{]}"'))


def parse(text: str | bytes, depth: int = JSON_DEPTH) -> Any:
    """Plain data, nested at most `depth` levels. Raises Mismatch."""
    try:
        data = (text.encode() if isinstance(text, str) else text).removeprefix(codecs.BOM_UTF8)
        plain = _decode(data)
    except UnicodeEncodeError:
        raise _located(text) or Mismatch(_NOT_UNICODE) from None
    except msgspec.DecodeError as error:
        problem = _explain(error, data)
        in_a_value = isinstance(error, msgspec.ValidationError) or problem == _NOT_UNICODE
        raise (in_a_value and _located(data)) or Mismatch(problem) from None
    except RecursionError:
        raise _deeper_than(depth) from None
    may_be_deep = len(data) > 2 * depth and data.count(b"[") + data.count(b"{") > depth
    if may_be_deep and _depth_of(data) > depth:
        raise _deeper_than(depth)
    return plain


def dumps(plain: object) -> bytes:
    """Compact UTF-8, of what `parse`, `to_plain` or `from_python` gave."""
    return _encode(plain)


def _read_float(text: str) -> float | Decimal:
    number = float(text)
    if math.isinf(number) or (number == 0 and re.match(r"[-0.]*[1-9]", text)):
        raise ValueError(f"the number {text[:40]} is outside the range of a Float")
    if len(text) <= _EXACT_DIGITS or not number or not number.is_integer():
        return number
    return number if Decimal(text) == Decimal(repr(number)) else Decimal(text)


def _located(text: str | bytes) -> Mismatch | None:
    """The first number or text that cannot be read, under its path, which msgspec does not tell."""

    def read_number(spelled: str) -> Mismatch | None:
        try:
            _read_float(spelled)
        except ValueError as error:
            return Mismatch(str(error))
        return None

    try:
        text = text.removeprefix("\ufeff") if isinstance(text, str) else text
        _check_values(json.loads(text, parse_float=read_number, parse_int=read_number))
    except Mismatch as error:
        return error
    except ValueError, RecursionError:
        pass  # it has another fault as well
    return None


def _check_values(plain: object) -> None:
    if isinstance(plain, Mismatch):
        raise plain
    if isinstance(plain, str):
        check_text(plain)
    elif isinstance(plain, list | dict):
        for key, item in plain.items() if isinstance(plain, dict) else enumerate(plain):
            try:
                _check_values(key)
                _check_values(item)
            except Mismatch as error:
                raise error.inside(key) from None


def _explain(error: msgspec.DecodeError, data: bytes) -> str:
    if isinstance(error, msgspec.ValidationError):
        return str(error).replace("`$.", "`").replace("`$", "`")
    if not data.strip():
        return "not valid JSON: there is no text"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "not valid JSON: the text is UTF-16; save it as UTF-8"
    if any(re.findall(_ESCAPES, data)):
        return _NOT_UNICODE
    if "UTF-8" in str(error):
        return "not valid JSON: the text is not UTF-8"
    found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(error))
    if found is None:
        return "not valid JSON: it ends too soon"
    lines = data[: int(found[2])].decode(errors="replace").split("\n")
    return f"not valid JSON: {found[1]} at line {len(lines)}, column {len(lines[-1]) + 1}"


def _depth_of(data: bytes) -> int:
    """Of valid JSON. Read off its brackets, several times faster than by walking its values."""
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_AS_STEPS, _NOT_MARKS)
    outside_texts = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(memoryview(outside_texts).cast("b")), default=0)


def _deeper_than(depth: int) -> Mismatch:
    return Mismatch(f"the JSON is nested more than {depth} levels deep")


_decode = msgspec.json.Decoder(float_hook=_read_float).decode
_encode = msgspec.json.Encoder(
    decimal_format="number", enc_hook=attrgetter("plain")
).encode  # a Member
