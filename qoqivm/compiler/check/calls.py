"""Check a call: count and convert its arguments, infer its type arguments, fill in defaults."""

from collections.abc import Sequence

from msgspec import Struct

from qoqivm.compiler import typed
from qoqivm.compiler.check import known, narrowing
from qoqivm.compiler.check.context import Argument, Context, constant
from qoqivm.compiler.check.convert import check, coerce
from qoqivm.compiler.check.hints import counted, listed
from qoqivm.compiler.check.impls import Bindings, Method, unmet_bound
from qoqivm.compiler.check.relations import OPEN
from qoqivm.compiler.check.solver import Solver
from qoqivm.compiler.check.symbols import Need, Routine
from qoqivm.compiler.check.writes import FUNCTION_VALUE, OPERATORS, OTHER_TASKS
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ARRAY,
    BOOL,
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
    TypeDecl,
    Variant,
    present,
)


class Callee(Struct):
    """A function, method or variant that has been named, and is yet to be called."""

    span: Span
    target: Routine | Variant | TypeDecl  # a struct only in a literal
    receiver: typed.Expr | None = None
    known: Bindings = {}
    dispatched: bool = False

    @property
    def name(self) -> str:
        return self.target.name.rpartition(".")[2]

    @property
    def generics(self) -> tuple[TypeDecl, ...]:
        target = self.target
        return target.generics if isinstance(target, Routine) else self.result.decl.parameters

    @property
    def parameters(self) -> list[typed.Parameter]:
        """Those that the call gives arguments for."""
        target = self.target
        if isinstance(target, Routine):
            return target.parameters[1:] if self.receiver else target.parameters
        fields = target.fields if isinstance(target, Variant) else target.fields.values()
        return [typed.Parameter(f.name, f.type, f.span, f.default) for f in fields]

    @property
    def result(self) -> Type:
        target = self.target
        if isinstance(target, Routine):
            return target.result
        return (target.enum if isinstance(target, Variant) else target).type


def bound(method: Method, receiver: typed.Expr, span: Span) -> Callee:
    return Callee(span, method.routine, receiver, method.bindings, method.dispatched)


def call(
    ctx: Context, callee: Callee, arguments: Sequence[Argument], span: Span, expected: Type = OPEN
) -> typed.Expr:
    parameters, target = callee.parameters, callee.target
    if isinstance(target, Variant) and not arguments and may_hold_nothing(target):
        arguments = [typed.Constant(span, VOID, None)]
    if not _count_fits(ctx, callee.name, parameters, arguments, span):
        return ctx.skim(arguments, span)
    values, solution = solve(ctx, callee, parameters, arguments, expected)
    values += [default(ctx, p, solution, span) for p in parameters[len(values) :]]
    result = callee.result.substitute(solution)
    if isinstance(target, Variant):
        return typed.MakeVariant(span, result, target, values)
    assert isinstance(target, Routine)
    if callee.receiver:
        values.insert(0, callee.receiver)
    _note_call(ctx, callee, target, values)
    if callee.dispatched and target.trait and target.trait.module == "std.ops":
        if callee.name == "show":
            return typed.Interpolate(span, STRING, values)
        if callee.name == "equals":
            return typed.Binary(span, BOOL, "==", *values)
        if callee.name == "compare":
            return typed.Binary(span, INT, "compare", *values)
    node = typed.Dispatch if callee.dispatched else typed.Call
    type_arguments = tuple([solution[parameter] for parameter in target.generics])
    made = node(span, result, target, values, callee.span, type_arguments)
    if callee.dispatched and not target.has_self:
        ctx.routine.needs.append((Need.ASKED, type_arguments[0], callee.span))
    if type_arguments and not target.in_library and not (callee.dispatched and target.has_self):
        ctx.routine.generic_calls.append(made)
    return made


def may_hold_nothing(variant: Variant) -> bool:
    """Whether it can be written like `Ok()`."""
    types = [field.type for field in variant.fields]
    return len(types) == 1 and (types[0] == VOID or types[0].decl.kind is Kind.PARAMETER)


