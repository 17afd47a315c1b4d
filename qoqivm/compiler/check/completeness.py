"""Find a value that no pattern of a match takes.

The patterns are rows, and the parts of the value columns. Each step splits the first column by
the forms that its type has, so a branch that is left with no row describes a missed value
(Maranget, "Warnings for pattern matching", 2007).
"""

from collections.abc import Iterable, Iterator

from qoqivm.compiler import typed
from qoqivm.compiler.types import BOOL, NEVER, NULL, OPTIONAL, TUPLE, Kind, Type, Variant

# The problem is NP-hard, so a match built to be slow is refused instead of solved.
MAX_WORK = 1_000_000

_PRESENT = "not null"

# One form of a type: a variant, a Bool, null, _PRESENT, or the type itself for a tuple or struct.
_Form = Variant | bool | str | Type | None
_Row = tuple[typed.Pattern | None, ...]  # None matches anything
_Trail = tuple["_Trail", _Form, int] | None  # the forms chosen so far, each with its size


class TooComplex(Exception):
    pass


def missed_value(patterns: Iterable[typed.Pattern], type: Type) -> str | None:
    """A value that none of the patterns matches, written as a pattern, if there is one."""
    pending: list[tuple[list[_Row], tuple[Type, ...], _Trail]] = [
        ([(pattern,) for pattern in patterns], (type,), None)
    ]
    work = 0
    while pending:
        rows, types, trail = pending.pop()
        if not rows and trail is not None:
            return _written(trail, len(types))
        if any(all(map(_matches_all, row)) for row in rows):
            continue
        work += (len(rows) + 1) * len(types)
        if work > MAX_WORK:
            raise TooComplex
        by_form, general = _split(rows)
        forms = _forms(types[0]) if by_form or trail is None else None
        if forms is None:
            pending.append((general, types[1:], (trail, "_", 0)))
            continue
        absent = [form for form in forms if form not in by_form]
        # If a form is never named, only the rows that take any form matter.
        for form in absent[:1] or list(forms)[::-1]:
            parts = forms[form]
            padded = [(None,) * len(parts) + row for row in general]
            pending.append(
                (by_form.get(form, []) + padded, parts + types[1:], (trail, form, len(parts)))
            )
    return None


def _matches_all(pattern: typed.Pattern | None) -> bool:
    return pattern is None or isinstance(pattern, typed.Anything | typed.Bind)


def _forms(type: Type) -> dict[_Form, tuple[Type, ...]] | None:
    """Each form of a type with the types of its parts, or None if there are too many."""
    decl, bindings = type.decl, type.bindings()
    if type == BOOL:
        return {True: (), False: ()}
    if decl is OPTIONAL:
        return {None: ()} if type == NULL else {None: (), _PRESENT: type.args}
    if decl is TUPLE:
        return {type: type.args}
    if decl.kind is Kind.STRUCT:
        return {type: tuple(field.type.substitute(bindings) for field in decl.fields.values())}
    if decl.kind is Kind.ENUM:
        return {
            variant: tuple(field.type.substitute(bindings) for field in variant.fields)
            for variant in decl.variants.values()
        }
    return {} if type == NEVER else None


def _split(rows: list[_Row]) -> tuple[dict[_Form, list[_Row]], list[_Row]]:
    """The rows by the form that their first pattern takes apart, and those that take any."""
    by_form: dict[_Form, list[_Row]] = {}
    general = []
    for row in rows:
        rest = row[1:]
        for head in _alternatives(row[0]):
            if _matches_all(head):
                general.append(rest)
            elif isinstance(head, typed.IsVariant):
                by_form.setdefault(head.variant, []).append((*head.fields, *rest))
            elif isinstance(head, typed.Parts):
                by_form.setdefault(head.type, []).append((*head.fields, *rest))
            elif isinstance(head, typed.NotNull):
                by_form.setdefault(_PRESENT, []).append((head.inner, *rest))
            elif isinstance(head, typed.Equals) and isinstance(head.value, typed.Constant):
                value = head.value.value
                if value is None or isinstance(value, bool):
                    by_form.setdefault(value, []).append(rest)
    return by_form, general


def _alternatives(pattern: typed.Pattern | None) -> Iterator[typed.Pattern | None]:
    pending = [pattern]
    while pending:
        head = pending.pop()
        if isinstance(head, typed.Either):
            pending += head.alternatives
        else:
            yield head


def _written(trail: _Trail, open_parts: int) -> str:
    texts = ["_"] * open_parts  # the leftmost on top
    while trail is not None:
        trail, form, size = trail
        texts.append(_spell(form, [texts.pop() for _ in range(size)]))
    return texts[0]


def _spell(form: _Form, parts: list[str]) -> str:
    if form is None or isinstance(form, bool):
        return {None: "null", True: "true", False: "false"}[form]
    if isinstance(form, str):
        return parts[0] if parts else form
    if isinstance(form, Type):
        name, fields = form.decl.short_name, list(form.decl.fields)
        if form.decl is TUPLE:
            return f"({', '.join(parts)})"
    else:
        name, fields = form.name, [field.name for field in form.fields]
        if not fields or fields[0] == "0":
            return f"{name}({', '.join(parts)})" if parts else name
    named = [f"{field}: {part}" for field, part in zip(fields, parts, strict=True) if part != "_"]
    return f"{name} {{ {', '.join(named)} }}" if named else name
