"""Postfix chains: `a.b.f<T>(x)[i]?.c!`.

A chain may have thousands of links, so it is followed with a loop, and what it has computed so
far is put in a variable now and then: the typed tree stays shallow.
"""

from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, hints, intrinsics, known, members, names, unwrapping
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.context import Chain, Context, spoiled
from qoqivm.compiler.check.convert import require_present
from qoqivm.compiler.check.functions import as_value
from qoqivm.compiler.check.indexing import index, slice_
from qoqivm.compiler.check.members import TypeName
from qoqivm.compiler.check.references import Meaning, Use, meaning, of_symbol
from qoqivm.compiler.check.relations import OPEN
from qoqivm.compiler.check.signatures import resolve_all, wrong_count
from qoqivm.compiler.check.symbols import Module, Routine
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import OPTIONAL, UNKNOWN, Kind, Type, optional

Link = (
    nodes.Member | nodes.Call | nodes.Specialized | nodes.Index | nodes.Slice
    | nodes.Try | nodes.Force
)  # fmt: skip


def chain(ctx: Context, node: nodes.Expr, expected: Type) -> typed.Expr:
    span = node.span
    links: list[tuple[Link, Type]] = []
    hint = expected
    while isinstance(node, Link):
        links.append((node, hint))
        hint = _expected_of_target(ctx, node, hint)
        node = node.target
    links.reverse()
    # For each link, the next one that is not a list of type arguments.
    following: list[Link | None] = [None]
    for link, _ in reversed(links):
        following.append(following[-1] if isinstance(link, nodes.Specialized) else link)
    following.reverse()

    thing: Meaning
    if isinstance(node, nodes.Name):
        use = Use.PATH if isinstance(following[0], nodes.Member) else Use.VALUE
        thing = meaning(ctx, node, use, hint)
    else:
        thing = ctx.infer(node, hint)
    so_far, guard = Chain(ctx), None
    for (link, hint), after in zip(links, following[1:], strict=True):
        called = isinstance(after, nodes.Call)
        if isinstance(link, nodes.Member) and link.optional:
            target = _value(ctx, thing, link.target.span, OPEN)
            if target.type.decl.name == known.RESULT:
                thing = unwrapping.try_(ctx, target, link.target.span)
            else:
                guard = unwrapping.Guard(ctx, target)
                thing = guard.value
        thing = _follow(ctx, thing, link, hint, called)
        if guard is not None and not _stays_guarded(ctx, thing, after):
            thing, guard = guard.around(_value(ctx, thing, link.span, OPEN), link.span), None
        if isinstance(thing, typed.Expr) and after is not None:
            thing = (guard.chain if guard else so_far).extend(ctx.evaluated(thing))
    return so_far.finish(_value(ctx, thing, span, expected))


def _stays_guarded(ctx: Context, thing: Meaning, after: Link | None) -> bool:
    """Whether the next link is skipped with a `?.` too, as `.len()` is in `user?.name.len()`.

    It is not if it needs the optional, as `.or("")` does.
    """
    if not isinstance(after, nodes.Member):
        return isinstance(after, nodes.Call | nodes.Index | nodes.Slice)
    if after.optional or not isinstance(thing, typed.Expr) or thing.type.decl is OPTIONAL:
        return False
    name = after.name.text
    of_optional = members.has_member(ctx, optional(thing.type), name)
    return not of_optional or members.has_member(ctx, thing.type, name)


def _expected_of_target(ctx: Context, link: Link, expected: Type) -> Type:
    if isinstance(link, nodes.Call | nodes.Specialized):
        return expected  # it may decide which enum a bare variant is of
    if isinstance(link, nodes.Try | nodes.Force) and expected != OPEN:
        return unwrapping.expected_of_operand(ctx, expected)
    return OPEN


def _follow(ctx: Context, thing: Meaning, link: Link, expected: Type, called: bool) -> Meaning:
    span = link.span
    if isinstance(link, nodes.Specialized):
        return _specialize(ctx, thing, link)
    if isinstance(link, nodes.Member) and isinstance(thing, Module):
        return of_symbol(ctx, names.member(ctx.module, thing, link.name), span)
    if isinstance(link, nodes.Member) and isinstance(thing, TypeName):
        return members.of_type(ctx, thing, link.name, span)
    if isinstance(link, nodes.Call) and isinstance(thing, Callee):
        return intrinsics.call(ctx, thing, link.arguments, span, expected)
    target = _value(ctx, thing, link.target.span, OPEN)
    if isinstance(link, nodes.Member):
        return members.of_value(ctx, target, link.name, span, called=called)
    if isinstance(link, nodes.Try):
        return unwrapping.try_(ctx, target, span)
    if isinstance(link, nodes.Force):
        return unwrapping.force(ctx, target, span)
    target = require_present(ctx, target)
    if isinstance(link, nodes.Call):
        return calls.call_value(ctx, target, link.arguments, span)
    return index(ctx, target, link) if isinstance(link, nodes.Index) else slice_(ctx, target, link)


def _specialize(ctx: Context, thing: Meaning, link: nodes.Specialized) -> Meaning:
    arguments = resolve_all(ctx.scope, link.arguments)
    if isinstance(thing, TypeName):
        name, parameters = thing.decl.short_name, thing.decl.parameters
    elif isinstance(thing, Callee):
        own = thing.target.own_generics if isinstance(thing.target, Routine) else thing.generics
        name, parameters = thing.name, own
    elif isinstance(thing, typed.Expr) and thing.type == UNKNOWN:
        return thing
    else:
        name, parameters = link.target.span.text, ()
    if len(arguments) != len(parameters):
        wrong_count(ctx.universe, link.span, name, len(parameters), len(arguments))
        return spoiled(link.span)
    if isinstance(thing, TypeName):
        return TypeName(link.span, thing.decl, Type(thing.decl, arguments))
    assert isinstance(thing, Callee)
    return replace(thing, known=thing.known | dict(zip(parameters, arguments, strict=True)))


def _value(ctx: Context, thing: Meaning, span: Span, expected: Type) -> typed.Expr:
    if isinstance(thing, typed.Expr):
        return thing
    if isinstance(thing, Callee):
        return as_value(ctx, thing, expected)
    if isinstance(thing, Module):
        # Most likely a variable that was never declared, and happens to be called `result`.
        message = f"'{span.text}' is a module here, not a value"
        suggestion = hints.for_name(span.text, ctx.variables)
        return ctx.fail(Code.WRONG_KIND_OF_NAME, span, message, suggestion=suggestion)
    decl = thing.decl
    suggestion = hints.for_name(decl.short_name)
    if decl.kind is Kind.STRUCT:
        fields = ", ".join(f"{name}: ..." for name in list(decl.fields)[:2])
        suggestion = f"make one with '{span.text} {{ {fields} }}'"
    elif decl.variants:
        suggestion = f"name a variant, as in '{span.text}.{next(iter(decl.variants))}'"
    elif decl.name in (known.DICT, known.MAP, known.SET):
        suggestion = f"make one with '{decl.short_name.lower()}.empty()'"
    message = f"'{span.text}' is a type, not a value"
    return ctx.fail(Code.WRONG_KIND_OF_NAME, span, message, suggestion=suggestion)
