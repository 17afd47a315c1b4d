"""Arrays. What calls a user's function is in arrays.qi, and hands the keys that it made to here."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cmp_to_key, partial, reduce
from itertools import chain

from qoqivm.stdlib.checks import (
    fit_int,
    frozen_forms,
    paced,
    require_array_room,
    require_at_least,
    require_time,
    touch,
)
from qoqivm.stdlib.core import join_shown
from qoqivm.stdlib.registry import native
from qoqivm.vm.compare import compare, equal, own_method
from qoqivm.vm.comparisons import compared_keys
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import in_bounds, key_copy
from qoqivm.vm.snapshot.changes import LAST_TURN
from qoqivm.vm.values import DATE, DURATION, Closure, Map, Struct, Value

_ALWAYS_ORDERED = ({int}, {str}, {bool})
_FEW_KEYS = 100  # are sorted sooner than their `compare` is translated

native("arrays.len")(len)
native("arrays.isEmpty")(operator.not_)
native("arrays.copy")(list.copy)
native("arrays.clear", mutates=True)(list.clear)
native("arrays.join", takes_machine=True)(join_shown)


@native("arrays.push", takes_machine=True)
def push(machine: Machine, items: list[Value], item: Value) -> None:
    require_array_room(machine, len(items) + 1)
    touch(machine, items, -1)
    items.append(item)


@native("arrays.pop", takes_machine=True)
def pop(machine: Machine, items: list[Value]) -> Value:
    if not items:
        return None
    touch(machine, items, len(items) - 1)
    return items.pop()


@native("arrays.removeAt", takes_machine=True)
def remove_at(machine: Machine, items: list[Value], index: int) -> Value:
    touch(machine, items, (min(len(machine.touched or ()), LAST_TURN), in_bounds(items, index)))
    return items.pop(index)


@native("arrays.insertAt", takes_machine=True, mutates=True)
def insert_at(machine: Machine, items: list[Value], index: int, item: Value) -> None:
    if index != len(items):
        in_bounds(items, index)
    require_array_room(machine, len(items) + 1)
    items.insert(index, item)


@native("arrays.swap", takes_machine=True)
def swap(machine: Machine, items: list[Value], left: int, right: int) -> None:
    for index in (left, right):
        touch(machine, items, in_bounds(items, index))
    items[left], items[right] = items[right], items[left]


@native("arrays.first")
def first(items: list[Value]) -> Value:
    return items[0] if items else None


@native("arrays.last")
def last(items: list[Value]) -> Value:
    return items[-1] if items else None


@native("arrays.at")
def at(items: list[Value], index: int) -> Value:
    return items[index] if 0 <= index < len(items) else None


@native("arrays.indexOf", takes_machine=True)
def index_of(machine: Machine, items: list[Value], wanted: Value) -> int | None:
    if type(wanted) in (str, int):
        # Python's own search finds every match, but also takes `true` for 1.
        try:
            index = items.index(wanted)
        except ValueError:
            return None
        if type(items[index]) is type(wanted):
            return index
    for index, item in enumerate(paced(machine, items)):
        if equal(item, wanted, machine):
            return index
    return None


@native("arrays.contains", takes_machine=True)
def contains(machine: Machine, items: list[Value], wanted: Value) -> bool:
    return index_of(machine, items, wanted) is not None


@native("arrays.fill", takes_machine=True)
def fill(machine: Machine, count: int, value: Value) -> list[Value]:
    require_at_least(0, count, "the count")
    require_array_room(machine, count)
    return [value] * count


@native("arrays.flatten", takes_machine=True)
def flatten(machine: Machine, parts: list[list[Value]]) -> list[Value]:
    require_array_room(machine, sum(map(len, parts)))
    return list(chain.from_iterable(parts))


@native("arrays.concat", takes_machine=True)
def concat(machine: Machine, items: list[Value], others: list[Value]) -> list[Value]:
    require_array_room(machine, len(items) + len(others))
    return items + others


@native("arrays.reversed")
def backwards(items: list[Value] | str) -> list[Value] | str:
    return items[::-1]


@native("arrays.take")
def take(items: list[Value] | str, count: int) -> list[Value] | str:
    require_at_least(0, count, "the count")
    return items[:count]


@native("arrays.drop")
def drop(items: list[Value], count: int) -> list[Value]:
    require_at_least(0, count, "the count")
    return items[count:]


@native("arrays.chunks")
def chunks(items: list[Value], size: int) -> list[list[Value]]:
    require_at_least(1, size, "the size of a chunk")
    return [items[start : start + size] for start in range(0, len(items), size)]


@native("arrays.zip")
def pairs(left: list[Value], right: list[Value]) -> list[tuple[Value, Value]]:
    return list(zip(left, right, strict=False))


@native("arrays.floatSum")
def float_sum(numbers: list[float]) -> float:
    # Not sum(), which compensates for rounding: a total must be what `+` gives, on any daemon.
    return reduce(operator.add, numbers, 0.0)


@native("arrays.sum")
def total(numbers: list[Value]) -> Value:
    if numbers and type(numbers[0]) is float:
        return float_sum(numbers)
    whole = sum(numbers)  # of a `[Number]`, it may yet meet a Float
    return float_sum(numbers) if type(whole) is float else fit_int(whole, "the sum")


@native("arrays.unique", takes_machine=True)
def unique(machine: Machine, items: list[Value]) -> list[Value]:
    if (forms := frozen_forms(machine, items)) is items:
        return list(dict.fromkeys(items))
    firsts: dict[object, Value] = {}
    for frozen, item in zip(forms, items, strict=True):
        firsts.setdefault(frozen, item)
    return list(firsts.values())


@native("arrays.groupByKeys", takes_machine=True)
def group_by_keys(machine: Machine, items: list[Value], keys: list[Value]) -> Map:
    groups = Map()
    for frozen, key, item in zip(frozen_forms(machine, keys), keys, items, strict=True):
        if frozen not in groups.entries:
            groups.entries[frozen] = (key_copy(key), [])
        groups.entries[frozen][1].append(item)
    return groups


@native("arrays.tally", takes_machine=True)
def tally(machine: Machine, keys: list[Value]) -> Map:
    counts = Map()
    for frozen, key in zip(frozen_forms(machine, keys), keys, strict=True):
        first_key, count = counts.entries.get(frozen) or (key_copy(key), 0)
        counts.entries[frozen] = (first_key, count + 1)
    return counts


def _python_ranks(keys: list[Value]) -> list[Value] | None:
    """Stand-ins that Python orders as the language orders the keys, if there are such."""
    kinds = set(map(type, keys))
    if kinds in _ALWAYS_ORDERED or (kinds == {float} and not any(map(math.isnan, keys))):
        return keys
    if kinds == {Struct} and {key.shape for key in keys} in ({DURATION}, {DATE}):
        return [key.fields[0] for key in keys]
    if kinds == {tuple} and len(widths := set(map(len, keys))) == 1:
        columns = []
        for index in range(widths.pop()):
            column = [key[index] for key in keys]
            if type(column[0]) is tuple or (ranks := _python_ranks(column)) is None:
                return None
            columns.append(ranks)
        return list(zip(*columns, strict=True))
    return None


def _ranks(machine: Machine, keys: list[Value]) -> list[Value]:
    """For each key, something that Python's sort can compare."""
    if (ranks := _python_ranks(keys)) is not None:
        return ranks

    def order(left: Value, right: Value) -> int:
        require_time(machine)
        return compare(left, right, machine)

    return list(map(cmp_to_key(order), keys))


