"""Read what an application's annotations mean, through aliases and type parameters.

Each is evaluated alone, and only once it is needed: it may name a class that is defined later, and
its neighbour may name one that only a type checker imports. A failure is not remembered. An alias
is opened one layer at a time, since it may hold itself.
"""

import dataclasses
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, lru_cache
from types import NoneType, SimpleNamespace, get_original_bases
from typing import (
    Any,
    Final,
    NewType,
    TypeAliasType,
    TypeVar,
    TypeVarTuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from qoqivm import errors

_ALIASES_IN_A_ROW = 50  # beyond which they go round in a circle


class Unreadable(errors.Invalid):
    """Reads on from "the handler"."""


@contextmanager
def _reading() -> Iterator[None]:
    """An annotation is the application's code, and may raise anything."""
    try:
        yield
    except Exception as error:
        why = f"has an annotation that cannot be read: {error}"
        if isinstance(error, NameError):
            why += (
                " (a name under TYPE_CHECKING needs `lazy import` instead, and a quoted or"
                " `from __future__` annotation cannot name what is local to a function)"
            )
        raise Unreadable(why) from None


def class_of(annotation: Any) -> Any:
    return get_origin(annotation) or annotation


def is_dataclass(kind: Any) -> bool:
    return isinstance(kind, type) and dataclasses.is_dataclass(kind)


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """A name that is not defined stays a forward reference. Raises Unreadable."""
    with _reading():
        return inspect.signature(function, annotation_format=Format.FORWARDREF)


def parameter_hint(function: Callable[..., Any], name: str) -> Any:
    """Raises Unreadable."""
    written = signature(function).parameters[name].annotation
    if written is inspect.Parameter.empty:
        return Any
    with _reading():
        function = getattr(function, "func", function)  # of a partial
        holder = type(getattr(function, "__self__", function))
        function = inspect.unwrap(function)
        if not inspect.isroutine(function):
            function = type(function).__call__
        names = _type_parameters(*reversed(holder.__mro__), function)
        return _evaluated(written, getattr(function, "__globals__", {}), names)


@cache
def fields_of(kind: type) -> tuple[str, ...]:
    """What a dataclass is made from."""
    return tuple(field.name for field in dataclasses.fields(kind) if field.init)


@cache
def field_hint(annotation: Any, name: str) -> Any:
    """For `Box[Line]`, with Line in the place of its parameter. Raises Unreadable."""
    kind = class_of(annotation)
    written = (field := kind.__dataclass_fields__[name]).type
    with _reading():
        for base in get_original_bases(kind):
            if getattr(class_of(base), "__dataclass_fields__", {}).get(name) is field:
                inherited = _bound(_evaluated_in(kind, base), annotation)
                break
        else:
            return _bound(_evaluated_in(kind, written), annotation)
    return field_hint(inherited, name)


def choices_of(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, None aside; none of them is an alias. Raises Unreadable."""
    return _opened(annotation)[0]


def may_be_none(annotation: Any) -> bool:
    return _opened(annotation)[1]


def _opened(annotation: Any) -> tuple[tuple[Any, ...], bool]:
    try:
        return _remembered(annotation)
    except TypeError:  # it has no hash, like `[Line]`
        return _remembered.__wrapped__(annotation)


@lru_cache(maxsize=4096)
def _remembered(annotation: Any) -> tuple[tuple[Any, ...], bool]:
    with _reading():
        members = list(_members(annotation, 0))
    others = [each for each in members if each is not NoneType]
    choices = tuple(each for index, each in enumerate(others) if each not in others[:index])
    return choices, len(others) < len(members) or Any in members or object in members


def _members(annotation: Any, depth: int) -> Iterator[Any]:
    kind = class_of(annotation)
    if isinstance(kind, TypeAliasType):
        if depth > _ALIASES_IN_A_ROW:
            raise TypeError(f"the alias {kind.__name__} stands for itself")
        yield from _members(_bound(_evaluated_in(kind, kind.__value__), annotation), depth + 1)
    elif isinstance(kind, TypeVar):
        meant = kind.__default__ if kind.has_default() else kind.__bound__ or Any
        yield from _members(_evaluated_in(kind, meant), depth)
    elif isinstance(kind, NewType):
        yield from _members(_evaluated_in(kind, kind.__supertype__), depth)
    elif kind is Union or kind is Final:
        for member in get_args(annotation) or [Any]:
            yield from _members(member, depth)
    else:
        yield NoneType if annotation is None else annotation


def _bound(hint: Any, applied: Any) -> Any:
    """`hint`, with the arguments of a generic class or alias in the place of its parameters."""
    parameters = getattr(class_of(applied), "__type_params__", ()) or getattr(
        class_of(applied), "__parameters__", ()
    )
    left, given = list(get_args(applied)), {}
    for index, parameter in enumerate(parameters if left else ()):
        is_many = isinstance(parameter, TypeVarTuple)
        count = len(left) - len(parameters[index + 1 :]) if is_many else 1
        given[parameter], left = left[:count] or ([] if is_many else [parameter]), left[count:]
    if isinstance(hint, TypeVar):
        return given.get(hint, [hint])[0]
    free = getattr(hint, "__parameters__", ()) if get_origin(hint) else ()
    if not all(isinstance(each, TypeVar) or each in given for each in free):
        return Any
    return hint[tuple(arg for each in free for arg in given.get(each, [each]))] if free else hint


def _type_parameters(*owners: Any) -> dict[str, Any]:
    lists = (getattr(owner, "__type_params__", ()) for owner in owners)
    return {each.__name__: each for listed in lists if type(listed) is tuple for each in listed}


def _evaluated_in(owner: Any, written: Any) -> Any:
    """What is written in a class, an alias or the like."""
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    names: dict[str, Any] = {}
    if isinstance(owner, type):
        # As in `date: date = None`, a field's default must not hide a type.
        hidden = module.keys() | getattr(owner, "__dataclass_fields__", {}).keys()
        inner = {name: value for name, value in vars(owner).items() if name not in hidden}
        names = inner if owner.__name__ in module else {owner.__name__: owner} | inner
    return _evaluated(written, module, names | _type_parameters(owner))


def _evaluated(written: Any, module: dict[str, Any], names: Mapping[str, Any]) -> Any:
    """With no text, forward reference or `Annotated` left in it."""
    return get_type_hints(SimpleNamespace(__annotations__={"it": written}), module, names)["it"]
