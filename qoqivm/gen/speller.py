"""A description's names and types, as one language writes them. The templates ask for each."""

import json
from collections.abc import Callable, Sequence

from qoqivm.gen.description import BUILT_IN_NAMES, Declared, Description, Member, Variant
from qoqivm.gen.dialects import Dialect
from qoqivm.gen.names import Scope, pascal
from qoqivm.vm.types import Type


class Speller:
    def __init__(self, dialect: Dialect, description: Description) -> None:
        self._dialect = dialect
        self._types = description.types
        self._globals = Scope(dialect.taken_globally, dialect.ignores_case)
        for name in description.types:  # before any made-up name can take their place
            self.declared(name)

    def declared(self, name: str) -> str:
        return self._globals.name(name, pascal(name.rpartition(".")[2]), pascal(name))

    def variant(self, of: Declared, variant: Variant) -> str:
        """The class or constant that stands for one variant."""
        full = self.declared(of.name).rstrip("_") + pascal(variant.name)
        choices = (variant.name, full) if variant.standalone else (full,)
        return self._globals.name((of.name, variant.name), *choices)

    def made(self, case: str, pattern: str, *names: str) -> str:
        """A global name of our making: `made("constant", "{} flow", "Order")` is ORDER_FLOW."""
        spell = pascal if case == "type" else getattr(self._dialect, case)
        short = [name.rpartition(".")[2] for name in names]
        choices = (spell(pattern.format(*each)) for each in (short, names))
        return self._globals.name((case, pattern, names), *choices)

    def generics(self, of: Declared) -> list[str]:
        return [self.made("type", "{}", name) for name in of.parameters]

    def members(self, members: Sequence[Member]) -> list[tuple[str, Member]]:
        """Each with its identifier."""
        names = self._local([each.name for each in members], self._dialect.member)
        return list(zip(names, members, strict=True))

    def held(self, variant: Variant) -> list[tuple[str, Member]]:
        """As `members`, with identifiers also for the values that have no names."""
        if variant.form == "one":
            is_err = variant.standalone and variant.name == "Err"
            return [("reason" if is_err else "value", variant.members[0])]
        if variant.form == "many":
            return [(f"value{each.name}", each) for each in variant.members]
        return self.members(variant.members)

    def cases(self, of: Declared, case: str) -> list[tuple[str, Variant]]:
        spell = pascal if case == "type" else getattr(self._dialect, case)
        names = self._local([each.name for each in of.variants], spell)
        return list(zip(names, of.variants, strict=True))

    def methods(self, names: Sequence[str]) -> list[str]:
        return self._local(names, self._dialect.method)

    def parameters(self, members: Sequence[Member]) -> list[tuple[str, Member]]:
        scope = Scope(self._dialect.taken_by_parameters, ignores_case=False)
        return [(scope.name(each, self._dialect.parameter(each.name)), each) for each in members]

    def type(self, type: Type, within: Declared | None = None) -> str:
        """As an annotation. `within` is the declaration whose parameters it may mention."""
        if within and type.name.startswith("$"):
            return self.generics(within)[int(type.name[1:])]
        args = [self.type(arg, within) for arg in type.args]
        if type.name == "Optional" and args == ["None"]:
            return "None"  # Python cannot evaluate `None | None`
        if type.name not in self._types:
            pattern = self._dialect.types[BUILT_IN_NAMES.get(type.name, type.name)]
            return pattern.format(*args, all=", ".join(args), count=len(args))
        return self.applied(self.declared(type.name), args)

    def bare(self, type: Type) -> str:
        """Without its arguments."""
        return self.type(Type(type.name))

    def applied(self, name: str, args: list[str]) -> str:
        return self._dialect.generic.format(name=name, all=", ".join(args)) if args else name

    def field_type(self, member: Member) -> Type:
        """What a field holds, where null stands for leaving it out."""
        nullable = member.omittable and member.type.name != "Optional"
        return Type("Optional", (member.type,)) if nullable else member.type

    def shape(self, type: Type) -> str:
        """As data, for the generated reader and writer: `["array", "int"]`, 0 for a parameter."""
        if type.name.startswith("$"):
            return type.name[1:]
        if type.name in self._types:
            head = self.declared(type.name)
        else:
            head = BUILT_IN_NAMES.get(type.name, type.name).lower()
        parts = [quote(head), *map(self.shape, type.args)]
        return f"[{', '.join(parts)}]" if type.args else parts[0]

    def fields(self, members: Sequence[Member]) -> str:
        """As data: `[["cents", "int"], ["note", "string", "omittable"]]`."""
        rows = (
            f"[{quote(each.name)}, {self.shape(each.type)}" + ', "omittable"' * each.omittable + "]"
            for each in members
        )
        return f"[{', '.join(rows)}]"

    def _local(self, names: Sequence[str], spell: Callable[[str], str]) -> list[str]:
        scope = Scope(self._dialect.taken_by_members, self._dialect.ignores_case)
        return [
            scope.name(name, spell(name.rpartition(".")[2]), spell(name.replace(".", "_")))
            for name in names
        ]


def key(name: str) -> str:
    """A property's name in TypeScript."""
    return name if name.isascii() else quote(name)


def quote(name: str) -> str:
    """A string literal in all four languages, since a name holds no `$`, quote or backslash."""
    return json.dumps(name, ensure_ascii=False)
