"""Literals: plain values, texts, arrays, tuples, dictionaries and structs."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import calls, hints, known, names, narrowing
from qoqivm.compiler.check.calls import Callee
from qoqivm.compiler.check.context import Context, after, constant
from qoqivm.compiler.check.convert import unify
from qoqivm.compiler.check.members import check_visible
from qoqivm.compiler.check.references import variant_named
from qoqivm.compiler.check.relations import OPEN, expected_after
from qoqivm.compiler.check.showing import shown
from qoqivm.compiler.check.signatures import refuse_repeats, resolve_all, wrong_count
from qoqivm.compiler.check.symbols import Missing, Module, Symbol
from qoqivm.compiler.check.writes import OPERATORS
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    ARRAY,
    NEVER,
    OPTIONAL,
    STRING,
    TUPLE,
    UNKNOWN,
    Kind,
    Type,
    TypeDecl,
    Variant,
    array_of,
    present,
)


def literal(_: Context, node: nodes.Literal, expected: Type) -> typed.Expr:
    return constant(node.span, node.value)


def interpolation(ctx: Context, node: nodes.Interpolation, _: Type) -> typed.Expr:
    parts = [constant(node.span, p) if isinstance(p, str) else shown(ctx, p) for p in node.parts]
    if any(
        part.type.decl.kind is not Kind.BUILTIN or part.type.args or part.type == ANY
        for part in parts
    ):
        narrowing.called(ctx, OPERATORS)
    return typed.Interpolate(node.span, STRING, parts)


def _inside(expected: Type) -> Type:
    """What is expected of the parts of a literal, when the whole is not of the literal's kind."""
    return expected if expected in (ANY, UNKNOWN) else OPEN


def array(ctx: Context, node: nodes.ArrayLiteral, expected: Type) -> typed.Expr:
    whole = present(expected)
    wanted = whole.args[0] if whole.decl is ARRAY else _inside(whole)
    values: list[typed.Expr] = []
    for item in node.items:
        values.append(ctx.infer(item, expected_after(values[0].type, wanted) if values else wanted))
    type, items = unify(ctx, values, wanted, "item")
    return typed.MakeArray(node.span, array_of(type), items)


def tuple_(ctx: Context, node: nodes.TupleLiteral, expected: Type) -> typed.Expr:
    whole, size = present(expected), len(node.items)
    wanted = (
        whole.args if whole.decl is TUPLE and len(whole.args) == size else (_inside(whole),) * size
    )
    items = [ctx.infer(item, type) for item, type in zip(node.items, wanted, strict=True)]
    return typed.MakeTuple(node.span, Type(TUPLE, tuple([item.type for item in items])), items)


def dictionary(ctx: Context, node: nodes.DictLiteral, expected: Type) -> typed.Expr:
    whole = present(expected)
    wanted = (OPEN, _inside(whole))
    if whole.decl.name in (known.DICT, known.MAP):
        wanted = (STRING, *whole.args)[-2], whole.args[-1]
    if node.entries and all(_is_bare_key(ctx, key, wanted[0]) for key, _ in node.entries):
        key = node.entries[0][0].span
        advice = f'write "{key.text}" for a key of a Dict; a struct begins with its name'
        ctx.report(Code.UNKNOWN_NAME, key, f"unknown name '{key.text}'", suggestion=advice)
        return ctx.skim((value for _, value in node.entries), node.span)
    pairs = [
        (ctx.infer(key, wanted[0]), ctx.infer(value, wanted[1])) for key, value in node.entries
    ]
    key_type, keys = unify(ctx, [key for key, _ in pairs], wanted[0], "key")
    value_type, values = unify(ctx, [value for _, value in pairs], wanted[1], "value")
    if key_type in (STRING, NEVER, UNKNOWN) and whole.decl.name != known.MAP:
        type = Type(ctx.universe.std_decl("dict", "Dict"), (value_type,))
    else:
        type = Type(ctx.universe.std_decl("map", "Map"), (key_type, value_type))
    return typed.MakeDict(node.span, type, list(zip(keys, values, strict=True)))


def _is_bare_key(ctx: Context, key: nodes.Expr, wanted: Type) -> bool:
    """Whether it is the `a` of `{a: 1}`, written as JavaScript would have it."""
    if not isinstance(key, nodes.Name) or key.text in ctx.variables or not key.text[0].islower():
        return False
    named = key.text in wanted.decl.variants or names.variants_named(ctx.module, key.text)
    return not named and isinstance(names.lookup(ctx.module, key.text), Module | None)


