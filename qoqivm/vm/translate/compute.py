"""Write an instruction from its shortcut, or else from its Python in the opcode table."""

import re

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.opcodes import Operand
from qoqivm.vm.translate.by_type import BY_TYPE
from qoqivm.vm.translate.integers import ARITHMETIC
from qoqivm.vm.translate.nodes import CALLS_BACK
from qoqivm.vm.translate.shortcuts import Shortcut
from qoqivm.vm.translate.state import ANY_INT, Term, negated, reads_of
from qoqivm.vm.translate.typed import ANY, INT, key_forms, result_of
from qoqivm.vm.translate.writer import Writer
from qoqivm.vm.values import INT_MAX

_MAKERS = (op.CELL, op.ARRAY, op.TUPLE, op.DICT, op.STRUCT, op.VARIANT, op.CLOSURE)
# The order of the operands, and the margin, in the claim that each test makes.
_CLAIMS = {
    op.LESS: (1, 1),
    op.LESS_OR_SAME: (1, 0),
    op.GREATER: (-1, 1),
    op.GREATER_OR_SAME: (-1, 0),
}
# Python warns of a literal in these places, and makes one shared object of a tuple of literals.
_NO_LITERAL = re.compile(r"\{a\}(\.|\[| is )|^\(\{items")
_INT_CHARACTERS = 20


def shortcut_for(writer: Writer) -> Shortcut | None:
    """None for what must be called and never made again: most natives, `show` and `equals`."""
    node, library = writer.node, writer.library
    opcode = node.opcode
    name = library.image.program.constants[node.x] if opcode is op.CALL_NATIVE else opcode.name
    types = (term.type for term in writer.operands())
    if name in BY_TYPE and (shortcut := BY_TYPE[name](writer, *types)):
        writer.expose()
        return shortcut
    if opcode is op.CALL_NATIVE:
        shortcut = library.shortcuts.get(name)
        unnoted = shortcut and library.tracking and shortcut.changes and not shortcut.touch
        return None if unnoted else shortcut
    if arithmetic := ARITHMETIC.get(opcode):
        return arithmetic(*map(writer.state.span, writer.operands()))
    if opcode is op.SAME or opcode is op.DIFFERENT:
        number, other = writer.operands()
        if number.zero_with and other.python == "(0)":
            template = number.zero_with.replace("{", "{{").replace("}", "}}")  # of a Dict literal
            return Shortcut(opcode.python.replace("{a}", template))
    if opcode is op.DICT:
        return Shortcut("{{{pairs}}}")
    if opcode in CALLS_BACK:
        return None
    if shortcut := library.shortcuts.get(name):
        return shortcut
    if opcode.pure or opcode in _MAKERS:
        return Shortcut(opcode.python)
    if opcode.touch:
        return Shortcut(does=opcode.python, changes=True)
    writer.expose()
    return Shortcut(opcode.python, raises=True)


def apply(writer: Writer, shortcut: Shortcut) -> None:
    touch = (shortcut.touch or writer.node.opcode.touch) if writer.library.tracking else ""
    if shortcut.changes:
        writer.settle()
    names = name_operands(writer, shortcut, touch)
    if shortcut.unless:
        writer.give_up_if(shortcut.unless.format_map(names))
    result = _result(writer, shortcut, names) if shortcut.gives else None
    urgent = shortcut.raises or shortcut.changes or shortcut.overflows or names.get("key") == "key"
    if result and urgent and not result.atom:
        result = writer.assign(result)
        names["r"] = result.python
    if shortcut.overflows:
        writer.give_up_if(shortcut.overflows.format_map(names))
    for statement in filter(None, (shortcut.does, touch)):
        writer.line(statement.format_map(names))
    writer.finish(result)


def name_operands(writer: Writer, shortcut: Shortcut, touch: str = "") -> dict[str, str]:
    """Make the operands fit to be written into the templates, and return the Python for each."""
    state, node = writer.state, writer.node
    python = " ".join((shortcut.gives, shortcut.does, shortcut.unless, touch))
    positions = dict(zip("abc", range(-node.taken, 0), strict=False))
    for letter, position in positions.items():
        repeated = python.count(f"{{{letter}}}") > 1 or "{native}" in python
        if repeated or (letter == "b" and "{key}" in python):
            writer.atom(position)
    if node.taken and _NO_LITERAL.search(python) and not state.stack[-node.taken].reads:
        writer.spill(-node.taken)
    for position in map(positions.__getitem__, shortcut.indexes):
        if state.span(state.stack[position])[0] < 0:
            index = writer.atom(position)
            writer.give_up_if(f"{index.python} < 0")
            state.narrow(index, 0, INT_MAX)
    names = {letter: state.stack[position].python for letter, position in positions.items()}
    names["items"] = "".join(f"{term.python}, " for term in writer.operands())
    if node.opcode is op.DICT:
        parts = [term.python for term in writer.operands()]
        names["pairs"] = ", ".join(map("{}: {}".format, parts[::2], parts[1::2], strict=True))
    names["x"] = _first_operand(writer)
    if "{native}" in python:
        names["native"] = writer.library.names.native_call(node.x, [names[x] for x in positions])
    if "{key}" in python:
        names |= _key_names(writer, state.stack[positions["b"]])
    return names


def _key_names(writer: Writer, key: Term) -> dict[str, str]:
    forms = key_forms(key.type, writer.library.image.program)
    if forms is None or "*" in forms[0]:  # it may spread an array
        writer.expose(1, 1)
    if forms is None:
        frozen = "{b} if type({b}) is int or type({b}) is str else freeze({b})"
        forms = frozen, "({b} if key is {b} else key_copy({b}))"
    frozen, copy = (form.format(b=key.python) for form in forms)
    if frozen != key.python:
        writer.line(f"key = {frozen}")
        frozen = "key"
    return {"key": frozen, "copy": copy}


def _first_operand(writer: Writer) -> str:
    kinds, x = writer.node.opcode.operands[:1], writer.node.x
    if Operand.SHAPE in kinds or Operand.TYPE in kinds:
        return writer.library.names.constant(x)
    if Operand.FUNCTION in kinds:
        return f"functions[{x}]"
    return writer.slot().python if Operand.SLOT in kinds else str(x)


def _result(writer: Writer, shortcut: Shortcut, names: dict[str, str]) -> Term:
    node, operands = writer.node, writer.operands()
    opcode = node.opcode
    if shortcut.gives == "None":
        return Term("(None)")
    if shortcut.gives == "{a}":
        return operands[0]
    python = f"({shortcut.gives.format_map(names)})"
    if opcode is op.LOAD_CELL:
        return Term(python, writer.slot().reads, False, type=node.type)
    type_ = result_of(opcode, node.x, [t.type for t in operands], writer.library.image.program)
    if type_ == ANY:
        type_ = INT if shortcut.span else shortcut.type
    term = Term(python, reads_of(operands), False, shortcut.span or ANY_INT, type_)
    if shortcut.gives == op.SHOW_INT.python:
        return replace(term, length=_INT_CHARACTERS, digits_of=names["a"])
    if opcode is op.CLOSURE:
        return replace(term, function=node.x, captured=tuple(operands))
    if opcode is op.VARIANT:
        return replace(term, variant=(Term(names["x"]), *operands))
    if opcode in _CLAIMS:
        order, margin = _CLAIMS[opcode]
        left, right = operands[::order]
        return replace(term, claim=(left, margin, right))
    if opcode is op.NOT and operands[0].claim:
        return replace(term, claim=negated(operands[0].claim))
    return replace(term, zero_with=shortcut.zero_with.format_map(names))
