"""Functions as values: lambdas, and named functions, methods and variants that are not called."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import intrinsics, known, narrowing
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.context import Context, Frame, after, spoiled
from qoqivm.compiler.check.convert import coerce, dropped, unify_branches
from qoqivm.compiler.check.hints import counted
from qoqivm.compiler.check.relations import LAST, OPEN, is_complete, is_spoiled
from qoqivm.compiler.check.signatures import refuse_repeats, resolve
from qoqivm.compiler.check.solver import Solver
from qoqivm.compiler.check.symbols import Routine
from qoqivm.compiler.check.values import discard
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    FN,
    NEVER,
    UNKNOWN,
    VOID,
    Type,
    Variant,
    function_type,
    present,
)


def lambda_(ctx: Context, node: nodes.Lambda, expected: Type) -> typed.Expr:
    wanted, count = present(expected), len(node.parameters)
    if wanted.decl is FN and len(wanted.args) != count + 1:
        takes = counted(len(wanted.args) - 1, "parameter")
        pair = count == 2 and len(wanted.args) == 2 and len(wanted.args[0].args) == 2
        wanted = ctx.report(
            Code.TYPE_MISMATCH,
            node.span,
            f"expected a function of {takes}, found one of {count or 'none'}",
            note=f"it must be a {wanted}",
            suggestion="take the pair whole, and read '.0' and '.1'" if pair else None,
        )
    unsaid = UNKNOWN if wanted == UNKNOWN else OPEN
    hints = wanted.args if wanted.decl is FN else (unsaid,) * (count + 1)
    types = [_parameter_type(ctx, p, hint) for p, hint in zip(node.parameters, hints, strict=False)]
    if node.result is not None:
        frame = Frame(resolve(ctx.scope, node.result))
    else:
        frame = Frame(hints[-1], inferred=hints[-1] != VOID)
    refuse_repeats(ctx.universe, (parameter.name for parameter in node.parameters), "a parameter")
    outer, constant = ctx.facts, ctx.constant
    ctx.facts, ctx.constant = narrowing.lasting(ctx, node.span.start), False
    ctx.frames.append(frame)
    parameters = [
        ctx.variable(p.name, type) for p, type in zip(node.parameters, types, strict=True)
    ]
    for parameter in parameters:
        parameter.used = True
    mark = ctx.enter(parameter for parameter in parameters if parameter.name != "_")
    result, value = _inferred_body(ctx, node) if frame.inferred else _declared_body(ctx, node)
    ctx.leave(mark)
    ctx.frames.pop()
    ctx.facts, ctx.constant = outer, constant
    if wanted == UNKNOWN:
        return spoiled(node.span)
    body = typed.Body(list(parameters), value)
    return typed.Lambda(node.span, function_type(types, result), body, list(frame.captures))


def _parameter_type(ctx: Context, node: nodes.Parameter, hint: Type) -> Type:
    if node.type is not None:
        return resolve(ctx.scope, node.type)
    if is_complete(hint):
        return hint
    return ctx.report(
        Code.NEEDS_TYPE,
        node.span,
        f"nothing here says what type '{node.name.text}' is",
        suggestion=f"write it with its types: 'fn({node.name.text}: Int) -> Int {{ ... }}'",
    )


def _declared_body(ctx: Context, node: nodes.Lambda) -> tuple[Type, typed.Expr]:
    result = ctx.frame.result
    if result == VOID:
        return result, dropped(discard(ctx, node.body))
    value = ctx.infer(node.body, LAST if _ends_in_statement(node.body) else result)
    if value.type == VOID and isinstance(node.body, nodes.Block) and result not in (ANY, UNKNOWN):
        missing_return(ctx, node.body, result, "this function")
        return result, value
    return result, coerce(ctx, value, result)


def _ends_in_statement(body: nodes.Expr) -> bool:
    last = body.value if isinstance(body, nodes.Block) else None
    return isinstance(last, nodes.If) and last.otherwise is None


def _inferred_body(ctx: Context, node: nodes.Lambda) -> tuple[Type, typed.Expr]:
    frame = ctx.frame
    value = ctx.infer(node.body, LAST if frame.result == OPEN else frame.result)
    returned = [statement.value for statement in frame.returns]
    gives = next((v.type for v in returned + frame.passed_on if v.type not in (VOID, NEVER)), None)
    if gives is None and any(other.type == VOID for other in returned):
        return VOID, dropped(value)
    if gives is not None and value.type == VOID and isinstance(node.body, nodes.Block):
        if not is_spoiled(gives):
            missing_return(ctx, node.body, gives, "this function")
        return UNKNOWN, value
    result, values = unify_branches(
        ctx, [*returned, value, *frame.passed_on], frame.result, "result"
    )
    for statement, converted in zip(frame.returns, values, strict=False):
        statement.value = converted
    return result, values[len(returned)]


def missing_return(ctx: Context, body: nodes.Block, result: Type, title: str) -> None:
    end, last = body.span.end, body.value
    suggestion = "add a 'return' on every path"
    if last is not None and not isinstance(
        last, nodes.If | nodes.Block | nodes.Match | nodes.WaitMatch
    ):
        suggestion = f"write 'return {last.span.text};'" if len(last.span.text) < 40 else suggestion
    ctx.report(
        Code.MISSING_RETURN,
        ctx.routine.span if len(ctx.frames) == 1 else Span(body.span.source, end - 1, end),
        f"{title} can reach its end without returning {result}",
        note=f"it ends at line {body.span.source.position(end - 1)[0]}",
        suggestion=suggestion,
    )


def as_value(ctx: Context, callee: Callee, expected: Type) -> typed.Expr:
    """Something that could be called and is not: a function that calls it."""
    span, target = callee.span, callee.target
    wanted = present(expected)
    reads_as_value = target.name == known.ARGUMENTS and wanted.decl is not FN
    if reads_as_value or (isinstance(target, Variant) and not target.fields):
        return intrinsics.call(ctx, callee, [], span, expected)
    types = _parameter_types(ctx, callee, wanted)
    if not all(map(is_complete, types)):
        if wanted == UNKNOWN:
            return spoiled(span)
        return ctx.fail(
            Code.CANNOT_INFER,
            span,
            f"nothing here says what types '{callee.name}' is to take",
            suggestion="call it, or give the type of the function that is wanted",
        )
    lets: list[typed.Statement | typed.Expr] = []
    captures = []
    if callee.receiver is not None:
        callee.receiver = ctx.hold(callee.receiver, lets)
        if isinstance(callee.receiver, typed.Read):
            captures.append(callee.receiver.local)
            callee.receiver.local.captured = True
    parameters: list[typed.Local] = [ctx.temporary("argument", type, span) for type in types]
    reads: list[typed.Expr] = [typed.Read(span, p.type, p) for p in parameters]
    facts, constant, ctx.constant = ctx.facts, ctx.constant, False
    value = intrinsics.call(
        ctx, callee, reads, span, wanted.args[-1] if wanted.decl is FN else OPEN
    )
    ctx.facts, ctx.constant = facts, constant
    type = function_type(types, value.type)
    if isinstance(value, typed.Call) and value.arguments == reads and not value.function.native:
        return typed.FunctionValue(span, type, value.function, value.type_arguments)
    return after(lets, typed.Lambda(span, type, typed.Body(parameters, value), captures))


def _parameter_types(ctx: Context, callee: Callee, wanted: Type) -> list[Type]:
    """Those of the function value. Parameters with defaults are left out if they are not wanted."""
    parameters = callee.parameters
    offered = wanted.args[:-1] if wanted.decl is FN else None
    if isinstance(callee.target, Routine) and callee.target.native in (
        "core.print",
        "core.println",
    ):
        return [ANY] * (1 if offered is None else len(offered))
    if offered is not None and all(p.default for p in parameters[len(offered) :]):
        parameters = parameters[: len(offered)]
    result = wanted.args[-1] if wanted.decl is FN else OPEN
    solver = Solver(ctx.universe, callee.generics, callee.known, callee.result, result)
    for parameter, type in zip(parameters, offered or (), strict=False):
        solver.learn(parameter.type, type)
    return [solver.expect(parameter.type) for parameter in parameters]
