"""Conditions: what each outcome of a test proves, and which names it binds."""

from typing import Literal

from msgspec import Struct

from qoqivm.compiler import typed
from qoqivm.compiler.check import narrowing, patterns, subjects
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.convert import coerce
from qoqivm.compiler.check.facts import Facts, Variable
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import BOOL, NULL, Type, present


class Outcome(Struct):
    facts: Facts
    names: list[Variable] = []


class Condition(Struct):
    expr: typed.Expr
    true: Outcome
    false: Outcome


def as_bool(ctx: Context, node: nodes.Expr, _: Type) -> typed.Expr:
    """A test that is used as a value, so that nothing depends on its outcome."""
    tested = condition(ctx, node)
    ctx.facts = tested.true.facts.join(tested.false.facts)
    return tested.expr


def condition(ctx: Context, node: nodes.Expr) -> Condition:
    """Check a test. The caller sets `ctx.facts` to those of one outcome."""
    if isinstance(node, nodes.Unary) and node.operator == "!":
        inner = condition(ctx, node.operand)
        return Condition(typed.Unary(node.span, BOOL, "!", inner.expr), inner.false, inner.true)
    if isinstance(node, nodes.Binary) and node.operator in ("&&", "||"):
        return _logical(ctx, node, "&&" if node.operator == "&&" else "||")
    if isinstance(node, nodes.Is):
        return _is(ctx, node)
    expr = coerce(ctx, ctx.infer(node, BOOL), BOOL)
    true = false = ctx.facts
    if isinstance(expr, typed.Binary) and expr.operator in ("==", "!="):
        tested = expr.left if _is_null(expr.right) else expr.right if _is_null(expr.left) else None
        if tested is not None:
            false = _not_null(ctx, false, tested)
        elif isinstance(expr.right, typed.Constant):
            true = narrowing.learn(ctx, true, expr.left, present(expr.left.type), implied=True)
        if expr.operator == "!=":
            true, false = false, true
    return Condition(expr, Outcome(true), Outcome(false))


def _is_null(expr: typed.Expr) -> bool:
    return isinstance(expr, typed.Constant) and expr.type == NULL


def _not_null(ctx: Context, facts: Facts, expr: typed.Expr) -> Facts:
    for place in ctx.places.get(expr, [expr]):
        facts = narrowing.learn(ctx, facts, place, present(place.type))
    return facts


def _logical(ctx: Context, node: nodes.Binary, operator: Literal["&&", "||"]) -> Condition:
    written: list[nodes.Expr] = []
    rest: nodes.Expr = node
    while isinstance(rest, nodes.Binary) and rest.operator == operator:
        written.append(rest.right)
        rest = rest.left
    operands, names = [], []
    decided = ctx.facts.unreachable()
    mark = ctx.enter()
    for operand in [rest, *reversed(written)]:
        tested = condition(ctx, operand)
        operands.append(tested.expr)
        goes_on, stops = tested.true, tested.false
        if operator == "||":
            goes_on, stops = stops, goes_on
        decided = decided.join(stops.facts)
        ctx.facts = goes_on.facts
        ctx.enter(goes_on.names)
        names += goes_on.names
    ctx.leave(mark)
    expr, through = typed.Logical(node.span, BOOL, operator, operands), Outcome(ctx.facts, names)
    if operator == "&&":
        return Condition(expr, through, Outcome(decided))
    return Condition(expr, Outcome(decided), through)


def _is(ctx: Context, node: nodes.Is) -> Condition:
    subject = subjects.subject(ctx, ctx.infer(node.value), [node.pattern])
    pattern, names = patterns.check(ctx, node.pattern, subject.type)
    patterns.refuse_idle_name(ctx, pattern, subject.type)
    true = narrowing.learn(ctx, ctx.facts, subject, subjects.proves(pattern, subject.type))
    false = _not_null(ctx, ctx.facts, subject) if subjects.takes_null(pattern) else ctx.facts
    expr = typed.Is(node.span, BOOL, subject, pattern)
    return Condition(expr, Outcome(true, names), Outcome(false))
