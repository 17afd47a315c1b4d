"""Prefix and infix operators, and casts. `&&`, `||` and `is` are in `conditions`."""

from typing import Any

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, known, narrowing
from qoqivm.compiler.check.conditions import as_bool
from qoqivm.compiler.check.context import Argument, Chain, Context, spoiled
from qoqivm.compiler.check.convert import attempt, check, coerce, require_present, to_float
from qoqivm.compiler.check.members import call_trait
from qoqivm.compiler.check.relations import OPEN, fits, is_spoiled, join
from qoqivm.compiler.check.showing import refuse_lookalike
from qoqivm.compiler.check.signatures import resolve
from qoqivm.compiler.check.subjects import is_open, require_testable
from qoqivm.compiler.check.unwrapping import coalesce, may_hold_null, never_null
from qoqivm.compiler.check.writes import OPERATORS
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ARRAY,
    BOOL,
    FLOAT,
    FN,
    INT,
    NEVER,
    NULL,
    STRING,
    UNKNOWN,
    Kind,
    Type,
    function_type,
    optional,
    present,
)

_NUMBERS = (INT, FLOAT)
_COMPARISONS = ("<", "<=", ">", ">=")
_ON_FLOATS = ("+", "-", "*", "/", "%", *_COMPARISONS)


def unary(ctx: Context, node: nodes.Unary, expected: Type) -> typed.Expr:
    if node.operator == "!":
        return as_bool(ctx, node, expected)
    operand = require_present(ctx, ctx.infer(node.operand))
    type = operand.type
    if type == INT or (type == FLOAT and node.operator == "-"):
        return typed.Unary(node.span, type, "-" if node.operator == "-" else "~", operand)
    if type in (UNKNOWN, NEVER):
        return operand
    return ctx.fail(Code.BAD_OPERANDS, node.span, f"'{node.operator}' cannot be used on {type}")


def binary(ctx: Context, node: nodes.Binary, expected: Type) -> typed.Expr:
    if node.operator in ("&&", "||"):
        return as_bool(ctx, node, expected)
    links = [node]
    while isinstance(inner := links[-1].left, nodes.Binary) and inner.operator not in ("&&", "||"):
        links.append(inner)
    first = links[-1]
    if first.operator in ("==", "!=") and _is_bare_variant(ctx, first.left):
        # `Red == colour`: the other side says which enum. The variant has no effect to reorder.
        links[-1] = first = replace(first, left=first.right, right=first.left)
    fallback = first.operator == "??" and len(links) == 1 and bool(expected.args)
    left = ctx.infer(first.left, optional(expected) if fallback else OPEN)
    so_far = Chain(ctx)
    for link in reversed(links):
        hint = expected if link is links[0] else OPEN
        if link.operator == "|>":
            left = _pipe(ctx, so_far, left, link, hint)
        elif link.operator == "??":
            left = coalesce(ctx, left, link, hint)
        else:
            left = infix(ctx, link.operator, left, link.right, link.span)
        if link is not links[0]:
            left = so_far.extend(ctx.evaluated(left))
    return so_far.finish(left)


def _is_bare_variant(ctx: Context, node: nodes.Expr) -> bool:
    return (
        isinstance(node, nodes.Name) and node.text[0].isupper() and node.text not in ctx.variables
    )


def _pipe(
    ctx: Context, so_far: Chain, left: typed.Expr, node: nodes.Binary, expected: Type
) -> typed.Expr:
    """`x |> f(a)` is `f(x, a)`, `x |> f` is `f(x)`, and `x |> f(a)?` is `f(x, a)?`."""
    right, unwraps = node.right, []
    while isinstance(right, nodes.Try | nodes.Force):
        unwraps.append(right)
        right = right.target
    target, rest = (right.target, right.arguments) if isinstance(right, nodes.Call) else (right, [])
    if isinstance(target, nodes.Lambda):
        function = ctx.infer(target, function_type([left.type], OPEN))
        left = so_far.hold(left)
        return calls.call_value(ctx, function, [left, *rest], node.span)
    # The left side runs before whatever finds the function.
    first: Any = left if isinstance(target, nodes.Name) else so_far.hold(left)
    call: nodes.Expr = nodes.Call(node.span, target, [first, *rest])
    for unwrap in reversed(unwraps):
        call = replace(unwrap, target=call)
    return ctx.infer(call, expected)


def infix(ctx: Context, operator: str, left: typed.Expr, other: Argument, span: Span) -> typed.Expr:
    if operator in ("==", "!="):
        return _equality(ctx, operator, left, ctx.infer(other, left.type), span)
    if operator in ("..", "..="):
        start, end = coerce(ctx, left, INT), check(ctx, other, INT)
        type = ctx.universe.std_decl("range", "Range").type
        return typed.MakeRange(span, type, start, end, inclusive=operator == "..=")
    left = require_present(ctx, left)
    right = require_present(ctx, ctx.infer(other, OPEN if left.type in _NUMBERS else left.type))
    a, b = left.type, right.type
    if a == UNKNOWN or b == UNKNOWN:
        return spoiled(span)
    if a == NEVER or b == NEVER:
        return typed.Block(span, NEVER, [left, right], None)
    if a in _NUMBERS and b in _NUMBERS and a != b and operator in _ON_FLOATS:
        left, right = (to_float(left), right) if a == INT else (left, to_float(right))
        a = b = FLOAT
    compares = operator in _COMPARISONS
    if a == b and (
        a == INT
        or (a == FLOAT and operator in _ON_FLOATS)
        or (a == STRING and (compares or operator == "+"))
    ):
        return typed.Binary(span, BOOL if compares else a, operator, left, right)
    return _by_trait(ctx, operator, left, right, span) or _bad_operands(ctx, operator, a, b, span)


