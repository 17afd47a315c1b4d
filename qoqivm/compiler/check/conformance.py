"""Check that each impl keeps its trait's promises, and that no two impls clash.

Types are erased, so a trait's method is found at run time by the name of the value's type and its
own name. A type may therefore have each such method once, whatever its type arguments.
"""

from qoqivm.compiler.check import known
from qoqivm.compiler.check.hints import listed
from qoqivm.compiler.check.impls import impls_of, match_target, same, trait_methods
from qoqivm.compiler.check.relations import fits
from qoqivm.compiler.check.signatures import repeated, sign
from qoqivm.compiler.check.symbols import Impl, Routine, Universe
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, FN, OPTIONAL, UNKNOWN, VOID, Kind, Type, TypeDecl


def check_impls(universe: Universe, decl: TypeDecl) -> None:
    """Check the program's impls for one type."""
    declared: dict[str, list[tuple[Impl, Routine]]] = {}
    for impl in universe.impls[decl]:
        _check_header(universe, impl)
        for name, routine in impl.methods.items():
            for other, first in declared.setdefault(name, []):
                overlap = match_target(other, impl.target), match_target(impl, other.target)
                if overlap != (None, None) and not (routine.trait and first.trait):
                    repeated(universe, nodes.Name(routine.span, name), first.span, "a method")
            declared[name].append((impl, routine))
        if impl.trait is not None and impl.trait != UNKNOWN:
            _check_methods(universe, impl, impl.trait)
    if any(impl.trait for impl in universe.impls[decl]):
        _refuse_clashes(universe, decl)


def _check_header(universe: Universe, impl: Impl) -> None:
    node, decl = impl.node, impl.target.decl
    for parameter in impl.generics:
        if Type(parameter) not in impl.target.parts() and UNKNOWN not in impl.target.parts():
            message = f"'{parameter.name}' is not used by {impl.target}"
            advice = "put it on the method that needs it"
            universe.report(Code.BAD_IMPL, parameter.span or node.span, message, suggestion=advice)
    if impl.trait is None:
        return
    built_in = impl.trait.decl.name in (known.SHOW, known.EQUAL, known.ORDERED)
    if (
        decl in (OPTIONAL, FN, ANY.decl, VOID.decl)
        or decl.kind is Kind.TRAIT
        or (built_in and decl.kind in (Kind.BUILTIN, Kind.NATIVE))
    ):
        message = f"{impl.trait} cannot be implemented for {impl.target}"
        advice = "wrap the value in a struct, and implement the trait for that"
        universe.report(Code.BAD_IMPL, node.target.span, message, suggestion=advice)


def _refuse_clashes(universe: Universe, decl: TypeDecl) -> None:
    own = universe.impls[decl]
    traits: dict[TypeDecl, Impl] = {}
    methods: dict[str, Type] = {}
    for impl in [*(other for other in impls_of(universe, decl) if other not in own), *own]:
        if impl.trait is None or impl.trait == UNKNOWN:
            continue
        first = traits.setdefault(impl.trait.decl, impl)
        clashes = [name for name in trait_methods(impl) if name in methods]
        span, name = impl.node.target.span, decl.short_name
        if first is not impl and impl in own:
            message = f"{name} implements {impl.trait.decl.short_name} already"
            universe.report(Code.BAD_IMPL, span, message, note=f"at {first.node.target.span}")
        elif clashes and impl in own:
            message = f"{name} has a method '{clashes[0]}' already, from {methods[clashes[0]]}"
            universe.report(Code.BAD_IMPL, span, message, suggestion="rename one of the two")
        methods |= dict.fromkeys(trait_methods(impl), impl.trait)


def _check_methods(universe: Universe, impl: Impl, trait: Type) -> None:
    declared = trait.decl.methods
    missing = [name for name, m in declared.items() if not m.has_body and name not in impl.methods]
    if missing:
        first = declared[missing[0]]
        assert isinstance(first, Routine) and impl.node.trait is not None
        extra = [name for name in impl.methods if name not in declared]
        slip = next((name for name in extra if did_you_mean(name, missing[:1])), None)
        signature = _signature(first, _bindings(impl, trait, first, first))
        universe.report(
            Code.BAD_IMPL,
            impl.node.trait.span.to(impl.node.target.span),
            f"this impl of {trait} is missing {listed(missing)}",
            suggestion=f"rename '{slip}' to '{missing[0]}'"
            if slip
            else f"add '{signature} {{ ... }}'",
        )
    for name, routine in impl.methods.items():
        wanted = declared.get(name)
        if isinstance(wanted, Routine):
            bindings = _bindings(impl, trait, wanted, sign(routine))
            if not _agrees(universe, routine, wanted, bindings):
                message = f"'{name}' does not match its declaration in {trait}"
                advice = f"write '{_signature(wanted, bindings)}'"
                universe.report(Code.BAD_IMPL, routine.span, message, suggestion=advice)


def _bindings(impl: Impl, trait: Type, wanted: Routine, given: Routine) -> dict[TypeDecl, Type]:
    own = zip(wanted.own_generics, map(Type, given.own_generics), strict=False)
    return {wanted.generics[0]: impl.target, **trait.bindings(), **dict(own)}


def _agrees(
    universe: Universe, given: Routine, wanted: Routine, bindings: dict[TypeDecl, Type]
) -> bool:
    def shape(routine: Routine) -> tuple[bool, int, int]:
        return routine.has_self, len(routine.parameters), len(routine.own_generics)

    if shape(given) != shape(wanted):
        return False
    for ours, theirs in zip(given.own_generics, wanted.own_generics, strict=True):
        if not set(ours.bounds) <= {bound.substitute(bindings) for bound in theirs.bounds}:
            return False
    for parameter, promised in zip(given.parameters, wanted.parameters, strict=True):
        if not same(parameter.type, promised.type.substitute(bindings)):
            return False
        parameter.default = parameter.default or promised.default
    result = wanted.result.substitute(bindings)
    if given.flow is not None:
        return same(given.result, result)
    return fits(universe, given.result, result)


def _signature(routine: Routine, bindings: dict[TypeDecl, Type]) -> str:
    parameters = routine.parameters[1:] if routine.has_self else routine.parameters
    written = ", ".join(f"{p.name}: {p.type.substitute(bindings)}" for p in parameters)
    result = routine.result.substitute(bindings)
    header = f"{'' if routine.has_self else 'static '}fn {routine.short_name}({written})"
    return header if result == VOID else f"{header} -> {result}"
