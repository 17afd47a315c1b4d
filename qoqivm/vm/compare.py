"""Equality, order and keys, all by content.

Each works at any depth without recursion, and ends on values that hold themselves. A Bool never
equals a number, though Python's does.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from qoqivm.vm.failure import Failure
from qoqivm.vm.program import Function
from qoqivm.vm.values import Closure, Map, Set, Struct, Value, Variant, type_name

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

PLAIN = frozenset({int, float, str, bool, type(None)})
_NUMBERS = frozenset({int, float})
_EXACT = frozenset({int, str})
ORDERED = _NUMBERS | _EXACT
# A key's parts are counted each time they are reached, so a small value that shares can be vast.
_KEY_PARTS = 16_000_000
# Maps inside the values of Maps inside a key: the one nesting that a frozen form keeps.
_KEY_MAP_DEPTH = 32
TRUE = sentinel("TRUE")
FALSE = sentinel("FALSE")
_NAN = sentinel("_NAN")
END = sentinel("END")

_Pairs = Iterator[tuple[Value, Value]]


def equal(left: Value, right: Value, machine: Machine | None) -> bool:
    """With a machine, a type's own `equals` decides for its values, wherever they are held."""
    kind = type(left)
    if kind is type(right):
        if kind in PLAIN:
            return left == right  # type: ignore[no-any-return]
        ours, theirs = left, right
        if kind is Variant or kind is Struct:
            name = left.shape.type_name
            if machine and (method := machine.image.equalities.get(name)):
                return name == right.shape.type_name and bool(_ask(machine, method, left, right))
            if left.shape is not right.shape:
                return False
            ours, theirs, kind = left.fields, right.fields, tuple
        if kind is tuple or kind is list:
            if len(ours) != len(theirs):
                return False
            # Most values are flat, or differ before their first holder.
            for at, part in enumerate(ours):
                if type(part) not in PLAIN or type(part) is not type(theirs[at]):
                    break
                if part != theirs[at]:
                    return False
            else:
                return True
    return _equal_in_depth(left, right, machine)


def _equal_in_depth(left: Value, right: Value, machine: Machine | None) -> bool:
    methods = machine.image.equalities if machine else None
    pairs: _Pairs | None = iter(((left, right),))
    outer = []
    assumed = set()  # pairs whose parts are being compared: met again, they add nothing
    while pairs is not None:
        for left, right in pairs:
            kind = type(left)
            if kind is not type(right):
                if not (kind in _NUMBERS and type(right) in _NUMBERS and left == right):
                    return False
            elif kind in PLAIN:
                if left != right:
                    return False
            elif machine and methods and (method := own_method(methods, left, right)):
                if not _ask(machine, method, left, right):
                    return False
            elif (ids := (id(left), id(right))) not in assumed:
                assumed.add(ids)
                outer.append(pairs)
                pairs = _matched_parts(left, right)
                break
        else:
            if not outer:
                return True
            pairs = outer.pop()
    return False


def _ask(machine: Machine, method: Function, left: Value, right: Value) -> Value:
    """`machine.call` for two arguments, in half the time."""
    try:
        return machine.image.harmless[method](machine, 0, (), left, right)
    except Exception:
        return machine.call(method, (left, right))


def own_method(methods: dict[str, Function], first: Value, *others: Value) -> Function | None:
    """The method of these values' type, if they have one type and it is a declared one."""
    kind = type(first)
    if kind is not Struct and kind is not Variant:
        return None
    name = first.shape.type_name
    for other in others:
        if type(other) is not kind or other.shape.type_name != name:
            return None
    return methods.get(name)


def _matched_parts(left: Value, right: Value) -> _Pairs | None:
    """What must be equal for two values of one kind to be, or None if they differ already."""
    kind = type(left)
    if kind is Struct or kind is Variant:
        return zip(left.fields, right.fields) if left.shape is right.shape else None  # noqa: B905
    if kind is list or kind is tuple:
        return zip(left, right) if len(left) == len(right) else None  # noqa: B905
    # These are listed at once, because an `equals` method may add a key meanwhile.
    if kind is dict:
        if left.keys() != right.keys():
            return None
        return iter([(left[key], right[key]) for key in left])
    if kind is Map or kind is Set:
        ours, theirs = left.entries, right.entries
        if ours.keys() != theirs.keys():
            return None
        return iter([(ours[key][1], theirs[key][1]) for key in (ours if kind is Map else ())])
    if kind is Closure and left.function is right.function:
        return zip(left.captured, right.captured, strict=True)
    return iter(()) if left is right else None


