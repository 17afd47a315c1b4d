"""Make a handler's arguments what their annotations ask for."""

from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, timedelta
from enum import Enum
from typing import Any, get_args

from qoqivm.queues.hints import (
    choices_of,
    class_of,
    field_hint,
    fields_of,
    is_dataclass,
    may_be_none,
)
from qoqivm.queues.naming import paired
from qoqivm.vm.dates import parse_date, to_datetime
from qoqivm.vm.durations import parse_duration
from qoqivm.vm.json.read import loosely
from qoqivm.vm.outcomes import Err, Ok

MAPPINGS = (dict, frozendict, Mapping)


def member_of(kind: type[Enum], variant: object) -> Enum | None:
    """NO_FUNDS stands for NoFunds. So does a member whose value is that text."""
    by_value = (member for member in kind if member.value == variant)
    by_name = (member for member in kind if loosely(member.name) == loosely(str(variant)))
    return next(by_value, next(by_name, None))


def fill(plain: Any, annotation: Any) -> Any:
    """`plain` is a value's JSON form. An annotation that means nothing here leaves it as it is."""
    if plain is None or annotation in (int, str, bool, Any):
        return plain
    choices = choices_of(annotation)
    if len(choices) != 1 or class_of(choices[0]) in (Ok, Err):
        return _fill_variant(plain, choices)
    kind, inner = class_of(choices[0]), get_args(choices[0])
    if not isinstance(kind, type):
        return plain
    if is_dataclass(kind):
        return _fill_dataclass(plain, choices[0])
    if issubclass(kind, Enum):
        member = member_of(kind, plain)
        return kind(plain) if member is None else member
    if hasattr(kind, "model_validate"):
        return kind.model_validate(plain)
    return _fill_builtin(plain, kind, inner)


def _fill_dataclass(plain: dict[str, Any], annotation: Any) -> Any:
    kind = class_of(annotation)
    names = paired(tuple(plain.keys()), fields_of(kind)).items()
    return kind(**{own: fill(plain[name], field_hint(annotation, own)) for name, own in names})


def _fill_builtin(plain: Any, kind: type, inner: tuple[Any, ...]) -> Any:
    if kind is float:
        return float(plain)
    if kind is timedelta:
        return timedelta(milliseconds=parse_duration(plain))
    if kind in (datetime, date):
        moment = to_datetime(*parse_date(plain))
        return moment if kind is datetime else moment.date()
    if kind in MAPPINGS:
        keys, values = inner or (Any, Any)
        pairs = plain.items() if isinstance(plain, dict) else plain
        filled = {fill(key, keys): fill(value, values) for key, value in pairs}
        return frozendict(filled) if kind is frozendict else filled
    if kind is tuple and inner and inner[-1] is not ...:
        return tuple(fill(item, each) for item, each in zip(plain, inner, strict=True))
    if kind in (list, tuple, set, frozenset, Sequence, Set):
        items = [fill(item, inner[0]) for item in plain] if inner else plain
        return {Sequence: list, Set: set}.get(kind, kind)(items)
    return plain


def _fill_variant(plain: Any, choices: tuple[Any, ...]) -> Any:
    """An enum as a union of Ok and Err, or of dataclasses that are named as its variants are."""
    held: Any
    if isinstance(plain, str):
        name, held = plain, {}
    elif isinstance(plain, dict) and len(plain) == 1:
        ((name, held),) = plain.items()
    else:
        return plain
    for choice in choices:
        kind = class_of(choice)
        if kind in (Ok, Err) and kind.__name__ == name:
            return kind(fill(held, (*get_args(choice), Any)[0]))
        if is_dataclass(kind) and kind.__name__ == name:
            return _fill_dataclass(_by_name(held, choice), choice)
    return plain


def _by_name(held: Any, variant: Any) -> Any:
    """A variant holds named fields, or one value, or an array of several."""
    fields = fields_of(class_of(variant))
    if len(fields) != 1:
        return held if isinstance(held, dict) else dict(zip(fields, held, strict=True))
    name, annotation = fields[0], field_hint(variant, fields[0])
    # JSON does not say whether an object is the named fields or the one value.
    named = isinstance(held, dict) and any(
        loosely(key) == loosely(name) and _may_be(item, annotation) for key, item in held.items()
    )
    return held if named else {name: held}


def _may_be(plain: Any, annotation: Any) -> bool:
    """False where the annotation asks for a struct or a Dict, and this is plainly neither."""
    choices = choices_of(annotation)
    if len(choices) != 1 or isinstance(plain, dict):
        return True
    if plain is None and may_be_none(annotation):
        return True
    kind = class_of(choices[0])
    if kind in MAPPINGS:
        return isinstance(plain, list)  # a Map's pairs
    # Of pydantic's models, only a root model may be something other than an object.
    return not is_dataclass(kind) and getattr(kind, "__pydantic_root_model__", True)
