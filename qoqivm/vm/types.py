"""Types as a compiled program remembers them: for JSON, casts, generated code and upgrades."""

from msgspec import Struct


class Type(Struct, frozen=True, array_like=True):
    """A built-in type, a declared one by its qualified name, or a parameter such as "$0".

    Built in: Int Float Bool String Void Any Never; Optional Array Dict Set (one argument);
    Map (two); Tuple (its items); Fn (the parameters, then the result).
    """

    name: str
    args: tuple[Type, ...] = ()

    def bind(self, args: tuple[Type, ...]) -> Type:
        """This type, with `args` in the place of its declaration's parameters."""
        if self.name.startswith("$"):
            index = int(self.name[1:])
            return args[index] if index < len(args) else self
        return Type(self.name, tuple(arg.bind(args) for arg in self.args)) if self.args else self


class Field(Struct, frozen=True, array_like=True):
    """A field of a struct or a variant, or a function's parameter."""

    name: str
    type: Type
    default: int | None = None  # a function of no parameters that gives the default


class Case(Struct, frozen=True, array_like=True):
    """One variant of an enum. Values without names are the fields "0", "1", ..."""

    name: str
    fields: tuple[Field, ...]


class Declaration(Struct, frozen=True, array_like=True):
    """A struct, an enum, a trait or a native struct."""

    kind: str  # "struct", "enum", "trait" or "native"
    parameters: tuple[str, ...] = ()
    fields: tuple[Field, ...] = ()
    cases: tuple[Case, ...] = ()


class Impl(Struct, frozen=True, array_like=True):
    """What a test for a trait must ask of a value, beside the name of its type."""

    parameters: int
    target: Type
    trait: Type
    bounds: tuple[tuple[int, Type], ...]  # a parameter, and a trait that it must have
