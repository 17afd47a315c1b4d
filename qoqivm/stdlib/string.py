"""Texts. Whatever can make a much longer text, or a long array, counts before it allocates."""

import math
import operator
import re
import sys

from qoqivm.stdlib.checks import (
    fit_text,
    require_array_room,
    require_at_least,
)
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import in_bounds, require_room
from qoqivm.vm.values import INT_MAX, INT_MIN

# Narrower than Python's int() and float(), which take "1_0", "nan" and the digits of any script.
_WHOLE = re.compile(r"([+-]?+)(?=.)0*+([0-9a-zA-Z]{0,64})")
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_SURROGATES = range(0xD800, 0xE000)

native("string.len")(len)
native("string.contains")(operator.contains)


@native("string.fromCode")
def from_code(code: int) -> str:
    if not 0 <= code <= sys.maxunicode or code in _SURROGATES:
        raise Failure("argument", f"{code} is not the number of a character")
    return chr(code)


@native("string.code")
def code_at(text: str, index: int) -> int:
    return ord(text[in_bounds(text, index)])


@native("string.isBlank")
def is_blank(text: str) -> bool:
    return not text or text.isspace()


@native("string.isDigits")
def is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit()


@native("string.last")
def last(text: str, count: int) -> str:
    require_at_least(0, count, "the count")
    return text[-count:] if count else ""


@native("string.split", takes_machine=True)
def split(machine: Machine, text: str, separator: str) -> list[str]:
    if len(text) >= machine.limits.array_items:
        require_array_room(machine, text.count(separator) + 1 if separator else len(text))
    return text.split(separator) if separator else list(text)


@native("string.lines", takes_machine=True)
def lines(machine: Machine, text: str) -> list[str]:
    # Not splitlines(), which also breaks at form feeds and at Unicode's separators.
    unified = text.replace("\r\n", "\n").replace("\r", "\n")
    return split(machine, unified.removesuffix("\n"), "\n") if text else []


@native("string.words", takes_machine=True)
def words(machine: Machine, text: str) -> list[str]:
    found = text.split(maxsplit=machine.limits.array_items)
    require_array_room(machine, len(found))
    return found


@native("string.cut")
def cut(text: str, separator: str) -> tuple[str, str] | None:
    index = text.find(separator)
    return None if index < 0 else (text[:index], text[index + len(separator) :])


@native("string.repeat", takes_machine=True)
def repeat(machine: Machine, text: str, count: int) -> str:
    require_at_least(0, count, "the count")
    require_room(machine, len(text) * count)
    return text * count


def _padding(machine: Machine, text: str, width: int, fill: str) -> str:
    if not fill:
        raise Failure("argument", "the text to pad with is empty")
    require_room(machine, width)
    whole, rest = divmod(max(0, width - len(text)), len(fill))
    return fill * whole + fill[:rest]


@native("string.padLeft", takes_machine=True)
def pad_left(machine: Machine, text: str, width: int, fill: str) -> str:
    return _padding(machine, text, width, fill) + text


@native("string.padRight", takes_machine=True)
def pad_right(machine: Machine, text: str, width: int, fill: str) -> str:
    return text + _padding(machine, text, width, fill)


@native("string.indexOf")
def index_of(text: str, part: str, start: int) -> int | None:
    require_at_least(0, start, "the start")
    index = text.find(part, start)
    return None if index < 0 else index


@native("string.lastIndexOf")
def last_index_of(text: str, part: str) -> int | None:
    # Python searches forward in linear time, but backward in the product of the two lengths.
    if len(part) <= 16:
        index = text.rfind(part)
        return None if index < 0 else index
    from_end = text[::-1].find(part[::-1])
    return None if from_end < 0 else len(text) - from_end - len(part)


@native("string.startsWith")
def starts_with(text: str, part: str) -> bool:
    return text.startswith(part)


@native("string.endsWith")
def ends_with(text: str, part: str) -> bool:
    return text.endswith(part)


@native("string.count")
def count_of(text: str, part: str) -> int:
    return text.count(part)


@native("string.replace", takes_machine=True)
def replace(machine: Machine, text: str, old: str, replacement: str) -> str:
    if (growth := len(replacement) - len(old)) > 0:
        require_room(machine, len(text) + growth * text.count(old))
    return text.replace(old, replacement)


@native("string.upper", takes_machine=True)
def upper(machine: Machine, text: str) -> str:
    return fit_text(machine, text.upper())


@native("string.lower", takes_machine=True)
def lower(machine: Machine, text: str) -> str:
    return fit_text(machine, text.lower())


@native("string.capitalize", takes_machine=True)
def capitalize(machine: Machine, text: str) -> str:
    return fit_text(machine, text[:1].title() + text[1:])


@native("string.trim")
def trim(text: str) -> str:
    return text.strip()


@native("string.trimStart")
def trim_start(text: str) -> str:
    return text.lstrip()


@native("string.trimEnd")
def trim_end(text: str) -> str:
    return text.rstrip()


@native("string.parseInt")
def parse_int(text: str, base: int) -> int | None:
    if not 2 <= base <= 36:
        raise Failure("argument", f"the base must be from 2 to 36, and is {base}")
    if not (written := _WHOLE.fullmatch(text.strip())):
        return None
    try:
        number = int(written[1] + (written[2] or "0"), base)
    except ValueError:
        return None
    return number if INT_MIN <= number <= INT_MAX else None


@native("string.parseFloat")
def parse_float(text: str) -> float | None:
    if not (written := _DECIMAL.fullmatch(text.strip())):
        return None
    number = float(written[0])
    return number if math.isfinite(number) else None
