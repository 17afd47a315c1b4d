"""`Map`, and what a `Set` has in common with it: entries under the frozen forms of their keys."""

from qoqivm.stdlib.checks import paced, touch
from qoqivm.stdlib.registry import native
from qoqivm.vm.compare import freeze
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import key_copy
from qoqivm.vm.values import Map, Set, Value


@native("map.empty")
def empty() -> Map:
    return Map()


@native("map.of", takes_machine=True)
def of(machine: Machine, pairs: list[tuple[Value, Value]]) -> Map:
    return Map({freeze(key): (key_copy(key), value) for key, value in paced(machine, pairs)})


@native("map.getOr")
def get_or(table: Map, key: Value, fallback: Value) -> Value:
    entry = table.entries.get(freeze(key))
    return fallback if entry is None else entry[1]


@native("map.held")
def held(table: Map, key: Value) -> Value:
    return table.entries[freeze(key)][1]


@native("map.has")
def has(table: Map | Set, key: Value) -> bool:
    return freeze(key) in table.entries


@native("map.remove", takes_machine=True)
def remove(machine: Machine, table: Map, key: Value) -> Value:
    frozen = freeze(key)
    if frozen not in table.entries:
        return None
    touch(machine, table, frozen)
    return table.entries.pop(frozen)[1]


@native("map.clear", mutates=True)
def clear(table: Map | Set) -> None:
    table.entries.clear()


@native("map.len")
def size(table: Map | Set) -> int:
    return len(table.entries)


@native("map.values")
def values(table: Map) -> list[Value]:
    return [value for _, value in table.entries.values()]


@native("map.entries")
def entries(table: Map) -> list[tuple[Value, Value]]:
    # A key that is its own frozen form cannot be changed.
    pairs = table.entries.items()
    return [pair if pair[0] == frozen else (key_copy(pair[0]), pair[1]) for frozen, pair in pairs]


@native("map.copy")
def copy(table: Map | Set) -> Map | Set:
    return type(table)(table.entries.copy())
