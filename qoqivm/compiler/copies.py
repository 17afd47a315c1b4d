"""A generic function is emitted once for each choice of the types that it needs at run time."""

from msgspec import Struct

from qoqivm.compiler import typed
from qoqivm.compiler.types import Type, TypeDecl

Reference = typed.Call | typed.Dispatch | typed.FunctionValue


class Copy(Struct, frozen=True):
    function: typed.Function
    types: tuple[Type, ...] = ()  # one for each of `function.reified`: as a rule, none

    @property
    def name(self) -> str:
        return self.function.name + _spelled(self.types)

    def bindings(self) -> dict[TypeDecl, Type]:
        return dict(zip(self.function.reified, self.types, strict=True))


def _spelled(types: tuple[Type, ...]) -> str:
    """In full, since two modules may each have a type of one name."""
    return f"<{', '.join(type.decl.name + _spelled(type.args) for type in types)}>" if types else ""
