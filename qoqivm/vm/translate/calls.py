"""Write calls: of other translations, and of natives and the like, which may call back.

Every translation is `f(m, d, captured, arguments...)`, where `d` is how many more translated
calls may be nested in it.
"""

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate.compute import name_operands
from qoqivm.vm.translate.listing import Site
from qoqivm.vm.translate.nodes import Copy
from qoqivm.vm.translate.shortcuts import Shortcut
from qoqivm.vm.translate.state import Term
from qoqivm.vm.translate.typed import ANY, BOOL, STRING, returned
from qoqivm.vm.translate.writer import Writer

# Of natives that may call back, and so can have no shortcut.
_COMMON_CASES = {
    "core.compare": "(-1 if {a} < {b} else 1 if {a} > {b} else 0 if {a} == {b} else {native}) "
    "if type({a}) is type({b}) in ORDERED else compare({a}, {b}, m)",
    # Python takes `true` for 1 and `false` for 0.
    "arrays.contains": "{b} in {a} "
    "if type({b}) is str or (type({b}) is int and {b} >> 1) else {native}",
}


def call_function(writer: Writer) -> None:
    node, library = writer.node, writer.library
    if node.copied:
        _begin_copy(writer, node.copied)
        return
    writer.settle()
    result = ANY
    if node.opcode is op.CALL:
        functions = enumerate(term.function for term in writer.operands())
        callee, graph = library.callee(node.x, [(at, f) for at, f in functions if f is not None])
        result = returned(graph.function, [term.type for term in writer.operands()])
        if not graph.is_leaf:
            _check_depth_and_clock(writer)
        arguments = ["()", *(term.python for term in writer.operands())]
    else:
        _check_depth_and_clock(writer)
        if not writer.atom(-node.taken).reads:
            writer.spill(-node.taken)
        first, *rest = (term.python for term in writer.operands())
        if node.opcode is op.CALL_VALUE:
            callee, arguments = f"entries[{first}.function.index]", [f"{first}.captured", *rest]
        else:
            callee = f"entries[{library.names.method(node.x, first)}]"
            arguments = ["()", first, *rest]
    _call(writer, Term(f"{callee}(m, d - 1, {', '.join(arguments)})", type=result))


def _begin_copy(writer: Writer, copy: Copy) -> None:
    node, stack = writer.node, writer.state.stack
    captured = stack[-1].captured if copy.only_calls_last else None
    if captured is not None and all(term.atom for term in captured):
        # Its code is copied in too, so the closure is made only if the callee gives up.
        stack[-1] = replace(stack[-1], atom=True)
    operands = [writer.atom(position) for position in range(-node.taken, 0)]
    if node.opcode is op.CALL_VALUE and operands[0].function != node.x:
        writer.give_up_if(f"{operands[0].python}.function.index != {node.x}")
    given = dict(enumerate(operands[node.taken - copy.parameters :]))
    stack += [given.get(slot, Term("(None)")) for slot in copy.stored]


def call_out(writer: Writer) -> None:
    node, library = writer.node, writer.library
    writer.settle()
    writer.expose()
    if node.opcode is not op.CALL_NATIVE:
        python = node.opcode.python
        if methods := library.image.own_methods[node.opcode]:
            _check_depth_and_clock(writer)
            operands = ", ".join(["{a}", "{b}"][: node.taken])
            found = f"(own := own_method({node.opcode.name}, {operands}))"
            python = f"entries[own.index](m, d - 1, (), {operands}) if {found} else {python}"
            names = {term.type.name for term in writer.operands()}
            if len(names) == 1 and names <= library.image.program.types.keys() & methods:
                python = f"entries[{methods[names.pop()].index}](m, d - 1, (), {operands})"
        python = python.format_map(name_operands(writer, Shortcut(python)))
        _call(writer, Term(python, type=STRING if node.opcode is op.SHOW else BOOL))
        return
    native = library.names.native(node.x)
    if native.world:
        writer.give_up_if("not m.in_world")
    if native.mutates and library.tracking:
        writer.line(op.touching(writer.atom(-node.taken).python))
    python = library.names.native_call(node.x, [term.python for term in writer.operands()])
    if common_case := _COMMON_CASES.get(library.image.program.constants[node.x]):
        python = common_case.format_map(name_operands(writer, Shortcut(common_case)))
    _call(writer, Term(python))


def _check_depth_and_clock(writer: Writer) -> None:
    """Calls that make one call each soon meet the ceiling, so only a second call takes a tick."""
    state = writer.state
    if not state.has_called:
        writer.give_up_if("d <= 0")
    if state.may_have_called and not state.polled:
        writer.line("for _ in m.ticks: break")
        state.polled = True
    state.has_called = state.may_have_called = True


def _call(writer: Writer, call: Term) -> None:
    node, stack = writer.node, writer.state.stack
    under = stack[: len(stack) - node.taken]
    begun = Site(node.pc + 1, under, writer.loop_state, retries=False)
    writer.finish(writer.assign(call, None if node.within else begun))
