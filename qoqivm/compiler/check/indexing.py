"""`target[index]` and `target[from..to]`, to read and to assign."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import known
from qoqivm.compiler.check.context import Argument, Context
from qoqivm.compiler.check.convert import check
from qoqivm.compiler.check.impls import as_trait
from qoqivm.compiler.check.members import call_trait
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import ARRAY, INT, STRING, TUPLE, UNKNOWN, Kind, Type, optional


def _built_in(type: Type) -> tuple[Type, Type] | None:
    """The types of the keys and of the values of an array, a Dict or a Map."""
    if type.decl is ARRAY:
        return INT, type.args[0]
    if type.decl.name == known.DICT:
        return STRING, type.args[0]
    return (type.args[0], type.args[1]) if type.decl.name == known.MAP else None


def index(ctx: Context, target: typed.Expr, node: nodes.Index) -> typed.Expr:
    return read(ctx, target, node.index, node.span)


def read(ctx: Context, target: typed.Expr, key: Argument, span: Span) -> typed.Expr:
    type = target.type
    types = (INT, STRING) if type == STRING else _built_in(type)
    if types is None:
        called = call_trait(ctx, target, "Indexed", "at", [key], span)
        return called or _not_indexable(ctx, target, "Indexed<K, V>", [key], span)
    keyed = type.decl.kind is Kind.NATIVE
    value = optional(types[1]) if keyed else types[1]
    return typed.GetIndex(span, value, target, check(ctx, key, types[0]))


def key_type(ctx: Context, type: Type) -> Type:
    """What an assignment to `target[key]` takes for a key."""
    types = _built_in(type)
    if types is not None:
        return types[0]
    trait = as_trait(ctx.universe, type, ctx.universe.std_decl("ops", "IndexedSet"))
    return trait.args[0] if trait else UNKNOWN


def write(
    ctx: Context, target: typed.Expr, key: Argument, value: Argument, span: Span
) -> typed.Statement | typed.Expr:
    types = _built_in(target.type)
    if types is not None:
        return typed.SetIndex(span, target, check(ctx, key, types[0]), check(ctx, value, types[1]))
    if target.type == STRING:
        advice = "build a new one, with slices and '+'"
        ctx.report(Code.NOT_ASSIGNABLE, span, "a String cannot be changed", suggestion=advice)
        return ctx.skim([key, value], span)
    called = call_trait(ctx, target, "IndexedSet", "put", [key, value], span)
    return called or _not_indexable(ctx, target, "IndexedSet<K, V>", [key, value], span)


def _not_indexable(
    ctx: Context, target: typed.Expr, trait: str, rest: list[Argument], span: Span
) -> typed.Expr:
    type = target.type
    advice = None
    if type.decl is TUPLE:
        advice = "read a tuple's items as '.0' and '.1'"
    elif type.decl.name == "std.json.Json":
        advice = "write '.get(key)' or '.at(index)'"
    elif type.decl.kind is Kind.STRUCT:
        advice = f"write 'impl {trait} for {type}'"
    if type != UNKNOWN:
        ctx.report(Code.NOT_INDEXABLE, span, f"{type} cannot be indexed", suggestion=advice)
    return ctx.skim(rest, span)


def slice_(ctx: Context, target: typed.Expr, node: nodes.Slice) -> typed.Expr:
    start = check(ctx, node.low, INT) if node.low else None
    end = check(ctx, node.high, INT) if node.high else None
    type = target.type
    if type.decl is not ARRAY and type not in (STRING, UNKNOWN):
        message = f"only an array or a String can be sliced, not {type}"
        return ctx.fail(Code.NOT_INDEXABLE, node.span, message)
    return typed.Slice(node.span, type, target, start, end, node.inclusive)
