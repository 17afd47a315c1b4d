"""Where a value ends up: in a new variable, or nowhere."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import known, narrowing
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.facts import Variable
from qoqivm.compiler.check.intrinsics import not_waited_for
from qoqivm.compiler.check.relations import DROPPED, OPEN, has_empty_container, is_spoiled
from qoqivm.compiler.check.signatures import refuse_repeats
from qoqivm.compiler.check.writes import WAIT
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import NEVER, OPTIONAL, STRING, TUPLE, UNKNOWN, VOID, Type, present


def binding(
    ctx: Context, node: nodes.Binding, type: Type, *, fixed: bool = False
) -> tuple[typed.Pattern, list[Variable]]:
    """The pattern of a `let` or a `for`, and its variables, which are not yet in scope."""
    variables: list[Variable] = []
    pattern = _binding(ctx, node, type, fixed, variables)
    if len(variables) > 1:
        refuse_repeats(ctx.universe, (nodes.Name(v.span, v.name) for v in variables), "a variable")
    return pattern, variables


def _binding(
    ctx: Context, node: nodes.Binding, type: Type, fixed: bool, variables: list[Variable]
) -> typed.Pattern:
    if isinstance(node, nodes.Name):
        if node.text == "_":
            return typed.Anything(node.span)
        variables.append(ctx.variable(node, type, fixed=fixed))
        return typed.Bind(node.span, variables[-1])
    size, types = len(node.items), type.args
    if type.decl is not TUPLE or len(types) != size:
        types = (UNKNOWN,) * size
        if type.decl is OPTIONAL and present(type).decl is TUPLE:
            message = "this tuple may be null"
            advice = "test it against null first, or insist with '!'"
            ctx.report(Code.OPTIONAL_AS_VALUE, node.span, message, suggestion=advice)
        elif type != UNKNOWN:
            hint = "for a dictionary's keys and values, loop over '.entries()'"
            message = f"expected a tuple of {size}, found {type}"
            ctx.report(
                Code.BAD_PATTERN, node.span, message, suggestion=hint if type == STRING else None
            )
    pairs = zip(node.items, types, strict=True)
    return typed.Parts(node.span, type, [_binding(ctx, n, t, fixed, variables) for n, t in pairs])


def require_inferred(ctx: Context, value: typed.Expr, name: str) -> Type:
    """The type of a variable that has none written."""
    if not value.type.args or not has_empty_container(value.type) or is_spoiled(value.type):
        return value.type
    literal = isinstance(value, typed.MakeArray | typed.MakeDict)
    example = value.type.substitute({NEVER.decl: STRING})
    return ctx.report(
        Code.NEEDS_TYPE if literal else Code.CANNOT_INFER,
        value.span,
        "nothing says what this will hold",
        suggestion=f"give the variable a type, as in '{name}: {example}'",
    )


def discard(ctx: Context, node: nodes.Expr) -> typed.Expr:
    """Check an expression whose value is not used."""
    choice = isinstance(node, nodes.If | nodes.Match | nodes.WaitMatch | nodes.Block)
    expr = ctx.infer(node, DROPPED if choice else OPEN)
    name = present(expr.type).decl.name
    if isinstance(expr, typed.Call) and expr.function.name == "std.task.pause":
        narrowing.called(ctx, WAIT)
        return typed.Wait(expr.span, VOID, expr)
    if name == known.WAITABLE:
        not_waited_for(ctx, expr.span)
    elif name in (known.RESULT, known.SETTLED) and not isinstance(expr, typed.Wait):
        outcome = "Err" if name == known.RESULT else "Unknown"
        ctx.report(
            Code.IGNORED_RESULT,
            expr.span,
            f"this {name.rpartition('.')[2]} is ignored, so an {outcome} would go unnoticed",
            suggestion="handle it, or write 'let _ = ...' to say that it does not matter",
        )
    elif isinstance(expr, typed.Lambda | typed.FunctionValue) or _is_method_value(expr):
        advice = "call it with '(...)'"
        ctx.report(Code.UNUSED_VALUE, expr.span, "this function is never called", suggestion=advice)
    elif isinstance(expr, typed.Binary | typed.Read | typed.GetField):
        equal = isinstance(expr, typed.Binary) and expr.operator == "=="
        hint = "to assign, write '='" if equal else None
        ctx.report(Code.UNUSED_VALUE, expr.span, "this value is not used", suggestion=hint)
    return expr


def _is_method_value(expr: typed.Expr) -> bool:
    return isinstance(expr, typed.Block) and isinstance(expr.value, typed.Lambda)
