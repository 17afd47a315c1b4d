"""The operators that look inside an optional or a Result: `?`, `!`, `?.` and `??`."""

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Chain, Context, spoiled
from qoqivm.compiler.check.convert import unify_branches
from qoqivm.compiler.check.relations import OPEN, fits, is_complete, is_spoiled
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    BOOL,
    NEVER,
    NULL,
    OPTIONAL,
    UNKNOWN,
    VOID,
    Kind,
    Type,
    optional,
    present,
)


def may_hold_null(type: Type) -> bool:
    return type.decl is OPTIONAL or type in (ANY, UNKNOWN) or type.decl.kind is Kind.PARAMETER


def never_null(ctx: Context, expr: typed.Expr) -> None:
    message = f"this is never null: its type is {expr.type}"
    ctx.report(Code.NEVER_NULL, expr.span, message)


def expected_of_operand(ctx: Context, expected: Type) -> Type:
    """Only a Result's arguments are ever inferred from this, as in `json.decode(text)?`."""
    inner = expected if expected.args or is_complete(expected) else OPEN
    return Type(ctx.universe.std_decl("result", "Result"), (inner, OPEN))


def _operand(ctx: Context, target: typed.Expr) -> typed.Expr:
    """A narrowed optional is still one to these operators, unless it holds a Result."""
    return target if target.type.decl.name == known.RESULT else ctx.as_declared(target)


def force(ctx: Context, target: typed.Expr, span: Span) -> typed.Expr:
    target = _operand(ctx, target)
    type = target.type
    if type.decl is OPTIONAL or type.decl.name == known.RESULT:
        return typed.Unwrap(span, type.args[0], target, returns=False)
    if type != UNKNOWN:
        never_null(ctx, target)
    return target


def try_(ctx: Context, target: typed.Expr, span: Span) -> typed.Expr:
    target = _operand(ctx, target)
    type, frame = target.type, ctx.frame
    if type.decl is not OPTIONAL and type.decl.name != known.RESULT:
        if type != UNKNOWN:
            waitable = type.decl.name in (known.WAITABLE, known.TASK, known.INSTANCE)
            advice = "wait first: '(wait ...)?'" if waitable else "leave out the '?'"
            message = f"'?' needs a Result or an optional, but this is {type}"
            ctx.report(Code.BAD_UNWRAP, span, message, suggestion=advice)
        return spoiled(span)
    if len(ctx.frames) == 1 and _fails_instead(ctx):
        return typed.Unwrap(span, type.args[0], target, returns=False)
    passed = NULL if type.decl is OPTIONAL else Type(type.decl, (NEVER, type.args[1]))
    if frame.deferring:
        message = "'?' cannot return from inside a 'defer'"
        ctx.report(Code.MISPLACED_JUMP, span, message, suggestion="match on it, or use '!'")
    elif frame.inferred:
        frame.passed_on.append(typed.Expr(span, passed))
    elif frame.result == VOID or not fits(ctx.universe, passed, frame.result):
        _cannot_pass_on(ctx, type, span)
    return typed.Unwrap(span, type.args[0], target, returns=True)


def _fails_instead(ctx: Context) -> bool:
    """Whether this is `main` or a test, which have no caller to return an Err to."""
    routine = ctx.routine
    in_tests = routine.span.source.name.endswith("_test.qi")
    is_test = in_tests and routine.name.startswith("test") and routine.result == VOID
    return routine.name == "main" or is_test


def _cannot_pass_on(ctx: Context, type: Type, span: Span) -> None:
    result = ctx.frame.result
    if is_spoiled(type) or is_spoiled(result):
        return
    returns_result = result.decl.name == known.RESULT
    if type.decl is OPTIONAL:
        passed = "null"
        advice = "turn the null into an Err first: '.okOr(reason)?'" if returns_result else None
    else:
        passed = f"an Err of {type.args[1]}"
        advice = "convert the error first: '.mapErr(e -> ...)?'" if returns_result else None
    wider = optional(result) if type.decl is OPTIONAL else Type(type.decl, (result, type.args[1]))
    ctx.report(
        Code.BAD_UNWRAP,
        span,
        f"'?' may return {passed}, but the function returns {result}",
        suggestion=advice or f"make it return {wider}, or handle the case here",
    )


class Guard:
    """The test that `?.` makes. What follows it works on `value`, and is skipped for null."""

    def __init__(self, ctx: Context, target: typed.Expr) -> None:
        self._ctx = ctx
        self._facts = ctx.facts
        self._subject = target
        self.chain = Chain(ctx)
        self._held = ctx.temporary("receiver", present(target.type), target.span)
        self.value: typed.Expr = typed.Read(target.span, self._held.type, self._held)
        if not may_hold_null(target.type) and target not in ctx.wider:
            never_null(ctx, target)

    def around(self, value: typed.Expr, span: Span) -> typed.Expr:
        self._ctx.facts = self._ctx.facts.join(self._facts)
        if value.type == UNKNOWN:
            return value
        pattern = typed.NotNull(span, typed.Bind(span, self._held))
        branches = [(typed.Is(span, BOOL, self._subject, pattern), self.chain.finish(value))]
        type = VOID if value.type == VOID else optional(value.type)
        made = typed.If(span, type, list(branches), typed.Constant(span, NULL, None))
        places = self._ctx.places.get(self._subject, [self._subject])
        if (place := self._rebased(value, places[-1])) is not None:
            self._ctx.places[made] = [*places, place]
        return made

    def _rebased(self, value: typed.Expr, subject: typed.Expr) -> typed.Expr | None:
        """`value` read straight from `subject`, if it is nothing but fields."""
        if isinstance(value, typed.GetField):
            target = self._rebased(value.target, subject)
            return target and replace(value, target=target)
        return replace(subject, type=value.type) if value is self.value else None


def coalesce(ctx: Context, left: typed.Expr, node: nodes.Binary, expected: Type) -> typed.Expr:
    """`left ?? right`."""
    if left.type.decl.name == known.RESULT and left not in ctx.wider:
        advice = "write '.or(fallback)'"
        ctx.report(
            Code.BAD_OPERANDS,
            node.operator_span,
            "'??' takes an optional, not a Result",
            suggestion=advice,
        )
        return ctx.skim([node.right], node.span)
    if not may_hold_null(left.type) and left not in ctx.wider:
        never_null(ctx, left)
    inner, facts = present(left.type), ctx.facts
    right = ctx.infer(node.right, inner if inner != NEVER else expected)
    ctx.facts = facts.join(ctx.facts)
    held = ctx.temporary("value", inner, left.span)
    read = typed.Read(left.span, inner, held)
    # An expected optional is no reason to make the result one.
    wanted = expected if right.type.decl is OPTIONAL else present(expected)
    type, (first, second) = unify_branches(ctx, [read, right], wanted, "side of '??'")
    if first is read:
        return typed.Logical(node.span, type, "??", [left, second])
    test = typed.Is(left.span, BOOL, left, typed.NotNull(left.span, typed.Bind(left.span, held)))
    return typed.If(node.span, type, [(test, first)], second)
