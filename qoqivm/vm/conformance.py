"""Decide at run time whether a value has a type, for `is` and `as`.

Generics are erased, so a holder is judged by what it holds: `[]` is an array of anything.
"""

from __future__ import annotations

from collections.abc import Iterable

from qoqivm.vm import opcodes as op
from qoqivm.vm.program import Program
from qoqivm.vm.types import Type
from qoqivm.vm.values import Value, type_name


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
        elif name == "Fn":
            # A function's type is not in its content, so only its declaration can vouch for it.
            function = value.function
            declared = (*(parameter.type for parameter in function.parameters), function.result)
            if declared != expected.args:
                return False
        elif name == "Tuple" and len(value) != len(expected.args):
            return False
        elif expected.args and (id(value), expected) not in assumed:
            assumed.add((id(value), expected))
            pending += _parts(value, expected, program)
    return True


def may_be_misled(program: Program) -> bool:
    """Whether it tests for a holder that can be changed, and so be filled under another type."""
    tested = (
        program.constants[instruction[1]]
        for function in program.functions
        for instruction in function.code
        if instruction[0] in (op.CAST.number, op.IS_TYPE.number)
    )
    return any(map(_has_arguments, tested))


def _has_arguments(type_: Type) -> bool:
    if type_.name in ("Optional", "Tuple"):
        return any(map(_has_arguments, type_.args))
    return bool(type_.args)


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
