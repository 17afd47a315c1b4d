"""The checker's types, written down as a compiled program remembers them."""

from collections import deque
from collections.abc import Callable, Iterable

from qoqivm.compiler.effects.findings import VM_TRAITS
from qoqivm.compiler.typed import Function, Impl, Parameter
from qoqivm.compiler.types import Field, Kind, Type, TypeDecl, Variant
from qoqivm.vm import types as stored
from qoqivm.vm.values import Shape, shape

# Declared by the library, but built into the VM.
_BUILT_IN = {"std.dict.Dict": "Dict", "std.map.Map": "Map", "std.set.Set": "Set"}
_KINDS = {Kind.STRUCT: "struct", Kind.ENUM: "enum", Kind.TRAIT: "trait", Kind.NATIVE: "native"}


def stored_name(decl: TypeDecl) -> str:
    return _BUILT_IN.get(decl.name, decl.name)


class Types:
    """Converts types, and gathers every declaration that they name."""

    def __init__(self, index_of: Callable[[Function], int]) -> None:
        self.seen: dict[TypeDecl, None] = {}
        self.pending: deque[TypeDecl] = deque()
        self._index_of = index_of
        self._converted: dict[tuple[Type, tuple[TypeDecl, ...]], stored.Type] = {}

    def see(self, decl: TypeDecl) -> None:
        if decl not in self.seen:
            self.seen[decl] = None
            self.pending.append(decl)

    def convert(self, type: Type, generics: tuple[TypeDecl, ...] = ()) -> stored.Type:
        converted = self._converted.get((type, generics))
        if converted is None:
            if type.decl in generics:
                converted = stored.Type(f"${generics.index(type.decl)}")
            elif type.decl.kind is Kind.PARAMETER:  # a default's: it has no generics of its own
                converted = stored.Type("Any")
            else:
                self.see(type.decl)
                args = tuple([self.convert(arg, generics) for arg in type.args])
                converted = stored.Type(stored_name(type.decl), args)
            self._converted[type, generics] = converted
        return converted

    def fields(
        self, fields: Iterable[Field | Parameter], generics: tuple[TypeDecl, ...]
    ) -> tuple[stored.Field, ...]:
        return tuple(
            stored.Field(
                field.name,
                self.convert(field.type, generics),
                None if field.default is None else self._index_of(field.default),
            )
            for field in fields
        )

    def declaration(self, decl: TypeDecl) -> stored.Declaration | None:
        """None for a type that the VM knows by itself."""
        if decl.kind is Kind.BUILTIN or decl.name in _BUILT_IN:
            return None
        return stored.Declaration(
            _KINDS[decl.kind],
            tuple(parameter.name for parameter in decl.parameters),
            self.fields(decl.fields.values(), decl.parameters),
            tuple(
                stored.Case(variant.name, self.fields(variant.fields, decl.parameters))
                for variant in decl.variants.values()
            ),
        )

    def impl(self, impl: Impl) -> stored.Impl:
        """Without the bounds that the VM meets for any value."""
        generics = impl.generics
        bounds = tuple(
            (index, self.convert(bound, generics))
            for index, parameter in enumerate(generics)
            for bound in parameter.bounds
            if bound.decl.name not in VM_TRAITS
        )
        target, trait = (self.convert(type, generics) for type in (impl.target, impl.trait))
        return stored.Impl(len(generics), target, trait, bounds)

    def struct_shape(self, decl: TypeDecl) -> Shape:
        self.see(decl)
        return shape(decl.name, None, tuple(decl.fields))

    def variant_shape(self, variant: Variant) -> Shape:
        self.see(variant.enum)
        return shape(variant.enum.name, variant.name, tuple(f.name for f in variant.fields))
