"""Values that the VM shows or compares by itself, calling users' methods where there are any."""

from __future__ import annotations

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Argument, Context
from qoqivm.compiler.check.impls import match_target, unmet_bound
from qoqivm.compiler.check.symbols import Impl, Universe
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, FN, NEVER, Type


def shown(ctx: Context, node: Argument) -> typed.Expr:
    """Check a value that is about to be made into text."""
    value = ctx.infer(node, ANY)
    if value.type.decl is FN and isinstance(node, nodes.Member):
        message, advice = "this is a function, not what it gives", "call it with '(...)'"
        ctx.report(Code.UNUSED_VALUE, value.span, message, suggestion=advice)
    require_own_impl(ctx, value, known.SHOW)
    return value


def require_own_impl(ctx: Context, value: typed.Expr, trait: str) -> None:
    if value.type.args and (found := _outside_own_impl(ctx.universe, value.type, trait)):
        type, impl = found
        ctx.report(
            Code.BOUND_NOT_MET,
            value.span,
            f"{type} does not implement {impl.trait}",
            note=f"the impl at {impl.node.target.span} would be used, but does not hold for it",
            suggestion=f"make that impl hold for every {type.decl.short_name}",
        )


def _outside_own_impl(universe: Universe, type: Type, trait: str) -> tuple[Type, Impl] | None:
    """A part of `type` that has an impl of Show or Equal, but not for its type arguments.

    The VM finds those methods by the name of the type alone, so it would call them all the same.
    """
    for part in type.parts():
        for impl in universe.impls.get(part.decl, ()) if part.args else ():
            if impl.trait is None or impl.trait.decl.name != trait or NEVER in part.args:
                continue
            bindings = match_target(impl, part)
            unmet = bindings and unmet_bound(universe, bindings)
            if bindings is None or (unmet and unmet[1].decl.name != known.SHOW):
                return part, impl
    return None
