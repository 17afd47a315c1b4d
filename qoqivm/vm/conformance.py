"""Decide at run time whether a value has a type, for `is` and `as`, and for their guards.

Generics are erased, so a holder is judged by what it holds: `[]` is an array of anything.
"""

from collections.abc import Iterable

from qoqivm.vm import opcodes as op
from qoqivm.vm.compare import PLAIN
from qoqivm.vm.program import Program
from qoqivm.vm.types import Impl, Type
from qoqivm.vm.values import BUILT_IN_NAMES, Struct, Value, Variant, type_name

EVERY_LEVEL = 2**62
_ANY = Type("Any")
_COLLECTIONS = {"Array", "Dict", "Map", "Set"}
_NAMED = {*BUILT_IN_NAMES, Struct, Variant}
_BUILT_IN_DATA = set(BUILT_IN_NAMES.values()) - {"Fn", "Void"}


def conforms(value: Value, expected: Type, program: Program) -> bool:
    pending = [(value, expected)]
    assumed = set()
    while pending:
        value, expected = pending.pop()
        name = expected.name
        if name == "Optional":
            if value is not None:
                pending.append((value, expected.args[0]))
        elif name != (actual := type_name(value)):
            if name != "Any" and actual not in program.implementers.get(name, ()):
                return False
            if name in program.generic_impls and (impl := program.generic_impls[name].get(actual)):
                if not (targets := _targets(impl, expected)):
                    return False
                pending += ((value, target) for target in targets)
        elif name == "Fn":
            # A function's type is not in its content, so only its declaration can vouch for it.
            function = value.function
            declared = (*(parameter.type for parameter in function.parameters), function.result)
            if declared != expected.args:
                return False
        elif name == "Tuple" and len(value) != len(expected.args):
            return False
        elif _constrains(expected) and (id(value), expected) not in assumed:
            assumed.add((id(value), expected))
            pending += _parts(value, expected, program)
    return True


def _targets(impl: Impl, trait: Type) -> list[Type]:
    """The types that a value must all have to get this trait from the impl: none, if none can."""
    chosen: dict[str, Type] = {}
    pairs = [(impl.trait, trait)]
    for ours, theirs in pairs:
        if ours.name.startswith("$"):
            chosen.setdefault(ours.name, theirs)
        pairs += zip(ours.args, theirs.args, strict=False)
    args = tuple(chosen.get(f"${index}", _ANY) for index in range(impl.parameters))
    if impl.trait.bind(args) != trait:
        return []
    bounded = [(*args[:at], bound.bind(args), *args[at + 1 :]) for at, bound in impl.bounds]
    return [impl.target.bind(each) for each in (args, *bounded)]


def _constrains(holder: Type) -> bool:
    return any(argument != _ANY for argument in holder.args)


def foreign_part(
    value: Value, expected: Type, program: Program, levels: int
) -> tuple[Value, Type] | None:
    """What lies within the first `levels` of a value and is not of its type, and that type.

    A few levels are what a pattern reads, which is never the items of a collection on its way.
    """
    root, every, level = value, levels == EVERY_LEVEL, [(value, expected)]
    assumed = set()
    while level:
        levels, inner = levels - 1, list[tuple[Value, Type]]()
        for value, whole in level:
            expected = whole.args[0] if whole.name == "Optional" else whole
            if value is None and expected is not whole:
                continue
            if _is_foreign(value, expected, program):
                return value, whole
            holds = type(value) not in PLAIN and _is_data(expected.name, program)
            holds &= every or value is root or expected.name not in _COLLECTIONS
            if levels and holds and (id(value), expected) not in assumed:
                assumed.add((id(value), expected))
                inner += _parts(value, expected, program)
        level = inner
    return None


def _is_foreign(value: Value, expected: Type, program: Program) -> bool:
    """Judged by its outside alone. The library's traits and native types are not judged."""
    name = expected.name
    actual = type_name(value) if type(value) in _NAMED else None
    if name == "Float" and actual == "Int":
        return bool(value)  # the sum of no Floats is the Int 0, until its caller converts it
    if name == actual == "Tuple":
        return len(value) != len(expected.args)
    if name == "Fn":
        return actual != name or len(value.function.parameters) != len(expected.args) - 1
    if name in program.implementers and not name.startswith("std."):
        return actual not in program.implementers[name]
    return name != actual and _is_data(name, program)


def _is_data(name: str, program: Program) -> bool:
    declaration = program.types.get(name)
    return declaration.kind in ("struct", "enum") if declaration else name in _BUILT_IN_DATA


def may_be_misled(program: Program) -> bool:
    """Whether it tests for a holder that can be changed, and so be filled under another type."""
    tested = (
        program.constants[instruction[1]]
        for function in program.functions
        for instruction in function.code
        if instruction[0] in (op.CAST.number, op.IS_TYPE.number)
    )
    return any(_is_judged_by_content(type_, program) for type_ in tested)


def _is_judged_by_content(type_: Type, program: Program) -> bool:
    if type_.name in ("Optional", "Tuple"):
        return any(_is_judged_by_content(part, program) for part in type_.args)
    return bool(type_.args or program.generic_impls.get(type_.name))


def _parts(value: Value, holder: Type, program: Program) -> Iterable[tuple[Value, Type]]:
    match holder.name:
        case "Array":
            return ((item, holder.args[0]) for item in value)
        case "Dict":
            return ((item, holder.args[0]) for item in value.values())
        case "Set":
            return ((item, holder.args[0]) for item in value.entries.values())
        case "Map":
            entries = value.entries.values()
            return (part for entry in entries for part in zip(entry, holder.args, strict=True))
        case "Tuple":
            return zip(value, holder.args, strict=True)
    declaration = program.types[holder.name]
    cases = (case.fields for case in declaration.cases if case.name == value.shape.variant)
    types = (field.type.bind(holder.args) for field in next(cases, declaration.fields))
    return zip(value.fields, types, strict=False)  # a native struct declares none of its fields


def spell(expected: Type) -> str:
    """The type as a program would write it."""
    args = [spell(arg) for arg in expected.args]
    match expected.name:
        case "Optional":
            return f"{args[0]}?"
        case "Array":
            return f"[{args[0]}]"
        case "Tuple":
            return f"({', '.join(args)})"
        case "Fn":
            return f"fn({', '.join(args[:-1])}) -> {args[-1]}"
    name = expected.name.rpartition(".")[2]
    return f"{name}<{', '.join(args)}>" if args else name