def struct(ctx: Context, node: nodes.StructLiteral, expected: Type) -> typed.Expr:
    """`Name { field: value }`, for a struct or a variant."""
    span = node.span
    refuse_repeats(ctx.universe, (field.name for field in node.fields), "a field")
    callee = _maker(ctx, node.type, expected)
    if callee is None:
        return ctx.skim((field.value for field in node.fields), span)
    declared = {parameter.name: parameter for parameter in callee.parameters}
    written = {field.name.text: field for field in node.fields if field.name.text in declared}
    _check_fields(ctx, node, callee, declared)
    arguments = [field.value for field in written.values()]
    found, solution = calls.solve(
        ctx, callee, [declared[name] for name in written], arguments, expected
    )
    lets: list[typed.Statement | typed.Expr] = []
    if list(written) != [name for name in declared if name in written]:
        found = [ctx.hold(value, lets) for value in found]  # evaluated as written
    given = dict(zip(written, found, strict=True))
    values = [
        given.get(name) or calls.default(ctx, p, solution, span) for name, p in declared.items()
    ]
    type = callee.result.substitute(solution)
    if isinstance(callee.target, Variant):
        return after(lets, typed.MakeVariant(span, type, callee.target, values))
    return after(lets, typed.MakeStruct(span, type, values))


def _maker(ctx: Context, node: nodes.NamedType, expected: Type) -> Callee | None:
    head, given = node.path[0], resolve_all(ctx.scope, node.arguments)
    symbol: Symbol | None
    if head.text in ctx.scope.types:
        symbol, given = ctx.scope.types[head.text].decl, ctx.scope.types[head.text].args
    else:
        symbol = names.lookup_head(ctx.module, head.text)
        is_struct = isinstance(symbol, TypeDecl) and symbol.kind is Kind.STRUCT
        of_expected = present(expected).decl.variants.get(head.text)
        named = of_expected is not None and any(not f.name.isdigit() for f in of_expected.fields)
        if len(node.path) == 1 and (named or not is_struct):
            symbol = variant_named(ctx, head, expected) or symbol
    if symbol is None or (isinstance(symbol, Module) and len(node.path) == 1):
        names.unknown_type(ctx.module, head, list(present(expected).decl.variants))
        return None
    symbol = names.follow(ctx.module, symbol, node.path[1:])
    if not (
        isinstance(symbol, Variant) or (isinstance(symbol, TypeDecl) and symbol.kind is Kind.STRUCT)
    ):
        if not isinstance(symbol, Missing):
            ctx.report(
                Code.WRONG_KIND_OF_NAME, node.span, f"{names.describe(symbol)} is not a struct"
            )
        return None
    callee = Callee(node.span, symbol)
    if given and len(given) != len(callee.generics):
        wrong_count(ctx.universe, node.span, callee.name, len(callee.generics), len(given))
        return None
    callee.known = dict(zip(callee.generics, given, strict=False))
    return callee


def _check_fields(
    ctx: Context, node: nodes.StructLiteral, callee: Callee, declared: dict[str, typed.Parameter]
) -> None:
    decl = callee.result.decl
    written = {field.name.text for field in node.fields}
    unknown = [field for field in node.fields if field.name.text not in declared]
    for field in node.fields:
        if field.name.text in decl.fields:
            check_visible(ctx, decl, decl.fields[field.name.text], field.name.span)
    positional = "0" in declared
    for field in unknown:
        name = field.name.text
        advice = (
            f"write '{callee.name}(...)'"
            if positional
            else did_you_mean(name, declared.keys() - written)
        )
        message = f"'{callee.name}' has no field '{name}'"
        ctx.report(Code.UNKNOWN_MEMBER, field.name.span, message, suggestion=advice)
        ctx.infer(field.value, UNKNOWN)
    missing = [
        name
        for name, parameter in declared.items()
        if name not in written and parameter.default is None and parameter.type.decl is not OPTIONAL
    ]
    if missing and not unknown:
        private = [decl.fields[name] for name in missing if name in decl.fields]
        errors = ctx.universe.errors
        for hidden in private:
            check_visible(ctx, decl, hidden, node.type.span)
        if ctx.universe.errors == errors:
            message = f"'{callee.name}' is missing {hints.listed(missing)}"
            advice = f"add '{missing[0]}: ...', or give the field a default"
            ctx.report(Code.MISSING_FIELD, node.type.span, message, suggestion=advice)
