"""Write the joining of texts, within the size limit, and `text += more` in linear time."""

from qoqivm.vm import opcodes as op
from qoqivm.vm.link import STORES
from qoqivm.vm.translate.compute import apply, shortcut_for
from qoqivm.vm.translate.nodes import Node
from qoqivm.vm.translate.state import Term, reads_of
from qoqivm.vm.translate.typed import STRING
from qoqivm.vm.translate.writer import Writer


def join(writer: Writer) -> None:
    limit = writer.library.image.limits.text_length
    parts = writer.operands()
    if writer.node.opcode is op.CONCAT:
        python = f"({parts[0].python} + {parts[1].python})"
    else:
        python = "f'" + "".join(f"{{{part.digits_of or part.python}}}" for part in parts) + "'"
    length = sum(limit + 1 if part.length is None else part.length for part in parts)
    text = Term(python, reads_of(parts), atom=False, type=STRING, length=min(length, limit))
    if length > limit:
        text = writer.assign(text)
        writer.give_up_if(f"len({text.python}) > {limit}")
    writer.finish(text)


def appends(writer: Writer, following: int) -> bool:
    """Whether the current CONCAT and the node after it may be a `+=`."""
    store, text = writer.graph.nodes[following], writer.state.stack[-2]
    if store.opcode not in STORES or following in writer.graph.labels or not text.reads:
        return False
    if store.within and store.opcode is op.STORE:
        return False
    in_variable = text.atom and text.python.startswith("v")
    return not in_variable or (store.opcode is op.STORE and text.python == f"v{store.x}")


def append(writer: Writer, store: Node) -> None:
    """Python grows a string in place when one variable holds it, so all others let go first."""
    stack = writer.state.stack
    if store.opcode is op.STORE:
        writer.free(f"v{store.x}")
    else:
        writer.settle()
    text, more = writer.atom(-2), writer.atom(-1)
    if text.python in reads_of(stack[:-2]):
        text = writer.spill(-2)
    elif store.opcode is op.STORE and more.python == f"v{store.x}":
        more = writer.spill(-1)
    length = f"len({more.python})" if more.length is None or more.reads else more.length
    writer.give_up_if(f"len({text.python}) > {writer.library.image.limits.text_length} - {length}")
    growth = f"{text.python} += {more.python}"
    if store.opcode is op.STORE and text.python == f"v{store.x}":
        writer.line(growth)
        writer.finish(None)
        return
    # The store is written twice. Should the first give up, it is the CONCAT that starts again.
    before, first_line = writer.site(), len(writer.listing.lines)
    place = stack[len(stack) - 1 - store.taken : -2]
    stack += [*place, Term("(None)")]
    _store(writer, store)
    for line in writer.listing.lines[first_line:]:
        line.site = before
    writer.listing.add(growth, before)
    stack.pop()
    _store(writer, store)
    if text.python not in reads_of(stack):
        writer.listing.add(f"{text.python} = None")


def _store(writer: Writer, store: Node) -> None:
    writer.node = store
    if store.opcode is op.STORE:
        writer.store()
    elif shortcut := shortcut_for(writer):
        apply(writer, shortcut)
