"""The operand stack, kept as Python expressions while a function is written.

What cannot fail is folded into the expression that uses it. An instruction's operands stay on the
stack until all of its lines are written, so that each of those lines can give them back.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm.vm.translate.listing import Listing, Site
from qoqivm.vm.translate.nodes import Graph
from qoqivm.vm.translate.state import State, Term, local, reads_of, spare
from qoqivm.vm.translate.typed import ANY, SCALARS

if TYPE_CHECKING:
    from qoqivm.vm.translate.library import Library

_FOLDED_CHARACTERS = 300  # keeps an expression well inside the nesting that Python parses


class Writer:
    def __init__(self, graph: Graph, library: Library, listing: Listing) -> None:
        self.graph = graph
        self.library = library
        self.listing = listing
        self.node = graph.nodes[0]  # the one being written
        self.state = State([], {})
        self.loop_state: dict[int, str] = {}

    def site(self) -> Site:
        """Just before the current instruction, or the call that it was copied into."""
        return Site(self.node.pc, self.state.stack[: self.node.height], self.loop_state)

    def slot(self) -> Term:
        """What the current instruction's slot holds."""
        node, stack = self.node, self.state.stack
        if node.within is None:
            return replace(local(f"v{node.x}"), function=self.graph.known.get(node.x))
        operands, parameters = node.within.operands, node.within.parameters
        if node.x in node.within.stored:
            return stack[node.within.place_of(node.x)]
        if node.x < parameters:
            return stack[operands[node.x - parameters]]
        closure = stack[operands.start]
        if closure.captured is not None:
            return closure.captured[node.x - parameters]
        return Term(f"{closure.python}.captured[{node.x - parameters}]", closure.reads, atom=False)

    def line(self, statement: str) -> None:
        self.listing.add(statement, self.site())

    def give_up_if(self, test: str) -> None:
        self.line(f"if {test}: raise Retry")

    def operands(self) -> list[Term]:
        return self.state.stack[len(self.state.stack) - self.node.taken :]

    def finish(self, result: Term | None) -> None:
        """Put the current instruction's result in the place of its operands."""
        if result and len(result.python) > _FOLDED_CHARACTERS:
            result = self.assign(result)
        if result and not self.library.trusts_types:
            result = replace(result, type=ANY)
        stack = self.state.stack
        stack[len(stack) - self.node.taken :] = [result] if result else []

    def assign(self, term: Term, site: Site | None = None) -> Term:
        """Work a term out now, into a temporary variable."""
        name = spare(self.state.stack)
        self.listing.add(f" = {term.python}", site or self.site(), name)
        self.state.spans[name] = self.state.span(term)
        return replace(local(name, term.type, term.length), function=term.function)

    def spill(self, position: int) -> Term:
        self.state.stack[position] = self.assign(self.state.stack[position])
        return self.state.stack[position]

    def atom(self, position: int) -> Term:
        term = self.state.stack[position]
        return term if term.atom else self.spill(position)

    def settle(self) -> None:
        """An object is about to change, so work out all that lies under the operands."""
        for position in range(len(self.state.stack) - self.node.taken):
            self.atom(position)

    def free(self, name: str) -> None:
        """A variable is about to change, so work out what reads it under the operands."""
        for position in range(len(self.state.stack) - self.node.taken):
            if name in self.state.stack[position].reads:
                self.spill(position)

    def store(self) -> None:
        if copy := self.node.within:
            self.state.stack[copy.place_of(self.node.x)] = self.atom(-1)
            self.finish(None)
            return
        name = f"v{self.node.x}"
        self.free(name)
        *under, value = self.state.stack
        last = self.listing.lines[-1]
        just_made = last.target == value.python and value.python.startswith("t")
        if just_made and value.python not in reads_of(under):
            last.target = name
        else:
            self.line(f"{name} = {value.python}")
        self.state.spans[name] = self.state.span(value)
        self.finish(None)

    def expose(self, first: int = 0, count: int | None = None) -> None:
        """Code that knows nothing of queues is about to look into these operands."""
        if self.library.queueing:
            stack, positions = self.state.stack, range(-self.node.taken, 0)[first:][:count]
            unknown = [self.atom(at).python for at in positions if stack[at].type not in SCALARS]
            if unknown:
                self.line(f"m.queues.expose({', '.join(unknown)})")
