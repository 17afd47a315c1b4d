"""Values that the VM shows or compares by itself, calling users' methods where there are any.

The VM finds such a method by the name of the value's type alone. So where an impl holds for only
some `Box<T>`, no other `Box` may get to where it could be shown or compared, however deep it lies.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from functools import cache

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Argument, Context
from qoqivm.compiler.check.impls import match_target, unmet_bound
from qoqivm.compiler.check.relations import is_oversized
from qoqivm.compiler.check.symbols import Impl, Routine, Universe
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.effects.findings import VM_TRAITS
from qoqivm.compiler.effects.tree import Node, walk
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ANY, FN, NEVER, NULL, Type, TypeDecl

_PRINTING = ("core.print", "core.println", "core.toString", "core.panic")
# A type may hold itself with ever larger arguments. After this many, it stands for all of them.
_INSTANCES_FOLLOWED = 32


def shown(ctx: Context, node: Argument) -> typed.Expr:
    """Check a value that is about to be made into text."""
    value = ctx.infer(node, ANY)
    if value.type.decl is FN and isinstance(node, nodes.Member):
        message, advice = "this is a function, not what it gives", "call it with '(...)'"
        ctx.report(Code.UNUSED_VALUE, value.span, message, suggestion=advice)
    return value


def check_partial_impls(universe: Universe) -> None:
    partial = [
        impl
        for decl, impls in universe.impls.items()
        for impl in impls
        if impl.trait and impl.trait.decl.name in VM_TRAITS and _misses(universe, impl, decl.type)
    ]

    @cache
    def missed(type: Type, trait: str | None) -> tuple[Type, Impl] | None:
        impls = [i for i in partial if i.trait and trait in (None, i.trait.decl.name)]
        pairs = ((part, impl) for part in _held(type) for impl in impls)
        return next(((part, impl) for part, impl in pairs if _misses(universe, impl, part)), None)

    for routine in universe.routines.values() if partial else ():
        universe.function, lines = routine.name, set()
        for span, type, trait in _exposed(routine):
            if span.line not in lines and (found := missed(type, trait)):
                lines.add(span.line)
                _refuse(universe, span, *found, certain=trait is not None)
    universe.function = None


def _refuse(universe: Universe, span: Span, type: Type, impl: Impl, *, certain: bool) -> None:
    risk = "would be used" if certain else "could be used once the value's type is forgotten here"
    universe.report(
        Code.BOUND_NOT_MET,
        span,
        f"{type} does not implement {impl.trait}",
        note=f"the impl at {impl.node.target.span} {risk}, but does not hold for it",
        suggestion=f"make that impl hold for every {type.decl.short_name}",
    )


def _misses(universe: Universe, impl: Impl, type: Type) -> bool:
    """A bound that is one of the VM's own traits does not count: it copes with any value."""
    if type.decl is not impl.target.decl or NEVER in type.args:
        return False
    bindings = match_target(impl, type)
    return bindings is None or unmet_bound(universe, bindings, ignoring=VM_TRAITS) is not None


def _exposed(routine: Routine) -> Iterator[tuple[Span, Type, str | None]]:
    """Each type that is shown or compared, with that trait; or is forgotten, with None."""
    promised = routine.trait and routine.trait.methods.get(routine.short_name)
    if promised and promised.result != routine.result:
        yield routine.span, routine.result, None
    printed: set[Node] = set()
    for node in walk(routine.body.value, into_lambdas=True) if routine.body else ():
        match node:
            case typed.Interpolate():
                yield from ((part.span, part.type, known.SHOW) for part in node.parts)
            case typed.Binary(operator="==" | "!=") if NULL not in (
                node.left.type,
                node.right.type,
            ):
                yield from ((side.span, side.type, known.EQUAL) for side in (node.left, node.right))
            case typed.Binary(operator="compare"):
                yield node.span, node.left.type, known.ORDERED
            case typed.Equals():
                yield node.span, node.value.type, known.EQUAL
            case typed.Unwrap() if node.operand.type.decl.name == known.RESULT:
                yield node.span, node.operand.type.args[1], None if node.returns else known.SHOW
            case typed.Widen():
                yield node.span, node.operand.type, known.SHOW if node in printed else None
            case typed.Call() if node.function.native in _PRINTING:
                for given in node.arguments:
                    printed.update(given.items if isinstance(given, typed.MakeArray) else [given])
            case typed.Call() | typed.Dispatch() | typed.FunctionValue():
                yield from ((node.span, argument, None) for argument in node.type_arguments)


def _held(type: Type) -> Iterator[Type]:
    """This type, and that of everything which one of its values may hold."""
    seen: set[Type] = set()
    instances = Counter[TypeDecl]()
    pending = [type]
    while pending:
        type = pending.pop()
        if type in seen:
            continue
        decl = type.decl
        fields = [*decl.fields.values(), *(f for v in decl.variants.values() for f in v.fields)]
        seen.add(type)
        yield type
        pending += type.args
        instances[decl] += 1
        followed = instances[decl] <= _INSTANCES_FOLLOWED and not is_oversized(type)
        bindings = type.bindings() if followed else {}
        pending += [field.type.substitute(bindings) for field in fields]