def _count_fits(
    ctx: Context,
    name: str,
    parameters: Sequence[typed.Parameter],
    arguments: Sequence[Argument],
    span: Span,
) -> bool:
    given, most = len(arguments), len(parameters)
    missing = [p.name for p in parameters[given:] if p.default is None]
    if given <= most and not missing:
        return True
    least = sum(p.default is None for p in parameters)
    takes = counted(most, "argument") if least == most else f"{least} to {most} arguments"
    named = bool(parameters) and not parameters[0].name.isdigit()
    written = ", ".join(f"{p.name}: {p.type}" if named else str(p.type) for p in parameters)
    ctx.report(
        Code.ARGUMENT_COUNT,
        span if missing else arguments[most].span.to(arguments[-1].span),
        f"'{name}' takes {takes}, but is given {given or 'none'}",
        note=f"it takes ({written})" if parameters else None,
        suggestion=f"add {listed(missing)}" if missing and named else None,
    )
    return False


def solve(
    ctx: Context,
    callee: Callee,
    parameters: Sequence[typed.Parameter],
    arguments: Sequence[Argument],
    expected: Type,
) -> tuple[list[typed.Expr], Bindings]:
    """Check the arguments of a call or the fields of a literal, and find its type arguments."""
    pairs = list(zip(parameters, arguments, strict=False))
    solution = callee.known
    if callee.receiver and NEVER in solution.values():
        open_ = _left_open(callee.receiver.type, solution, pairs)
        solution = {p: type for p, type in solution.items() if p not in open_}
    if len(solution) == len(callee.generics):
        types = [parameter.type.substitute(solution) for parameter, _ in pairs]
        values = [ctx.infer(node, type) for node, type in zip(arguments, types, strict=True)]
    else:
        solver = Solver(ctx.universe, callee.generics, solution, callee.result, expected)
        values = _infer_arguments(ctx, solver, pairs)
        solution = solver.solve()
    for index, (parameter, _) in enumerate(pairs):
        wanted = parameter.type.substitute(solution)
        if values[index].type != wanted:
            what = "" if parameter.name.isdigit() else f"'{parameter.name}' as "
            values[index] = coerce(
                ctx, values[index], wanted, f"'{callee.name}' takes {what}{wanted}"
            )
    _check_bounds(ctx, callee, solution)
    return values, solution


def _left_open(
    receiver: Type, solution: Bindings, pairs: Sequence[tuple[typed.Parameter, Argument]]
) -> set[TypeDecl]:
    """What the receiver does not say, and the arguments may: as in `Err("no").or(1)`."""
    if receiver.decl is not OPTIONAL and receiver.decl.name != known.RESULT:
        return set()
    lambdas = [present(p.type) for p, node in pairs if isinstance(node, nodes.Lambda)]
    given = {part.decl for type in lambdas for taken in type.args[:-1] for part in taken.parts()}
    return {parameter for parameter, type in solution.items() if type == NEVER} - given


def _turn(ctx: Context, parameter: typed.Parameter, node: Argument) -> int:
    """Values come first, then named functions, which may be generic, and then lambdas."""
    is_declared = isinstance(node, nodes.Name) and node.text not in ctx.variables
    return 2 if isinstance(node, nodes.Lambda) else int(is_declared and parameter.type.decl is FN)


def _infer_arguments(
    ctx: Context, solver: Solver, pairs: Sequence[tuple[typed.Parameter, Argument]]
) -> list[typed.Expr]:
    """Functions go last, to take their types from the rest. Making one has no effect to reorder."""
    values = {}
    for index in sorted(range(len(pairs)), key=lambda at: _turn(ctx, *pairs[at])):
        parameter, node = pairs[index]
        function = present(parameter.type)
        if isinstance(node, nodes.Lambda) and function.decl is FN:
            for written, type in zip(node.parameters, function.args[:-1], strict=False):
                if written.type is None:
                    solver.settle(type)
        value = ctx.infer(node, solver.expect(parameter.type))
        if parameter.type.decl is ARRAY and value.type.decl.name == known.RANGE:
            value = coerce(ctx, value, solver.expect(parameter.type))  # refused, before any lambda
        values[index] = value
        solver.learn(parameter.type, value.type, fresh=isinstance(value, _FRESH))
    return [values[index] for index in range(len(pairs))]


