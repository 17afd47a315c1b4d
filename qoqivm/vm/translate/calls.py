"""Write calls: of other translations, and of natives and the like, which may call back.

Every translation is `f(m, d, captured, arguments...)`, where `d` counts the translated calls that
lie under it.
"""

from __future__ import annotations

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate.compute import name_operands
from qoqivm.vm.translate.listing import Site
from qoqivm.vm.translate.shortcuts import Shortcut
from qoqivm.vm.translate.state import Plain, Term
from qoqivm.vm.translate.writer import Writer


def call_function(writer: Writer) -> None:
    node, library = writer.node, writer.library
    if node.arguments is not None:
        for position in node.arguments:
            writer.atom(position)
        return
    writer.settle()
    if node.opcode is not op.CALL or not library.is_leaf(node.x):
        _check_depth_and_clock(writer)
    if node.opcode is not op.CALL and not (writer.atom(-node.taken).reads):
        writer.spill(-node.taken)
    arguments = [term.python for term in writer.operands()]
    callee, captured = f"f{node.x}", "()"
    if node.opcode is op.CALL_VALUE:
        closure = arguments.pop(0)
        callee, captured = f"entries[{closure}.function.index]", f"{closure}.captured"
    elif node.opcode is op.CALL_METHOD:
        callee = f"entries[{library.method(node.x, arguments[0])}]"
    _call(writer, Term(f"{callee}(m, d + 1, {', '.join([captured, *arguments])})"))


def call_out(writer: Writer) -> None:
    node, library = writer.node, writer.library
    writer.settle()
    writer.expose()
    if node.opcode is not op.CALL_NATIVE:
        python = node.opcode.python.format_map(name_operands(writer, Shortcut(node.opcode.python)))
        _call(writer, Term(python, plain=Plain.SCALAR if node.opcode is op.SHOW else Plain.UNKNOWN))
        return
    name, native = library.native(node.x)
    if native.world:
        writer.give_up_if("not m.in_world")
    if native.mutates and library.tracking:
        writer.line(op.touching(writer.atom(-node.taken).python))
    arguments = ["m"] * native.takes_machine + [term.python for term in writer.operands()]
    _call(writer, Term(f"{name}({', '.join(arguments)})"))


def _check_depth_and_clock(writer: Writer) -> None:
    """Calls that make one call each soon meet the ceiling, so only a second call takes a tick."""
    state = writer.state
    if not state.has_called:
        writer.give_up_if("d >= m.ceiling")
    if state.may_have_called and not state.polled:
        writer.line("next(m.ticks)")
        state.polled = True
    state.has_called = state.may_have_called = True


def _call(writer: Writer, call: Term) -> None:
    node, stack = writer.node, writer.state.stack
    under = stack[: len(stack) - node.taken]
    writer.finish(writer.assign(call, Site(node.pc + 1, under, writer.loop_state, retries=False)))
