"""Whether data of one version fits the types of another, and how it is made to.

Data fits if nothing of it would be lost and nothing is missing: a new variant is fine, and so is
a new field with a default.
"""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from qoqivm.sched.move.stay import Stays
from qoqivm.vm.conformance import spell
from qoqivm.vm.program import Program, Step
from qoqivm.vm.types import Declaration, Field, Type
from qoqivm.vm.values import INBOX, Shape, shape


class Reshaping(Struct):
    shape: Shape
    sources: list[int | Field]  # for each field: where it was, or the new field to be filled


def declared_at(program: Program, name: str) -> tuple[str, int]:
    """The file and line that declare a type, found for a message only."""
    module, _, short = name.rpartition(".")
    file = f"{module.replace('.', '/')}.qi" if module else program.entry
    source = program.sources.get(file, "")
    found = re.search(rf"\b(struct|enum)\s+{re.escape(short)}\b", source)
    return file, source.count("\n", 0, found.start()) + 1 if found else 1


def shapes_of(name: str, declaration: Declaration) -> dict[Shape, tuple[Field, ...]]:
    layouts: list[tuple[str | None, tuple[Field, ...]]] = [
        (case.name, case.fields) for case in declaration.cases
    ]
    if declaration.kind == "struct":
        layouts.append((None, declaration.fields))
    return {shape(name, v, tuple(f.name for f in fields)): fields for v, fields in layouts}


def reshaping(
    held: Shape, old: Program, new: Program, renamed: dict[str, str] | None = None
) -> Reshaping | None:
    """None if such values can stay as they are. Raises Stays if they do not fit."""
    renamed = renamed or {}
    name = renamed.get(held.type_name, held.type_name)
    declaration = old.types.get(held.type_name)
    fields = shapes_of(held.type_name, declaration).get(held) if declaration else None
    if fields is None or (name not in new.types and name.startswith("std.")):
        return None  # the scheduler's own, or the library's and out of the new code's reach
    what = f"'{name}.{held.variant}'" if held.variant else f"'{name}'"
    layouts = shapes_of(name, new.types[name]) if name in new.types else {}
    target = next((each for each in layouts if each.variant == held.variant), None)
    if target is None:
        at = declared_at(new if layouts else old, name)
        raise Stays(*at, f"it holds a {what}, which is no longer declared")

    def refuse(problem: str) -> Stays:
        return Stays(*declared_at(new, name), f"it holds a {what}, {problem}")

    if lost := [field for field in held.fields if field not in target.fields]:
        raise refuse(f"whose field '{lost[0]}' is gone")
    sources: list[int | Field] = []
    for field in layouts[target]:
        if field.name in held.fields:
            sources.append(index := held.fields.index(field.name))
            if (was := _rename(fields[index].type, renamed)) != field.type:
                change = f"was {spell(was)} and is now {spell(field.type)}"
                raise refuse(f"whose field '{field.name}' {change}")
        elif field.default is not None or field.type.name == INBOX.type_name:
            sources.append(field)
        else:
            raise refuse(f"whose new field '{field.name}' has no default")
    return None if target is held else Reshaping(target, sources)


def _rename(type: Type, renamed: dict[str, str]) -> Type:
    return Type(renamed.get(type.name, type.name), tuple(_rename(a, renamed) for a in type.args))


def declared_within(types: Iterable[Type], program: Program) -> Iterator[tuple[str, Declaration]]:
    """Every declaration that a value of one of these types may be made of."""
    pending, seen = list(types), set()
    while pending:
        type = pending.pop()
        if type.name != "std.flow.Instance":  # it holds only a name
            pending += type.args
        if type.name in program.types and type.name not in seen:
            seen.add(type.name)
            yield type.name, (declaration := program.types[type.name])
            layouts = shapes_of(type.name, declaration).values()
            pending += (field.type for fields in layouts for field in fields)


def reshapings(types: Iterable[Type], old: Program, new: Program) -> list[Reshaping]:
    """For any value of these types, since which are held is not known. Raises Stays."""
    declared = declared_within(types, old)
    found = (reshaping(held, old, new) for each in declared for held in shapes_of(*each))
    return [each for each in found if each is not None]


def signature(step: Step) -> list[Type]:
    return [*(parameter.type for parameter in step.parameters), step.result]


def same_step(old: Program, new: Program, name: str) -> bool:
    """Whether the new version's body can take the old one's arguments, and answer for it."""
    if name not in new.steps or signature(old.steps[name]) != signature(new.steps[name]):
        return False
    return all(
        type in new.types and _layout(type, declaration) == _layout(type, new.types[type])
        for type, declaration in declared_within(signature(old.steps[name]), old)
    )


def _layout(name: str, declaration: Declaration) -> dict[Shape, list[Type]]:
    layouts = shapes_of(name, declaration).items()
    return {each: [field.type for field in fields] for each, fields in layouts}


def renamings(was: Type, now: Type, old: Program, new: Program) -> dict[str, str] | None:
    """Under which new names the types in `was` are those in `now`, if they are."""
    renamed: dict[str, str] = {}
    pending = [(was, now)]
    while pending:
        one, other = pending.pop()
        if len(one.args) != len(other.args):
            return None
        pending += zip(one.args, other.args, strict=True)
        if one.name not in old.types or one.name.startswith("std.") or other.name not in new.types:
            if one.name != other.name:
                return None
        elif one.name not in renamed:
            renamed[one.name] = other.name
            layouts = shapes_of(other.name, new.types[other.name]).items()
            types = {(each.variant, f.name): f.type for each, fields in layouts for f in fields}
            for each, fields in shapes_of(one.name, old.types[one.name]).items():
                keys = [(each.variant, field.name) for field in fields]
                pending += [
                    (f.type, types[k]) for f, k in zip(fields, keys, strict=True) if k in types
                ]
        elif renamed[one.name] != other.name:
            return None
    return renamed
