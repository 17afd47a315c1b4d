"""The few library functions whose types the library cannot spell, all in one table."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, copies, known, names
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.context import Argument, Context, spoiled
from qoqivm.compiler.check.convert import check, coerce, to_float
from qoqivm.compiler.check.data import require_data
from qoqivm.compiler.check.impls import as_trait, find_method
from qoqivm.compiler.check.relations import OPEN
from qoqivm.compiler.check.showing import shown
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.subjects import is_open
from qoqivm.compiler.check.symbols import Missing, Need, Routine
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    ARRAY,
    FLOAT,
    FN,
    NEVER,
    OPTIONAL,
    STRING,
    TUPLE,
    UNKNOWN,
    Kind,
    Type,
    array_of,
    function_type,
    present,
)

Intrinsic = Callable[[Context, Callee, Sequence[Argument], Span, Type], typed.Expr]


def call(
    ctx: Context, callee: Callee, arguments: Sequence[Argument], span: Span, expected: Type = OPEN
) -> typed.Expr:
    """Check a call of anything that has a name."""
    return _INTRINSICS.get(callee.target.name, calls.call)(ctx, callee, arguments, span, expected)


def _print(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, _: Type
) -> typed.Expr:
    values = [coerce(ctx, shown(ctx, node), ANY) for node in given]
    return calls.call(ctx, callee, [typed.MakeArray(span, array_of(ANY), values)], span)


def _to_string(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, _: Type
) -> typed.Expr:
    return calls.call(ctx, callee, [shown(ctx, node) for node in given], span)


def _sum_of(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """The sum of no items comes back as the Int 0, so the caller must know if it wants a Float."""
    total = calls.call(ctx, callee, given, span, expected)
    copies.need(ctx.routine, Need.SUMMED, total.type, callee.span)
    if total.type.decl.kind is Kind.PARAMETER:
        return typed.Unary(span, total.type, "float", total)
    return to_float(total) if total.type == FLOAT else total


def _grouping(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """As with a literal, text keys make a Dict, unless a Map is expected."""
    made = calls.call(ctx, callee, given, span, expected)
    if made.type.args[:1] != (STRING,) or present(expected).decl.name == known.MAP:
        return made
    convert = ctx.universe.std_routine("dict", "fromMap")
    return calls.call(ctx, Callee(callee.span, sign(convert)), [made], span)


def _parameter_optional(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """These give their function a value that it often has no use for, and need not name."""
    if len(given) == 1 and isinstance(function := given[0], nodes.Lambda):
        unused = nodes.Parameter(function.span, nodes.Name(function.span, "_"), None, None)
        given = [replace(function, parameters=function.parameters or [unused])]
    return calls.call(ctx, callee, given, span, expected)


def _get_or_set(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """The value may be written as `() -> value`, to be made only if it is needed."""
    holder = callee.receiver
    lazy = len(given) == 2 and isinstance(given[1], nodes.Lambda)
    if (
        holder
        and lazy
        and not is_open(held := holder.type.args[-1])
        and present(held).decl is not FN
    ):
        method = find_method(ctx.universe, holder.type, "getOrMake")
        assert method is not None
        callee = calls.bound(method, holder, callee.span)
    return calls.call(ctx, callee, given, span, expected)


def _ordering(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """These order their items or their keys, except that `sorted` may be given a function."""
    made = calls.call(ctx, callee, given, span, expected)
    if not isinstance(made, typed.Call) or (callee.name == "sorted" and given):
        return made
    ordered = ctx.universe.std_decl("ops", "Ordered")
    pending = [made.type_arguments[-1]]
    for type in pending:
        if type.decl in (ARRAY, TUPLE, OPTIONAL):
            pending += type.args
        elif type.decl.kind in (Kind.STRUCT, Kind.ENUM) and not as_trait(
            ctx.universe, type, ordered
        ):
            advice = f"order by a number or a text, or write 'impl Ordered for {type}'"
            message = f"{type} has no order, which '{callee.name}' needs"
            return ctx.fail(Code.BOUND_NOT_MET, callee.span, message, suggestion=advice)
    return made


def _decode(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    made = calls.call(ctx, callee, given, span, expected)
    if not isinstance(made, typed.Call):
        return made
    type = made.type_arguments[0]
    copies.need(ctx.routine, Need.DECODED, type, callee.span)
    made.arguments.append(typed.TypeValue(span, ANY, type))
    return spoiled(span) if NEVER in type.parts() else made


def flow_result(ctx: Context, flow: Type, span: Span) -> Type:
    """What a flow's `run` returns."""
    if flow == UNKNOWN:
        return UNKNOWN
    trait = as_trait(ctx.universe, flow, ctx.universe.std_decl("flow", "Flow"))
    if trait is not None and flow.decl.kind is not Kind.TRAIT:
        return trait.args[0]
    advice = f"write 'impl Flow<T> for {flow}'" if flow.decl.kind is Kind.STRUCT else None
    return ctx.report(Code.BOUND_NOT_MET, span, f"{flow} is not a flow", suggestion=advice)


