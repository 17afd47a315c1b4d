"""Say why a declared type cannot be what a handler's annotation asks for, where that is plain."""

import dataclasses
from collections.abc import Iterable, Sequence, Set
from datetime import date, datetime, timedelta
from enum import Enum
from typing import Any, get_args

from qoqivm.queues.filling import MAPPINGS, member_of
from qoqivm.queues.hints import (
    choices_of,
    class_of,
    field_hint,
    fields_of,
    is_dataclass,
    may_be_none,
)
from qoqivm.queues.naming import paired
from qoqivm.vm.conformance import spell
from qoqivm.vm.program import Program
from qoqivm.vm.types import Declaration, Type
from qoqivm.vm.values import DATE, DURATION

# The Python classes that can hold each declared type. One that is not listed here takes any.
_HOLDERS: dict[str, tuple[type, ...]] = {
    "Int": (int, float),
    "Float": (float,),
    "Bool": (bool,),
    "String": (str,),
    "Array": (list, tuple, Sequence),
    "Tuple": (tuple, list, Sequence),
    "Set": (set, frozenset, list, Set, Sequence),
    "Dict": MAPPINGS,
    "Map": (*MAPPINGS, list),
    DURATION.type_name: (timedelta, str),
    DATE.type_name: (datetime, date, str),
}
_KNOWN = [holder for holders in _HOLDERS.values() for holder in holders]
_DEPTH = 8  # to which types are compared, since they may hold themselves


def misfit(declared: Type, annotation: Any, program: Program, depth: int = 0) -> str | None:
    """Raises Unreadable."""
    choices = choices_of(annotation)
    if len(choices) != 1 or choices[0] in (Any, object) or depth > _DEPTH:
        return None
    if declared.name == "Optional":
        if not may_be_none(annotation):
            return f"{spell(declared)} may be null, so annotate it with `| None`"
        declared = declared.args[0]
    kind, declaration = class_of(choices[0]), program.types.get(declared.name)
    parts: Iterable[tuple[Type, Any]] = ()
    if declared.name in _HOLDERS:
        if is_dataclass(kind) or (kind in _KNOWN and kind not in _HOLDERS[declared.name]):
            return f"{spell(declared)} does not fit {kind.__name__}"
        parts = _items(declared, kind, get_args(choices[0]))
    elif declaration and declaration.kind == "struct":
        if is_dataclass(kind):
            return _fields_misfit(declared, declaration, choices[0], program, depth)
        if kind in _KNOWN and kind not in MAPPINGS:
            return f"{spell(declared)} does not fit {kind.__name__}"
    elif declaration and isinstance(kind, type) and issubclass(kind, Enum):
        for case in declaration.cases:
            if case.fields or member_of(kind, case.name) is None:
                return f"{kind.__name__} has no member that can be {spell(declared)}.{case.name}"
    return next(filter(None, (misfit(*part, program, depth + 1) for part in parts)), None)


def _items(declared: Type, kind: Any, inner: tuple[Any, ...]) -> Iterable[tuple[Type, Any]]:
    """The types that a collection holds, each with its annotation."""
    if declared.name == "Dict":
        return zip(declared.args, inner[1:], strict=False)
    is_pairs = declared.name == "Map" and kind is list
    if is_pairs or kind not in _KNOWN:
        return ()
    return zip(declared.args, (each for each in inner if each is not ...), strict=False)


def _fields_misfit(
    declared: Type, declaration: Declaration, annotation: Any, program: Program, depth: int
) -> str | None:
    types = {field.name: field.type.bind(declared.args) for field in declaration.fields}
    kind = class_of(annotation)
    given = {own: types[name] for name, own in paired(tuple(types), fields_of(kind)).items()}
    for field in dataclasses.fields(kind):
        needed = field.default is field.default_factory is dataclasses.MISSING
        if field.init and field.name in given:
            hint = field_hint(annotation, field.name)
            if why := misfit(given[field.name], hint, program, depth + 1):
                return f"field '{field.name}': {why}"
        elif field.init and needed:
            return f"{spell(declared)} has no field '{field.name}'"
    return None
