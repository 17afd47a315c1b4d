"""What a pattern or a cast may ask of a value, and what the answer proves."""

from __future__ import annotations

from collections.abc import Iterable

from qoqivm.compiler import typed
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.intrinsics import require_known_at_run_time
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    FN,
    NULL,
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
    if require_known_at_run_time(ctx, type, span) and any(p.decl is FN for p in type.parts()):
        message = "a function's type cannot be tested when the program runs"
        ctx.report(
            Code.ERASED_TYPE, span, message, suggestion="keep it in a struct, and test for that"
        )


def proves(pattern: typed.Pattern, type: Type) -> Type:
    """The type that a value is known to have once it has matched."""
    if isinstance(pattern, typed.NotNull):
        return proves(pattern.inner, present(type))
    if isinstance(pattern, typed.Either):
        proved = {proves(alternative, type) for alternative in pattern.alternatives}
        return proved.pop() if len(proved) == 1 else type
    return pattern.type if isinstance(pattern, typed.OfType) else type


def takes_null(pattern: typed.Pattern) -> bool:
    if isinstance(pattern, typed.Either):
        return any(map(takes_null, pattern.alternatives))
    return isinstance(pattern, typed.Equals) and pattern.value.type == NULL
