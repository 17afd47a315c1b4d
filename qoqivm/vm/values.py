"""The values that a running program holds.

Int, Float, Bool, String, null, arrays, tuples and Dict are Python's own int, float, bool, str,
None, list, tuple and dict. The rest are declared here. Every value says what it is without its
program's help, so it means the same in a snapshot, in a step and under another version.
"""

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from qoqivm.vm.program import Function

# The checker has proved each value's type already; Python's checker cannot know the proof.
type Value = Any

INT_MIN = -(2**63)
INT_MAX = 2**63 - 1


class Shape:
    """The layout of a struct, or of one variant of an enum. Made by `shape`, compared by `is`."""

    __slots__ = ("fields", "type_name", "variant")

    def __init__(self, type_name: str, variant: str | None, fields: tuple[str, ...]) -> None:
        self.type_name = type_name
        self.variant = variant  # None for a struct
        self.fields = fields  # "0", "1", ... for a variant whose values have no names

    @property
    def positional(self) -> bool:
        return self.fields[:1] == ("0",)


_shapes: dict[tuple[str, str | None, tuple[str, ...]], Shape] = {}


def shape(type_name: str, variant: str | None = None, fields: tuple[str, ...] = ()) -> Shape:
    """The one Shape with this layout, shared by natives and by every version of every program."""
    key = (type_name, variant, fields)
    return _shapes.get(key) or _shapes.setdefault(key, Shape(*key))


# These records are msgspec's because its constructors, in C, take a third of the time.
class Struct(msgspec.Struct, eq=False):
    """Mutable, and shared by reference."""

    shape: Shape
    fields: list[Value]


class Variant(msgspec.Struct, eq=False):
    """An enum value. Immutable."""

    shape: Shape
    fields: tuple[Value, ...] = ()


class Map(msgspec.Struct, eq=False):
    """Keys compared by content: `entries` goes from a key's frozen form to (key, value)."""

    entries: dict[object, tuple[Value, Value]] = msgspec.field(default_factory=dict)


class Set(msgspec.Struct, eq=False):
    """Items compared by content: `entries` goes from an item's frozen form to the item."""

    entries: dict[object, Value] = msgspec.field(default_factory=dict)


class Cell:
    """A variable that a closure captured and that is assigned after its declaration."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value


class Closure(msgspec.Struct, eq=False):
    """A function value. Each of `captured` is a Cell, or the value of a variable that is final."""

    function: Function
    captured: tuple[Value, ...] = ()


BUILT_IN_NAMES = {
    int: "Int",
    float: "Float",
    bool: "Bool",
    str: "String",
    type(None): "Void",
    list: "Array",
    tuple: "Tuple",
    dict: "Dict",
    Map: "Map",
    Set: "Set",
    Closure: "Fn",
}


def type_name(value: Value) -> str:
    """The name of a value's type, as `Type` and `Program.methods` spell it."""
    return BUILT_IN_NAMES.get(type(value)) or value.shape.type_name


# Library types that Python code makes or reads. Each must match its declaration in stdlib/.
OK = shape("std.result.Result", "Ok", ("0",))
ERR = shape("std.result.Result", "Err", ("0",))
FAILURE = shape("std.result.Failure", None, ("kind", "message", "at", "stack"))
DONE = shape("std.flow.Settled", "Done", ("0",))
UNKNOWN = shape("std.flow.Settled", "Unknown")
DURATION = shape("std.time.Duration", None, ("ms",))
INBOX = shape("std.flow.Inbox", None, ("name", "capacity"))
DATE = shape("std.time.Date", None, ("moment", "zone"))


def ok(value: Value = None) -> Variant:
    return Variant(OK, (value,))


def err(reason: Value) -> Variant:
    return Variant(ERR, (reason,))


def is_err(value: Value) -> bool:
    return type(value) is Variant and value.shape is ERR
