"""Make a function's stored instructions ready for the interpreter.

Each becomes (action, x, y), its operands looked up once. The interpreter carries out control and
the commonest instructions itself; every other is a small function made from the opcode table.
"""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from qoqivm.vm import opcodes as op
from qoqivm.vm import runtime
from qoqivm.vm.opcodes import OPCODES, Opcode, Operand
from qoqivm.vm.program import Function

if TYPE_CHECKING:
    from qoqivm.vm.image import Image

Linked = tuple[Opcode | None, Any, Any]  # an action of None applies x, a function, to y
# What may follow a CONCAT to make `text += more`.
STORES = (op.STORE, op.STORE_CELL, op.SET_FIELD, op.SET_ITEM, op.SET_KEY)

_DIRECT = (op.LOAD, op.CONST, op.STORE, op.GET_FIELD)
_POOLED = (Operand.CONSTANT, Operand.NAME, Operand.SHAPE, Operand.TYPE)


def link(function: Function, image: Image) -> list[Linked]:
    code = function.code
    return [_link(code[pc], code[pc + 1 : pc + 2], image) for pc in range(len(code))]


def operands(instruction: tuple[int, ...], image: Image) -> list[Any]:
    """What the instruction's operands stand for."""
    program = image.program
    found: list[Any] = list(instruction[1:])
    for index, kind in enumerate(OPCODES[instruction[0]].operands):
        if kind in _POOLED:
            found[index] = program.constants[found[index]]
        elif kind is Operand.FUNCTION:
            found[index] = program.functions[found[index]]
    return found


def _link(instruction: tuple[int, ...], following: list[tuple[int, ...]], image: Image) -> Linked:
    opcode = OPCODES[instruction[0]]
    x, y, *_ = *operands(instruction, image), None, None
    taken = opcode.taken(instruction, image.program)
    if opcode is op.CONCAT and following and (store := OPCODES[following[0][0]]) in STORES:
        return opcode, store, following[0][-1]
    if methods := image.own_methods.get(opcode):
        return opcode, methods, None
    if opcode is op.VARIANT and not taken:
        return op.CONST, runtime.only_value(x), None
    if opcode.python and opcode not in _DIRECT:
        return None, applier(opcode), (x, taken) if opcode.counted else x
    if opcode is op.CALL_NATIVE:
        x = image.natives(x)
    elif opcode is op.STEP:
        x = image.program.steps[x]
    return opcode, x, taken if opcode.counted else y


@cache
def applier(opcode: Opcode) -> Callable[..., None]:
    """The function that carries out an opcode on a frame's stack and slots."""
    x = "slots[x]" if opcode.operands[:1] == (Operand.SLOT,) else "x"
    names = {"x": x, "a": "a", "b": "b", "c": "c", "items": "*items,"}
    lines = ["def apply(m, stack, slots, x):"]
    if opcode.counted:
        lines += ["x, count = x", "count = len(stack) - count"]
        lines += ["items = stack[count:]", "del stack[count:]"]
    lines += [f"{name} = stack.pop()" for name in reversed("abc"[: opcode.pops])]
    python = opcode.python.format_map(names)
    lines.append(f"stack.append({python})" if opcode.pushes else python)
    if opcode.touch:
        lines.append(f"if m.touched is not None: {opcode.touch.format_map(names)}")
    made: dict[str, Callable[..., None]] = {}
    exec("\n    ".join(lines), runtime.namespace(), made)
    return made["apply"]
