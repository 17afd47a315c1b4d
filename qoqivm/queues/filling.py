"""Make a handler's arguments what their annotations ask for, and say if that cannot be done."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, timedelta
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from qoqivm.vm.conformance import spell
from qoqivm.vm.dates import parse_date, to_datetime
from qoqivm.vm.durations import parse_duration
from qoqivm.vm.program import Program
from qoqivm.vm.types import Type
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
    "Dict": (dict, Mapping),
    "Map": (dict, list, Mapping),
    DURATION.type_name: (timedelta, str),
    DATE.type_name: (datetime, date, str),
}
_KNOWN = {holder for holders in _HOLDERS.values() for holder in holders}


def _choices(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


@cache
def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}


def fill(plain: Any, annotation: Any) -> Any:
    """`plain` is a value's JSON form. An annotation that means nothing here leaves it as it is."""
    if plain is None or annotation in (int, str, bool, Any):
        return plain
    choices = [choice for choice in _choices(annotation) if choice is not NoneType]
    if len(choices) > 1:
        return _fill_variant(plain, choices)
    kind, inner = get_origin(choices[0]) or choices[0], get_args(choices[0])
    if not isinstance(kind, type):
        return plain
    if dataclasses.is_dataclass(kind):
        fields = _fields(kind)
        return kind(**{name: fill(plain[name], fields[name]) for name in fields if name in plain})
    if issubclass(kind, Enum):
        spelled = {member.name.replace("_", "").lower(): member for member in kind}
        return spelled.get(str(plain).lower()) or kind(plain)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(plain)
    return _fill_builtin(plain, kind, inner)


def _fill_builtin(plain: Any, kind: type, inner: tuple[Any, ...]) -> Any:
    if kind is float:
        return float(plain)
    if kind is timedelta:
        return timedelta(milliseconds=parse_duration(plain))
    if kind in (datetime, date):
        moment = to_datetime(*parse_date(plain))
        return moment if kind is datetime else moment.date()
    if kind in (dict, Mapping):
        keys, values = inner or (Any, Any)
        pairs = plain.items() if isinstance(plain, dict) else plain
        return {fill(key, keys): fill(value, values) for key, value in pairs}
    if kind is tuple and inner and inner[-1] is not ...:
        return tuple(fill(item, each) for item, each in zip(plain, inner, strict=True))
    if kind in (list, tuple, set, frozenset, Sequence, Set):
        items = [fill(item, inner[0]) for item in plain] if inner else plain
        return {Sequence: list, Set: set}.get(kind, kind)(items)
    return plain


def _fill_variant(plain: Any, choices: list[Any]) -> Any:
    """An enum as a union of dataclasses, each named as a variant is."""
    held: Any
    if isinstance(plain, str):
        name, held = plain, {}
    elif isinstance(plain, dict) and len(plain) == 1:
        ((name, held),) = plain.items()
    else:
        return plain
    for choice in choices:
        if (
            isinstance(choice, type)
            and choice.__name__ == name
            and dataclasses.is_dataclass(choice)
        ):
            names = list(_fields(choice))
            if not (isinstance(held, dict) and held.keys() >= set(names)):
                held = dict(zip(names, [held] if len(names) == 1 else held, strict=True))
            return fill(held, choice)
    return plain


def misfit(declared: Type, annotation: Any, program: Program, depth: int = 0) -> str | None:
    """Why a value of the declared type could not be what the annotation says, if that is plain."""
    choices = [choice for choice in _choices(annotation) if choice is not NoneType]
    if annotation in (Any, object) or len(choices) != 1 or depth > 8:
        return None
    if declared.name == "Optional":
        if choices == [annotation]:
            return f"{spell(declared)} may be null, so annotate it with `| None`"
        declared = declared.args[0]
    kind, inner = get_origin(choices[0]) or choices[0], get_args(choices[0])
    wrong = f"{spell(declared)} does not fit {getattr(kind, '__name__', kind)}"
    is_dataclass = isinstance(kind, type) and dataclasses.is_dataclass(kind)
    if declared.name in _HOLDERS:
        if is_dataclass or (kind in _KNOWN and kind not in _HOLDERS[declared.name]):
            return wrong
        if inner and declared.name in ("Array", "Set", "Dict"):
            item = inner[-1] if declared.name == "Dict" else inner[0]
            return misfit(declared.args[0], item, program, depth + 1)
        return None
    declaration = program.types.get(declared.name)
    if declaration is None or declaration.kind != "struct":
        return None
    if not is_dataclass:
        return wrong if kind in _KNOWN and kind not in (dict, Mapping) else None
    given = {field.name: field.type.bind(declared.args) for field in declaration.fields}
    for field in dataclasses.fields(kind):
        optional = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        if field.name not in given:
            if field.init and not optional:
                return f"{spell(declared)} has no field '{field.name}'"
        elif why := misfit(
            given[field.name], _fields(kind).get(field.name, Any), program, depth + 1
        ):
            return f"{field.name}: {why}"
    return None
