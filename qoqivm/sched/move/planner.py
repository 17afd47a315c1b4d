"""Works out how the instances at one place move, or raises Stays."""

from msgspec import Struct

from qoqivm.sched.move import reasons
from qoqivm.sched.move.allowances import is_straight
from qoqivm.sched.move.comparison import Comparison, Context
from qoqivm.sched.move.frames import FramePlan, plan_frame, plan_slots
from qoqivm.sched.move.pairing import Pairs, pair_captures, pair_parameters
from qoqivm.sched.move.routine import Routine, number
from qoqivm.sched.move.stay import Stays
from qoqivm.vm.outline import Kind, Node
from qoqivm.vm.program import Function

# Each costs a walk of the function, and a counterpart is seldom far from its old place in line.
_CANDIDATES_TRIED = 16


class ClosurePlan(Struct):
    function: Function
    captured: list[int]  # for each of its variables, which of the old closure's it is
    boxed: list[bool]


class _Standing(Struct):
    comparison: Comparison
    old: Node
    new: Node


class Planner:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._standing: list[_Standing] = []
        self._made: dict[Routine, _Standing] = {}  # by closure: the place where it is made

    def frame(self, index: int, pc: int) -> FramePlan:
        old = self.context.old.at(index)
        if pc == 0:
            new = self._successor(old, old.function.line)
            olds, news = ({n: n for n in range(each.captures.stop)} for each in (old, new))
            slots = plan_slots(old, new, self._given(old, new), olds, news, None)
            return FramePlan(new.function, 0, slots)
        line = old.function.places[pc - 1][0]
        point = old.sites.get(pc - 1)
        if point is None:
            raise old.stays(line, "it stands at a place that cannot be followed into new code")
        new = self._successor(old, line)
        found = self._counterpart(old, new, point)
        if any(outer.kind is Kind.DEFER for outer in old.ancestors(point)):
            # It may have come by any way out of the block, so all of them must be as they were.
            self.context.finished(old, new, self._given(old, new), decides=True)
        self._standing.append(found)
        return plan_frame(found.comparison, point, found.new)

    def closure(self, index: int) -> ClosurePlan:
        old = self.context.old.at(index)
        new = self._successor(old, old.function.line)
        if _signature(old.function) != _signature(new.function):
            reason = f"it holds the function '{old.function.name}', whose type has changed"
            raise new.stays(new.function.line, reason)
        sources = {b: a for a, b in self._given(old, new).items()}
        for local in new.captures:
            if local not in sources:
                name = new.locals[local].name
                reason = f"it holds this closure, which now uses '{name}' but did not keep it"
                raise new.stays(new.function.line, reason)
        captured = [sources[local] - old.captures.start for local in new.captures]
        return ClosurePlan(new.function, captured, [new.locals[n].boxed for n in new.captures])

    def follow_needs(self) -> None:
        """What decides something in a running function must have been given to it alike."""
        known = -1
        while known < (known := sum(_size(each.comparison) for each in self._all())):
            fields = {field for each in self._all() for field in each.comparison.needs.fields}
            given: dict[Routine, set[int]] = {}
            for each in self._all():
                needs = each.comparison.needs
                given.setdefault(each.comparison.old, set()).update(needs.given, needs.ran)
            for each in self._standing:
                each.comparison.need(sorted(fields))
                if each.old.kind is Kind.CALL:
                    callees = self.context.old[each.old.label], self.context.new[each.new.label]
                    for a, b in pair_parameters(*callees).items():
                        if a in given.get(callees[0], ()):
                            each.comparison.decide(each.old.children[a], each.new.children[b])
            for closure, made in self._made.items():
                reads = zip(closure.captures, made.old.children, strict=True)
                made.comparison.need(number(r) for n, r in reads if n in given.get(closure, ()))
        for each in self._standing if self.context.allowances.eased else ():
            if not is_straight(self.context.conducts[1], each.comparison.new, each.new):
                raise reasons.changed_guard(each.comparison.new, each.new)

    def _all(self) -> list[_Standing]:
        return [*self._standing, *self._made.values()]

    def _successor(self, old: Routine, line: int) -> Routine:
        new = self.context.counterparts.of(old)
        if new is None:
            closure = self.context.old.maker(old) is not None
            what = "a closure" if closure else f"the function '{old.function.name}'"
            raise old.stays(line, f"it is using {what} that has no counterpart in the new version")
        return new

    def _given(self, old: Routine, new: Routine) -> Pairs:
        """How the parameters and captured variables of a function and its successor pair."""
        makers = self.context.old.maker(old), self.context.new.maker(new)
        if makers[0] is None or makers[1] is None:
            return pair_parameters(old, new)
        (old_outer, old_node), (new_outer, new_node) = makers[0], makers[1]
        if old not in self._made:
            given = self._given(old_outer, new_outer)
            comparison = self.context.compare(old_outer, new_outer, (old_node, new_node), given)
            self._made[old] = _Standing(comparison, old_node, new_node)
        captures = pair_captures(old_node, new_node, (old, new), self._made[old].comparison.pairs)
        for a, b in captures.items():
            if new.locals[b].boxed and not old.locals[a].boxed:
                reason = f"'{new.locals[b].name}' is now assigned, but a closure kept a copy of it"
                raise new.stays(new.locals[b].line, reason)
        return pair_parameters(old, new) | captures

    def _counterpart(self, old: Routine, new: Routine, point: Node) -> _Standing:
        """Two places cannot have one way, so the first whose way is alike is the only one."""
        label = point.label
        if point.kind in (Kind.CALL, Kind.DEFAULT):
            label = self._successor(self.context.old[label], point.line).function.name
        rank = [n for n in old.sites.values() if (n.kind, n.label) == (point.kind, point.label)]
        candidates = [n for n in new.sites.values() if (n.kind, n.label) == (point.kind, label)]
        nearest = sorted(enumerate(candidates), key=lambda each: abs(each[0] - rank.index(point)))
        gone = f"{reasons.definite(reasons.noun(point))}, where it stands, is gone"
        best = (False, -1), old.stays(point.line, gone)
        for _, candidate in nearest[:_CANDIDATES_TRIED]:
            comparison = self.context.compare(old, new, (point, candidate), self._given(old, new))
            try:
                comparison.check()
            except Stays as stays:
                likeness = (old.shaped(point) == new.shaped(candidate), comparison.progress)
                best = max(best, (likeness, stays), key=lambda each: each[0])
            else:
                return _Standing(comparison, point, candidate)
        raise best[1]


def _signature(function: Function) -> list[object]:
    return [*(parameter.type for parameter in function.parameters), function.result]


def _size(comparison: Comparison) -> int:
    needs = comparison.needs
    return len(needs.given) + len(needs.fields) + len(needs.ran)
