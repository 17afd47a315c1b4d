"""Learn facts from tests, apply them to reads, and forget them when they could be false.

A fact about a variable ends when it is assigned. One about a field, or about a variable that a
closure shares, also ends at any call or wait that could lead to such an assignment.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.facts import Fact, Facts, Path, Variable
from qoqivm.compiler.check.writes import BY_CLOSURE, BY_LIBRARY, BY_OWNER, Writes
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, NEVER, OPTIONAL, TUPLE, UNKNOWN, Field, Type


def _path(expr: typed.Expr) -> tuple[Path, list[str]] | None:
    """The place that `expr` reads, and what a fact about it would depend on."""
    steps: list[Field | int] = []
    depends_on = []
    while isinstance(expr, typed.GetField):
        decl = expr.target.type.decl
        if decl is TUPLE:
            steps.append(expr.index)
        else:
            field = list(decl.fields.values())[expr.index]
            steps.append(field)
            depends_on.append(field.name)
            if decl.module.startswith("std."):
                depends_on.append(BY_LIBRARY)
        expr = expr.target
    if not (isinstance(expr, typed.Read) and isinstance(expr.local, Variable)):
        return None
    return (expr.local, tuple(steps)), depends_on


def learn(ctx: Context, facts: Facts, expr: typed.Expr, type: Type, implied: bool = False) -> Facts:
    """`facts`, and that the place which `expr` reads holds a `type`."""
    found = _path(expr) if type not in (expr.type, NEVER) else None
    if found is None:
        return facts
    path, depends_on = found
    variable = path[0]
    variable.narrowed = True
    if not variable.fixed and variable.name in ctx.writes.variables:
        if variable.name in ctx.writes.by_closures:
            depends_on.append(BY_CLOSURE)
        elif variable.level < len(ctx.frames):
            depends_on.append(BY_OWNER)
    return facts.plus(path, Fact(type, tuple(depends_on), implied))


def narrowed(ctx: Context, read: typed.Expr) -> typed.Expr:
    """A read of a variable or a field, with the type that is known of it here."""
    found = _path(read) if ctx.facts.known else None
    fact = ctx.facts.known.get(found[0]) if found else None
    if fact is None:
        return read
    if fact.implied:
        ctx.narrower[read] = fact.type
        return read
    narrow = replace(read, type=fact.type)
    ctx.wider[narrow] = read.type
    return narrow


def assigned(ctx: Context, place: typed.Expr, value: Type) -> None:
    """Note that a value of this type was put in a variable or a field."""
    if isinstance(place, typed.Read):
        variable = place.local
        if isinstance(variable, Variable) and variable.narrowed:
            ctx.facts = ctx.facts.without(lambda path, _: path[0] is variable)
    elif isinstance(place, typed.GetField) and ctx.facts.fragile:
        # Any other name may hold the same struct.
        name = list(place.target.type.decl.fields)[place.index]
        ctx.facts = ctx.facts.forgetting(lambda place: place == name)
    if place.type.decl is OPTIONAL and value.decl is not OPTIONAL and value != ANY:
        ctx.facts = learn(ctx, ctx.facts, place, place.type.args[0], implied=True)


def called(ctx: Context, *calls: str) -> None:
    """Note that functions of these names, or the kinds in `writes`, have run."""
    ctx.facts = ctx.facts.forgetting(lambda place: ctx.writers.could_assign(calls, place))


def could_change(ctx: Context, node: nodes.Node, expr: typed.Expr) -> bool:
    """Whether running `node` could assign the place that `expr` reads."""
    probe = learn(ctx, Facts(), expr, UNKNOWN)
    return bool(probe.known) and not surviving(ctx, probe, [node]).known


def surviving(ctx: Context, facts: Facts, code: Sequence[nodes.Node]) -> Facts:
    """The facts that `code` cannot undo: a loop before its first pass, or what was deferred."""
    if not (facts.known and code):
        return facts
    writes = Writes(code)
    facts = facts.forgetting(
        lambda place: place in writes.fields or ctx.writers.could_assign(writes.calls, place)
    )
    return _of_variables_not(facts, lambda name: name in writes.variables)


def lasting(ctx: Context, start: int) -> Facts:
    """The facts that still hold whenever the lambda or the `defer` at `start` may run."""
    earliest = min([start, *ctx.loop_starts])
    facts = ctx.facts.forgetting(lambda place: not ctx.writers.is_constant(place))
    facts = _of_variables_not(facts, lambda name: ctx.writes.variables.get(name, -1) > earliest)
    return replace(facts, reachable=True)


def _of_variables_not(facts: Facts, assigned: Callable[[str], bool]) -> Facts:
    return facts.without(lambda path, _: not path[0].fixed and assigned(path[0].name))
