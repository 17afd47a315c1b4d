"""What a bare name means in an expression: a variable, a declaration, a variant or a module."""

from enum import Enum

from qoqivm.compiler import typed
from qoqivm.compiler.check import hints, names, narrowing
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.constants import value_of
from qoqivm.compiler.check.context import Context, spoiled
from qoqivm.compiler.check.impls import find_method
from qoqivm.compiler.check.members import TypeName
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Const, Missing, Module, Routine, Symbol
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import FN, UNKNOWN, Type, TypeDecl, Variant, present

Meaning = typed.Expr | Callee | TypeName | Module


class Use(Enum):
    VALUE = "alone, or called"
    PATH = "before a dot"


def meaning(ctx: Context, name: nodes.Name, use: Use, expected: Type) -> Meaning:
    text, span = name.text, name.span
    variable = ctx.variables.get(text)
    if variable is not None:
        variable.used = True
        ctx.capture(variable)
        return narrowing.narrowed(ctx, typed.Read(span, variable.type, variable))
    if text in ctx.scope.types:
        type = ctx.scope.types[text]
        return TypeName(span, type.decl, type)
    symbol = names.lookup_head(ctx.module, text) if use is Use.PATH else None
    symbol = symbol or value_symbol(ctx, name, expected) or names.lookup(ctx.module, text)
    if symbol is None:
        unknown_name(ctx, name, expected)
        return spoiled(span)
    return of_symbol(ctx, symbol, span)


def value_symbol(ctx: Context, name: nodes.Name, expected: Type) -> Symbol | None:
    """The function, constant or variant of this name, which wins over a type of the same name."""
    own = names.declared(ctx.module, name.text)
    if isinstance(own, Routine | Const | Missing):
        return own
    return variant_named(ctx, name, expected) or own


def variant_named(ctx: Context, name: nodes.Name, expected: Type) -> Variant | Missing | None:
    """The variant that a bare name means: of the expected enum, or of the only one that has it."""
    wanted = present(expected)
    if wanted.decl is FN:
        wanted = present(wanted.args[-1])
    in_scope = names.variants_named(ctx.module, name.text)
    if name.text in wanted.decl.variants:
        return wanted.decl.variants[name.text]
    if len(in_scope) > 1:
        if expected != UNKNOWN:
            choices = [f"{variant.enum.short_name}.{name.text}" for variant in in_scope]
            message = f"more than one enum has a variant '{name.text}'"
            advice = f"write {hints.listed(choices[:4], 'or')}"
            ctx.report(Code.AMBIGUOUS_NAME, name.span, message, suggestion=advice)
        return Missing()
    if in_scope:
        return in_scope[0]
    symbol = names.declared(ctx.module, name.text) or names.always_in_scope(ctx.module, name.text)
    return symbol if isinstance(symbol, Variant) else None


def of_symbol(ctx: Context, symbol: Symbol, span: Span) -> Meaning:
    if isinstance(symbol, Routine):
        return Callee(span, sign(symbol))
    if isinstance(symbol, Variant):
        return Callee(span, symbol)
    if isinstance(symbol, TypeDecl):
        return TypeName(span, symbol, None if symbol.parameters else symbol.type)
    if isinstance(symbol, Const):
        return value_of(ctx, symbol, span)
    return symbol if isinstance(symbol, Module) else spoiled(span)


def unknown_name(
    ctx: Context, name: nodes.Name, expected: Type, otherwise: str | None = None
) -> None:
    text = name.text
    if expected == UNKNOWN and text[0].isupper() and not hints.for_name(text):
        return  # perhaps a variant, of a type that an earlier mistake hides
    message, owner = f"unknown name '{text}'", ctx.scope.types.get("Self")
    suggestion: str | None
    if text == "self":
        message, suggestion = "'self' exists only in a method that is not static", None
    elif ctx.routine.short_name.startswith("(") and not ctx.variables:
        suggestion = hints.for_name(text, names.visible_names(ctx.module))
        suggestion = suggestion or "a default or a time limit cannot use parameters or fields"
    elif text == "_":
        message, suggestion = "'_' holds no value", "give it a name where it is declared"
    elif owner and text in owner.decl.fields and "self" in ctx.variables:
        suggestion = f"write 'self.{text}'"
    elif owner and (method := find_method(ctx.universe, owner, text)):
        suggestion = f"write '{'self' if method.routine.has_self else 'Self'}.{text}(...)'"
    else:
        candidates = [
            *ctx.variables,
            *present(expected).decl.variants,
            *names.visible_names(ctx.module),
        ]
        suggestion = names.suggest_import(ctx.module, text) or hints.for_name(text, candidates)
    ctx.report(Code.UNKNOWN_NAME, name.span, message, suggestion=suggestion or otherwise)
