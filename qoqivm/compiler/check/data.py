"""Which types are data: values that mean the same after a restart."""

from qoqivm.compiler.check import known
from qoqivm.compiler.check.symbols import Universe
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import ANY, FN, Field, Kind, Type, TypeDecl


def _is_live(type: Type) -> bool:
    decl = type.decl
    if decl.kind is Kind.NATIVE:
        return decl.name not in known.COLLECTIONS
    return decl.kind is Kind.TRAIT or decl is FN or type == ANY or decl.name == known.REQUEST


def _fields(decl: TypeDecl) -> list[tuple[str, Field]]:
    found = [(f"{decl.short_name}.{name}", field) for name, field in decl.fields.items()]
    for name, variant in decl.variants.items():
        found += [(f"{decl.short_name}.{name}", field) for field in variant.fields]
    return found


def first_live_part(universe: Universe, type: Type) -> tuple[Type, str | None] | None:
    """A part of `type` that is not data, and the field that holds it.

    Each declaration is read once, in terms of its own parameters, and its arguments where they are
    written. So this ends even for a type that nests itself with ever larger arguments.
    """
    seen: set[TypeDecl] = set()
    pending: list[tuple[Type, str | None]] = [(type, None)]
    while pending:
        outer, holder = pending.pop()
        for part in outer.parts():
            decl = part.decl
            if _is_live(part) or (decl.kind is Kind.PARAMETER and holder is None):
                return part, holder
            if decl not in seen and decl not in universe.data:
                seen.add(decl)
                pending += [(field.type, title) for title, field in _fields(decl)]
    universe.data |= seen
    return None


def require_data(universe: Universe, type: Type, span: Span, message: str) -> None:
    found = first_live_part(universe, type)
    if found is None:
        return
    live, holder = found
    if live == ANY or live.decl.kind in (Kind.TRAIT, Kind.PARAMETER):
        reason = "which could be anything, a task or a function included"
        suggestion = "use a struct or an enum, or json.Json for data of any shape"
    else:
        reason = "which exists only while the program runs"
        suggestion = "keep plain values in its place: numbers, texts, structs, enums and arrays"
    if live.decl.name == known.INSTANCE:
        suggestion = "keep its name, from '.name()'"
    where = f"'{holder}' holds" if holder else "it is" if live == type else f"{type} holds"
    universe.report(
        Code.NOT_DATA, span, message, note=f"{where} {live}, {reason}", suggestion=suggestion
    )