_FRESH = (typed.MakeArray, typed.MakeDict, typed.MakeVariant)


def _check_bounds(ctx: Context, callee: Callee, solution: Bindings) -> None:
    unmet = unmet_bound(ctx.universe, solution)
    if unmet is None:
        return
    parameter, trait = unmet
    argument = solution[parameter]
    if parameter.name == "Self" and argument.decl is trait.decl:
        return  # a method of a trait, on a value of that trait's type
    if argument.decl.kind is Kind.PARAMETER:
        suggestion = f"add the bound where it is declared: '<{argument}: {trait}>'"
    elif argument.decl.kind in (Kind.STRUCT, Kind.ENUM) and not trait.decl.name.endswith(".Number"):
        suggestion = f"write 'impl {trait} for {argument}'"
    else:
        suggestion = None
    ctx.report(
        Code.BOUND_NOT_MET,
        callee.span,
        f"{argument} does not implement {trait}",
        note=f"'{callee.name}' needs '{parameter.name}: {trait}'",
        suggestion=suggestion,
    )


def default(ctx: Context, parameter: typed.Parameter, solution: Bindings, span: Span) -> typed.Expr:
    """The value of a parameter or a field that was left out."""
    function, type = parameter.default, parameter.type.substitute(solution)
    if not isinstance(function, Routine):
        return typed.Constant(span, type, None)
    written = function.value
    if isinstance(written, nodes.Literal):
        value = constant(span, written.value)
        if value.type in (present(type), NULL):
            return value
    narrowing.called(ctx, FUNCTION_VALUE if isinstance(written, nodes.Call) else OPERATORS)
    return typed.Call(span, type, function, [], span)


def _note_call(ctx: Context, callee: Callee, routine: Routine, values: list[typed.Expr]) -> None:
    if ctx.constant and not _is_constant(routine):
        not_constant(ctx, callee.span)
    if not ctx.facts.fragile:
        return
    calls = [OPERATORS]
    if not routine.in_library or callee.dispatched:
        calls.append(callee.name)
    elif any(present(value.type).decl is FN for value in values):
        calls.append(FUNCTION_VALUE)
    if routine.step or routine.module in known.SUSPENDING_MODULES:
        calls.append(OTHER_TASKS)
    narrowing.called(ctx, *calls)


def _is_constant(routine: Routine) -> bool:
    """Whether a call gives the same whenever it is made, as `30.seconds()` does."""
    return routine.module in known.PURE_MODULES and routine.name not in known.IMPURE_FUNCTIONS


def not_constant(ctx: Context, span: Span) -> None:
    ctx.report(
        Code.NOT_CONSTANT,
        span,
        "a constant must be made of constants only",
        note="it may use literals, operators, other constants and the likes of '30.seconds()'",
        suggestion="make it a function, and call that where the value is needed",
    )


def call_value(
    ctx: Context, function: typed.Expr, arguments: Sequence[Argument], span: Span
) -> typed.Expr:
    """Call whatever function an expression gives."""
    type = function.type
    if type == NEVER:
        ctx.skim(arguments, span)
        return function
    if type.decl is not FN:
        if type != UNKNOWN:
            field = isinstance(function, typed.GetField)
            ctx.report(
                Code.NOT_CALLABLE,
                function.span,
                f"this is {'a field of type ' if field else 'of type '}{type}, not a function",
                suggestion="leave out the parentheses" if not arguments else None,
            )
        return ctx.skim(arguments, span)
    name = function.span.text.rpartition(".")[2] if len(function.span.text) < 40 else "function"
    parameters = [typed.Parameter(str(at), t, span) for at, t in enumerate(type.args[:-1])]
    if not _count_fits(ctx, name, parameters, arguments, span):
        return ctx.skim(arguments, span)
    values = [check(ctx, node, t) for node, t in zip(arguments, type.args, strict=False)]
    if ctx.constant:
        not_constant(ctx, function.span)
    narrowing.called(ctx, FUNCTION_VALUE)
    return typed.CallValue(span, type.args[-1], function, values)