@native("arrays.sorted", takes_machine=True)
def sort_naturally(machine: Machine, items: list[Value]) -> list[Value]:
    if set(map(type, items)) in _ALWAYS_ORDERED:
        return sorted(items)
    return sort_by_keys(machine, items, items)


@native("arrays.sortByKeys", takes_machine=True)
def sort_by_keys(machine: Machine, items: list[Value], keys: list[Value]) -> list[Value]:
    method = len(keys) > _FEW_KEYS and own_method(machine.image.orders, *keys)
    if method and (harmless := machine.image.translator.harmless(method)):
        with suppress(Exception):  # it gave up: the whole way finds out why
            return _in_order(items, list(map(cmp_to_key(partial(harmless, machine, 0, ())), keys)))
    return _in_order(items, _ranks(machine, keys))


@native("arrays.sortByPart")
def sort_by_part(items: list[Value], before: Closure) -> list[Value] | None:
    """None unless all that `before` does is compare one part of two items with `<` or `>`."""
    compared = compared_keys(before.function, items)
    if compared is None or (ranks := _python_ranks(compared[0])) is None:
        return None
    return _in_order(items, ranks, descending=compared[1])


def _in_order(items: list[Value], ranks: list[Value], descending: bool = False) -> list[Value]:
    if ranks is items:
        return sorted(items, reverse=descending)
    # Python asks for the keys once each, in order, and before any comparison can change `items`.
    return sorted(items, key=partial(next, iter(ranks)), reverse=descending)


def _extreme(choose: Callable[..., Value]) -> Callable[[Machine, list[Value], list[Value]], Value]:
    def pick(machine: Machine, items: list[Value], keys: list[Value]) -> Value:
        if not items:
            return None
        ranks = _ranks(machine, keys)
        if ranks is items:
            return choose(items)
        return choose(zip(ranks, items.copy(), strict=True), key=operator.itemgetter(0))[1]

    return pick


native("arrays.leastByKeys", takes_machine=True)(_extreme(min))
native("arrays.mostByKeys", takes_machine=True)(_extreme(max))
