"""Instructions for expressions that evaluate their parts in order and then combine them.

Invariant: while a part is evaluated, the parts before it, and nothing else of this expression, lie
on the stack, one value each. An outline relies on this to say what a suspended frame holds.
"""

from collections.abc import Sequence

from qoqivm.compiler import typed as t
from qoqivm.compiler.emit import control
from qoqivm.compiler.emit.assembler import Label
from qoqivm.compiler.emit.writer import Route, Writer
from qoqivm.compiler.types import (
    BOOL,
    FLOAT,
    INT,
    NEVER,
    OPTIONAL,
    STRING,
    TUPLE,
    Type,
    present,
)
from qoqivm.vm import opcodes as op
from qoqivm.vm.values import OK

_ORDER = {"<": op.LESS, "<=": op.LESS_OR_SAME, ">": op.GREATER, ">=": op.GREATER_OR_SAME}
_ON_INTS = _ORDER | {
    "+": op.ADD_INT,
    "-": op.SUBTRACT_INT,
    "*": op.MULTIPLY_INT,
    "/": op.DIVIDE_INT,
    "%": op.REMAINDER_INT,
    "&": op.BIT_AND,
    "|": op.BIT_OR,
    "^": op.BIT_XOR,
    "<<": op.SHIFT_LEFT,
    ">>": op.SHIFT_RIGHT,
}
_ON_FLOATS = _ORDER | {
    "+": op.ADD_FLOAT,
    "-": op.SUBTRACT_FLOAT,
    "*": op.MULTIPLY_FLOAT,
    "/": op.DIVIDE_FLOAT,
    "%": op.REMAINDER_FLOAT,
}
_BINARY = {FLOAT.decl: _ON_FLOATS, STRING.decl: _ORDER | {"+": op.CONCAT}}
_UNARY = {"!": op.NOT, "~": op.BIT_NOT, "float": op.TO_FLOAT, "-": op.NEGATE_INT}
_PLAIN = {INT.decl, FLOAT.decl, BOOL.decl, STRING.decl}
_DICT = "std.dict.Dict"
_GET = {_DICT: op.GET_KEY, "std.map.Map": op.GET_ENTRY}
_SET = {_DICT: op.SET_KEY, "std.map.Map": op.SET_ENTRY}


def is_plain(type: Type) -> bool:
    """Whether Python's own `==` compares values of this type rightly."""
    return present(type).decl in _PLAIN


def values(out: Writer, nodes: Sequence[t.Expr]) -> None:
    for node in nodes:
        value(out, node)
        out.depth += 1
    out.depth -= len(nodes)


def value(out: Writer, node: t.Expr) -> None:
    """Leave the expression's value on the stack."""
    span = node.span
    match node:
        case t.Read():
            out.load(span, node.local)
        case t.Constant():
            out.push(span, node.value)
        case t.Call() | t.Dispatch() | t.CallValue():
            _call(out, node)
        case t.Binary():
            _binary(out, node)
        case t.GetField():
            value(out, node.target)
            of_tuple = node.target.type.decl is TUPLE
            out.emit(span, op.GET_PART if of_tuple else op.GET_FIELD, node.index)
        case t.Block() | t.If() | t.Match() | t.WaitMatch():
            control.compound(out, node, keep=True)
        case t.Interpolate():
            _interpolate(out, node)
        case t.Widen():
            out.stored_type(node.operand.type)
            value(out, node.operand)
        case t.GetIndex():
            values(out, [node.target, node.index])
            out.emit(span, _GET.get(node.target.type.decl.name, op.GET_ITEM))
        case t.Unary(operator="float") if out.stored_type(node.type).name != "Float":
            value(out, node.operand)  # a generic sum, in a copy for Ints
        case t.Unary():
            value(out, node.operand)
            of_float = node.operator == "-" and node.type == FLOAT
            out.emit(span, op.NEGATE_FLOAT if of_float else _UNARY[node.operator])
        case t.Logical(operator="??"):
            _first_present(out, node)
        case t.Logical() | t.Is():
            control.truth(out, node)
        case t.Unwrap():
            _unwrap(out, node)
        case t.Wait():
            wait(out, node, [node.waitable])
            out.emit(span, op.GET_PART, 1)
        case t.Slice():
            open_end = t.Constant(span, INT, None)
            values(out, [node.target, node.start or open_end, node.end or open_end])
            out.emit(span, op.SLICE_THROUGH if node.inclusive and node.end else op.SLICE)
        case t.Cast():
            value(out, node.operand)
            out.named(span, op.CAST, out.stored_type(node.type))
        case _:
            _make(out, node)
    if levels := out.linker.guards.levels.get(node):
        out.push(span, out.stored_type(node.type))
        out.push(span, levels)
        out.named(span, op.CALL_NATIVE, "core.guard", 3)


