"""Top-level constants, checked when first used, so they may come in any order.

A number, a text or a Bool is worked out here. Any other value is made afresh at each use, so
nothing can change a constant and no instance shares one with another.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check.context import Context, Rule, spoiled
from qoqivm.compiler.check.convert import check
from qoqivm.compiler.check.signatures import resolve
from qoqivm.compiler.check.symbols import Const, Module, Scope
from qoqivm.compiler.check.values import require_inferred
from qoqivm.compiler.check.writes import Writes
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import FLOAT, INT, UNKNOWN
from qoqivm.vm.values import INT_MAX, INT_MIN

# A longer text is left to be joined at run time, where its size is watched.
_MAX_FOLDED_LENGTH = 4096


def value_of(user: Context, const: Const, span: Span) -> typed.Expr:
    if const.evaluating:
        message = f"constant '{const.node.name.text}' is defined in terms of itself"
        return user.fail(Code.NOT_CONSTANT, span, message)
    return replace(_evaluate(const, user.rules), span=span)


def evaluate_all(module: Module, rules: Mapping[type, Rule]) -> None:
    """Check a module's constants, each after those it names, so that a long run needs no stack."""
    pending = [(name, False) for name in reversed(module.names)]
    seen = set()
    while pending:
        name, ready = pending.pop()
        const = module.names.get(name)
        if isinstance(const, Const) and ready:
            _evaluate(const, rules)
        elif isinstance(const, Const) and name not in seen:
            seen.add(name)
            needed = sorted(Writes(const.node.value).mentions)
            pending += [(name, True), *((other, False) for other in needed)]


def _evaluate(const: Const, rules: Mapping[type, Rule]) -> typed.Expr:
    if const.value is None:
        const.evaluating = True
        try:
            const.value = _check(const, rules)
        finally:
            const.evaluating = False
    return const.value


def _check(const: Const, rules: Mapping[type, Rule]) -> typed.Expr:
    node, module = const.node, const.module
    name = module.qualify(node.name.text)
    routine = module.universe.add_value(name, UNKNOWN, node.value, Scope(module))
    ctx = Context(routine, rules)
    ctx.constant = True
    inside, ctx.universe.function = ctx.universe.function, None
    if node.type is None:
        value = ctx.infer(node.value)
        routine.result = require_inferred(ctx, value, node.name.text)
    else:
        routine.result = resolve(ctx.scope, node.type)
        value = check(ctx, node.value, routine.result)
    value = _fold(ctx, value)
    ctx.universe.function = inside
    routine.body = typed.Body([], value)
    if isinstance(value, typed.Constant) and routine.result in (value.type, UNKNOWN):
        del module.universe.routines[routine.name]
        return value
    return typed.Call(node.span, routine.result, routine, [], node.span)


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_ON_ANY: dict[str, Callable[..., Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_FLOATS = _ON_ANY | {"/": operator.truediv}
_ON_INTS = _ON_ANY | {
    "/": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << right if 0 <= right < 63 else None,
    ">>": lambda left, right: left >> right if 0 <= right < 63 else None,
}
_UNARY: dict[str, Callable[..., Any]] = {
    "-": operator.neg,
    "!": operator.not_,
    "~": operator.invert,
    "float": float,
}


def _fold(ctx: Context, expr: typed.Expr) -> typed.Expr:
    """`expr` as a Constant if it is plain arithmetic, and otherwise as it is."""
    if isinstance(expr, typed.Unary):
        operands, compute = [expr.operand], _UNARY.get(expr.operator)
    elif isinstance(expr, typed.Binary):
        table = _ON_INTS if expr.type == INT else _ON_FLOATS if expr.type == FLOAT else _ON_ANY
        operands, compute = [expr.left, expr.right], table.get(expr.operator)
    else:
        return expr
    folded = [_fold(ctx, operand) for operand in operands]
    if any(operand.type == UNKNOWN for operand in folded):
        return spoiled(expr.span)
    values = [operand.value for operand in folded if isinstance(operand, typed.Constant)]
    if compute is None or len(values) < len(operands):
        return expr
    try:
        value = compute(*values)
    except ZeroDivisionError:
        return ctx.fail(Code.NOT_CONSTANT, expr.span, "this constant divides by zero")
    if value is None or (isinstance(value, str) and len(value) > _MAX_FOLDED_LENGTH):
        return expr
    if expr.type == INT and not INT_MIN <= value <= INT_MAX:
        return ctx.fail(Code.NOT_CONSTANT, expr.span, "this constant is too large for an Int")
    return typed.Constant(expr.span, expr.type, value)