def _start(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    made = calls.call(ctx, callee, given, span, expected)
    if isinstance(made, typed.Call):
        result = flow_result(ctx, made.type_arguments[0], made.arguments[-1].span)
        if result == UNKNOWN:
            return spoiled(span)
        if callee.name == "test":
            made.type = Type(made.type.decl, (result,))
    return made


def _gather(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, expected: Type
) -> typed.Expr:
    """`task.all` and `task.settle` take instances as well as tasks."""
    values = [ctx.infer(node) for node in given]
    type = values[0].type if len(values) == 1 else UNKNOWN
    if type.decl is not ARRAY or type.args[0].decl.name != known.INSTANCE:
        return calls.call(ctx, callee, values, span, expected)
    result = flow_result(ctx, type.args[0].args[0], values[0].span)
    tasks = array_of(Type(ctx.universe.std_decl("task", "Task"), (result,)))
    made = calls.call(ctx, callee, [replace(values[0], type=tasks)], span)
    assert isinstance(made, typed.Call)
    failure = ctx.universe.std_decl("result", "Failure")
    cancelled = ctx.universe.std_decl("flow", "Cancelled").type
    gives = callee.result.substitute({failure: cancelled, callee.generics[0]: result})
    return replace(made, type=gives, arguments=values)


def _send(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, _: Type
) -> typed.Expr:
    values = [ctx.infer(node) for node in given]
    if len(values) == len(callee.parameters):
        require_data(ctx.universe, values[-1].type, values[-1].span, "this message cannot be kept")
    return calls.call(ctx, callee, values, span)


def named_step(ctx: Context, path: Sequence[nodes.Name], span: Span) -> Routine | None:
    """The step that a path names."""
    head = path[0].text
    symbol = None if head in ctx.variables else names.lookup(ctx.module, head)
    if symbol is not None:
        symbol = names.follow(ctx.module, symbol, path[1:])
    if isinstance(symbol, Routine) and sign(symbol).step:
        return symbol
    if isinstance(symbol, Routine):
        advice = f"declare it as 'step fn {symbol.short_name}'"
        ctx.report(Code.BAD_UNDO, span, f"'{span.text}' is not a step", suggestion=advice)
    elif symbol is None and head not in ctx.variables:
        steps = [name for name, s in ctx.module.names.items() if isinstance(s, Routine) and s.step]
        ctx.report(
            Code.UNKNOWN_NAME, span, f"unknown step '{head}'", suggestion=did_you_mean(head, steps)
        )
    elif not isinstance(symbol, Missing):
        ctx.report(Code.BAD_UNDO, span, "the name of a step is needed here")
    return None


def undone_type(ctx: Context, undo: Routine, span: Span) -> Type:
    """What a step that undoes is given."""
    if len(undo.parameters) == 1:
        return undo.parameters[0].type
    return ctx.report(
        Code.BAD_UNDO,
        span,
        f"'{undo.short_name}' cannot be an undo: it must take exactly one value",
        suggestion="put what it needs in one struct or tuple",
    )


def _with_step(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, _: Type
) -> typed.Expr:
    """`flow.undo`, `Trial.replace` and `Trial.calls` name a step, which decides what may follow."""
    if len(given) != len(callee.parameters):
        return calls.call(ctx, callee, given, span)
    node, path = given[0], []
    while isinstance(node, nodes.Member):
        path.append(node.name)
        node = node.target
    step = None
    if isinstance(node, nodes.Name):
        step = named_step(ctx, [node, *reversed(path)], given[0].span)
    else:
        ctx.report(Code.BAD_UNDO, given[0].span, "the name of a step is needed here")
    if step is None:
        return ctx.skim(given[1:], span)
    if callee.name == "undo":
        wanted = undone_type(ctx, step, given[0].span)
    else:
        wanted = function_type([parameter.type for parameter in step.parameters], step.result)
    note = f"that is what step '{step.short_name}' needs"
    rest = [check(ctx, argument, wanted, note) for argument in given[1:]]
    return calls.call(ctx, callee, [typed.StepName(given[0].span, STRING, step), *rest], span)


def _each(
    ctx: Context, callee: Callee, given: Sequence[Argument], span: Span, _: Type
) -> typed.Expr:
    """`each` drops what its function gives, and a dropped waitable does nothing."""
    made = calls.call(ctx, callee, given, span)
    if isinstance(made, typed.Call) and made.type_arguments[-1].decl.name == known.WAITABLE:
        not_waited_for(ctx, made.arguments[-1].span)
    return made


def not_waited_for(ctx: Context, span: Span, name: str | None = None) -> None:
    ctx.report(
        Code.NOT_WAITED_FOR,
        span,
        f"'{name}' is never waited for" if name else "this is never waited for",
        note="a timer, a send or a receive does nothing until something waits for it",
        suggestion=f"write 'wait {name};'" if name else "write 'wait' before it",
    )


_INTRINSICS: dict[str, Intrinsic] = {
    "std.core.print": _print,
    "std.core.println": _print,
    "std.core.toString": _to_string,
    "std.arrays.Array.sumOf": _sum_of,
    "std.arrays.Array.sorted": _ordering,
    "std.arrays.Array.sortedBy": _ordering,
    "std.arrays.Array.smallest": _ordering,
    "std.arrays.Array.largest": _ordering,
    "std.arrays.Array.minBy": _ordering,
    "std.arrays.Array.maxBy": _ordering,
    "std.arrays.Array.each": _each,
    "std.arrays.Array.groupBy": _grouping,
    "std.arrays.Array.countBy": _grouping,
    "std.dict.Dict.getOrSet": _get_or_set,
    "std.map.Map.getOrSet": _get_or_set,
    "std.result.Result.orElse": _parameter_optional,
    "std.sql.Connection.transaction": _parameter_optional,
    "std.json.decode": _decode,
    "std.task.all": _gather,
    "std.task.settle": _gather,
    "std.task.Channel.each": _each,
    "std.flow.start": _start,
    "std.flow.detach": _start,
    "std.flow.test": _start,
    "std.flow.send": _send,
    "std.flow.undo": _with_step,
    "std.flow.Trial.replace": _with_step,
    "std.flow.Trial.calls": _with_step,
}