def compare(left: Value, right: Value, machine: Machine) -> int:
    """-1, 0 or 1. Tuples and arrays go by their first difference, and NaN comes last."""
    kind = type(left)
    if kind is Struct and type(right) is Struct and left.shape is right.shape:
        if method := machine.image.orders.get(left.shape.type_name):
            order = _ask(machine, method, left, right)
            return -1 if order < 0 else 1 if order > 0 else 0
    elif kind is tuple and type(right) is tuple and left and right:
        # As a rule the first items decide, as in a heap of (cost, node).
        first, other = left[0], right[0]
        if type(first) in ORDERED and type(first) is type(other):
            if first < other:
                return -1
            if first > other:
                return 1
    if kind is list or kind is tuple:
        return _compare_in_depth(left, right, machine)
    return _compare_whole(left, right, machine)


def _compare_in_depth(left: Value, right: Value, machine: Machine) -> int:
    if type(left) is type(right) is tuple and _are_alike(left, right):
        return -1 if left < right else 1 if left > right else 0
    pending: list[_Pairs] = []
    entered = set()
    while True:
        kind = type(left)
        if kind is type(right) and (kind is list or kind is tuple):
            if (ids := (id(left), id(right))) not in entered:
                entered.add(ids)
                pending += iter([(len(left), len(right))]), zip(left, right, strict=False)
        elif order := _compare_whole(left, right, machine):
            return order
        while pending and (pair := next(pending[-1], None)) is None:
            pending.pop()
        if not pending or pair is None:
            return 0
        left, right = pair


def _are_alike(left: Sequence[Value], right: Sequence[Value]) -> bool:
    """Whether Python's own order is right: both hold Ints and Strings, in the same places."""
    kinds = list(map(type, left))
    return _EXACT.issuperset(kinds) and kinds == list(map(type, right))


def _compare_whole(left: Value, right: Value, machine: Machine) -> int:
    kind = type(left)
    if kind in _NUMBERS and type(right) in _NUMBERS:
        if left != left or right != right:
            left, right = left != left, right != right
    elif kind is not type(right) or (kind is not str and kind is not bool):
        method = own_method(machine.image.orders, left, right)
        if not method:
            names = " and ".join(dict.fromkeys((type_name(left), type_name(right))))
            raise Failure("argument", f"values of type {names} have no order")
        left, right = _ask(machine, method, left, right), 0
    return -1 if left < right else 1 if left > right else 0


def freeze(key: Value) -> object:
    """A hashable form, which two keys share when their content is the same.

    A number, a String and a tuple of those are their own, and a variant that holds nothing is its
    shape. Any other holder becomes one flat tuple, as Python hashes a nested one by recursion.
    """
    kind = type(key)
    if kind is int or kind is str:
        return key
    if kind is tuple or kind is Variant or kind is Struct:
        for part in key if kind is tuple else key.fields:
            if type(part) not in ORDERED or part != part:
                break
        else:
            return key if kind is tuple else (key.shape, *key.fields) if key.fields else key.shape
    elif kind is list and _EXACT.issuperset(map(type, key)):
        return (list, *key)
    elif kind in PLAIN:
        return _freeze_plain(key)
    return _flatten(key, 0)[:-1]


def _freeze_plain(key: Value) -> object:
    return TRUE if key is True else FALSE if key is False else key if key == key else _NAN


def _flatten(key: Value, map_depth: int) -> tuple[object, ...]:
    tokens: list[object] = []
    parts: Iterator[Value] = iter([key])
    outer: dict[int, Iterator[Value]] = {}  # by the id of each open value: what follows it
    while True:
        for part in parts:
            kind = type(part)
            if kind in PLAIN or (kind is Variant and not part.fields):
                tokens.append(part if kind in _EXACT else freeze(part))
                continue
            if id(part) in outer or map_depth > _KEY_MAP_DEPTH:
                raise Failure("argument", "a key cannot hold itself, or Maps nested this deep")
            if len(tokens) > _KEY_PARTS:
                raise Failure("size", f"a key has more parts than the limit of {_KEY_PARTS:,}")
            outer[id(part)] = parts
            mark, parts = _key_parts(part, map_depth)
            tokens.append(mark)
            break
        else:
            if not outer:
                return tuple(tokens)
            _, parts = outer.popitem()
            tokens.append(END)


def _key_parts(holder: Value, map_depth: int) -> tuple[object, Iterator[Value]]:
    """What marks a holder in a frozen form, and the values that follow the mark."""
    kind = type(holder)
    if kind is list or kind is tuple:
        return kind, iter(holder)
    if kind is Struct or kind is Variant:
        return holder.shape, iter(holder.fields)
    if kind is dict:
        return dict, (part for key in sorted(holder) for part in (key, holder[key]))
    if kind is Set:
        return frozenset(holder.entries), iter(())
    if kind is Map:
        pairs = holder.entries.items()
        entries = frozenset((key, _flatten(value, map_depth + 1)) for key, (_, value) in pairs)
        return (Map, entries), iter(())
    if kind is Closure:
        return holder.function, iter(holder.captured)
    return holder, iter(())
