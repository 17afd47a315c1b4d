"""Differences on the way that an instance's own state shows to be harmless."""

from qoqivm.sched.move.conduct import Conducts
from qoqivm.sched.move.place import Place
from qoqivm.sched.move.routine import Routine, descend
from qoqivm.vm.outline import Kind, Node

_STARTS_ONE = {"task.start", "std.task.run"}
STARTS = {*_STARTS_ONE, "task.map"}
_LOOPS = (Kind.WHILE, Kind.FOR)


class Allowances:
    def __init__(self, place: Place, old: Conducts) -> None:
        self.place = place
        self.conducts = old
        self.eased = False  # a condition was let off, so the new ways must be straight too
        frames = [(old.code.at(index), pc) for index, pc in place.frames if place.failed_at]
        points = [(routine, routine.sites.get(pc - 1)) for routine, pc in frames if pc]
        self._straight = all(
            point and is_straight(old, routine, point) for routine, point in points
        )

    def tasks_stand(self, routine: Routine, start: Node, work: Node) -> bool:
        """Whether every task begun here is still there, so that its own frames answer for it."""
        place, code = self.place, self.conducts.code
        if start.label not in STARTS or not place.tasks_ended:
            return start.label in STARTS
        once = any(flow.run == routine.function.index for flow in code.program.flows.values())
        once &= all(outer.kind not in _LOOPS for outer in routine.ancestors(start))
        stands = any(index == code[work.label].function.index for index, _ in place.frames)
        return once and stands and start.label in _STARTS_ONE and work.kind is Kind.CLOSURE

    def fixes_arguments(self, old: Routine, was: Node, new: Routine, now: Node) -> bool:
        """Whether an act is on the line that failed, and is surely the same act as before."""
        if not self._failed_in(old, was):
            return False
        olds, news = (
            [each.spelled(n) for n in each.nodes if (n.kind, n.label) == (was.kind, was.label)]
            for each in (old, new)
        )
        return (
            len(olds) == len(news) and old.spelled(was) not in news and new.spelled(now) not in olds
        )

    def fixes_condition(self, old: Routine, node: Node) -> bool:
        """Whether this is the pure code that failed, where no outcome of it could skip an act."""
        if not self._straight or not self.place.failed_at:
            return False
        code = self.conducts.code
        callees = code.callees(node) if node.kind is Kind.CALL else []
        failed = self._failed_in(old, node) or any(
            self._failed_in(callee, inner) for callee in callees for inner in callee.nodes
        )
        fixes = failed and is_inert(self.conducts, old, node)
        self.eased |= fixes
        return fixes

    def _failed_in(self, routine: Routine, node: Node) -> bool:
        return self.place.failed_at == (routine.function.file, node.line)


def is_inert(conducts: Conducts, routine: Routine, node: Node) -> bool:
    """Whether the code neither acts nor makes a function value that does."""
    values = (n for n in descend(node) if n.kind in (Kind.CLOSURE, Kind.FUNCTION))
    levels = (conducts.of(conducts.code[value.label]).level for value in values)
    return not conducts.acts_within(routine, node) and not any(levels)


def is_straight(conducts: Conducts, routine: Routine, point: Node) -> bool:
    """Whether whatever comes to this point has done every act that could come before it."""
    for outer, index in routine.descent(point):
        for position, child in enumerate(outer.children):
            if position == index or (position > index and child.kind is not Kind.ARM):
                continue
            for node in descend(child):
                forks = node.kind in (Kind.ARM, Kind.LOGIC, *_LOOPS)
                calls = node.kind in (Kind.CALL, Kind.METHOD, Kind.APPLY)
                if (forks or calls) and conducts.acts_within(routine, node):
                    return False
    return True
