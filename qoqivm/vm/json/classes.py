"""Carry the names of Python's classes beside JSON, for whoever knows the declared type.

Only the type can say whether `Rejected(by="bo")` is a struct or a variant. So a client or a handler
sends plain JSON with a list of its classes, and the daemon reads stand-ins for the originals.
"""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any, Literal

import msgspec

from qoqivm.vm.json.mismatch import Mismatch

# Each entry: a value's place in the order of the text, its kind, and its class's or its own name.
_Entries = list[tuple[int, Literal["record", "tuple", "member"], str]]
_KEY = "pythonClasses"
_HOLDERS = (dict, list, tuple)


class Record(dict[str, Any]):
    """Stands for a dataclass, a named tuple or the like, by its fields."""

    __slots__ = ("is_tuple", "name")

    def __init__(self, name: str, fields: dict[str, Any], is_tuple: bool) -> None:
        super().__init__(fields)
        self.name, self.is_tuple = name, is_tuple


class Member:
    """Stands for a member of an Enum."""

    __slots__ = ("name", "plain")

    def __init__(self, name: str, plain: str | int) -> None:
        self.name, self.plain = name, plain


def with_classes(body: dict[str, Any]) -> dict[str, Any]:
    """The body with a list of the stand-ins in it, if there are any."""
    if not _holds_stand_ins(body.values()):
        return body
    entries: _Entries = []
    for place, (holder, key) in enumerate(_places(body)):
        if type(value := holder[key]) is Record:
            entries.append((place, "tuple" if value.is_tuple else "record", value.name))
        elif type(value) is Member:
            entries.append((place, "member", value.name))
    return body | {_KEY: entries}


def _holds_stand_ins(values: Collection[Any]) -> bool:
    """A level at a time, which is many times faster than going through their places."""
    while (kinds := set(map(type, values))).isdisjoint((Record, Member)):
        if not any(issubclass(kind, _HOLDERS) for kind in kinds):
            return False
        holders = [value for value in values if isinstance(value, _HOLDERS)]
        values = [
            *chain.from_iterable(it.values() if isinstance(it, dict) else it for it in holders)
        ]
    return True


def restore_classes(body: Any) -> Any:
    """Put the stand-ins back into what `parse` made of such a body. Raises Mismatch."""
    if type(body) is not dict or _KEY not in body:
        return body
    try:
        entries = {entry[0]: entry[1:] for entry in msgspec.convert(body.pop(_KEY), _Entries)}
    except msgspec.ValidationError as error:
        raise Mismatch(str(error)).inside(_KEY) from None
    for place, (holder, key) in enumerate(_places(body)):
        match entries.get(place), holder[key]:
            case ("member", name), str() | int() as plain:
                holder[key] = Member(name, plain)
            case ("record" | "tuple" as kind, name), dict(fields):
                holder[key] = Record(name, fields, kind == "tuple")
    return body


def _places(body: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """The holder and the key of every value, each before those inside it."""
    pending: list[tuple[Any, Any]] = [(body, key) for key in reversed(body)]
    while pending:
        holder, key = pending.pop()
        yield holder, key
        value = holder[key]
        if isinstance(value, _HOLDERS):
            keys = value if isinstance(value, dict) else range(len(value))
            pending += [(value, each) for each in reversed(keys)]
