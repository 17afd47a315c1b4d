"""Find what a name means at the top level of a module.

A file's own names win over its imports, and those over what is always in scope. The name of a
std module comes last of all.
"""

from collections.abc import Iterator, Sequence

from qoqivm.compiler.check import hints
from qoqivm.compiler.check.known import PRELUDE
from qoqivm.compiler.check.symbols import Import, Missing, Module, Routine, Symbol, Universe
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    BOOL,
    FLOAT,
    INT,
    NEVER,
    STRING,
    VOID,
    Kind,
    TypeDecl,
    Variant,
)

BUILT_IN_TYPES = {type.decl.name: type.decl for type in (INT, FLOAT, BOOL, STRING, VOID, ANY)}


def find_module(universe: Universe, name: str) -> Module | None:
    if name.startswith("std."):
        return universe.std(name.removeprefix("std."))
    return universe.modules.get(name)


def exported(module: Module, name: str) -> Symbol | None:
    """What `module` declares under this name, be it `pub` or not."""
    variants = module.variants.get(name, ())
    return module.names.get(name) or (variants[0] if len(variants) == 1 else None)


def imported(module: Module, entry: Import) -> Symbol:
    source = find_module(module.universe, entry.module)
    if source is None:
        return Missing()
    if entry.member is None:
        return source
    return exported(source, entry.member) or _offered_by_any(source, entry.member) or Missing()


def _offered_by_any(module: Module, name: str) -> Symbol | None:
    """A type that is always in scope can be had from any std module, as `task.Failure` is."""
    shared = module.name.startswith("std.") and name in PRELUDE and name[0].isupper()
    return always_in_scope(module, name) if shared else None


def declared(module: Module, name: str) -> Symbol | None:
    """What the file itself declares or imports under this name."""
    if name in module.names:
        return module.names[name]
    entry = module.imports.get(name)
    if entry is None:
        return None
    entry.used = True
    return imported(module, entry)


def always_in_scope(module: Module, name: str) -> Symbol | None:
    if name in BUILT_IN_TYPES:
        return BUILT_IN_TYPES[name]
    if name in PRELUDE:
        home = module.universe.std(PRELUDE[name])
        return exported(home, name) if home else None
    if name == "Never" and module.universe is module.universe.library:
        return NEVER.decl
    return None


def lookup(module: Module, name: str) -> Symbol | None:
    """What a name means where a type, or the start of a path, is expected."""
    return declared(module, name) or always_in_scope(module, name) or module.universe.std(name)


def lookup_head(module: Module, name: str) -> Symbol | None:
    """As `lookup`, before a dot. A function has no members, so `fn log` does not hide std.log."""
    symbol = lookup(module, name)
    if isinstance(symbol, Routine):
        return module.universe.std(name) or symbol
    return symbol


def variants_named(module: Module, name: str) -> list[Variant]:
    """The variants that a bare name can mean, from the file's own enums and those it imports."""
    if module.imported_enums is None:
        symbols = [(entry, imported(module, entry)) for entry in module.imports.values()]
        module.imported_enums = [
            (entry, symbol)
            for entry, symbol in symbols
            if isinstance(symbol, TypeDecl) and symbol.kind is Kind.ENUM
        ]
    found = list(module.variants.get(name, ()))
    for entry, enum in module.imported_enums:
        # A file's own `Ok` or `Done` wins, whether or not it imports Result or Settled.
        if name in enum.variants and not (found and enum.module == f"std.{PRELUDE.get(name)}"):
            entry.used = True
            found.append(enum.variants[name])
    return list(dict.fromkeys(found))


def member(user: Module, module: Module, name: nodes.Name) -> Symbol:
    """`module.name`, as seen from the module `user`."""
    symbol = exported(module, name.text)
    if symbol is None and (shared := _offered_by_any(module, name.text)):
        return shared
    title = module.name or module.tree.source.name
    if symbol is None:
        user.universe.report(
            Code.UNKNOWN_IMPORT,
            name.span,
            f"module '{title}' has no '{name.text}'",
            suggestion=_as_method(module, name.text) or did_you_mean(name.text, module.public),
        )
        return Missing()
    owner = symbol.enum.short_name if isinstance(symbol, Variant) else name.text
    if module is not user and owner not in module.public:
        ours = module.universe is user.universe
        user.universe.report(
            Code.PRIVATE,
            name.span,
            f"'{owner}' is private to module '{title}'",
            suggestion=f"write 'pub' before it in {module.tree.source.name}" if ours else None,
        )
    return symbol


def _as_method(module: Module, name: str) -> str | None:
    """For `math.sqrt(x)` and the like, where the module gives its type a method of that name."""
    impls = (node for node in module.tree.declarations if isinstance(node, nodes.Impl))
    is_method = any(method.name.text == name for impl in impls for method in impl.methods)
    return f"it is a method: write 'value.{name}(...)'" if is_method else None


def follow(module: Module, head: Symbol, rest: Sequence[nodes.Name]) -> Symbol:
    """Follow the rest of a path, through modules and into an enum."""
    symbol = head
    for name in rest:
        if isinstance(symbol, Module):
            symbol = member(module, symbol, name)
        elif isinstance(symbol, TypeDecl) and name.text in symbol.variants:
            symbol = symbol.variants[name.text]
        elif not isinstance(symbol, Missing):
            known = symbol.variants if isinstance(symbol, TypeDecl) else ()
            module.universe.report(
                Code.UNKNOWN_NAME,
                name.span,
                f"{describe(symbol)} has no {'variant' if known else 'member'} '{name.text}'",
                suggestion=did_you_mean(name.text, known),
            )
            return Missing()
    return symbol


def describe(symbol: Symbol) -> str:
    """`struct 'Order'`, `module 'std.time'`."""
    if isinstance(symbol, TypeDecl):
        return f"{symbol.kind.value} '{symbol.short_name}'"
    if isinstance(symbol, Module):
        return f"module '{symbol.name}'"
    if isinstance(symbol, Variant):
        return f"variant '{symbol.name}'"
    if isinstance(symbol, Routine):
        return f"function '{symbol.short_name}'"
    assert not isinstance(symbol, Missing)
    return f"constant '{symbol.node.name.text}'"


def visible_names(module: Module) -> Iterator[str]:
    yield from (*module.names, *module.imports, *module.variants, *PRELUDE, *BUILT_IN_TYPES)


def suggest_import(module: Module, name: str) -> str | None:
    """How to reach a name that a module which this file imports offers."""
    for alias, entry in module.imports.items():
        source = find_module(module.universe, entry.module)
        if entry.member is None and entry.module.startswith(f"{name}."):
            return f"a module goes by the last part of its name: write '{alias}'"
        if source is not None and name in source.public:
            if entry.member is None:
                return f"write '{alias}.{name}'"
            return f"add 'import {entry.module}.{{{name}}};'"
    return None


def unknown_type(module: Module, name: nodes.Name, parameters: Sequence[str] = ()) -> None:
    candidates = [other for other in visible_names(module) if other[:1].isupper()]
    module.universe.report(
        Code.UNKNOWN_TYPE,
        name.span,
        "'Self' means nothing outside an impl or a trait"
        if name.text == "Self"
        else f"unknown type '{name.text}'",
        suggestion=suggest_import(module, name.text)
        or hints.for_type(name.text, [*candidates, *parameters]),
    )
