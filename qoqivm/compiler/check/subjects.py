"""What a pattern or a cast may ask of a value, and what the answer proves."""

from collections.abc import Iterable

from qoqivm.compiler import typed
from qoqivm.compiler.check import copies
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.symbols import Need
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    NULL,
    OPTIONAL,
    TUPLE,
    Kind,
    Type,
    present,
)


def subject(ctx: Context, expr: typed.Expr, written: Iterable[nodes.Pattern]) -> typed.Expr:
    """What the patterns meet. Narrowing does not stop them from asking again."""
    declared = ctx.as_declared(expr)
    if declared is not expr and any(_asks_again(node, declared.type) for node in written):
        return declared
    return expr


def _asks_again(node: nodes.Pattern, declared: Type) -> bool:
    if isinstance(node, nodes.OrPattern):
        return any(_asks_again(other, declared) for other in node.alternatives)
    if isinstance(node, nodes.LiteralPattern) and node.value is None:
        return True
    return is_open(present(declared)) and isinstance(node, nodes.TypePattern)


def is_open(type: Type) -> bool:
    """Whether its values may turn out to be of several types."""
    return type == ANY or type.decl.kind in (Kind.TRAIT, Kind.PARAMETER)


def require_testable(ctx: Context, type: Type, span: Span) -> None:
    copies.need(ctx.routine, Need.TESTED, type, span)


def proves(pattern: typed.Pattern, type: Type) -> Type:
    """The type that a value is known to have once it has matched."""
    if isinstance(pattern, typed.NotNull):
        return proves(pattern.inner, present(type))
    if isinstance(pattern, typed.Either):
        proved = {proves(alternative, type) for alternative in pattern.alternatives}
        return proved.pop() if len(proved) == 1 else type
    if not isinstance(pattern, typed.OfType):
        return type
    if isinstance(pattern.inner, typed.Parts) and pattern.type.decl is TUPLE:
        # `v is (Int, String)` reads as a pattern, and proves what the type would.
        return Type(
            TUPLE, tuple(map(proves, pattern.inner.fields, pattern.type.args, strict=False))
        )
    return pattern.type


def takes_null(pattern: typed.Pattern) -> bool:
    if isinstance(pattern, typed.Either):
        return any(map(takes_null, pattern.alternatives))
    return isinstance(pattern, typed.Equals) and pattern.value.type == NULL


def mentions_null(pattern: typed.Pattern) -> bool:
    parts = pattern.alternatives if isinstance(pattern, typed.Either) else _fixed_parts(pattern)
    return takes_null(pattern) or any(map(mentions_null, parts))


def never_null(pattern: typed.Pattern, earlier: list[typed.Pattern]) -> list[typed.Local]:
    """The optional names whose null an earlier case has taken: `n` in `Ok(n)`, after `Ok(null)`."""
    found, parts = [], [pattern]
    for part in parts:
        parts += _fixed_parts(part)
        if isinstance(part, typed.Bind) and part.local.type.decl is OPTIONAL:
            found.append(part)
    return [name.local for name in found if any(_covers(r, pattern, name) for r in earlier)]


def _fixed_parts(pattern: typed.Pattern) -> list[typed.Pattern]:
    """None of a struct's, since a guard could change its fields between two cases."""
    if isinstance(pattern, typed.IsVariant):
        return pattern.fields
    if isinstance(pattern, typed.Parts) and pattern.type.decl is TUPLE:
        return pattern.fields
    return [pattern.inner] if isinstance(pattern, typed.NotNull) else []


def _covers(earlier: typed.Pattern, pattern: typed.Pattern, name: typed.Bind) -> bool:
    """Whether `earlier` takes all that `pattern` would with a null for `name`."""
    if isinstance(earlier, typed.Anything | typed.Bind):
        return True
    if isinstance(earlier, typed.Either):
        return any(_covers(alternative, pattern, name) for alternative in earlier.alternatives)
    if pattern is name or isinstance(pattern, typed.Equals):
        return takes_null(earlier) and (pattern is name or takes_null(pattern))
    if isinstance(earlier, typed.IsVariant) and isinstance(pattern, typed.IsVariant):
        alike = earlier.variant is pattern.variant
    else:
        alike = type(earlier) is type(pattern) and bool(_fixed_parts(earlier))
    pairs = zip(_fixed_parts(earlier), _fixed_parts(pattern), strict=False)
    return alike and all(_covers(ours, theirs, name) for ours, theirs in pairs)
