"""Finds which functions, closures and variables of two versions are the same ones.

Things are paired by what they are before they are paired by what they are called, so a renaming
changes nothing, and neither does an exchange of two names.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from qoqivm.sched.move.conduct import Conducts
from qoqivm.sched.move.routine import Code, Routine, descend, number, text
from qoqivm.sched.move.way import Role, Way
from qoqivm.vm.outline import Kind, Node

Pairs = dict[int, int]  # from an old local to a new one


def pair[T](old: dict[T, Sequence[Hashable]], new: dict[T, Sequence[Hashable]]) -> dict[T, T]:
    """Pair things by their first keys, then what is left by their second, and so on.

    Several with one key are paired in order, if there are as many in both. None is no key.
    """
    pairs: dict[T, T] = {}
    old, new = dict(old), dict(new)
    for turn in range(max(map(len, old.values()), default=0)):
        groups: defaultdict[Hashable, tuple[list[T], list[T]]] = defaultdict(lambda: ([], []))
        for side, things in enumerate((old, new)):
            for thing, keys in things.items():
                if keys[turn] is not None:
                    groups[keys[turn]][side].append(thing)
        for olds, news in groups.values():
            if len(olds) == len(news):
                for one, other in zip(olds, news, strict=True):
                    pairs[one] = other
                    del old[one], new[other]
    return pairs


class Counterparts:
    """For each function of the old version, its successor in the new."""

    def __init__(self, old: Code, new: Code) -> None:
        self.old, self.new = old, new
        self._closures: dict[Routine, dict[Node, Node]] = {}
        self._renamed: dict[str, str] | None = None

    def of(self, routine: Routine) -> Routine | None:
        name = routine.function.name
        if (made := self.old.maker(routine)) is not None:
            node = self._closures_in(made[0]).get(made[1])
            return None if node is None else self.new[node.label]
        if name in self.new.functions:
            return self.new[name]
        if self._renamed is None:
            self._renamed = pair(_only_in(self.old, self.new), _only_in(self.new, self.old))
        return self.new[self._renamed[name]] if name in self._renamed else None

    def _closures_in(self, outer: Routine) -> dict[Node, Node]:
        if outer not in self._closures:
            other = self.of(outer)
            found = pair(_closures(self.old, outer), _closures(self.new, other)) if other else {}
            self._closures[outer] = found
        return self._closures[outer]


def _only_in(code: Code, other: Code) -> dict[str, Sequence[Hashable]]:
    routines = [code[name] for name in code.functions if name not in other.functions]
    return {
        routine.function.name: [(routine.shaped(routine.body), routine.function.result)]
        for routine in routines
        if code.maker(routine) is None
    }


def _closures(code: Code, outer: Routine) -> dict[Node, Sequence[Hashable]]:
    keys: dict[Node, Sequence[Hashable]] = {}
    for node in outer.nodes:
        if node.kind is Kind.CLOSURE:
            inner, holder = code[node.label], outer.parent.get(node, node)
            use = (node.type, holder.kind, None if holder.kind is Kind.ASSIGN else holder.label)
            last = holder.children[-1] if holder.kind is Kind.LET else node
            named = (use, outer.locals[number(last)].name if last.kind is Kind.BIND else None)
            spelled, shaped = inner.spelled(inner.body), inner.shaped(inner.body)
            keys[node] = [(named, spelled), (use, spelled), (named, shaped), (use, shaped), named]
    return keys


def pair_parameters(old: Routine, new: Routine) -> Pairs:
    def keys(routine: Routine) -> dict[int, Sequence[Hashable]]:
        parameters = enumerate(routine.function.parameters)
        return {index: [(p.name, p.type), (index, p.type)] for index, p in parameters}

    return pair(keys(old), keys(new))


def pair_captures(old: Node, new: Node, inner: tuple[Routine, Routine], outer: Pairs) -> Pairs:
    """Two closures' captured variables, given how those of the functions around them pair."""
    slots = {number(read): slot for slot, read in zip(inner[1].captures, new.children, strict=True)}
    return {
        slot: slots[outer[number(read)]]
        for slot, read in zip(inner[0].captures, old.children, strict=True)
        if outer.get(number(read)) in slots
    }


