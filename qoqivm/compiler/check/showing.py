"""Values that the VM shows or compares by itself, calling users' methods where there are any.

The VM finds such a method by the name of the value's type alone. So the method of an impl for only
some `Box<T>` first tests what the `Box` holds, and treats any other as if there were no impl.
"""

from collections.abc import Iterator

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Argument, Context
from qoqivm.compiler.check.copies import parameters_in
from qoqivm.compiler.check.impls import match_target, unmet_bound
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Impl, Routine, Universe
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.effects.findings import VM_TRAITS
from qoqivm.compiler.effects.tree import walk
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, BOOL, FN, NEVER, Type, TypeDecl

_WITHOUT_IMPL = {known.SHOW: "showByParts", known.EQUAL: "equalByParts", known.ORDERED: "noOrder"}


def shown(ctx: Context, node: Argument) -> typed.Expr:
    """Check a value that is about to be made into text."""
    value = ctx.infer(node, ANY)
    if value.type.decl is FN and isinstance(node, nodes.Member):
        message, advice = "this is a function, not what it gives", "call it with '(...)'"
        ctx.report(Code.UNUSED_VALUE, value.span, message, suggestion=advice)
    refuse_lookalike(ctx, value, known.SHOW)
    return value


def refuse_lookalike(ctx: Context, value: typed.Expr, trait: str) -> None:
    """An `Id<Order>` that holds no Order would pass the test of an impl for `Id<User>`."""
    for part in value.type.parts():
        for impl in ctx.universe.impls.get(part.decl, ()) if part.args else ():
            wanted = impl.trait is not None and impl.trait.decl.name == trait
            if wanted and _has_mere_label(part) and _misses(ctx.universe, impl, part):
                ctx.report(
                    Code.BOUND_NOT_MET,
                    value.span,
                    f"{part} does not implement {impl.trait}",
                    note=f"nothing that it holds tells it from the {impl.target} "
                    f"of the impl at {impl.node.target.span}",
                    suggestion=f"make that impl hold for every {part.decl.short_name}",
                )
                return


def _has_mere_label(type: Type) -> bool:
    """Whether it has a type parameter that none of its fields uses."""
    return not {part.decl for part in _held(type.decl)} >= set(type.decl.parameters)


def confine_partial_impls(universe: Universe) -> None:
    """An impl is left as it is if the program has no `Box` that it misses."""
    partial = [
        (impl, impl.trait)
        for decl, impls in universe.impls.items()
        for impl in impls
        if impl.trait and impl.trait.decl.name in VM_TRAITS and _misses(universe, impl, decl.type)
    ]
    types = set(_of_values(universe) if partial else ())
    for impl, trait in partial:
        if any(_misses(universe, impl, type) for type in types):
            otherwise = sign(universe.std_routine("ops", _WITHOUT_IMPL[trait.decl.name]))
            for method in impl.methods.values():
                if method.trait and method.body:
                    _confine(method, method.body, trait, otherwise)


def _of_values(universe: Universe) -> Iterator[Type]:
    """The types of all that a program makes or is given, as against passes on."""
    for decl in universe.types:
        yield from (part for part in _held(decl) if part != decl.type)
    for routine in universe.routines.values():
        for node in walk(routine.body.value, into_lambdas=True) if routine.body else ():
            passes_on = isinstance(node, typed.Read | typed.GetField) and parameters_in(node.type)
            if isinstance(node, typed.Expr) and not passes_on:
                yield from node.type.parts()


def _held(decl: TypeDecl) -> Iterator[Type]:
    """Every part of the types of its fields."""
    fields = [*decl.fields.values(), *(f for v in decl.variants.values() for f in v.fields)]
    return (*field.type.parts() for field in fields)


def _confine(method: Routine, body: typed.Body, trait: Type, otherwise: Routine) -> None:
    """Make its body `if self is Show { ... } else { showByParts(self) }`, or the like."""
    span, result = method.span, method.result

    def operands() -> list[typed.Expr]:
        return [typed.Read(span, ANY, local) for local in body.parameters]

    covered = typed.OfType(span, trait, typed.Anything(span))
    branches: list[tuple[typed.Expr, typed.Expr]] = [
        (
            typed.Unary(span, BOOL, "!", typed.Is(span, BOOL, operand, covered)),
            typed.Call(span, result, otherwise, operands(), span),
        )
        for operand in operands()
    ]
    body.value = typed.If(span, result, branches, body.value)


def _misses(universe: Universe, impl: Impl, type: Type) -> bool:
    """A bound that is one of the VM's own traits does not count: it copes with any value."""
    if type.decl is not impl.target.decl or NEVER in type.args:
        return False
    bindings = match_target(impl, type)
    return bindings is None or unmet_bound(universe, bindings, ignoring=VM_TRAITS) is not None
