"""Type parameters that are needed at run time: in `is T`, `json.decode<T>`, `T.make()` and so on.

Generics are erased, so a function that needs one is emitted once for each type that it is given,
and so is a function that hands it a parameter of its own. Every such copy is tried here, so that
the emitter meets none that it cannot write.
"""

from collections import defaultdict

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.data import require_data
from qoqivm.compiler.check.impls import impl_of, implements, impls_for, match_target, trait_methods
from qoqivm.compiler.check.relations import Variance, is_oversized, variance
from qoqivm.compiler.check.symbols import Need, Routine, Universe
from qoqivm.compiler.copies import Copy, Reference
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import FN, NEVER, Kind, Type, TypeDecl

MAX_COPIES = 1000  # a function that calls itself with an ever larger type would have no end of them


def parameters_in(type: Type) -> list[TypeDecl]:
    return [part.decl for part in type.parts() if part.decl.kind is Kind.PARAMETER]


def need(routine: Routine, kind: Need, type: Type, span: Span) -> None:
    """The body of `routine` needs this type when it runs."""
    if parameters_in(type):
        routine.needs.append((kind, type, span))
    else:
        _require(routine.scope.module.universe, kind, type, span)


def _require(universe: Universe, kind: Need, type: Type, span: Span) -> None:
    if NEVER in type.parts():
        example = "items.sumOf<Int>(f)" if kind is Need.SUMMED else "json.decode<Order>(text)"
        advice = f"write it, as in '{example}'"
        universe.report(
            Code.CANNOT_INFER, span, "nothing says what type is meant", suggestion=advice
        )
    elif kind is Need.SUMMED:
        pass  # any number will do
    elif kind is Need.DECODED:
        require_data(universe, type, span, "JSON cannot be decoded into this type")
    elif kind is Need.ASKED:
        if type.decl.kind is Kind.TRAIT:
            message = f"{type} is a trait, so it has no static method of its own to call"
            universe.report(Code.ERASED_TYPE, span, message, suggestion="name a type that has it")
    elif hidden := next(filter(_hides_its_arguments, type.parts()), None):
        message = f"{hidden} cannot be tested for when the program runs"
        advice = "keep it in a struct, and test for that"
        universe.report(Code.ERASED_TYPE, span, message, suggestion=advice)
    else:
        note_tested(universe, type)


def note_tested(universe: Universe, type: Type) -> None:
    universe.retypes_holders |= any(_judged_by_content(universe, part) for part in type.parts())


def _judged_by_content(universe: Universe, type: Type) -> bool:
    """Whether something that can be changed may pass a test for `type` without being one."""
    if type.decl.kind is not Kind.TRAIT:
        return any(variance(type, index) is Variance.FIXED for index in range(len(type.args)))
    holders = [impl.target.decl.type for impl in impls_for(universe, type.decl) if impl.target.args]
    return not all(implements(universe, holder, type) for holder in holders)


def _hides_its_arguments(type: Type) -> bool:
    decl = type.decl
    opaque = decl.kind is Kind.NATIVE and decl.name not in known.COLLECTIONS
    return decl is FN or (opaque and bool(type.args))


def resolve(universe: Universe, node: Reference, outer: Copy) -> Copy:
    """The copy that a call or a function value means, where it stands in `outer`."""
    function = node.function
    if not function.reified and not isinstance(node, typed.Dispatch):
        return Copy(function)
    arguments = [argument.substitute(outer.bindings()) for argument in node.type_arguments]
    if isinstance(node, typed.Dispatch):  # of a static method
        impl = impl_of(universe, arguments[0].decl, function)
        own = impl and impl.methods.get(function.short_name)
        if impl and own:
            given = match_target(impl, arguments[0]) or {}
            own_arguments = arguments[len(arguments) - len(own.own_generics) :]
            function, arguments = own, [*given.values(), *own_arguments]
    bindings = dict(zip(function.generics, arguments, strict=True))
    return Copy(function, tuple(bindings[parameter] for parameter in function.reified))


def check_copies(universe: Universe) -> None:
    """Settle which parameters each function needs, then try each copy that the program has."""
    routines = list(universe.routines.values())
    if not any(routine.needs for routine in routines):
        return
    _find_reified(universe, routines)
    if universe.errors:
        return
    pending: list[tuple[Copy, Span | None]] = [(Copy(r), None) for r in routines if not r.reified]
    pending += _dispatched_copies(universe)
    seen: set[Copy] = set()
    for copy, asked_at in pending:
        assert isinstance(copy.function, Routine)
        errors = universe.errors
        for kind, type, span in copy.function.needs:
            _require(universe, kind, type.substitute(copy.bindings()), asked_at or span)
        for node in copy.function.generic_calls if universe.errors == errors else ():
            inner = resolve(universe, node, copy)
            if not inner.types or inner in seen:
                continue
            if len(seen) == MAX_COPIES or any(map(is_oversized, inner.types)):
                message = f"'{inner.function.name}' is needed for too many types, or too large ones"
                note = f"it is compiled once for each, and the limit is {MAX_COPIES:,} in all"
                universe.report(Code.ERASED_TYPE, node.span, message, note=note)
                return
            seen.add(inner)
            pending.append((inner, asked_at or node.span))


def _find_reified(universe: Universe, routines: list[Routine]) -> None:
    calls_of: defaultdict[typed.Function, list[tuple[Routine, Reference]]] = defaultdict(list)
    for routine in routines:
        for node in routine.generic_calls:
            calls_of[node.function].append((routine, node))
    pending = [(routine, type, span) for routine in routines for _, type, span in routine.needs]
    for routine, type, span in pending:
        for parameter in parameters_in(type):
            if parameter in routine.reified:
                continue
            if not _can_be_copied(routine, parameter):
                _erased(universe, Type(parameter), span)
                continue
            routine.reified += (parameter,)
            index = routine.generics.index(parameter)
            pending += [(r, node.type_arguments[index], node.span) for r, node in calls_of[routine]]


def _can_be_copied(routine: Routine, parameter: TypeDecl) -> bool:
    """What is found by its name alone has one copy. A trait's default has one for each type."""
    migrates = routine.node is not None and routine.node.migrate
    if parameter not in routine.generics or routine.step is not None or migrates:
        return False
    return routine.trait is None or parameter.name == "Self"


def _dispatched_copies(universe: Universe) -> list[tuple[Copy, Span | None]]:
    found: list[tuple[Copy, Span | None]] = []
    for decl, impls in universe.impls.items():
        for impl in impls:
            for method in trait_methods(impl).values():
                if method.reified and (impl.target.args or decl.parameters):
                    _erased(universe, impl.target, impl.node.target.span)
                elif method.reified:
                    found.append((Copy(method, (impl.target,)), impl.node.target.span))
    return found


def _erased(universe: Universe, type: Type, span: Span) -> None:
    universe.report(
        Code.ERASED_TYPE,
        span,
        f"what '{type}' stands for is not known here when the program runs",
        note="a step, a default and a trait's method are each compiled once, for all types",
        suggestion="do this in a plain function, or where the type is concrete",
    )
