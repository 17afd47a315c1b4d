"""Write a function's jumps as Python's `if`, `for`, `break` and `continue`.

Python has no goto. So a jump writes nothing: it falls out of the statements around it as an edge in
flight, and its target is written where all the edges to it have gathered. Only where edges to
different targets meet must each set `go`, for the code that follows to test.

What is known of Ints at a loop's head is a guess, and a pass that finds one wrong widens it. The
last pass is the one in which every guess held.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate import heads, straight
from qoqivm.vm.translate.listing import Line, Listing
from qoqivm.vm.translate.nodes import Graph
from qoqivm.vm.translate.state import ANY_INT, Span, State, Term, hull, meet, widened
from qoqivm.vm.translate.writer import Writer

if TYPE_CHECKING:
    from qoqivm.vm.translate.library import Library

_NESTED_IFS = 30  # deeper code waits in flight for a shallower place, which bounds our recursion
_CAREFUL_PASSES = 2  # after these, a wrong guess is given up altogether


class _Edge(Struct):
    """A jump, with two lines kept free where it was made."""

    state: State
    moves: Line
    go: Line


class _Loop(Struct):
    nodes: range
    state: State  # at its head
    exits: _Flight


_Flight = dict[int, list[_Edge]]  # by the node that the edges lead to


def lay_out(
    graph: Graph, region: range, entry: State, opening: list[str], library: Library
) -> Listing:
    """The source of a region of the graph. A jump out of the region is left to the interpreter."""
    guesses: dict[tuple[int, str], Span] = {}
    passes = 0
    while True:
        earlier = guesses.copy()
        listing = Listing(opening[0])
        for statement in opening[1:]:
            listing.add(statement)
        _Pass(Writer(graph, library, listing), region, guesses).write(entry.copy())
        if guesses == earlier:
            return listing
        if (passes := passes + 1) > _CAREFUL_PASSES:
            guesses |= {key: ANY_INT for key in guesses if guesses[key] != earlier.get(key)}


class _Pass:
    def __init__(self, writer: Writer, region: range, guesses: dict[tuple[int, str], Span]) -> None:
        self.writer = writer
        self.listing = writer.listing
        self.graph = writer.graph
        self.region = region
        self.ways_in = self.graph.ways_in(region)
        self.guesses = guesses  # by a loop's head and a variable
        self.loops: list[_Loop] = []

    def write(self, entry: State) -> None:
        self._gather(self._jump(self.region.start, entry))

    def _jump(self, target: int, state: State) -> _Flight:
        return {target: [_Edge(state, self.listing.add(""), self.listing.add(""))]}

    def _leaves(self, target: int) -> bool:
        if not self.loops:
            return target not in self.region
        return target not in self.loops[-1].nodes[1:]

    def _gather(self, flight: _Flight) -> _Flight:
        """Write every target whose edges are all here, and return the edges that fly on."""
        while True:
            gathered = (target for target in flight if len(flight[target]) == self.ways_in[target])
            target = next(filter(self._leaves, flight), min(gathered, default=None))
            if target is None:
                return flight
            if len(flight) == 1:
                flight = self._land(target, flight[target])
                continue
            for other, edges in flight.items():
                for edge in edges:
                    edge.go.text = f"go = {other}"
            self.listing.add(f"if go == {target}:")
            with self.listing.indented():
                _join(flight, self._nested(self._land(target, flight.pop(target))))

    def _nested(self, flight: _Flight) -> _Flight:
        return flight if self.listing.indent > _NESTED_IFS else self._gather(flight)

    def _land(self, target: int, edges: list[_Edge]) -> _Flight:
        loop = self.loops[-1] if self.loops else None
        if loop and target == loop.nodes.start:
            self._repeat(loop, edges)
            return {}
        if loop and target not in loop.nodes:
            self.listing.add("break")
            _join(loop.exits, {target: edges})
            return {}
        is_head = target in self.graph.loops
        state = meet([edge.state for edge in edges], keep_terms=not is_head)
        _move(edges, state.stack)
        self.writer.state, self.writer.node = state, self.graph.nodes[target]
        if target not in self.region:
            self.writer.line("raise Retry")
            return {}
        return self._loop(target, state) if is_head else self._run(target)

    def _run(self, index: int) -> _Flight:
        """Write from this node up to the next jump or label."""
        writer = self.writer
        while True:
            node = writer.node = self.graph.nodes[index]
            stack = writer.state.stack
            if node.interpreted:
                writer.line("raise Retry")
                return {}
            if node.opcode is op.RETURN and not node.within:
                writer.line(f"return {stack[-1].python}")
                return {}
            if node.opcode is op.RETURN and node.within:
                del stack[node.within.operands.start : None if node.decides else -1]
            if node.jump is not None and node.opcode.ends:
                return self._jump(node.jump, writer.state)
            if node.jump is not None:
                return self._branch(index + 1, node.jump, node.opcode is op.JUMP_IF)
            index = straight.write(writer, index)
            if index in self.graph.labels:
                return self._jump(index, writer.state)

    def _branch(self, onward: int, jump: int, jumps_if: bool) -> _Flight:
        site, state = self.writer.site(), self.writer.state
        test = state.stack.pop()
        # With the way out of a loop first, the loop's body needs no `else`.
        first, second, outcome = (
            (jump, onward, jumps_if) if self._leaves(jump) else (onward, jump, not jumps_if)
        )
        self.listing.add(f"if {'' if outcome else 'not '}{test.python}:", site)
        with self.listing.indented():
            flight = self._nested(self._jump(first, state.assuming(test, outcome)))
        otherwise = state.assuming(test, not outcome)
        if not flight:
            return self._jump(second, otherwise)
        self.listing.add("else:")
        with self.listing.indented():
            return _join(flight, self._nested(self._jump(second, otherwise)))

    def _loop(self, head: int, state: State) -> _Flight:
        writer, node = self.writer, self.graph.nodes[head]
        outer_state = writer.loop_state
        opening = heads.prepare(writer)
        state.spans = {
            name: hull([span, self.guesses.get((head, name), span)])
            for name, span in state.spans.items()
            if name.startswith("v") and span != ANY_INT
        }
        loop = _Loop(range(head, self.graph.loops[head] + 1), state, {})
        self.loops.append(loop)
        writer.state = state.copy()
        heads.begin(writer, opening, loop.nodes)
        with self.listing.indented():
            start = head + (node.opcode in op.LOOP_STATE)
            labelled = start != head and start in self.graph.labels
            self._gather(self._jump(start, writer.state) if labelled else self._run(start))
        self.loops.pop()
        writer.loop_state = outer_state
        if node.opcode in op.LOOP_STATE and node.jump is not None:
            self.listing.add("else:")
            with self.listing.indented():
                _join(loop.exits, self._jump(node.jump, state.copy()))
        return loop.exits

    def _repeat(self, loop: _Loop, edges: list[_Edge]) -> None:
        _move(edges, loop.state.stack)
        self.listing.add("continue")
        for name, guess in loop.state.spans.items():
            spans = {guess, *(edge.state.spans.get(name, ANY_INT) for edge in edges)}
            if len(spans) > 1 and (seen := hull(spans)) != guess:
                key = loop.nodes.start, name
                self.guesses[key] = widened(hull([seen, self.guesses.get(key, seen)]))


def _join(flight: _Flight, more: _Flight) -> _Flight:
    for target, edges in more.items():
        flight.setdefault(target, []).extend(edges)
    return flight


def _move(edges: list[_Edge], stack: list[Term]) -> None:
    """Have each edge leave its operand stack in the variables that its target reads."""
    for edge in edges:
        if moves := dict(_moves(stack, edge.state.stack)):
            edge.moves.text = f"{', '.join(moves)} = {', '.join(moves.values())}"


def _moves(places: Sequence[Term], terms: Sequence[Term]) -> Iterator[tuple[str, str]]:
    for place, term in zip(places, terms, strict=True):
        if place.variant:
            yield from _moves(place.variant, term.variant)
        elif place.python != term.python:
            yield place.python, term.python
