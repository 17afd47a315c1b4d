"""The way to a point in a function: the acts that may come before it, and what guards them.

Pure code is left out, and so is a branch that cannot have been taken because it leaves. Of a loop
around the point, only the current pass is on the way.
"""

from enum import Enum, IntFlag, auto

from msgspec import Struct

from qoqivm.sched.move.conduct import Conducts
from qoqivm.sched.move.routine import Routine
from qoqivm.vm.outline import Kind, Node

_LOOPS = (Kind.WHILE, Kind.FOR)


class Role(Enum):
    ACT = auto()  # that is over
    HERE = auto()  # the point itself
    GUARD = auto()  # an expression or a pattern that decides what runs
    OPEN = auto()  # of a branch, a loop or deferred code
    CLOSE = auto()
    EXIT = auto()  # a return, a break or a continue
    DEAD_END = auto()  # a branch that was not taken, since it leaves
    PENDING = auto()  # a `defer` that has yet to run


class Item(Struct, eq=False):
    role: Role
    node: Node


class _Holds(IntFlag):
    ACT = auto()
    RETURN = auto()
    JUMP = auto()  # a break or a continue of a loop outside it


class Way:
    def __init__(
        self, conducts: Conducts, routine: Routine, point: Node | None, variants: set[str]
    ) -> None:
        """With no point, all ways through the function. Arms for other `variants` are left out."""
        self.routine = routine
        self.point = point
        self.items: list[Item] = []
        self.passed: list[Node] = []  # the largest pieces of code that lie wholly behind the point
        self._conducts = conducts
        self._variants = variants
        self._holds: dict[Node, _Holds] = {}
        if point is None:
            body = routine.body
            for statement in body.children if body.kind is Kind.BLOCK else [body]:
                self._pass(statement)
            return
        for outer, index in routine.descent(point):
            self._enter(outer, index)
        for child in point.children:
            self._pass(child)
        self._add(Role.HERE, point)

    def up_to_last_act(self) -> list[Item]:
        """What follows the last act guards nothing, unless a loop brings it round again."""
        end = depth = 0
        acted = False
        for index, item in enumerate(self.items):
            depth += (item.role is Role.OPEN) - (item.role is Role.CLOSE)
            acted = acted or item.role is Role.ACT
            if acted and depth == 0:
                end, acted = index + 1, False
        return self.items[:end]

    def _add(self, role: Role, node: Node) -> None:
        self.items.append(Item(role, node))

    def _enter(self, outer: Node, index: int) -> None:
        """The point lies in `outer`'s child at `index`."""
        before = outer.children[:index]
        if outer.kind is Kind.CHOICE and index:
            self._pass(before[0])
            self._add(Role.GUARD, before[0])
            taken = outer.children[index]
            for arm in before[1:]:
                if self.is_known(arm) and not _are_apart(arm, taken):
                    self._pass(arm.children[1])
                    self._test(arm)
            return
        for child in before:
            if child.kind is Kind.DEFER:
                self._add(Role.PENDING, child)
            else:
                self._pass(child)
        if outer.kind in (Kind.ARM, Kind.LOGIC, Kind.DEFER, Kind.WHILE) or (
            outer.kind is Kind.FOR and index
        ):
            self._add(Role.OPEN, outer)
            self.items += [Item(Role.GUARD, child) for child in before]

    def _pass(self, node: Node) -> None:
        self.passed.append(node)
        self._over(node, may_leave=self.point is None)

    def _test(self, arm: Node) -> None:
        pattern, condition, _ = arm.children
        self.items += [Item(Role.OPEN, arm), Item(Role.GUARD, pattern), Item(Role.GUARD, condition)]
        self._add(Role.CLOSE, arm)

    def _over(self, node: Node, may_leave: bool) -> None:
        """Code that is over. Unless it `may_leave`, it is known to have run to its end."""
        if not self._held(node):
            return
        children = node.children
        if node.kind is Kind.CHOICE:
            self._choice(node, may_leave)
        elif node.kind in (*_LOOPS, Kind.LOGIC, Kind.DEFER):
            last = max(index for index, child in enumerate(children) if self._held(child))
            if last == 0 and node.kind in (Kind.LOGIC, Kind.FOR):
                self._over(children[0], may_leave)
                return
            self._add(Role.OPEN, node)
            for index, child in enumerate(children[: last + 1]):
                self._over(child, may_leave or node.kind in _LOOPS)
                if index < last or (index == 0 and node.kind is Kind.WHILE):
                    self._add(Role.GUARD, child)
            self._add(Role.CLOSE, node)
        else:
            for child in children:
                self._over(child, may_leave)
            if node.kind is Kind.TRY:
                self._add(Role.GUARD, children[0])
            if node.kind in (Kind.TRY, Kind.RETURN, Kind.BREAK, Kind.CONTINUE):
                self._add(Role.EXIT, node)
            elif self._conducts.level(self.routine, node):
                self._add(Role.ACT, node)

    def _choice(self, node: Node, may_leave: bool) -> None:
        subject, arms = node.children[0], [*filter(self.is_known, node.children[1:])]
        self._over(subject, may_leave)
        telling = [arm for arm in arms if self._held(arm)]
        if not telling:
            return
        self._add(Role.OPEN, node)
        self._add(Role.GUARD, subject)
        for arm in arms[: arms.index(telling[-1]) + 1]:
            _, condition, body = arm.children
            if not self._held(arm) and all(_are_apart(arm, other) for other in telling):
                continue
            self._over(condition, may_leave)
            self._test(arm)
            if _leaves(body) and not may_leave:
                self._add(Role.DEAD_END, arm)
            else:
                self._over(body, may_leave)
        self._add(Role.CLOSE, node)

    def is_known(self, arm: Node) -> bool:
        pattern = arm.children[0]
        return pattern.kind is not Kind.VARIANT or pattern.label in self._variants

    def _held(self, node: Node) -> _Holds:
        if node not in self._holds:
            holds = _Holds(0)
            for child in node.children:
                if child.kind is not Kind.ARM or self.is_known(child):
                    holds |= self._held(child)
            if node.kind in (Kind.RETURN, Kind.TRY):
                holds |= _Holds.RETURN
            elif node.kind in (Kind.BREAK, Kind.CONTINUE):
                holds |= _Holds.JUMP
            elif node.kind in _LOOPS:
                holds &= ~_Holds.JUMP
            elif self._conducts.level(self.routine, node):
                holds |= _Holds.ACT
            self._holds[node] = holds
        return self._holds[node]


def _leaves(node: Node) -> bool:
    if node.kind is Kind.BLOCK:
        return any(map(_leaves, node.children))
    if node.kind is Kind.CHOICE:
        return all(_leaves(arm.children[2]) for arm in node.children[1:])
    return node.kind in (Kind.RETURN, Kind.BREAK, Kind.CONTINUE)


def _are_apart(one: Node, other: Node) -> bool:
    """Whether no value fits both arms, so that their order says nothing."""
    first, second = one.children[0], other.children[0]
    if one.label != other.label:
        return True
    if first.kind is second.kind is Kind.VARIANT:
        return first.label != second.label
    if first.label == second.label == "==":
        left, right = first.children[0], second.children[0]
        return left.kind is right.kind is Kind.CONSTANT and left.label != right.label
    return False
