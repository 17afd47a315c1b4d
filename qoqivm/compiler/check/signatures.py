"""Turn written types into types, and a function's header into its signature."""

from collections.abc import Iterable, Sequence

from qoqivm.compiler import typed
from qoqivm.compiler.check import known, names
from qoqivm.compiler.check.hints import counted
from qoqivm.compiler.check.symbols import Missing, Module, Routine, Scope, Universe
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    TUPLE,
    UNKNOWN,
    VOID,
    Kind,
    Type,
    TypeDecl,
    array_of,
    function_type,
    optional,
)


def resolve(scope: Scope, node: nodes.Type | None) -> Type:
    """The type that `node` spells. No type at all is Void."""
    if node is None:
        return VOID
    if isinstance(node, nodes.NamedType):
        return _named(scope, node)
    if isinstance(node, nodes.OptionalType):
        return optional(resolve(scope, node.inner))
    if isinstance(node, nodes.ArrayType):
        return array_of(resolve(scope, node.item))
    if isinstance(node, nodes.TupleType):
        return Type(TUPLE, resolve_all(scope, node.items))
    return function_type(resolve_all(scope, node.parameters), resolve(scope, node.result))


def resolve_all(scope: Scope, written: Iterable[nodes.Type]) -> tuple[Type, ...]:
    return tuple([resolve(scope, node) for node in written])


def _named(scope: Scope, node: nodes.NamedType) -> Type:
    module, head = scope.module, node.path[0]
    if head.text in scope.types and len(node.path) == 1:
        if node.arguments:
            return wrong_count(module.universe, node.span, head.text, 0, len(node.arguments))
        return scope.types[head.text]
    alone = len(node.path) == 1
    symbol = (names.lookup if alone else names.lookup_head)(module, head.text)
    if symbol is None or (alone and isinstance(symbol, Module)):
        names.unknown_type(module, head, list(scope.types))
        return UNKNOWN
    symbol = names.follow(module, symbol, node.path[1:])
    if isinstance(symbol, Missing):
        return UNKNOWN
    if not isinstance(symbol, TypeDecl):
        message = f"{names.describe(symbol)} is not a type"
        return module.universe.report(Code.WRONG_KIND_OF_NAME, node.span, message)
    given, wanted = len(node.arguments), len(symbol.parameters)
    if given != wanted:
        example = f"write it as '{symbol.type}'"
        return wrong_count(module.universe, node.span, symbol.short_name, wanted, given, example)
    return Type(symbol, resolve_all(scope, node.arguments))


def wrong_count(
    universe: Universe, span: Span, name: str, wanted: int, given: int, advice: str | None = None
) -> Type:
    message = f"'{name}' takes {counted(wanted, 'type argument')}, but is given {given or 'none'}"
    return universe.report(Code.TYPE_ARGUMENT_COUNT, span, message, suggestion=advice)


def resolve_trait(scope: Scope, node: nodes.NamedType) -> Type:
    trait = resolve(scope, node)
    if trait.decl.kind is Kind.TRAIT or trait == UNKNOWN:
        return trait
    message = f"{names.describe(trait.decl)} is not a trait"
    return scope.module.universe.report(Code.WRONG_KIND_OF_NAME, node.span, message)


def refuse_repeats(universe: Universe, written: Iterable[nodes.Name], what: str) -> None:
    seen: dict[str, Span] = {}
    for name in written:
        if name.text in seen and name.text != "_":
            repeated(universe, name, seen[name.text], what)
        seen.setdefault(name.text, name.span)


def repeated(universe: Universe, name: nodes.Name, first: Span, what: str) -> None:
    message = f"there is already {what} named '{name.text}'"
    universe.report(Code.DUPLICATE_NAME, name.span, message, note=f"the first is at {first}")


def make_parameters(written: Sequence[nodes.TypeParameter]) -> tuple[TypeDecl, ...]:
    return tuple(TypeDecl(Kind.PARAMETER, p.name.text, span=p.name.span) for p in written)


def enter_parameters(
    outer: Scope, written: Sequence[nodes.TypeParameter], parameters: Sequence[TypeDecl]
) -> Scope:
    """The scope in which these type parameters are known. Reads their bounds."""
    scope = Scope(outer.module, outer.types | {p.name: Type(p) for p in parameters})
    refuse_repeats(outer.module.universe, (node.name for node in written), "a type parameter")
    for node, parameter in zip(written, parameters, strict=True):
        parameter.bounds = [resolve_trait(scope, bound) for bound in node.bounds]
    return scope


def sign(routine: Routine) -> Routine:
    """Read a function's signature, if that has not been done."""
    node = routine.node
    if routine.signed or node is None:
        return routine
    universe = routine.scope.module.universe
    own = make_parameters(node.type_parameters)
    scope = enter_parameters(routine.scope, node.type_parameters, own)
    refuse_repeats(universe, (parameter.name for parameter in node.parameters), "a parameter")
    parameters = []
    if routine.has_self:
        parameters.append(typed.Parameter("self", scope.types["Self"], routine.span))
    for parameter in node.parameters:
        parameters.append(_parameter(routine, scope, parameter, parameters))
    routine.result = resolve(scope, node.result)
    if node.step:
        routine.step = typed.Step(settled=routine.result.decl.name == known.SETTLED)
    # Last, so that an interruption leaves the library's function unsigned, and not half signed.
    routine.scope, routine.parameters, routine.own_generics = scope, parameters, own
    routine.generics += own
    routine.signed = True
    return routine


def _parameter(
    routine: Routine, scope: Scope, node: nodes.Parameter, earlier: list[typed.Parameter]
) -> typed.Parameter:
    universe, name = scope.module.universe, node.name
    parameter = typed.Parameter(name.text, resolve(scope, node.type), name.span)
    if name.text == "self" and routine.has_self:
        message = "'self' is implicit in a method"
        universe.report(Code.BAD_SIGNATURE, node.span, message, suggestion="leave it out")
    if node.default is not None:
        title = f"{routine.name}.(default of {name.text})"
        parameter.default = universe.add_value(title, parameter.type, node.default, scope)
    elif earlier and earlier[-1].default is not None:
        universe.report(
            Code.BAD_SIGNATURE,
            name.span,
            f"'{name.text}' has no default, but follows a parameter that has one",
            suggestion="put the parameters with defaults last",
        )
    return parameter
