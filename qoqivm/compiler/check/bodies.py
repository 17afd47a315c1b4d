"""Check the body of one function, by the rule for each kind of expression."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import chains, choices, functions, known, literals, operators, statements
from qoqivm.compiler.check.conditions import as_bool
from qoqivm.compiler.check.context import Context, Rule
from qoqivm.compiler.check.convert import check
from qoqivm.compiler.check.facts import Variable
from qoqivm.compiler.check.intrinsics import not_waited_for
from qoqivm.compiler.check.relations import DROPPED, is_spoiled
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Routine
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import VOID

RULES: dict[type, Rule] = {
    nodes.Literal: literals.literal,
    nodes.Interpolation: literals.interpolation,
    nodes.ArrayLiteral: literals.array,
    nodes.TupleLiteral: literals.tuple_,
    nodes.DictLiteral: literals.dictionary,
    nodes.StructLiteral: literals.struct,
    nodes.Name: chains.chain,
    **dict.fromkeys(chains.Link.__args__, chains.chain),
    nodes.Unary: operators.unary,
    nodes.Binary: operators.binary,
    nodes.As: operators.cast,
    nodes.Is: as_bool,
    nodes.Lambda: functions.lambda_,
    nodes.Block: statements.block,
    nodes.If: choices.if_,
    nodes.Match: choices.match,
    nodes.Wait: choices.wait,
    nodes.WaitMatch: choices.wait_match,
}


def check_body(routine: Routine) -> typed.Body:
    ctx = Context(sign(routine), RULES)
    universe = ctx.universe
    universe.function = routine.name if routine.node else None
    parameters = [
        Variable(p.name, p.type, p.span, fixed=p.name == "self", used=True, level=1)
        for p in routine.parameters
    ]
    ctx.enter(parameters)
    value: typed.Expr
    if routine.value is not None:
        value = check(ctx, routine.value, routine.result)
    else:
        assert routine.node is not None and routine.node.body is not None
        value = statements.block(ctx, routine.node.body, DROPPED)
        if ctx.facts.reachable and routine.result != VOID and not is_spoiled(routine.result):
            functions.missing_return(ctx, routine.node.body, routine.result, f"'{routine.name}'")
    _unused(ctx)
    universe.function = None
    return typed.Body(list(parameters), value)


def _unused(ctx: Context) -> None:
    staged = {variable for stage in ctx.routine.stages.values() for variable in stage.variables}
    for variable in ctx.declared:
        name = variable.name
        if variable.used:
            continue
        if variable.type.decl.name == known.WAITABLE:
            not_waited_for(ctx, variable.span, name)
        elif not name.startswith("_") and variable not in staged:
            advice = f"remove it, or call it '_{name}'"
            ctx.report(
                Code.UNUSED_NAME, variable.span, f"'{name}' is never used", suggestion=advice
            )
