"""Make a value be of the type that its place needs, or say why it cannot be.

A literal, and the branches of an `if` or a `match`, are converted part by part. Nothing else can
refer to them yet, so `[1, 2]` may become a `[Float]` although an `[Int]` may not.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Argument, Context, after, spoiled
from qoqivm.compiler.check.impls import as_trait
from qoqivm.compiler.check.relations import LAST, fits, is_complete, is_spoiled, join
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.types import (
    ANY,
    ARRAY,
    BOOL,
    FLOAT,
    FN,
    INT,
    NEVER,
    NULL,
    OPTIONAL,
    STRING,
    UNKNOWN,
    VOID,
    Kind,
    Type,
    optional,
    present,
)

_OR_A_TRAIT = ", unless a trait or Any is declared for them"


class _Misfit(Exception):
    def __init__(self, expr: typed.Expr, wanted: Type) -> None:
        self.expr = expr
        self.wanted = wanted


def check(ctx: Context, node: Argument, wanted: Type, note: str | None = None) -> typed.Expr:
    """Check an expression that must be of this type."""
    return coerce(ctx, ctx.infer(node, wanted), wanted, note)


def coerce(ctx: Context, expr: typed.Expr, wanted: Type, note: str | None = None) -> typed.Expr:
    if expr.type is wanted:
        return expr
    try:
        return _convert(ctx, expr, wanted)
    except _Misfit as misfit:
        mismatch(ctx, misfit.expr, misfit.wanted, note)
        return spoiled(expr.span)


def attempt(ctx: Context, exprs: Sequence[typed.Expr], wanted: Type) -> list[typed.Expr] | None:
    """All of `exprs` converted, or None if one cannot be. Reports nothing."""
    try:
        return [_convert(ctx, expr, wanted) for expr in exprs]
    except _Misfit:
        return None


def _convert(ctx: Context, expr: typed.Expr, wanted: Type) -> typed.Expr:
    given = expr.type
    if given == wanted:
        return expr
    if fits(ctx.universe, given, wanted):
        changes = present(given) != NEVER and present(given) != present(wanted)
        # A function that takes a trait widens whatever it is given in its new place.
        if changes and (_has_trait(given) or _has_trait(wanted) or ANY in wanted.parts()):
            return typed.Widen(expr.span, wanted, expr)
        return expr
    if expr in ctx.narrower:
        return _convert(ctx, ctx.as_implied(expr), wanted)
    target = present(wanted)
    if given == INT and target == FLOAT:
        return to_float(expr)
    if given == optional(INT) and wanted == optional(FLOAT):
        held = ctx.temporary("number", INT, expr.span)
        test = typed.Is(
            expr.span, BOOL, expr, typed.NotNull(expr.span, typed.Bind(expr.span, held))
        )
        number = to_float(typed.Read(expr.span, INT, held))
        return typed.If(expr.span, wanted, [(test, number)], typed.Constant(expr.span, NULL, None))
    converted = _by_parts(ctx, expr, wanted)
    if converted is not None:
        return converted
    if given.decl is FN and target.decl is FN and len(given.args) == len(target.args):
        return _adapted(ctx, expr, target)
    raise _Misfit(expr, wanted)


def _has_trait(type: Type) -> bool:
    return any(part.decl.kind is Kind.TRAIT for part in type.parts())


def to_float(expr: typed.Expr) -> typed.Expr:
    if isinstance(expr, typed.Constant) and isinstance(expr.value, int):
        return typed.Constant(expr.span, FLOAT, float(expr.value))
    return typed.Unary(expr.span, FLOAT, "float", expr)


def _by_parts(ctx: Context, expr: typed.Expr, wanted: Type) -> typed.Expr | None:
    def arms(cases: list[typed.Arm]) -> list[typed.Arm]:
        return [replace(arm, body=_convert(ctx, arm.body, wanted)) for arm in cases]

    if isinstance(expr, typed.Block) and expr.value is not None:
        return replace(expr, type=wanted, value=_convert(ctx, expr.value, wanted))
    if isinstance(expr, typed.If) and expr.otherwise is not None:
        branches = [(test, _convert(ctx, body, wanted)) for test, body in expr.branches]
        otherwise = _convert(ctx, expr.otherwise, wanted)
        return replace(expr, type=wanted, branches=branches, otherwise=otherwise)
    if isinstance(expr, typed.Match):
        return replace(expr, type=wanted, arms=arms(expr.arms))
    if isinstance(expr, typed.WaitMatch):
        cases = [replace(case, arms=arms(case.arms)) for case in expr.cases]
        return replace(expr, type=wanted, cases=cases)
    return _literal(ctx, expr, present(wanted))


def _literal(ctx: Context, expr: typed.Expr, target: Type) -> typed.Expr | None:
    def each(values: list[typed.Expr], types: Sequence[Type]) -> list[typed.Expr]:
        return [_convert(ctx, value, type) for value, type in zip(values, types, strict=True)]

    if isinstance(expr, typed.MakeDict) and target.decl.name in (known.DICT, known.MAP):
        types = (STRING, *target.args)[-2:]
        pairs = [each(list(entry), types) for entry in expr.entries]
        return replace(expr, type=target, entries=[(key, value) for key, value in pairs])
    if expr.type.decl is not target.decl or len(expr.type.args) != len(target.args):
        return None
    if isinstance(expr, typed.MakeArray):
        return replace(expr, type=target, items=each(expr.items, target.args * len(expr.items)))
    if isinstance(expr, typed.MakeTuple):
        return replace(expr, type=target, items=each(expr.items, target.args))
    if isinstance(expr, typed.MakeVariant) and not any(p.bounds for p in target.decl.parameters):
        fields = [field.type.substitute(target.bindings()) for field in expr.variant.fields]
        return replace(expr, type=target, values=each(expr.values, fields))
    return None


def _adapted(ctx: Context, function: typed.Expr, target: Type) -> typed.Expr:
    """A lambda that calls `function`, and converts or drops what goes in and comes out."""
    span, given = function.span, function.type
    held = ctx.temporary("function", given, span)
    held.captured = True
    parameters: list[typed.Local] = [ctx.temporary("argument", t, span) for t in target.args[:-1]]
    try:
        arguments = [
            _convert(ctx, typed.Read(span, parameter.type, parameter), type)
            for parameter, type in zip(parameters, given.args, strict=False)
        ]
        value: typed.Expr = typed.CallValue(
            span, given.args[-1], typed.Read(span, given, held), arguments
        )
        if target.args[-1] == VOID and value.type.decl.name != known.WAITABLE:
            value = dropped(value)
        value = _convert(ctx, value, target.args[-1])
    except _Misfit:
        raise _Misfit(function, target) from None
    adapter = typed.Lambda(span, target, typed.Body(parameters, value), [held])
    return after([typed.Let(span, function, typed.Bind(span, held))], adapter)


def dropped(expr: typed.Expr) -> typed.Expr:
    """`expr`, evaluated for its effect alone."""
    return expr if expr.type in (VOID, NEVER) else typed.Block(expr.span, VOID, [expr], None)


def unify_branches(
    ctx: Context, exprs: Sequence[typed.Expr], expected: Type, what: str
) -> tuple[Type, list[typed.Expr]]:
    """As `unify`, but no wider than need be: what is expected may be only a guess."""
    types = list({expr.type for expr in exprs} - {NEVER})
    if len(types) == 1 and fits(ctx.universe, types[0], expected):
        return types[0], list(exprs)
    return unify(ctx, exprs, expected, what)


def unify(
    ctx: Context, exprs: Sequence[typed.Expr], expected: Type, what: str
) -> tuple[Type, list[typed.Expr]]:
    """Give one type to several values: the expected one, if they can all have it."""
    complete = is_complete(expected)
    if complete and (converted := attempt(ctx, exprs, expected)) is not None:
        return expected, converted
    if expected is LAST and any(expr.type == VOID for expr in exprs):
        return VOID, [dropped(expr) for expr in exprs]
    common = NEVER
    for expr in exprs:
        wider = join(ctx.universe, common, expr.type)
        if wider is None:
            if complete:
                return UNKNOWN, [coerce(ctx, other, expected) for other in exprs]
            mismatch(ctx, expr, common, f"every {what} must be of one type{_OR_A_TRAIT}")
        common = wider or UNKNOWN
    return common, [coerce(ctx, expr, common) for expr in exprs]


def require_present(ctx: Context, expr: typed.Expr) -> typed.Expr:
    """`expr`, which is about to be used in a way that null cannot be."""
    if expr.type.decl is not OPTIONAL:
        return expr
    if expr in ctx.narrower:
        return ctx.as_implied(expr)
    may_be_null(ctx, expr)
    return spoiled(expr.span)


def may_be_null(ctx: Context, expr: typed.Expr, also: str = "") -> None:
    text = expr.span.text
    short = len(text) <= 40 and "\n" not in text
    shared = isinstance(expr, typed.GetField) or (
        isinstance(expr, typed.Read) and expr.local.name in ctx.writes.variables
    )
    tested = shared and any(
        f"{text} {operator} null"
        in ctx.routine.span.source.text[ctx.routine.span.start : expr.span.start]
        for operator in ("==", "!=")
    )
    if tested:
        note = "it was tested, but an assignment, a call or a wait may have changed it since"
        suggestion = f"copy it first, and test the copy: 'const value = {text};'"
    else:
        note = f"its type is {expr.type}"
        suggestion = (
            f"test it against null first, {also}give a fallback with '??', or insist with '!'"
        )
    message = f"'{text}' may be null" if short else "this value may be null"
    ctx.report(Code.OPTIONAL_AS_VALUE, expr.span, message, note=note, suggestion=suggestion)


def mismatch(ctx: Context, expr: typed.Expr, wanted: Type, note: str | None = None) -> None:
    while isinstance(expr, typed.Block) and expr.value is not None:
        expr = expr.value
    given = expr.type
    if is_spoiled(given) or is_spoiled(wanted):
        return
    if given.decl is OPTIONAL and given != NULL:
        inner = typed.Expr(expr.span, present(given))
        if attempt(ctx, [inner], wanted) is not None:
            may_be_null(ctx, expr)
            return
    names = [str(wanted), str(given)]
    if names[0] == names[1]:
        names = [wanted.decl.name, given.decl.name]
    message = f"expected {names[0]}, found {names[1]}"
    suggestion = _remedy(ctx, expr, wanted)
    ctx.report(Code.TYPE_MISMATCH, expr.span, message, note=note, suggestion=suggestion)


def _remedy(ctx: Context, expr: typed.Expr, wanted: Type) -> str | None:
    given, universe = expr.type, ctx.universe
    name = given.decl.name
    if wanted == NULL:
        return "say what it may hold where it is declared, as in 'let best: Int? = null;'"
    if given == NULL:
        return f"only an optional can be null: '{optional(wanted)}'"
    if (given, present(wanted)) == (FLOAT, INT):
        return "a Float never becomes an Int by itself: use '.round()', '.floor()' or '.trunc()'"
    if given.decl is wanted.decl is FN and (given.args[-1], wanted.args[-1]) == (FLOAT, INT):
        return "round what it gives; or, if it adds up Floats, start from '0.0' and not '0'"
    if name in (known.WAITABLE, known.TASK, known.INSTANCE) and wanted.decl.name != name:
        return "write 'wait' before it"
    if name == known.RESULT and wanted.decl.name != name and fits(universe, given.args[0], wanted):
        return "take the value out of the Result: with '?', '!' or a match"
    if wanted.decl.name in (known.RESULT, known.SETTLED) and fits(universe, given, wanted.args[0]):
        return f"wrap it: '{next(iter(wanted.decl.variants))}(...)'"
    if given.decl is FN and wanted.decl is not FN and fits(universe, given.args[-1], wanted):
        return "this is a function: call it with '(...)'"
    if given == ANY:
        return f"test it with 'is {wanted}', or cast it with 'as {wanted}'"
    if wanted == VOID and ctx.frame.result == VOID:
        return f"if the function is to give a value, say so after its parameters: '-> {given}'"
    if name == known.RANGE and wanted.decl is ARRAY:
        return "make it an array: '(a..b).toArray()'"
    if name in (known.DICT, known.MAP) and wanted.decl.kind is Kind.STRUCT:
        return f"a struct's literal begins with its name: '{wanted.decl.short_name} {{ ... }}'"
    if wanted.decl.name == known.SET and name in (known.DICT, "Array"):
        return "make a Set with 'set.of([...])' or 'set.empty()'"
    if wanted.decl.name == "std.sql.Value" and given in (INT, FLOAT, BOOL, STRING):
        return f"wrap it: 'Value.{'Text' if given == STRING else given}(...)'"
    if wanted == NEVER:
        return "a value before this, such as '[]' or 'Ok(1)', left a type open: declare it with one"
    if wanted == BOOL:
        return "only a Bool is true or false: compare it, as in '!= null', '!= 0' or '!x.isEmpty()'"
    if wanted == STRING and given in (INT, FLOAT, BOOL):
        return 'make it a text with "${...}"'
    if wanted.decl.name == "std.time.Duration" and given in (INT, FLOAT):
        return "give it a unit, as in '30.seconds()'"
    if wanted.decl.kind is Kind.TRAIT and as_trait(universe, given, wanted.decl) is None:
        return f"{given} does not implement {wanted}: write 'impl {wanted} for {given}'"
    if given.decl is wanted.decl is ARRAY and fits(universe, given.args[0], wanted.args[0]):
        return "an array is shared, so it keeps its type: make a new one with '.map(x -> x)'"
    return None
