"""Types, as the checker works with them.

Every type is a declaration applied to arguments: `[Int]` is ARRAY applied to Int, and a type
parameter is a declaration of its own. Declarations are compared by identity, types by content.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from qoqivm.compiler.source import Span
    from qoqivm.compiler.typed import Function


class Kind(Enum):
    BUILTIN = "built-in type"
    STRUCT = "struct"
    ENUM = "enum"
    TRAIT = "trait"
    NATIVE = "native type"
    PARAMETER = "type parameter"


class Type(Struct, frozen=True):
    decl: TypeDecl
    args: tuple[Type, ...] = ()

    def __str__(self) -> str:
        """The type as its user would write it."""
        decl, args = self.decl, [str(arg) for arg in self.args]
        if self == NULL:
            return "null"
        if decl is OPTIONAL:
            return f"({args[0]})?" if self.args[0].decl is FN else f"{args[0]}?"
        if decl is ARRAY:
            return f"[{args[0]}]"
        if decl is TUPLE:
            return f"({', '.join(args)})"
        if decl is FN:
            return f"fn({', '.join(args[:-1])})" + ("" if args[-1] == "Void" else f" -> {args[-1]}")
        # Several library modules have an Error, and none is in scope by that name alone.
        name = decl.name.removeprefix("std.") if decl.short_name == "Error" else decl.short_name
        return f"{name}<{', '.join(args)}>" if args else name

    __repr__ = __str__

    def substitute(self, bindings: Mapping[TypeDecl, Type]) -> Type:
        """This type, with each parameter that `bindings` names replaced."""
        if not self.args:
            return bindings.get(self.decl, self)
        args = tuple([arg.substitute(bindings) for arg in self.args])
        return optional(args[0]) if self.decl is OPTIONAL else Type(self.decl, args)

    def bindings(self) -> dict[TypeDecl, Type]:
        """What each parameter of the declaration stands for in this type."""
        return dict(zip(self.decl.parameters, self.args, strict=False))

    def parts(self) -> Iterator[Type]:
        """This type and every type written inside it."""
        pending = [self]
        while pending:
            part = pending.pop()
            yield part
            pending += part.args


class Field(Struct, eq=False):
    """A field of a struct or of a variant. Values without names are the fields "0", "1", ..."""

    name: str
    type: Type  # in terms of the declaration's parameters
    span: Span
    default: Function | None = None  # takes no parameters
    private: bool = False


class Variant(Struct, eq=False):
    name: str
    enum: TypeDecl
    span: Span
    fields: list[Field] = []


class TypeDecl:
    """A built-in type, struct, enum, trait, native struct or type parameter."""

    def __init__(self, kind: Kind, name: str, module: str = "", span: Span | None = None) -> None:
        self.kind = kind
        self.name = name  # qualified: "Order", "billing.tax.Rate", "std.dict.Dict", "Int", "T"
        self.short_name = name.rpartition(".")[2]
        self.module = module  # "" for the entry file and for what is built in
        self.span = span
        self.parameters: tuple[TypeDecl, ...] = ()
        self.fields: dict[str, Field] = {}  # of a struct, as declared
        self.variants: dict[str, Variant] = {}  # of an enum, as declared
        self.methods: dict[str, Function] = {}  # of a trait
        self.bounds: list[Type] = []  # of a type parameter: the traits that it implements
        self.only_read: bool | None = None  # of an enum's type parameter, once worked out

    def __repr__(self) -> str:
        return f"<{self.kind.value} {self.name}>"

    @property
    def type(self) -> Type:
        """The declaration applied to its own parameters."""
        return Type(self, tuple(Type(parameter) for parameter in self.parameters))


def _builtin(name: str, *parameters: str) -> TypeDecl:
    decl = TypeDecl(Kind.BUILTIN, name)
    decl.parameters = tuple(TypeDecl(Kind.PARAMETER, parameter) for parameter in parameters)
    return decl


INT = Type(_builtin("Int"))
FLOAT = Type(_builtin("Float"))
BOOL = Type(_builtin("Bool"))
STRING = Type(_builtin("String"))
VOID = Type(_builtin("Void"))
ANY = Type(_builtin("Any"))
NEVER = Type(_builtin("Never"))  # has no values, so it fits every type

# What a mistake leaves behind, or inference has yet to find. It fits, and is fitted by, every
# type, so one mistake gives one diagnostic. A program that passed the checker holds none.
UNKNOWN = Type(_builtin("_"))

OPTIONAL = _builtin("Optional", "T")
ARRAY = _builtin("Array", "T")
TUPLE = _builtin("Tuple")  # its arguments are the items
FN = _builtin("Fn")  # its arguments are the parameters, then the result

NULL = Type(OPTIONAL, (NEVER,))


def optional(inner: Type) -> Type:
    """`inner?`, which is `inner` itself when that can be null already."""
    if inner.decl is OPTIONAL or inner.decl is ANY.decl:
        return inner
    return Type(OPTIONAL, (inner,))


def present(type: Type) -> Type:
    """`T` for `T?`, and any other type as it is."""
    return type.args[0] if type.decl is OPTIONAL else type


def array_of(item: Type) -> Type:
    return Type(ARRAY, (item,))


def function_type(parameters: Sequence[Type], result: Type) -> Type:
    return Type(FN, (*parameters, result))
