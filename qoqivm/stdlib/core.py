"""Printing, failing and ordering, for values of any type."""

from typing import NoReturn

from qoqivm.stdlib.checks import paced
from qoqivm.stdlib.registry import native
from qoqivm.vm.compare import compare, equal
from qoqivm.vm.conformance import foreign_part, spell
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room
from qoqivm.vm.show import show, show_by_parts
from qoqivm.vm.types import Type
from qoqivm.vm.values import BUILT_IN_NAMES, Value, type_name

_KNOWN_AT_A_GLANCE = {n: kind for kind, n in BUILT_IN_NAMES.items() if n not in ("Tuple", "Fn")}


@native("core.toString", takes_machine=True)
def to_string(machine: Machine, value: Value) -> str:
    return value if type(value) is str else show(value, machine)


def join_shown(machine: Machine, values: list[Value], separator: str) -> str:
    """The values as they print. Counted as it goes, since each may be as long as the limit."""
    kinds = set(map(type, values))
    if kinds == {int}:
        values, kinds = list(map(str, values)), {str}
    if kinds <= {str}:
        require_room(machine, sum(map(len, values)) + len(separator) * (len(values) - 1))
        return separator.join(values)
    parts = []
    length = -len(separator)
    limit = machine.limits.text_length
    for value in paced(machine, values.copy()):  # a user's `show` may change the array
        part = str(value) if type(value) is int else to_string(machine, value)
        length += len(part) + len(separator)
        if length > limit:
            require_room(machine, length)
        parts.append(part)
    return separator.join(parts)


@native("core.print", takes_machine=True)
def print_values(machine: Machine, values: list[Value]) -> None:
    machine.host.write(join_shown(machine, values, " "))


@native("core.println", takes_machine=True)
def print_line(machine: Machine, values: list[Value]) -> None:
    machine.host.write(join_shown(machine, values, " ") + "\n")


@native("core.panic", takes_machine=True)
def panic(machine: Machine, message: Value) -> NoReturn:
    raise Failure("panic", to_string(machine, message))


@native("core.compare", takes_machine=True)
def order(machine: Machine, left: Value, right: Value) -> int:
    return compare(left, right, machine)


@native("core.showByParts", takes_machine=True)
def show_without_impl(machine: Machine, value: Value) -> str:
    return show_by_parts(value, machine)


@native("core.equalByParts", takes_machine=True)
def equal_without_impl(machine: Machine, left: Value, right: Value) -> bool:
    return left.shape is right.shape and equal(left.fields, right.fields, machine)


@native("core.noOrder")
def order_without_impl(left: Value, _: Value) -> NoReturn:
    raise Failure("argument", f"the impl of Ordered for {type_name(left)} is not for these values")


@native("core.guard", takes_machine=True)
def guard(machine: Machine, value: Value, expected: Type, levels: int) -> Value:
    """Written by the compiler alone: see compiler/guards.py."""
    if levels == 1 and _KNOWN_AT_A_GLANCE.get(expected.name) is type(value):
        return value
    if found := foreign_part(value, expected, machine.image.program, levels):
        part, wanted = show([found[0]], None, 80)[1:-1], spell(found[1])
        reason = "what held it was given another type by `is` or `as`, and then changed"
        raise Failure("cast", f"expected {wanted}, but found {part}: {reason}")
    return value
