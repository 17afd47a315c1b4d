"""`Dict`, which is Python's own dict."""

import operator

from qoqivm.stdlib.checks import touch
from qoqivm.stdlib.registry import native
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import keys
from qoqivm.vm.values import Value

native("dict.len")(len)
native("dict.keys")(keys)
native("dict.has")(operator.contains)
native("dict.getOr")(dict.get)
native("dict.held")(operator.getitem)


@native("dict.empty")
def empty() -> dict[str, Value]:
    return {}


@native("dict.of")
def of(pairs: list[tuple[str, Value]]) -> dict[str, Value]:
    return dict(pairs)


@native("dict.remove", takes_machine=True)
def remove(machine: Machine, table: dict[str, Value], key: str) -> Value:
    if key in table:
        touch(machine, table, key)
    return table.pop(key, None)


@native("dict.clear", mutates=True)
def clear(table: dict[str, Value]) -> None:
    table.clear()


@native("dict.values")
def values(table: dict[str, Value]) -> list[Value]:
    return list(table.values())


@native("dict.entries")
def entries(table: dict[str, Value]) -> list[tuple[str, Value]]:
    return list(table.items())


@native("dict.copy")
def copy(table: dict[str, Value]) -> dict[str, Value]:
    return table.copy()