def pair_locals(ways: tuple[Way, Way], conducts: tuple[Conducts, Conducts], given: Pairs) -> Pairs:
    """All the variables declared on two ways, given how the parameters and captures pair."""
    old, new = (way.routine for way in ways)
    old_keys = _Traits(ways[0], conducts[0], {local: local for local in given}, new).keys()
    new_keys = _Traits(ways[1], conducts[1], {b: a for a, b in given.items()}, old).keys()
    return given | pair(old_keys, new_keys)


class _Traits:
    """What tells one way's variables apart, most telling first."""

    def __init__(self, way: Way, conducts: Conducts, given: Pairs, other: Routine) -> None:
        self.way, self.routine = way, way.routine
        self.other_names = {local.name for local in other.locals}
        # Equal for variables that are computed alike, from variables that are computed alike.
        self.origins: dict[int, Hashable] = {local: ("given", n) for local, n in given.items()}
        acts = (item.node for item in way.items if item.role is Role.ACT)
        self.acts = {node: ordinal for ordinal, node in enumerate(acts)}
        self.changers: defaultdict[Hashable, list[Node]] = defaultdict(list)
        for node in self.routine.nodes:
            for spot in conducts.changes(self.routine, node):
                self.changers[spot].append(node)

    def keys(self) -> dict[int, Sequence[Hashable]]:
        routine, point = self.routine, self.way.point
        in_scope = routine.slots_at(point.pc) if point and point.pc is not None else {}
        passed = (node for piece in self.way.passed for node in descend(piece))
        declared = {number(node) for node in passed if node.kind is Kind.BIND}
        return {
            local: self._keys_of(local, local in in_scope)
            for local in sorted(declared | in_scope.keys())
            if not routine.is_given(local)
        }

    def _keys_of(self, local: int, in_scope: bool) -> Sequence[Hashable]:
        routine = self.routine
        name, type = routine.locals[local].name, routine.locals[local].type
        source, path = self._source(local)
        assignments = [node for node in self.changers[local] if node.kind is Kind.ASSIGN]
        # Whatever else changes, a variable must hold the answers of the same steps and waits.
        nature = (in_scope, type, *self._acts_in([*source, *assignments]))

        def written(variable: Callable[[int], Hashable]) -> int:
            return hash((nature, path, *(text(node, variable) for node in source)))

        origin = self.origins[local] = written(self.origins.get)
        life = (origin, *map(self._change, self.changers[local]))
        renamed = name not in self.other_names
        made_up = name.startswith("(")
        return [
            (name, life),
            None if made_up else life,
            (name, origin),
            origin if renamed else None,
            None if made_up else (name, nature),
            written(lambda other: routine.locals[other].type) if renamed else None,
        ]

    def _source(self, local: int) -> tuple[list[Node], tuple[Hashable, ...]]:
        """The expression that a variable's first value comes from, and which part of it that is."""
        routine = self.routine
        if local not in routine.binder:
            return [], ()
        path: list[Hashable] = []
        node = routine.binder[local]
        while node.kind not in (Kind.LET, Kind.FOR, Kind.IS, Kind.CHOICE):
            outer = routine.parent[node]
            path += [outer.label, outer.children.index(node) if outer.label == "for" else 0]
            node = outer
        return node.children[:1], (node.kind is Kind.FOR, *path)

    def _acts_in(self, nodes: Iterable[Node]) -> list[int]:
        return [self.acts[n] for node in nodes for n in descend(node) if n in self.acts]

    def _change(self, node: Node) -> Hashable:
        routine = self.routine
        arms = (outer for outer in routine.ancestors(node) if outer.kind is Kind.ARM)
        tests = (routine.shaped(test) for arm in arms for test in arm.children[:2])
        return (routine.shaped(node), *tests)
