"""What follows a dot: a field, a method, a variant, or something in a module."""

from msgspec import Struct

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, hints, known, names, narrowing
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.context import Argument, Context, spoiled
from qoqivm.compiler.check.convert import may_be_null, to_float
from qoqivm.compiler.check.impls import (
    Method,
    find_method,
    impls_of,
    is_dispatchable,
    method_names,
)
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Routine
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    FLOAT,
    INT,
    NEVER,
    OPTIONAL,
    TUPLE,
    UNKNOWN,
    Field,
    Kind,
    Type,
    TypeDecl,
    array_of,
    present,
)


class TypeName(Struct):
    """A type at the start of a path: the `Box` of `Box.make(1)`."""

    span: Span
    decl: TypeDecl
    type: Type | None = None  # if its arguments are written


def of_value(
    ctx: Context, target: typed.Expr, name: nodes.Name, span: Span, *, called: bool
) -> typed.Expr | Callee:
    """`target.name`. A field and a method may share a name: only the method is called."""
    if target.type in (UNKNOWN, NEVER):
        return spoiled(span) if target.type == UNKNOWN else target
    found = _member(ctx, target, name, span, called)
    if found is None and target in ctx.narrower:
        target = ctx.as_implied(target)
        found = _member(ctx, target, name, span, called)
    if found is None and target in ctx.wider:
        found = _member(ctx, ctx.as_declared(target), name, span, called)
    if found is None and target.type == INT and find_method(ctx.universe, FLOAT, name.text):
        found = _member(ctx, to_float(target), name, span, called)
    if found is None and name.text == "toString" and called:
        to_string = names.always_in_scope(ctx.module, "toString")
        assert isinstance(to_string, Routine)
        return Callee(span, sign(to_string), target)
    return found or _no_member(ctx, target, name)


def _member(
    ctx: Context, target: typed.Expr, name: nodes.Name, span: Span, called: bool
) -> typed.Expr | Callee | None:
    type, text = target.type, name.text
    if type.decl is TUPLE and text.isdigit() and int(text[:9]) < len(type.args):
        return narrowing.narrowed(
            ctx, typed.GetField(span, type.args[int(text)], target, int(text))
        )
    field = type.decl.fields.get(text)
    hidden = field is not None and field.private and not _is_ours(ctx, type.decl)
    method = find_method(ctx.universe, type, text) if called or hidden or not field else None
    if method is not None:
        _check_method(ctx, method, type, name)
        if not method.routine.has_self:
            return spoiled(span)
        callee = calls.bound(method, target, span)
        if type.decl.name == known.DATE and text in known.DATE_PARTS and not called:
            return calls.call(ctx, callee, [], span)
        return callee
    if field is None:
        return None
    check_visible(ctx, type.decl, field, name.span)
    held = field.type.substitute(type.bindings()) if type.args else field.type
    index = list(type.decl.fields).index(text)
    return narrowing.narrowed(ctx, typed.GetField(span, held, target, index))


def _is_ours(ctx: Context, decl: TypeDecl) -> bool:
    return decl.module == ctx.module.name


def check_visible(ctx: Context, owner: TypeDecl, field: Field, span: Span) -> None:
    if field.private and not _is_ours(ctx, owner):
        message = f"field '{field.name}' of '{owner.short_name}' is private"
        note = f"only {field.span.source.name} can use it"
        ctx.report(Code.PRIVATE, span, message, note=note)


def _check_method(ctx: Context, method: Method, type: Type, name: nodes.Name) -> None:
    routine = method.routine
    _check_public(ctx, routine, name)
    if not routine.has_self:
        advice = f"call it as '{type.decl.short_name}.{name.text}(...)'"
        ctx.report(Code.UNKNOWN_MEMBER, name.span, f"'{name.text}' is static", suggestion=advice)
    elif routine.trait is type.decl and not is_dispatchable(routine):
        ctx.report(
            Code.BOUND_NOT_MET,
            name.span,
            f"'{name.text}' cannot be called on a value known only as {type}",
            note="its signature uses 'Self', and nothing says what type that is here",
            suggestion=f"use a type parameter: '<T: {type}>'",
        )


def _check_public(ctx: Context, routine: Routine, name: nodes.Name) -> None:
    if not routine.public and routine.module != ctx.module.name:
        file = routine.span.source.name
        advice = None if routine.in_library else f"write 'pub' before it in {file}"
        ctx.report(Code.PRIVATE, name.span, f"method '{name.text}' is private", suggestion=advice)


def has_member(ctx: Context, type: Type, name: str) -> bool:
    return (
        name in type.decl.fields
        or (type.decl is TUPLE and name.isdigit())
        or find_method(ctx.universe, type, name) is not None
    )


