"""`=`, `+=` and their like, to a variable, a field or an index."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import indexing, members, names, narrowing
from qoqivm.compiler.check.context import Argument, Context, spoiled
from qoqivm.compiler.check.convert import check, coerce, require_present
from qoqivm.compiler.check.operators import infix
from qoqivm.compiler.check.references import unknown_name
from qoqivm.compiler.check.relations import OPEN
from qoqivm.compiler.check.symbols import Const, Missing, Module
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import TUPLE, UNKNOWN, VOID, Kind

Checked = typed.Statement | typed.Expr


def assign(ctx: Context, node: nodes.Assign) -> Checked:
    target = node.target
    if _refuse_declaration(ctx, node):
        return ctx.skim([node.value], node.span)
    if isinstance(target, nodes.Name):
        return _variable(ctx, node, target)
    lets: list[Checked] = []
    holder = ctx.infer(target.target)
    if isinstance(target, nodes.Index):
        statement = _index(ctx, node, target, require_present(ctx, holder), lets)
    else:
        statement = _field(ctx, node, target, holder, lets)
    return typed.Block(node.span, VOID, [*lets, statement], None) if lets else statement


def _refuse_declaration(ctx: Context, node: nodes.Assign) -> bool:
    """Report an assignment to a name that is no variable, or into a constant."""
    root: nodes.Expr = node.target
    while isinstance(root, nodes.Member | nodes.Index):
        root = root.target
    if not isinstance(root, nodes.Name) or root.text in ctx.variables:
        return False
    symbol = names.declared(ctx.module, root.text)
    if symbol is None and root is node.target:
        if root.text == "_":
            advice = "write 'let _ = ...'"
            ctx.report(Code.UNKNOWN_NAME, root.span, "'_' is not a variable", suggestion=advice)
        else:
            unknown_name(ctx, root, OPEN, otherwise=f"declare it: 'let {root.text} = ...'")
        return True
    if isinstance(symbol, Missing):
        return True
    if symbol is not None and (root is node.target or isinstance(symbol, Const | Module)):
        ctx.report(
            Code.NOT_ASSIGNABLE, node.target.span, f"{names.describe(symbol)} cannot be changed"
        )
        return True
    return False


def _new_value(ctx: Context, node: nodes.Assign, old: typed.Expr) -> Argument:
    if node.operator is None:
        return node.value
    return infix(ctx, node.operator, old, node.value, node.span)


def _variable(ctx: Context, node: nodes.Assign, name: nodes.Name) -> Checked:
    variable = ctx.variables[name.text]
    if variable.fixed:
        is_self = name.text == "self"
        ctx.report(
            Code.NOT_ASSIGNABLE,
            name.span,
            "'self' cannot be assigned" if is_self else f"'{name.text}' is a constant",
            note=None if is_self else f"it is declared at {variable.span}",
            suggestion="assign its fields" if is_self else "declare it with 'let'",
        )
    variable.assigned = True
    variable.used = variable.used or node.operator is not None
    ctx.capture(variable)
    place = typed.Read(name.span, variable.type, variable)
    value = ctx.infer(_new_value(ctx, node, narrowing.narrowed(ctx, place)), variable.type)
    converted = coerce(ctx, value, variable.type, f"'{name.text}' is {variable.type}")
    narrowing.assigned(ctx, place, value.type)
    return typed.Assign(node.span, variable, converted)


def _field(
    ctx: Context, node: nodes.Assign, target: nodes.Member, holder: typed.Expr, lets: list[Checked]
) -> Checked:
    old = members.of_value(ctx, holder, target.name, target.span, called=False)
    if not isinstance(old, typed.GetField) or old.target.type.decl.kind is not Kind.STRUCT:
        if not (isinstance(old, typed.Expr) and old.type == UNKNOWN):
            in_tuple = isinstance(old, typed.GetField) and old.target.type.decl is TUPLE
            message = "a tuple cannot be changed" if in_tuple else "only a field can be assigned"
            advice = "make a new one, or use a struct" if in_tuple else None
            ctx.report(Code.NOT_ASSIGNABLE, target.span, message, suggestion=advice)
        return ctx.skim([node.value], node.span)
    declared = ctx.as_declared(old)
    assert isinstance(declared, typed.GetField)
    holder = old.target
    if node.operator is not None and not _is_stable(ctx, holder):
        holder = old.target = ctx.hold(holder, lets)
    value = ctx.infer(_new_value(ctx, node, old), declared.type)
    converted = coerce(ctx, value, declared.type, f"'{target.name.text}' is {declared.type}")
    # A call in the value may have put another struct where this one was found.
    narrowing.assigned(
        ctx, declared, value.type if _is_stable(ctx, declared.target) else declared.type
    )
    return typed.SetField(node.span, holder, old.index, converted)


def _is_stable(ctx: Context, expr: typed.Expr) -> bool:
    """Whether evaluating it twice is sure to give the same."""
    if isinstance(expr, typed.Read):
        return expr.local.name == "self" or expr.local.name not in ctx.writes.variables
    return False


def _index(
    ctx: Context, node: nodes.Assign, target: nodes.Index, holder: typed.Expr, lets: list[Checked]
) -> Checked:
    if node.operator is None:
        return indexing.write(ctx, holder, target.index, node.value, node.span)
    holder = holder if _is_stable(ctx, holder) else ctx.hold(holder, lets)
    key = check(ctx, target.index, indexing.key_type(ctx, holder.type))
    key = key if _is_stable(ctx, key) else ctx.hold(key, lets)
    old = indexing.read(ctx, holder, key, target.span)
    if holder.type.decl.kind is Kind.NATIVE and isinstance(old, typed.GetIndex):
        return ctx.fail(
            Code.OPTIONAL_AS_VALUE,
            target.span,
            f"'{target.span.text}' may be null, if the key is not there",
            suggestion=f"write '.update(key, start, value -> value {node.operator} ...)'",
        )
    if old.type == UNKNOWN:
        return spoiled(node.span)
    return indexing.write(ctx, holder, key, _new_value(ctx, node, old), node.span)
