"""What a piece of code does beyond computing: what it does durably, and what it changes.

An *act* is something that a move must neither repeat nor skip: a step, a wait, or a native that
speaks to the scheduler. Every answer here errs toward saying that code acts, or changes things.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

from qoqivm.sched.move.routine import Code, Routine, descend, number
from qoqivm.vm.outline import Kind, Node
from qoqivm.vm.types import Type

# Natives of these modules act, unless they only look, or only make something to wait for.
_SCHEDULER_MODULES = ("flow.", "task.")
_HARMLESS = {
    *("flow.inbox", "flow.scheduledAt", "flow.name", "flow.receive", "flow.cancelled"),
    *("task.after", "task.until", "task.channel", "task.isDone", "task.isClosed", "task.len"),
}
_CHANGES_AND_GIVES = {"pop", "removeAt", "remove", "add"}
_HOLDERS = {"Array", "Dict", "Map", "Set"}

# What code can change: a variable or what it holds, by its number; or any field, by its name.
Spot = int | str


class Level(IntEnum):
    PURE = 0
    BORROWED = 1  # it acts only if a function value that it was given does
    ACTS = 2


class Conduct(Struct, frozen=True):
    level: Level = Level.PURE
    fields: frozenset[str] = frozenset()  # that it may set
    changes_given: bool = False  # may change a variable or a collection that it was given


def is_function(type: Type) -> bool:
    return (type.args[0] if type.name == "Optional" else type).name == "Fn"


def is_output(node: Node) -> bool:
    return node.kind is Kind.NATIVE and str(node.label).startswith(("core.print", "log."))


class Conducts:
    """The conduct of every function of one version, and of each node in them."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._known: dict[Routine, Conduct] = {}

    def of(self, routine: Routine) -> Conduct:
        if routine not in self._known:
            self._settle(routine)
        return self._known[routine]

    def _settle(self, first: Routine) -> None:
        """Think the best of all that `first` reaches, then revise until nothing changes."""
        users: defaultdict[Routine, list[Routine]] = defaultdict(list)
        found = [first]
        self._known[first] = Conduct()
        for routine in found:  # it grows while it is read
            for callee in {c: None for node in routine.nodes for c in self.code.callees(node)}:
                users[callee].append(routine)
                if callee not in self._known:
                    self._known[callee] = Conduct()
                    found.append(callee)
        pending = dict.fromkeys(found)
        while pending:
            routine, _ = pending.popitem()
            changed = {spot for node in routine.nodes for spot in self.changes(routine, node)}
            conduct = Conduct(
                max(self.level(routine, node) for node in routine.nodes),
                frozenset(spot for spot in changed if isinstance(spot, str)),
                any(isinstance(spot, int) and routine.is_given(spot) for spot in changed),
            )
            if conduct != self._known[routine]:
                self._known[routine] = conduct
                pending |= dict.fromkeys(users[routine])

    def level(self, routine: Routine, node: Node) -> Level:
        """Of the node itself, once its children have run."""
        match node.kind:
            case Kind.STEP | Kind.WAIT:
                return Level.ACTS
            case Kind.NATIVE:
                name = str(node.label)
                acts = name.startswith(_SCHEDULER_MODULES) and name not in _HARMLESS
                return Level.ACTS if acts else Level.PURE
            case Kind.APPLY:
                return self._of_value(routine, node.children[0])
            case Kind.CALL | Kind.METHOD | Kind.DEFAULT:
                levels = (self._of_call(routine, node, c) for c in self.code.callees(node))
                return max(levels, default=Level.PURE)
        return Level.PURE

    def _of_call(self, routine: Routine, node: Node, callee: Routine) -> Level:
        level = self.of(callee).level
        if level is not Level.BORROWED:
            return level
        given = zip(callee.function.parameters, node.children, strict=False)
        levels = (self._of_value(routine, value) for p, value in given if is_function(p.type))
        return max(levels, default=Level.PURE)

    def _of_value(self, routine: Routine, node: Node) -> Level:
        """Of calling the function value that a node gives."""
        if node.kind is Kind.CONSTANT:
            return Level.PURE
        if node.kind is Kind.READ and not routine.is_assigned(local := number(node)):
            if routine.is_given(local):
                return Level.BORROWED if is_function(routine.locals[local].type) else Level.ACTS
            declaration = routine.parent[routine.binder[local]]
            if declaration.kind is Kind.LET:
                return self._of_value(routine, declaration.children[0])
        if node.kind not in (Kind.CLOSURE, Kind.FUNCTION):
            return Level.ACTS
        target = self.code[node.label]
        level = self.of(target).level
        if level is not Level.BORROWED:
            return level
        if any(is_function(parameter.type) for parameter in target.function.parameters):
            return Level.ACTS
        captured = [r for r in node.children if is_function(routine.locals[number(r)].type)]
        return max((self._of_value(routine, read) for read in captured), default=Level.PURE)

    def acts_within(self, routine: Routine, node: Node) -> bool:
        return any(self.level(routine, inner) for inner in descend(node))

    def changes(self, routine: Routine, node: Node) -> Iterator[Spot]:
        """What the node itself may change, once its children have run."""
        match node.kind:
            case Kind.ASSIGN:
                yield number(node)
            case Kind.SET if node.label is not None:
                yield str(node.label)
            case Kind.SET:
                yield from _spots(node.children[0])
            case Kind.APPLY if node.children[0].kind is Kind.READ:
                # Calling a function that was given is charged to whoever gave it.
                if not routine.is_given(number(node.children[0])):
                    yield from (spot for child in node.children for spot in _spots(child))
            case Kind.NATIVE if node.children and node.type and not is_output(node):
                name = str(node.label).rpartition(".")[2]
                if node.type.name == "Void" or name in _CHANGES_AND_GIVES:
                    yield from _spots(node.children[0])
            case Kind.LET if _is_holder(routine, node.children[0]):
                yield from _spots(node.children[0])  # it may be changed under its new name
        for callee in self.code.callees(node):
            conduct = self.of(callee)
            yield from conduct.fields
            if conduct.changes_given:
                yield from (spot for child in node.children for spot in _spots(child))


def _is_holder(routine: Routine, node: Node) -> bool:
    if node.kind is Kind.READ:
        return routine.locals[number(node)].type.name in _HOLDERS
    return node.kind is Kind.FIELD and node.type is not None and node.type.name in _HOLDERS


def _spots(node: Node) -> Iterator[Spot]:
    """The variables and fields that an expression's value may be, or be part of."""
    if node.kind is Kind.READ:
        yield number(node)
    elif node.kind is Kind.FIELD and not str(node.label).isdigit():
        yield str(node.label)
    elif node.children and node.kind is not Kind.STEP:
        yield from _spots(node.children[0])