def _no_member(ctx: Context, target: typed.Expr, name: nodes.Name) -> typed.Expr:
    type, text = target.type, name.text
    inner = present(type)
    if inner == UNKNOWN:
        return spoiled(name.span)
    if type.decl is OPTIONAL and has_member(ctx, inner, text):
        may_be_null(ctx, target, f"write '?.{text}', ")
        return spoiled(name.span)
    decl = inner.decl
    methods = method_names(ctx.universe, decl)
    note, suggestion = None, hints.for_member(text, decl.fields, methods)
    if decl.name in (known.RESULT, known.WAITABLE, known.TASK) and has_member(
        ctx, inner.args[0], text
    ):
        advice = "take the value out first, with '?', '!' or a match"
        suggestion = advice if decl.name == known.RESULT else "wait for it first: '(wait ...)'"
    elif text in methods:
        targets = {str(i.target) for i in impls_of(ctx.universe, decl) if text in i.methods}
        note, suggestion = f"it is a method of {hints.listed(sorted(targets or {decl.name}))}", None
    elif isinstance(target, typed.Read) and _hides_module(ctx, target.local.name, text):
        hider = target.local.name
        note = f"the variable '{hider}' hides the module std.{hider}"
        suggestion = "give the variable another name"
    elif decl.name == known.RANGE and has_member(ctx, array_of(INT), text):
        suggestion = f"make it an array first: '.toArray().{text}'"
    elif inner == ANY:
        suggestion = "test its type first with 'is', or cast it with 'as'"
    elif decl.kind is Kind.PARAMETER and suggestion is None:
        suggestion = f"give it a trait that has '{text}' as a bound: '<{inner}: Trait>'"
    elif any(text == f.name for variant in decl.variants.values() for f in variant.fields):
        suggestion = "take a variant's values out with a match"
    elif decl.name == known.DICT and suggestion is None:
        suggestion = f'read a key as ["{text}"]'
    what = "item" if decl is TUPLE and text.isdigit() else "field or method"
    message = f"{type} has no {what} '{text}'"
    return ctx.fail(Code.UNKNOWN_MEMBER, name.span, message, note=note, suggestion=suggestion)


def _hides_module(ctx: Context, variable: str, member: str) -> bool:
    module = ctx.universe.std(variable)
    return module is not None and member in module.public


def of_type(ctx: Context, owner: TypeName, name: nodes.Name, span: Span) -> typed.Expr | Callee:
    """`Type.name`: a variant, a static method, or a method that is given `self` as an argument."""
    decl, text = owner.decl, name.text
    if text in decl.variants:
        return Callee(span, decl.variants[text], known=owner.type.bindings() if owner.type else {})
    method = _static_method(ctx, owner, text)
    if method is None:
        candidates = method_names(ctx.universe, decl)
        what = "variant or method" if decl.variants else "method"
        suggestion = hints.for_member(text, decl.variants, candidates)
        if decl.module.startswith("std.") and _hides_module(ctx, decl.module[4:], text):
            suggestion = f"write '{decl.module[4:]}.{text}'"
        message = f"{names.describe(decl)} has no {what} '{text}'"
        code = Code.UNKNOWN_NAME if decl.variants else Code.UNKNOWN_MEMBER
        return ctx.fail(code, name.span, message, suggestion=suggestion)
    _check_public(ctx, method.routine, name)
    if method.routine.has_self and owner.type is not None:
        _check_method(ctx, method, owner.type, name)
    return Callee(span, method.routine, None, method.bindings, method.dispatched)


def _static_method(ctx: Context, owner: TypeName, name: str) -> Method | None:
    decl = owner.decl
    if owner.type is not None:
        return find_method(ctx.universe, owner.type, name)
    for impl in impls_of(ctx.universe, decl):
        if name in impl.methods:
            return Method(sign(impl.methods[name]), {})
    for impl in impls_of(ctx.universe, decl):
        if impl.trait is not None and name in impl.trait.decl.methods:
            return find_method(ctx.universe, decl.type, name)
    routine = decl.methods.get(name)
    return Method(routine, {}, dispatched=True) if isinstance(routine, Routine) else None


def call_trait(
    ctx: Context, receiver: typed.Expr, trait: str, name: str, arguments: list[Argument], span: Span
) -> typed.Expr | None:
    """Call the method behind an operator, if the receiver has that trait of std.ops."""
    type = receiver.type
    method = find_method(ctx.universe, type, name)
    if method is None or not method.routine.has_self:
        return None
    declaring = method.routine.trait
    # Duration.times takes a number, so it cannot be Multiply's, but `length * 2` is plain enough.
    lent = method.routine.in_library and type.decl.module == "std.time"
    if not lent and (declaring is None or declaring.name != f"std.ops.{trait}"):
        return None
    _check_method(ctx, method, type, nodes.Name(span, name))
    return calls.call(ctx, calls.bound(method, receiver, span), arguments, span)