def _make(out: Writer, node: t.Expr) -> None:
    span, types = node.span, out.linker.types
    match node:
        case t.MakeStruct():
            values(out, node.values)
            out.named(span, op.STRUCT, types.struct_shape(node.type.decl))
        case t.MakeVariant():
            values(out, node.values)
            out.named(span, op.VARIANT, types.variant_shape(node.variant))
        case t.MakeArray() | t.MakeTuple():
            values(out, node.items)
            out.emit(span, op.ARRAY if isinstance(node, t.MakeArray) else op.TUPLE, len(node.items))
        case t.MakeDict():
            values(out, [*entry for entry in node.entries])
            opcode = op.DICT if node.type.decl.name == _DICT else op.MAP
            out.emit(span, opcode, 2 * len(node.entries))
        case t.MakeRange():
            values(out, [node.start, node.end])
            out.push(span, 1)
            out.push(span, node.inclusive)
            out.named(span, op.STRUCT, types.struct_shape(node.type.decl))
        case t.Lambda() if out.reachable:
            function = out.closures[node] = out.linker.closure(node, out)
            for local in node.captures:
                out.emit(span, op.LOAD, out.slots[local])
            out.mark(node)
            out.emit(span, op.CLOSURE, function.index, len(node.captures))
        case t.FunctionValue():
            out.emit(span, op.CLOSURE, out.linker.callable(out.meant(node)).index, 0)
        case t.TypeValue():
            out.push(span, out.stored_type(node.of))
        case t.StepName():
            out.push(span, out.linker.step(node.step))
        case _:
            assert not out.reachable, node


def _call(out: Writer, node: t.Call | t.Dispatch | t.CallValue) -> None:
    count, linker = len(node.arguments), out.linker
    if isinstance(node, t.CallValue):
        values(out, [node.callee, *node.arguments])
        out.mark(node)
        out.emit(node.span, op.CALL_VALUE, count)
    else:
        values(out, node.arguments)
        out.mark(node)
        function, span = node.function, node.callee_span
        if isinstance(node, t.Dispatch) and function.has_self:
            out.named(span, op.CALL_METHOD, linker.dispatched(function), count)
        elif function.step is not None:
            out.named(span, op.STEP, linker.step(function), count)
        elif is_python(function):
            out.named(span, op.CALL_NATIVE, function.native, count)
        else:
            out.emit(span, op.CALL, linker.code(out.meant(node)).index)
    if node.type.decl is NEVER.decl:
        out.emit(node.span, op.UNREACHABLE)


def is_python(function: t.Function) -> bool:
    """`result.attempt` alone is declared native and yet is bytecode: it needs a handler."""
    return function.native is not None and function.native != "result.attempt"


def wait(out: Writer, node: t.Wait | t.WaitMatch, waitables: list[t.Expr]) -> None:
    values(out, waitables)
    out.mark(node)
    out.emit(node.span, op.WAIT, len(waitables))


def set_index(out: Writer, node: t.SetIndex) -> None:
    values(out, [node.target, node.index, node.value])
    out.emit(node.span, _SET.get(node.target.type.decl.name, op.SET_ITEM))


def _binary(out: Writer, node: t.Binary) -> None:
    span, operator, left, right = node.span, node.operator, node.left, node.right
    if operator not in ("==", "!="):
        values(out, [left, right])
        if operator == "compare":
            out.named(span, op.CALL_NATIVE, "core.compare", 2)
        else:
            out.emit(span, _BINARY.get(left.type.decl, _ON_INTS)[operator])
        return
    if isinstance(right, t.Constant) and right.value is None:
        value(out, left)
        out.emit(span, op.IS_NULL)
    else:
        values(out, [left, right])
        if is_plain(left.type) and is_plain(right.type):
            out.emit(span, op.SAME if operator == "==" else op.DIFFERENT)
            return
        out.emit(span, op.EQUAL)
    if operator == "!=":
        out.emit(span, op.NOT)


def as_append(node: t.Expr) -> t.Expr:
    """`text + a + b` or "${text}..." as `text + (the rest)`, which the VM appends in place."""
    first, rest = node, list[t.Expr]()
    while isinstance(first, t.Binary) and first.operator == "+" and first.type == STRING:
        rest, first = [first.right, *rest], first.left
    if isinstance(first, t.Interpolate) and first.parts:
        rest, first = [*first.parts[1:], *rest], first.parts[0]
    if not (rest and isinstance(first, t.Read | t.GetField) and first.type == STRING):
        return node
    return t.Binary(node.span, STRING, "+", first, t.Interpolate(node.span, STRING, rest))


def _interpolate(out: Writer, node: t.Interpolate) -> None:
    for part in node.parts:
        value(out, part)
        if part.type.decl is not STRING.decl:
            out.emit(part.span, op.SHOW_INT if part.type.decl is INT.decl else op.SHOW)
        out.depth += 1
    out.depth -= len(node.parts)
    if not node.parts:
        out.push(node.span, "")
    elif len(node.parts) > 1:
        out.emit(node.span, op.INTERPOLATE, len(node.parts))


def _first_present(out: Writer, node: t.Logical) -> None:
    found = Label()
    for operand in node.operands[:-1]:
        value(out, operand)
        out.emit(node.span, op.DUP)
        out.emit(node.span, op.IS_NULL)
        out.jump(node.span, op.JUMP_UNLESS, found)
        out.emit(node.span, op.POP)
    value(out, node.operands[-1])
    out.place(found)


def _unwrap(out: Writer, node: t.Unwrap) -> None:
    span, optional = node.span, node.operand.type.decl is OPTIONAL
    value(out, node.operand)
    if not node.returns:
        out.emit(span, op.UNWRAP if optional else op.UNWRAP_OK)
        return
    fine = Label()
    out.emit(span, op.DUP)
    if optional:
        out.emit(span, op.IS_NULL)
    else:
        out.named(span, op.IS_VARIANT, OK)
    out.jump(span, op.JUMP_UNLESS if optional else op.JUMP_IF, fine)
    out.leave(span, Route.RETURN)
    out.place(fine)
    if not optional:
        out.emit(span, op.GET_FIELD, 0)
