"""JSON for programs, by the same rules as the JSON that comes in and goes out over HTTP."""

from collections.abc import Iterator
from typing import Any

import msgspec

from qoqivm.stdlib.checks import fit_text, library_error, require_array_room
from qoqivm.stdlib.registry import native
from qoqivm.vm import json
from qoqivm.vm.collector import collector_paused
from qoqivm.vm.failure import Failure
from qoqivm.vm.json.containers import make_json
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room
from qoqivm.vm.types import Type
from qoqivm.vm.values import Struct, Value, Variant, ok, shape

_JSON = Type("std.json.Json")
_READING = shape("std.json.Reading", None, ("parts",))
_WIDEST_INDENT = 16


@native("json.parse", takes_machine=True)
def parse(machine: Machine, text: str) -> Variant:
    return decode(machine, text, _JSON)


@native("json.begin", takes_machine=True)
def begin(machine: Machine, text: str) -> Struct:
    """The loop over it never suspends, so what a Reading holds is never in a snapshot."""
    return Struct(_READING, [_parse_in_parts(machine, text)])


@native("json.advance")
def advance(reading: Struct) -> Variant | None:
    outcome: Variant | None = next(reading.fields[0])
    return outcome


def _parse_in_parts(machine: Machine, text: str) -> Iterator[Variant | None]:
    try:
        with collector_paused():
            root = [_read_text(machine, text)]
        yield None
        yield from make_json(root)
    except json.Mismatch:
        yield parse(machine, text)  # which says where and why
    else:
        yield ok(root[0])


@native("json.decode", takes_machine=True)
def decode(machine: Machine, text: str, wanted: Type) -> Variant:
    program, kind = machine.image.program, "syntax"

    def default(index: int) -> Value:
        return machine.call(program.functions[index], [])

    try:
        with collector_paused():
            plain, kind = _read_text(machine, text), "type"
            return ok(json.from_plain(plain, wanted, program, default, skip_unknown=True))
    except json.Mismatch as refusal:
        return library_error("json", kind, str(refusal))


def _read_text(machine: Machine, text: str) -> Any:
    plain = json.parse(text)
    if len(text) > 2 * machine.limits.array_items:
        require_array_room(machine, _longest_array(plain))
    return plain


@native("json.from", takes_machine=True)
def from_value(machine: Machine, value: Value) -> Value:
    return parse(machine, encode(machine, value)).fields[0]


@native("json.encode", takes_machine=True)
def encode(machine: Machine, value: Value) -> str:
    with collector_paused():
        return fit_text(machine, json.dumps(_plain(value)).decode())


@native("json.pretty", takes_machine=True)
def pretty(machine: Machine, value: Value, indent: int) -> str:
    if not 1 <= indent <= _WIDEST_INDENT:
        raise Failure("argument", f"the indent must be from 1 to {_WIDEST_INDENT}, not {indent}")
    plain = _plain(value)
    compact = fit_text(machine, json.dumps(plain).decode())
    # Deep nesting multiplies the size, so the indentation is counted before it is made.
    levels = sum(depth * sum(map(len, level)) for depth, level in enumerate(_levels(plain), 1))
    require_room(machine, len(compact) + indent * levels)
    return fit_text(machine, msgspec.json.format(compact, indent=indent))


def _plain(value: Value) -> Any:
    try:
        return json.to_plain(value)
    except json.Mismatch as refusal:
        raise Failure("argument", f"the value cannot be written as JSON: {refusal}") from None


def _levels(plain: Any) -> list[list[Any]]:
    """The arrays and objects at each depth, outermost first."""
    levels = []
    level: list[Any] = [[plain]]
    while level := [
        item
        for holder in level
        for item in (holder.values() if isinstance(holder, dict) else holder)
        if isinstance(item, list | dict)
    ]:
        levels.append(level)
    return levels


def _longest_array(plain: Any) -> int:
    return max((len(holder) for level in _levels(plain) for holder in level), default=0)