def _by_trait(
    ctx: Context, operator: str, left: typed.Expr, right: typed.Expr, span: Span
) -> typed.Expr | None:
    if left.type in (*_NUMBERS, STRING, BOOL):
        return None
    if operator in known.OPERATOR_TRAITS:
        return call_trait(ctx, left, *known.OPERATOR_TRAITS[operator], [right], span)
    if operator not in _COMPARISONS:
        return None
    order = call_trait(ctx, left, "Ordered", "compare", [right], span)
    return order and typed.Binary(span, BOOL, operator, order, typed.Constant(span, INT, 0))


def _bad_operands(ctx: Context, operator: str, a: Type, b: Type, span: Span) -> typed.Expr:
    trait = "Ordered" if operator in _COMPARISONS else known.OPERATOR_TRAITS.get(operator, [""])[0]
    wrapped = {a.decl.name, b.decl.name}
    advice = None
    if known.RESULT in wrapped:
        advice = "take the value out of the Result first: with '?', '!' or a match"
    elif wrapped & {known.WAITABLE, known.TASK}:
        advice = "write 'wait' before it"
    elif FN in (a.decl, b.decl):
        advice = "one side is a function: call it with '(...)'"
    elif operator == "+" and STRING in (a, b):
        advice = 'put the value into the text: "...${value}"'
    elif operator == "+" and a.decl is ARRAY:
        advice = "join two arrays with '.concat(other)'"
    elif operator == "*" and a == STRING:
        advice = "write '.repeat(count)'"
    elif a == b == BOOL and operator in "&|":
        advice = f"write '{operator * 2}'"
    elif a == BOOL and operator in _COMPARISONS:
        advice = "comparisons do not chain: write 'a < b && b < c'"
    elif "std.time.Duration" in wrapped and INT in (a, b):
        advice = "a moment is an Int: write 'length.after(moment)', or give the number a unit"
    elif trait and a.decl.kind is Kind.PARAMETER:
        advice = f"add the bound where it is declared: '<{a}: {trait}>'"
    elif trait and a.decl.kind in (Kind.STRUCT, Kind.ENUM):
        advice = f"write 'impl {trait} for {a}'"
    message = f"'{operator}' cannot be used on {a} and {b}"
    return ctx.fail(Code.BAD_OPERANDS, span, message, suggestion=advice)


def _equality(
    ctx: Context, operator: str, left: typed.Expr, right: typed.Expr, span: Span
) -> typed.Expr:
    a, b, universe = left.type, right.type, ctx.universe
    if NULL in (a, b):
        other = right if a == NULL else left
        if not may_hold_null(other.type) and other not in ctx.wider:
            never_null(ctx, other)
    elif a != b and not (fits(universe, a, b) or fits(universe, b, a)):
        common = join(universe, a, b)
        converted = common and attempt(ctx, [left, right], common)
        if converted:
            left, right = converted
        elif not (is_spoiled(a) or is_spoiled(b) or is_open(ctx.as_declared(left).type)):
            _bad_operands(ctx, operator, a, b, span)
    if NULL not in (a, b) and present(a) not in (*_NUMBERS, STRING, BOOL):
        refuse_lookalike(ctx, left, known.EQUAL)
        narrowing.called(ctx, OPERATORS)
    return typed.Binary(span, BOOL, operator, left, right)


def cast(ctx: Context, node: nodes.As, _: Type) -> typed.Expr:
    type = resolve(ctx.scope, node.type)
    value = ctx.infer(node.value, type)
    converted = attempt(ctx, [value], type)
    if converted is not None:
        # A block, so that the value has exactly the type that was asked for.
        return typed.Block(node.span, type, [], converted[0])
    value = ctx.as_declared(value)
    given = value.type
    if is_open(present(given)) or fits(ctx.universe, present(given), type):
        if present(given) != type:
            require_testable(ctx, type, node.type.span)
        return typed.Cast(node.span, type, value)
    advice = None
    if (given, type) == (FLOAT, INT):
        advice = "say how to round: '.round()', '.floor()', '.ceil()' or '.trunc()'"
    elif type == STRING:
        advice = 'make it a text with "${...}"'
    elif given == STRING and type in _NUMBERS:
        advice = f"write '.parse{type}()'"
    message = f"{given} can never be {type}"
    return ctx.fail(Code.BAD_CAST, node.span, message, suggestion=advice)
