"""Blocks and statements."""

from collections.abc import Callable
from typing import Any

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, known, names, narrowing
from qoqivm.compiler.check.assignments import Checked, assign
from qoqivm.compiler.check.choices import if_statement
from qoqivm.compiler.check.conditions import condition
from qoqivm.compiler.check.context import Context, spoiled
from qoqivm.compiler.check.convert import check, coerce, require_present
from qoqivm.compiler.check.facts import Facts
from qoqivm.compiler.check.impls import find_method
from qoqivm.compiler.check.intrinsics import not_waited_for
from qoqivm.compiler.check.members import call_trait
from qoqivm.compiler.check.relations import DROPPED
from qoqivm.compiler.check.signatures import resolve
from qoqivm.compiler.check.values import binding, discard, require_inferred
from qoqivm.compiler.check.writes import Writes
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, ARRAY, INT, NEVER, UNKNOWN, VOID, Kind, Type


def block(ctx: Context, node: nodes.Block, expected: Type) -> typed.Block:
    mark, defers = ctx.enter(), len(ctx.frame.defers)
    statements: list[Checked] = []
    entered, left = ctx.facts.reachable, False
    for written in node.statements:
        if left:
            ctx.report(Code.UNREACHABLE, written.span, "this can never run")
        reachable = ctx.facts.reachable
        if isinstance(written, nodes.Let) and isinstance(written.value, nodes.Lambda):
            statements += _let_function(ctx, written, written.value)
        else:
            statements.append(_STATEMENTS[type(written)](ctx, written))
        left = reachable and not ctx.facts.reachable and isinstance(written, _JUMPS)
    value = None
    if node.value is not None and expected is DROPPED:
        statements.append(discard(ctx, node.value))
    elif node.value is not None:
        value = ctx.infer(node.value, expected)
    ctx.facts = narrowing.surviving(ctx, ctx.facts, ctx.frame.defers[defers:])
    ctx.leave(mark)
    # Code that can never run keeps its types, so that its mistakes are still found.
    leaves = not ctx.facts.reachable and (entered or value is None)
    gives = NEVER if leaves else value.type if value else VOID
    return typed.Block(node.span, gives, statements, value)


_JUMPS = (nodes.Return, nodes.Break, nodes.Continue)


def _expression(ctx: Context, node: nodes.ExprStatement) -> Checked:
    if not isinstance(node.value, nodes.If):
        return discard(ctx, node.value)
    expr, bound = if_statement(ctx, node.value, DROPPED)
    ctx.enter(bound)
    expr.leaks = bool(bound)
    return expr


def _let(ctx: Context, node: nodes.Let) -> Checked:
    target = node.binding
    name = target.text if isinstance(target, nodes.Name) else "(a, b)"
    if node.type is not None:
        type = resolve(ctx.scope, node.type)
        value = check(ctx, node.value, type)
    else:
        value = ctx.infer(node.value)
        type = require_inferred(ctx, value, name)
    if name == "_" and type.decl.name == known.WAITABLE:
        not_waited_for(ctx, value.span)
    pattern, variables = binding(ctx, target, type, fixed=node.constant)
    if node.constant and isinstance(value, typed.Constant) and value.type == type and variables:
        variables[0].value = value
    ctx.enter(variables)
    return typed.Let(node.span, value, pattern)


def _let_function(ctx: Context, node: nodes.Let, function: nodes.Lambda) -> list[Checked]:
    """A lambda whose types are all written may call itself, if its name means nothing else."""
    name, span = node.binding, node.span
    spelled_out = function.explicit and all(parameter.type for parameter in function.parameters)
    if not (
        isinstance(name, nodes.Name)
        and (node.type or spelled_out)
        and name.text not in ctx.variables
        and names.declared(ctx.module, name.text) is None
        and name.text in Writes(function).calls
    ):
        return [_let(ctx, node)]
    types = [parameter.type for parameter in function.parameters if parameter.type]
    type = resolve(ctx.scope, node.type or nodes.FunctionType(span, types, function.result))
    variable = ctx.variable(name, type, fixed=node.constant)
    variable.assigned = True
    ctx.enter([variable])
    declaration = typed.Let(span, typed.Constant(span, type, None), typed.Bind(span, variable))
    return [declaration, typed.Assign(span, variable, check(ctx, function, type))]


def _loop_body(ctx: Context, loop: nodes.While | nodes.For, ended: Facts) -> typed.Block:
    """Check the body. `ended` holds after the loop, unless it was left by a `break`."""
    frame, defers = ctx.frame, len(ctx.frame.defers)
    frame.loops.append(ctx.facts.unreachable())
    body = block(ctx, loop.body, DROPPED)
    ctx.facts = ended.join(narrowing.surviving(ctx, frame.loops.pop(), frame.defers[defers:]))
    ctx.loop_starts.pop()
    return body


def _begin_loop(ctx: Context, loop: nodes.While | nodes.For) -> None:
    ctx.facts = narrowing.surviving(ctx, ctx.facts, [loop])
    ctx.loop_starts.append(loop.span.start)


def _while(ctx: Context, node: nodes.While) -> Checked:
    _begin_loop(ctx, node)
    tested = condition(ctx, node.condition)
    ctx.facts = tested.true.facts
    mark = ctx.enter(tested.true.names)
    endless = isinstance(node.condition, nodes.Literal) and node.condition.value is True
    body = _loop_body(ctx, node, ctx.facts.unreachable() if endless else tested.false.facts)
    ctx.leave(mark)
    return typed.While(node.span, tested.expr, body)


