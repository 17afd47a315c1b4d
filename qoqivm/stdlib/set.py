"""`Set`. Of two equal items it keeps the one that came first."""

from qoqivm.stdlib.checks import frozen_forms, require_array_room, touch
from qoqivm.stdlib.registry import native
from qoqivm.vm.compare import freeze
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import key_copy
from qoqivm.vm.values import Set, Value


@native("set.empty")
def empty() -> Set:
    return Set()


@native("set.of", takes_machine=True)
def of(machine: Machine, items: list[Value]) -> Set:
    if (forms := frozen_forms(machine, items)) is items:
        return Set({item: item for item in items})
    made = Set()
    for frozen, item in zip(forms, items, strict=True):
        if frozen not in made.entries:
            made.entries[frozen] = key_copy(item)
    return made


@native("set.add", takes_machine=True)
def add(machine: Machine, members: Set, item: Value) -> bool:
    frozen = freeze(item)
    if frozen in members.entries:
        return False
    require_array_room(machine, len(members.entries) + 1)
    touch(machine, members, frozen)
    members.entries[frozen] = key_copy(item)
    return True


@native("set.remove", takes_machine=True)
def remove(machine: Machine, members: Set, item: Value) -> bool:
    frozen = freeze(item)
    if frozen not in members.entries:
        return False
    touch(machine, members, frozen)
    del members.entries[frozen]
    return True


@native("set.union", takes_machine=True)
def union(machine: Machine, left: Set, right: Set) -> Set:
    entries = {**left.entries, **right.entries, **left.entries}
    require_array_room(machine, len(entries))
    return Set(entries)


@native("set.intersection")
def intersection(left: Set, right: Set) -> Set:
    return Set({key: item for key, item in left.entries.items() if key in right.entries})


@native("set.difference")
def difference(left: Set, right: Set) -> Set:
    return Set({key: item for key, item in left.entries.items() if key not in right.entries})
