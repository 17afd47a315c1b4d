"""Which traits a type implements, and which methods it has.

A program's own impls are tried before the library's, and library modules are loaded only as far
as the search needs.
"""

from collections.abc import Container, Iterator

from msgspec import Struct

from qoqivm.compiler.check import known
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Impl, Routine, Universe
from qoqivm.compiler.typed import Function
from qoqivm.compiler.types import (
    ARRAY,
    BOOL,
    FLOAT,
    INT,
    NEVER,
    OPTIONAL,
    STRING,
    TUPLE,
    UNKNOWN,
    Kind,
    Type,
    TypeDecl,
)

Bindings = dict[TypeDecl, Type]


class Method(Struct):
    routine: Routine
    bindings: Bindings  # for the generics of its impl or trait
    dispatched: bool = False  # chosen at run time


def same(a: Type, b: Type) -> bool:
    """Whether two types are one, as far as earlier mistakes let it be known."""
    if a == b or a.decl is UNKNOWN.decl or b.decl is UNKNOWN.decl:
        return True
    return (
        a.decl is b.decl
        and len(a.args) == len(b.args)
        and all(map(same, a.args, b.args, strict=True))
    )


def impls_of(universe: Universe, decl: TypeDecl) -> Iterator[Impl]:
    library = universe.library
    if universe is not library:
        yield from universe.impls.get(decl, ())
    seen = 0
    for module in (None, *known.METHOD_MODULES.get(decl.name, ())):
        if module is not None:
            library.std(module)
        fresh = library.impls.get(decl, [])[seen:]
        seen += len(fresh)
        yield from fresh


def impls_for(universe: Universe, trait: TypeDecl) -> Iterator[Impl]:
    """A trait's impls, in the program and in the library loaded so far."""
    for owner in (universe, universe.library):
        for impls in owner.impls.values():
            yield from (impl for impl in impls if impl.trait and impl.trait.decl is trait)


def impl_of(universe: Universe, decl: TypeDecl, abstract: Function) -> Impl | None:
    """A type's impl of the trait that declares this method."""
    impls = impls_of(universe, decl)
    return next((i for i in impls if i.trait is not None and i.trait.decl is abstract.trait), None)


def match_target(impl: Impl, type: Type) -> Bindings | None:
    """What an impl's parameters must be for it to be about `type`, bounds aside."""
    bindings: Bindings = {}
    pending = [(impl.target, type)]
    while pending:
        pattern, actual = pending.pop()
        if pattern.decl in impl.generics:
            if not same(bindings.setdefault(pattern.decl, actual), actual):
                return None
        elif pattern.decl is actual.decl and len(pattern.args) == len(actual.args):
            pending += zip(pattern.args, actual.args, strict=True)
        elif actual != UNKNOWN:
            return None
    return {parameter: bindings.get(parameter, UNKNOWN) for parameter in impl.generics}


def unmet_bound(
    universe: Universe, bindings: Bindings, ignoring: Container[str] = ()
) -> tuple[TypeDecl, Type] | None:
    """The first parameter whose argument lacks a trait that it must have, and that trait."""
    for parameter, argument in bindings.items():
        for bound in parameter.bounds:
            trait = bound.substitute(bindings)
            if trait.decl.name not in ignoring and not implements(universe, argument, trait):
                return parameter, trait
    return None


def implements(universe: Universe, type: Type, trait: Type) -> bool:
    if type in (UNKNOWN, NEVER) or trait == UNKNOWN:
        return True
    found = as_trait(universe, type, trait.decl)
    return found is not None and same(found, trait)


def as_trait(universe: Universe, type: Type, trait: TypeDecl) -> Type | None:
    """The trait with the arguments that `type` implements it for, if it does."""
    decl = type.decl
    if decl is trait:
        return type if all(map(is_dispatchable, trait.methods.values())) else None
    for bound in decl.bounds:
        if bound.decl is trait or bound == UNKNOWN:
            return bound if bound.decl is trait else Type(trait, (UNKNOWN,) * len(trait.parameters))
    if _built_in(universe, type, trait):
        return trait.type
    for impl in impls_of(universe, decl):
        if impl.trait is not None and impl.trait.decl is trait:
            bindings = match_target(impl, type)
            if bindings is not None and unmet_bound(universe, bindings) is None:
                return impl.trait.substitute(bindings)
    return None


def _built_in(universe: Universe, type: Type, trait: TypeDecl) -> bool:
    """Whether the VM's own showing or comparing stands in for an impl."""
    decl = type.decl
    if trait.name == known.SHOW:
        return decl.kind is Kind.BUILTIN or decl.module.startswith("std.")
    if trait.name == known.ORDERED:
        if decl is TUPLE or decl is ARRAY:
            return all(implements(universe, item, trait.type) for item in type.args)
        return type in (INT, FLOAT, STRING, BOOL)
    return trait.name == known.EQUAL


def is_dispatchable(method: Function) -> bool:
    """Whether a trait's method can be called on a value known only by that trait.

    It cannot if it takes another `Self`, or gives a container that more could be put into:
    nothing would hold the two to one type.
    """
    implementer = Type(method.generics[0])
    takes_self = any(implementer in p.type.parts() for p in method.parameters[1:])
    stores_self = any(
        implementer in part.parts()
        for part in method.result.parts()
        if part.args and part.decl not in (OPTIONAL, TUPLE) and part.decl.name != known.RESULT
    )
    return not (method.has_self and (takes_self or stores_self))


def trait_method(type: Type, trait: Type, name: str, *, dispatched: bool) -> Method | None:
    routine = trait.decl.methods.get(name)
    if not isinstance(routine, Routine):
        return None
    return Method(routine, {routine.generics[0]: type, **trait.bindings()}, dispatched)


def find_method(universe: Universe, type: Type, name: str) -> Method | None:
    """The method that a value of this type has under this name.

    The caller checks the bounds of its impl, so that an unmet one is reported as that.
    """
    decl = type.decl
    for trait in [type] if decl.kind is Kind.TRAIT else decl.bounds:
        if method := trait_method(type, trait, name, dispatched=True):
            return method
    inherited = None
    for impl in impls_of(universe, decl):
        declares = name in impl.methods
        if not declares and (impl.trait is None or name not in impl.trait.decl.methods):
            continue
        bindings = match_target(impl, type)
        if bindings is None:
            continue
        if declares:
            return Method(sign(impl.methods[name]), bindings)
        assert impl.trait is not None
        inherited = trait_method(type, impl.trait.substitute(bindings), name, dispatched=False)
    return inherited or _built_in_method(universe, type, name)


def _built_in_method(universe: Universe, type: Type, name: str) -> Method | None:
    if name not in known.BUILT_IN_METHODS:
        return None
    trait = universe.std_decl("ops", known.BUILT_IN_METHODS[name])
    if not _built_in(universe, type, trait):
        return None
    return trait_method(type, trait.type, name, dispatched=True)


def method_names(universe: Universe, decl: TypeDecl) -> set[str]:
    found = set(decl.methods).union(*(bound.decl.methods for bound in decl.bounds))
    for impl in impls_of(universe, decl):
        found.update(impl.methods, impl.trait.decl.methods if impl.trait else ())
    return found


def trait_methods(impl: Impl) -> dict[str, Routine]:
    """What runs for each method of the impl's trait: its own function, or the trait's default."""
    found = {}
    for name, declared in impl.trait.decl.methods.items() if impl.trait else ():
        routine = impl.methods.get(name, declared)
        if isinstance(routine, Routine) and routine.has_self:
            found[name] = sign(routine)
    return found