def _for(ctx: Context, node: nodes.For) -> Checked:
    over = _sequence(ctx, require_present(ctx, ctx.infer(node.iterable)))
    item = UNKNOWN if over.type == UNKNOWN else INT
    if over.type.decl is ARRAY:
        item = over.type.args[0]
    counters = binding(ctx, node.counter, INT)[1] if node.counter else []
    pattern, variables = binding(ctx, node.binding, item)
    _begin_loop(ctx, node)
    mark = ctx.enter([*counters, *variables])
    body = _loop_body(ctx, node, ctx.facts)
    ctx.leave(mark)
    return typed.For(node.span, over, counters[0] if counters else None, pattern, body)


_ITEMS_BY = {"String": "chars", known.DICT: "keys", known.MAP: "keys", known.SET: "items"}


def _sequence(ctx: Context, value: typed.Expr) -> typed.Expr:
    """The array or the range that a `for` goes over."""
    type, span = value.type, value.span
    if type.decl is ARRAY or type.decl.name == known.RANGE or type == UNKNOWN:
        return value
    if type.decl.name in _ITEMS_BY:
        method = find_method(ctx.universe.library, type, _ITEMS_BY[type.decl.name])
        assert method is not None
        return calls.call(ctx, calls.bound(method, value, span), [], span)
    items = call_trait(ctx, value, "Iterable", "iterate", [], span)
    if items is not None:
        return items if items.type.decl is ARRAY else spoiled(span)
    advice = None
    if type == INT:
        advice = f"to count, write a range: '0..{span.text}'"
    elif type.decl.name == known.RESULT:
        advice = "take the value out of the Result first: with '?', '!' or a match"
    elif type.decl.name == "std.task.Channel":
        advice = "write '.each(value -> ...)', or loop over '.drain()'"
    elif type.decl.kind is Kind.STRUCT:
        advice = f"write 'impl Iterable<T> for {type}'"
    return ctx.fail(Code.NOT_ITERABLE, span, f"'for' cannot go over {type}", suggestion=advice)


def _jump(ctx: Context, node: nodes.Break | nodes.Continue) -> Checked:
    frame, breaks = ctx.frame, isinstance(node, nodes.Break)
    if not frame.loops:
        word = "break" if breaks else "continue"
        place = "a 'defer'" if frame.deferring else "a lambda" if ctx.loop_starts else None
        message = f"'{word}' cannot leave {place}" if place else f"'{word}' is outside a loop"
        ctx.report(Code.MISPLACED_JUMP, node.span, message)
    elif breaks:
        frame.loops[-1] = frame.loops[-1].join(ctx.facts)
    ctx.facts = ctx.facts.unreachable()
    return typed.Break(node.span) if breaks else typed.Continue(node.span)


def _return(ctx: Context, node: nodes.Return) -> Checked:
    frame, result = ctx.frame, ctx.frame.result
    if frame.deferring or (ctx.routine.node is None and len(ctx.frames) == 1):
        place = "a 'defer'" if frame.deferring else "a value"
        ctx.report(Code.MISPLACED_JUMP, node.span, f"'return' cannot leave {place}")
        result = UNKNOWN
    value = ctx.infer(node.value or typed.Constant(node.span, VOID, None), result)
    statement = typed.Return(node.span, value)
    if frame.inferred:
        frame.returns.append(statement)
    elif node.value is None and result not in (VOID, UNKNOWN, ANY):
        message = f"this function must return {result}"
        ctx.report(
            Code.TYPE_MISMATCH, node.span, message, suggestion="write the value after 'return'"
        )
    else:
        declared = (
            "has no '-> Type', so it returns nothing" if result == VOID else f"returns {result}"
        )
        statement.value = coerce(ctx, value, result, f"the function {declared}")
    ctx.facts = ctx.facts.unreachable()
    return statement


def _defer(ctx: Context, node: nodes.Defer) -> Checked:
    frame, facts = ctx.frame, ctx.facts
    loops, deferring = frame.loops, frame.deferring
    frame.loops, frame.deferring = [], True
    ctx.facts = narrowing.lasting(ctx, node.span.start)
    body = block(ctx, node.body, DROPPED)
    frame.loops, frame.deferring, ctx.facts = loops, deferring, facts
    frame.defers.append(node)
    return typed.Defer(node.span, body)


def _stage(ctx: Context, node: nodes.Stage) -> Checked:
    name, routine = node.name.text, ctx.routine
    variables = [variable for variable in ctx.variables.values() if variable.name != "self"]
    stage = typed.Stage(node.span, name, sorted(variables, key=lambda v: v.span.start))
    if routine.flow is None or len(ctx.frames) > 1 or ctx.frame.deferring:
        ctx.report(
            Code.MISPLACED_STAGE,
            node.span,
            "a stage can stand only in a flow's 'run' itself",
            note="not in a function that it calls, a lambda or a 'defer'",
        )
    elif name in routine.stages:
        note = f"the first is at {routine.stages[name].span}"
        ctx.report(Code.MISPLACED_STAGE, node.span, f"there is already a stage '{name}'", note=note)
    else:
        routine.stages[name] = stage
    return stage


_STATEMENTS: dict[type, Callable[[Context, Any], Checked]] = {
    nodes.ExprStatement: _expression,
    nodes.Let: _let,
    nodes.Assign: assign,
    nodes.While: _while,
    nodes.For: _for,
    nodes.Break: _jump,
    nodes.Continue: _jump,
    nodes.Return: _return,
    nodes.Defer: _defer,
    nodes.Stage: _stage,
}
