"""Write the head of a loop as Python's `for`, which takes a tick each pass unless it is brief.

Python's own iterator does the counting, so the slots of the loop's state go stale. Each site in
the loop works out from the iterator what they would hold.
"""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate.nodes import CALLS, CALLS_BACK, Node
from qoqivm.vm.translate.shortcuts import LENGTH, SHORTCUTS
from qoqivm.vm.translate.state import ANY_INT, Span, local, spare
from qoqivm.vm.translate.typed import ANY, INT
from qoqivm.vm.translate.writer import Writer

_PASSES_UNPOLLED = 200  # a brief loop of fewer passes takes no ticks
_LENGTHENING = ("arrays.push", "arrays.insertAt")


class Opening(Struct, frozen=True):
    slot: int  # the one that goes stale
    position: str  # what it would hold, if the iterator had not lost {lost} items
    span: Span | None  # of the items, if they are Ints
    most_passes: str


def prepare(writer: Writer) -> Opening | None:
    """Make the iterator of a NEXT_ instruction. Any other loop has none."""
    opcode, slot, spans = writer.node.opcode, writer.node.x, writer.state.spans
    first, second, iterator = f"v{slot}", f"v{slot + 1}", f"i{slot}"
    if opcode is op.NEXT_ITEM or opcode is op.NEXT_PAIR:
        if writer.library.queueing:
            writer.line(f"m.queues.pin({first})")
        writer.line(f"{iterator} = iter({first})")
        if spans.pop(second, None) != (0, 0):
            writer.line(f"{iterator}.__setstate__({second})")
        return Opening(slot + 1, f"{iterator}.__reduce__()[2] - {{lost}}", None, f"len({first})")
    if opcode not in op.LOOP_STATE:
        return None
    start, end = spans.pop(first, ANY_INT), spans.get(second, ANY_INT)
    stride, numbers, span = "1", f"range({first}, {second})", (start[0], end[1] - 1)
    if opcode is op.NEXT_THROUGH:
        numbers, span = f"range({first}, {second} + 1)", (start[0], end[1])
    elif opcode is op.NEXT_STRIDE:
        stride = f"v{slot + 2}"
        numbers = f"range({first}, {second} + (1 if {stride} > 0 else -1), {stride})"
        span = min(start[0], end[0]), max(start[1], end[1])
    writer.line(f"{iterator} = iter({numbers})")
    position = f"{first} + (taken({numbers}, {iterator}) - {{lost}}) * {stride}"
    distance = f"{second} - {first}"
    return Opening(slot, position, span, distance if stride == "1" else f"({distance}) // {stride}")


def begin(writer: Writer, opening: Opening | None, nodes: range) -> None:
    """Write the `for` line, and push what it gives."""
    state, node = writer.state, writer.node
    body = writer.graph.nodes[nodes.start + 1 : nodes.stop]
    brief = opening and all(_is_brief(writer, part, counted=bool(opening.span)) for part in body)
    state.polled |= not brief
    if opening is None:
        writer.line("for _ in m.ticks:")
        return
    # The line raises only when the ticks run out, by when `compress` has taken an item.
    outer = writer.loop_state
    writer.loop_state = outer | {opening.slot: opening.position.format(lost=1)}
    site = writer.site()
    writer.loop_state = outer | {opening.slot: opening.position.format(lost=0)}
    lead, items = "for ", f"compress(i{node.x}, m.ticks)"
    if brief:
        items = f"i{node.x} if {opening.most_passes} < {_PASSES_UNPOLLED} else {items}"
    if node.opcode is op.NEXT_PAIR:
        lead += f"{_push(writer, LENGTH)}, "
        items = f"enumerate({items}, v{opening.slot})"
    writer.listing.add(f" in {items}:", site, _push(writer, opening.span), lead)


def _is_brief(writer: Writer, node: Node, counted: bool) -> bool:
    """Whether a node calls nothing and cannot make the array that is being gone through longer."""
    if node.opcode is op.CALL_NATIVE:
        name = writer.library.image.program.constants[node.x]
        return name in SHORTCUTS and (counted or name not in _LENGTHENING)
    return bool(node.copied) or node.opcode not in (*CALLS, *CALLS_BACK, *op.LOOP_STATE)


def _push(writer: Writer, span: Span | None) -> str:
    name = spare(writer.state.stack)
    writer.state.stack.append(local(name, INT if span else ANY))
    writer.state.spans[name] = span or ANY_INT
    return name


def taken(numbers: range, iterator: Iterator[int]) -> int:
    """How many numbers the iterator has given. A range may be too long for len()."""
    untouched: Any = iter(numbers)
    return int(untouched.__length_hint__() - iterator.__length_hint__())  # type: ignore[attr-defined]
