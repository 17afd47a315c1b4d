"""Write the instructions that always go on to the next."""

from __future__ import annotations

import math

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate import calls, texts
from qoqivm.vm.translate.compute import apply, shortcut_for
from qoqivm.vm.translate.nodes import CALLS
from qoqivm.vm.translate.state import Plain, Term
from qoqivm.vm.translate.writer import Writer
from qoqivm.vm.types import Type

_SCALARS = (Type("Int"), Type("String"))


def write(writer: Writer, index: int) -> int:
    """Write the current node, which has this index. Returns the first that is still to write."""
    node, stack = writer.node, writer.state.stack
    opcode = node.opcode
    if opcode is op.LOAD:
        stack.append(writer.slot() if node.within else _variable(writer))
    elif opcode is op.CONST:
        stack.append(_constant(writer))
    elif opcode is op.VARIANT and not node.taken:
        stack.append(Term(writer.library.names.only_value(node.x), shape=node.x))
    elif opcode is op.STORE:
        writer.store(f"v{node.x}")
    elif opcode is op.POP:
        stack.pop()
    elif opcode is op.SWAP:
        stack[-2], stack[-1] = stack[-1], stack[-2]
    elif opcode is op.DUP or opcode is op.DUP2:
        stack += [writer.atom(position) for position in range(-node.taken, 0)]
    elif opcode is op.STAGE:
        writer.give_up_if(f"{writer.library.names.constant(node.x)} in m.stages")
    elif opcode in CALLS:
        calls.call_function(writer)
    elif opcode is op.CONCAT and texts.appends(writer, index + 1):
        texts.append(writer, writer.graph.nodes[index + 1])
        return index + 2
    elif opcode is op.CONCAT or (opcode is op.INTERPOLATE and node.taken <= texts.FEW):
        texts.join(writer)
    elif shortcut := shortcut_for(writer):
        apply(writer, shortcut)
    else:
        calls.call_out(writer)
    return index + 1


def _variable(writer: Writer) -> Term:
    slot, pc = writer.node.x, writer.node.pc
    plain = Plain.UNKNOWN
    for variable in writer.graph.variables[slot]:
        if variable.start <= pc < variable.end:
            if variable.type in _SCALARS:
                plain = Plain.SCALAR
            elif variable.type.name == "Tuple" and set(variable.type.args) <= set(_SCALARS):
                plain = Plain.TUPLE
    return replace(writer.slot(), plain=plain)


def _constant(writer: Writer) -> Term:
    value = writer.library.image.program.constants[writer.node.x]
    if type(value) is int:
        return Term(f"({value})", span=(value, value), plain=Plain.SCALAR)
    if value is None or type(value) is bool or (type(value) is float and math.isfinite(value)):
        return Term(f"({value!r})")
    name = writer.library.names.constant(writer.node.x)
    return Term(name, plain=Plain.SCALAR, length=len(value)) if type(value) is str else Term(name)
