"""Shortcuts that hold only for operands of certain types."""

from collections.abc import Callable

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate.shortcuts import FEW_TEXTS, Shortcut
from qoqivm.vm.translate.state import ANY_INT
from qoqivm.vm.translate.typed import (
    BOOL,
    FLOAT,
    INT,
    SCALARS,
    STRING,
    holds_nothing,
    is_exact,
    is_flat,
    is_plain,
)
from qoqivm.vm.translate.writer import Writer
from qoqivm.vm.types import Type
from qoqivm.vm.values import BUILT_IN_NAMES

_SHOWN = {
    INT: "str({a})",
    STRING: "{a}",
    FLOAT: "show_float({a})",
    BOOL: '"true" if {a} else "false"',
}
_CLASSES = {
    Type(name): kind.__name__ for kind, name in BUILT_IN_NAMES.items() if Type(name) in _SHOWN
}


def _show(writer: Writer, value: Type) -> Shortcut | None:
    image = writer.library.image
    if holds_nothing(value, image.program) and value.name not in image.shows:
        return Shortcut("{a}.shape.variant", type=STRING)
    return Shortcut(_SHOWN[value], type=STRING) if value in _SHOWN else None


def _equal(writer: Writer, left: Type, right: Type) -> Shortcut | None:
    library, shape = writer.library, writer.operands()[1].shape
    if shape is not None and right.name not in library.image.equalities:
        test = f"{{a}}.shape is {library.names.constant(shape)}"
        return Shortcut(test if left.name == right.name else f"type({{a}}) is Variant and {test}")
    if python := library.equality.between(left, right):
        return Shortcut(python)
    alike, general = "{a} == {b} if type({a}) is type({b})", "equal({a}, {b}, None)"
    if left in SCALARS or right in SCALARS:
        return Shortcut(f"{alike} else {general}")
    if library.image.equalities:
        return None
    return Shortcut(f"{alike} in PLAIN else {general}", raises=True)


def _order(_: Writer, left: Type, right: Type) -> Shortcut | None:
    general = "compare({a}, {b}, m)"
    if left != right or not is_plain(left):
        return None
    if is_flat(left) or left == FLOAT:
        tie = "0" if is_flat(left) else f"0 if {{a}} == {{b}} else {general}"
        return Shortcut(f"-1 if {{a}} < {{b}} else 1 if {{a}} > {{b}} else {tie}", span=(-1, 1))
    return Shortcut(general, span=(-1, 1), raises=True)


def _is_type(writer: Writer, _: Type) -> Shortcut | None:
    names, program = writer.library.names, writer.library.image.program
    tested = program.constants[writer.node.x]
    if tested in _CLASSES:
        return Shortcut(f"type({{a}}) is {_CLASSES[tested]}")
    declared = program.types.get(tested.name)
    if tested.args or not declared or declared.kind not in ("struct", "enum"):
        return None
    kind, name = "Struct" if declared.kind == "struct" else "Variant", names.constant(writer.node.x)
    return Shortcut(f"type({{a}}) is {kind} and {{a}}.shape.type_name == {name}.name")


def _cast(writer: Writer, value: Type) -> Shortcut | None:
    test = _is_type(writer, value)
    return test and Shortcut("{a}", unless=f"not ({test.gives})")


def _index_of(writer: Writer, items: Type, wanted: Type) -> Shortcut | None:
    if is_exact(items) and is_exact(wanted):
        return None  # the native lets Python search
    python = writer.library.equality.search(items, wanted)
    return Shortcut(python) if python else None


def _contains(writer: Writer, items: Type, wanted: Type) -> Shortcut | None:
    if is_exact(items) and is_exact(wanted):
        return Shortcut("{b} in {a}")
    index = _index_of(writer, items, wanted)
    return index and Shortcut(f"{index.gives} is not None")


def _sum(_: Writer, numbers: Type) -> Shortcut | None:
    exact = Shortcut("sum({a})", overflows="{r}.bit_length() > 63", span=ANY_INT)
    return exact if numbers.args == (INT,) else None


def _join(_: Writer, items: Type, __: Type) -> Shortcut | None:
    if items.args != (STRING,):
        return None
    too_long = "sum(map(len, {a})) + len({a}) * len({b}) > TEXT_LENGTH"
    unless = f"len({{a}}) > {FEW_TEXTS} and {too_long}"
    return Shortcut("{b}.join({a})", unless=unless, overflows="len({r}) > TEXT_LENGTH", type=STRING)


def _keys(_: Writer, holder: Type) -> Shortcut | None:
    if holder.name == "Dict":
        return Shortcut("[*{a}]")
    return Shortcut("[*{a}.entries]") if _has_flat_keys(holder) else None


def _entries(_: Writer, holder: Type) -> Shortcut | None:
    return Shortcut("[*{a}.entries.values()]") if _has_flat_keys(holder) else None


def _has_flat_keys(holder: Type) -> bool:
    return holder.name in ("Map", "Set") and is_flat(holder.args[0])


# By an opcode's name, or a native's. Each takes the writer, and the type of every operand.
BY_TYPE: dict[str, Callable[..., Shortcut | None]] = {
    op.SHOW.name: _show,
    op.EQUAL.name: _equal,
    op.IS_TYPE.name: _is_type,
    op.CAST.name: _cast,
    op.KEYS.name: _keys,
    "dict.keys": _keys,
    "map.entries": _entries,
    "arrays.join": _join,
    "core.toString": _show,
    "core.compare": _order,
    "arrays.indexOf": _index_of,
    "arrays.contains": _contains,
    "arrays.sum": _sum,
}
