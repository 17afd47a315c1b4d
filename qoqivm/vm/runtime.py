"""What the Python in the opcode table may name: the checks and failures of single instructions."""

import math
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from qoqivm.vm.compare import PLAIN, equal, freeze
from qoqivm.vm.conformance import conforms, spell
from qoqivm.vm.failure import Failure, too_long
from qoqivm.vm.program import Program
from qoqivm.vm.show import show
from qoqivm.vm.snapshot import SnapshotError, clone
from qoqivm.vm.types import Type
from qoqivm.vm.values import (
    INT_MAX,
    INT_MIN,
    OK,
    Cell,
    Closure,
    Map,
    Set,
    Shape,
    Struct,
    Value,
    Variant,
    type_name,
)

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

_INT_BITS = 64
_QUOTED_LENGTH = 500  # of a value in a failure's message


def namespace() -> dict[str, object]:
    """Fresh globals for code made from the table."""
    borrowed = (Cell, Closure, Struct, Variant, conforms, equal, freeze, show)
    return globals() | {thing.__name__: thing for thing in borrowed}


def _overflow(left: int, operator: str, right: int) -> NoReturn:
    raise Failure("arithmetic", f"integer overflow: {left} {operator} {right} does not fit an Int")


def add(left: int, right: int) -> int:
    result = left + right
    return result if INT_MIN <= result <= INT_MAX else _overflow(left, "+", right)


def subtract(left: int, right: int) -> int:
    result = left - right
    return result if INT_MIN <= result <= INT_MAX else _overflow(left, "-", right)


def multiply(left: int, right: int) -> int:
    result = left * right
    return result if INT_MIN <= result <= INT_MAX else _overflow(left, "*", right)


def divisor(number: Value) -> Value:
    if not number:
        raise Failure("arithmetic", "division by zero")
    return number


def divide(left: int, right: int) -> int:
    size: int = abs(left) // abs(divisor(right))
    result = size if (left < 0) == (right < 0) else -size
    return result if result <= INT_MAX else _overflow(left, "/", right)


def remainder(left: int, right: int) -> int:
    size: int = abs(left) % abs(divisor(right))
    return -size if left < 0 else size


def float_remainder(left: float, right: float) -> float:
    right = divisor(right)
    return math.nan if math.isinf(left) else math.fmod(left, right)


def _shift(count: int) -> int:
    if count < 0:
        raise Failure("arithmetic", f"cannot shift by a negative count ({count})")
    return min(count, _INT_BITS)


def shift_left(number: int, count: int) -> int:
    result = number << _shift(count)
    return result if INT_MIN <= result <= INT_MAX else _overflow(number, "<<", count)


def shift_right(number: int, count: int) -> int:
    return number >> _shift(count)


def in_bounds(sequence: list[Value] | str, index: int) -> int:
    if 0 <= index < len(sequence):
        return index
    holder = "a string" if type(sequence) is str else "an array"
    raise Failure(
        "bounds", f"index {index} is out of bounds for {holder} of length {len(sequence)}"
    )


def cut(sequence: list[Value] | str, start: int | None, end: int | None) -> list[Value] | str:
    return sequence[start if start and start > 0 else 0 : end if end is None or end > 0 else 0]


def join(machine: Machine, *texts: str) -> str:
    require_room(machine, sum(map(len, texts)))
    return "".join(texts)


def require_room(machine: Machine, text_length: int) -> None:
    if text_length > machine.limits.text_length:
        raise too_long(text_length, machine.limits.text_length)


@cache
def only_value(shape: Shape) -> Variant:
    """The one value of a variant that holds nothing, which need not be made again and again."""
    return Variant(shape)


def make_dict(*entries: Value) -> dict[str, Value]:
    return dict(zip(entries[::2], entries[1::2], strict=True)) if entries else {}


def make_map(*entries: Value) -> Map:
    made = Map()
    for at in range(0, len(entries), 2):
        set_entry(made, entries[at], entries[at + 1])
    return made


def get_entry(holder: Map, key: Value) -> Value:
    entry = holder.entries.get(freeze(key))
    return entry and entry[1]


def set_entry(holder: Map, key: Value, value: Value) -> None:
    frozen = freeze(key)
    holder.entries[frozen] = key if key is frozen else key_copy(key), value


def keys(holder: dict[str, Value] | Map | Set) -> list[Value]:
    if isinstance(holder, dict):
        return list(holder)
    entries = holder.entries.values()
    found = list(entries) if isinstance(holder, Set) else [key for key, _ in entries]
    # A key that is its own frozen form cannot be changed.
    return found if found == list(holder.entries) else list(map(key_copy, found))


def key_copy(key: Value) -> Value:
    """A key on its way into a Map or a Set, or out of one, so that nothing can change it there.

    A changed key would no longer match its frozen form, until a snapshot froze it anew. The key
    must have been frozen already, which proves that it does not hold itself.
    """
    kind = type(key)
    if kind in PLAIN:
        return key
    if kind is Struct and _cannot_change(key.fields):
        return Struct(key.shape, key.fields.copy())
    if kind is list and _cannot_change(key):
        return key.copy()
    if not _cannot_change([key]):
        # One that holds a function or a connection is no data, and cannot be copied.
        with suppress(SnapshotError):
            return clone(key)
    return key


def _cannot_change(values: list[Value]) -> bool:
    parts = values.copy()
    for part in parts:
        if type(part) is tuple or type(part) is Variant:
            parts += part.fields if isinstance(part, Variant) else part
        elif type(part) not in PLAIN:
            return False
    return True


def cast(value: Value, expected: Type, program: Program) -> Value:
    if conforms(value, expected, program):
        return value
    found = "null" if value is None else f"{type_name(value)} {show([value], None, 80)[1:-1]}"
    raise Failure("cast", f"cannot cast {found} to {spell(expected)}")


def unwrap(optional: Value) -> Value:
    if optional is None:
        raise Failure("panic", "expected a value, but found null")
    return optional


def unwrap_ok(result: Variant, machine: Machine) -> Value:
    if result.shape is not OK:
        raise Failure("panic", f"expected Ok, but found {show(result, machine, _QUOTED_LENGTH)}")
    return result.fields[0]


def rethrow(value: Struct) -> NoReturn:
    failure = Failure.from_value(value)
    failure.unwinding = True
    raise failure


def unreachable() -> NoReturn:
    raise Failure("internal", "the program reached a place that the compiler ruled out")
