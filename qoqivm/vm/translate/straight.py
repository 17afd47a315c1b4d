"""Write the instructions that always go on to the next."""

import math

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate import calls, texts
from qoqivm.vm.translate.compute import apply, shortcut_for
from qoqivm.vm.translate.nodes import CALLS
from qoqivm.vm.translate.shortcuts import FEW_TEXTS
from qoqivm.vm.translate.state import Term
from qoqivm.vm.translate.typed import ANY, BOOL, INT, STRING, is_exact
from qoqivm.vm.translate.writer import Writer
from qoqivm.vm.types import Type
from qoqivm.vm.values import type_name


def write(writer: Writer, index: int) -> int:
    """Write the current node, which has this index. Returns the first that is still to write."""
    node, stack = writer.node, writer.state.stack
    opcode = node.opcode
    if opcode is op.LOAD:
        stack.append(_variable(writer))
    elif opcode is op.CONST:
        stack.append(_constant(writer))
    elif opcode is op.VARIANT and not node.taken:
        enum = Type(writer.library.image.program.constants[node.x].type_name)
        stack.append(Term(writer.library.names.only_value(node.x), type=enum, shape=node.x))
    elif opcode is op.STORE:
        writer.store()
    elif opcode is op.POP:
        stack.pop()
    elif opcode is op.SWAP:
        stack[-2], stack[-1] = stack[-1], stack[-2]
    elif opcode is op.DUP and stack[-1].variant and (test := _variant_test(writer, index + 1)):
        stack.append(test)
        return index + 2
    elif opcode is op.GET_FIELD and node.x + 1 < len(stack[-1].variant):
        writer.finish(_field(writer, stack[-1].variant[node.x + 1]))
    elif opcode is op.DUP or opcode is op.DUP2:
        stack += [writer.atom(position) for position in range(-node.taken, 0)]
    elif opcode is op.STAGE:
        writer.give_up_if(f"{writer.library.names.constant(node.x)} in m.stages")
    elif opcode in CALLS:
        calls.call_function(writer)
    elif opcode is op.CONCAT and texts.appends(writer, index + 1):
        texts.append(writer, writer.graph.nodes[index + 1])
        return index + 2
    elif opcode is op.CONCAT or (opcode is op.INTERPOLATE and node.taken <= FEW_TEXTS):
        texts.join(writer)
    elif shortcut := shortcut_for(writer):
        apply(writer, shortcut)
    else:
        calls.call_out(writer)
    return index + 1


def _variable(writer: Writer) -> Term:
    """What a generic callee is given, where it is copied in, says more than what it declares."""
    term, declared = writer.slot(), writer.node.type if writer.library.trusts_types else ANY
    if term.is_literal and term.type != declared:
        # A branch that is never taken may use it as another type, of which Python would warn.
        term = writer.assign(term)
    return replace(term, type=declared) if term.type == ANY or is_exact(declared) else term


def _variant_test(writer: Writer, index: int) -> Term | None:
    """`?` tests a copy of its operand, for which a variant need not be made."""
    test, shape = writer.graph.nodes[index], writer.state.stack[-1].variant[0]
    if test.opcode is not op.IS_VARIANT or index in writer.graph.labels:
        return None
    wanted = writer.library.names.constant(test.x)
    return Term(f"({shape.python} is {wanted})", shape.reads, atom=False, type=BOOL)


def _field(writer: Writer, field: Term) -> Term:
    """Of no known type, since a branch that is never taken may read it as another variant's."""
    return replace(field if field.atom and field.reads else writer.assign(field), type=ANY)


def _constant(writer: Writer) -> Term:
    value = writer.library.image.program.constants[writer.node.x]
    if type(value) is int:
        return Term(f"({value})", span=(value, value), type=INT)
    if value is None or type(value) is bool or (type(value) is float and math.isfinite(value)):
        return Term(f"({value!r})", type=Type(type_name(value)))
    name = writer.library.names.constant(writer.node.x)
    return Term(name, type=STRING, length=len(value)) if type(value) is str else Term(name)
