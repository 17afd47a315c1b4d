"""One version's functions as trees that can be searched. Each is decoded when first needed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import pairwise

from qoqivm.sched.move.stay import Stays
from qoqivm.vm.outline import Kind, Node, decode
from qoqivm.vm.program import Function, Program, Step

_CLOSURE_MARK = ".(closure "


def descend(node: Node) -> Iterator[Node]:
    """A node and all under it, in the order they are written."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)


def number(node: Node) -> int:
    """The local that a READ, an ASSIGN or a BIND names."""
    assert isinstance(node.label, int)
    return node.label


def text(node: Node, local: Callable[[int], Hashable]) -> int:
    """A fingerprint of code, with each variable written as `local` says and closures left shut."""
    kind = node.kind
    if kind is Kind.CLOSURE:
        return hash((kind, node.type))
    label = local(number(node)) if kind in (Kind.READ, Kind.ASSIGN) else repr(node.label)
    parts = [text(child, local) for child in node.children if child.kind is not Kind.DEFAULT]
    return hash((kind, None if kind is Kind.BIND else label, *parts))


class Routine:
    def __init__(self, function: Function) -> None:
        outline = decode(function.outline)
        self.function = function
        self.body = outline.body
        self.locals = outline.locals
        self.ranges = outline.ranges
        self.parameters = range(len(function.parameters))
        self.captures = range(len(self.parameters), len(self.parameters) + outline.captures)
        self.nodes = list(descend(self.body))
        self.order = {node: position for position, node in enumerate(self.nodes)}
        self.parent = {child: node for node in self.nodes for child in node.children}
        self.sites = {node.pc: node for node in self.nodes if node.pc is not None}
        self.binder = {number(node): node for node in self.nodes if node.kind is Kind.BIND}

    @cached_property
    def mentions(self) -> defaultdict[int, list[Node]]:
        """Each local's READs and ASSIGNs."""
        found = defaultdict(list)
        for node in self.nodes:
            if node.kind in (Kind.READ, Kind.ASSIGN):
                found[number(node)].append(node)
        return found

    def is_assigned(self, local: int) -> bool:
        mentions = self.mentions[local]
        return self.locals[local].boxed or any(node.kind is Kind.ASSIGN for node in mentions)

    def is_given(self, local: int) -> bool:
        """Whether it is a parameter or a captured variable."""
        return local < self.captures.stop

    def ancestors(self, node: Node) -> Iterator[Node]:
        """Innermost first."""
        while node in self.parent:
            node = self.parent[node]
            yield node

    def descent(self, node: Node) -> Iterator[tuple[Node, int]]:
        """Each node from the body down to this one's parent, with the child that leads on."""
        path = [*reversed([*self.ancestors(node)]), node]
        for outer, inner in pairwise(path):
            yield outer, outer.children.index(inner)

    def slots_at(self, pc: int) -> dict[int, int]:
        """The slot of each local that is in scope at an instruction."""
        variables = zip(self.ranges, self.function.variables, strict=True)
        return {local: each.slot for local, each in variables if each.start <= pc < each.end}

    def spelled(self, node: Node) -> int:
        """A fingerprint of code as its author wrote it, names and all."""
        return text(node, lambda local: self.locals[local].name)

    def shaped(self, node: Node) -> int:
        """A fingerprint of code that no renaming of variables changes."""
        return text(node, lambda local: self.locals[local].type)

    def stays(self, line: int, reason: str) -> Stays:
        return Stays(self.function.file, line, reason)


class Code:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.functions = {function.name: function for function in program.functions}
        self._routines: dict[str, Routine] = {}

    def __getitem__(self, name: object) -> Routine:
        """By a function's name, or by a label that holds one."""
        assert isinstance(name, str)
        if name not in self._routines:
            self._routines[name] = Routine(self.functions[name])
        return self._routines[name]

    def at(self, index: int) -> Routine:
        return self[self.program.functions[index].name]

    def maker(self, routine: Routine) -> tuple[Routine, Node] | None:
        """For a closure: the function that it is written in, and its node there."""
        name = routine.function.name
        outer_name, mark, _ = name.rpartition(_CLOSURE_MARK)
        if not mark:
            return None
        outer = self[outer_name]
        return outer, next(n for n in outer.nodes if n.kind is Kind.CLOSURE and n.label == name)

    def implementations(self, method: object) -> dict[str, Routine]:
        """By type."""
        tables = self.program.methods.items()
        return {owner: self.at(table[str(method)]) for owner, table in tables if method in table}

    def callees(self, node: Node) -> list[Routine]:
        """The functions that a node names."""
        if node.kind in (Kind.CALL, Kind.DEFAULT, Kind.FUNCTION, Kind.CLOSURE):
            return [self[node.label]]
        return [*self.implementations(node.label).values()] if node.kind is Kind.METHOD else []

    def undos_noted_by(self, step: Step) -> set[str]:
        """The steps that a step's body may hand to flow.undo."""
        found, undos = [] if step.body is None else [self.at(step.body)], set()
        seen = set(found)
        for node in (node for routine in found for node in routine.nodes):  # `found` grows
            if node.kind is Kind.NATIVE and node.label == "flow.undo":
                undos.add(str(node.children[0].label))
            body = self.program.steps[str(node.label)].body if node.kind is Kind.STEP else None
            callees = self.callees(node) if body is None else [self.at(body)]
            found += [callee for callee in callees if callee not in seen]
            seen.update(callees)
        return undos

    @cached_property
    def variants(self) -> set[str]:
        types = self.program.types.items()
        return {f"{name}.{case.name}" for name, declared in types for case in declared.cases}
