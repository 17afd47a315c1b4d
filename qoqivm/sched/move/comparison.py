"""Whether two ways, one in each version, do the same acts under the same conditions.

An act must be written alike, but the pure code that feeds it may differ. Whatever *decides* must be
computed alike all the way back: through variables, fields, and the functions that it calls. What a
step or a wait gave is a fact, so the search ends there.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise, zip_longest

from msgspec import Struct

from qoqivm.sched.move import reasons
from qoqivm.sched.move.allowances import STARTS, Allowances, is_inert
from qoqivm.sched.move.conduct import Conducts, Spot, is_function, is_output
from qoqivm.sched.move.pairing import (
    Counterparts,
    Pairs,
    pair_captures,
    pair_locals,
    pair_parameters,
)
from qoqivm.sched.move.place import Place
from qoqivm.sched.move.routine import Routine, descend, number
from qoqivm.sched.move.stay import Stays
from qoqivm.sched.move.way import Item, Role, Way
from qoqivm.vm.outline import Kind, Node

_CALLS = (Kind.CALL, Kind.DEFAULT, Kind.METHOD)
_VALUES = (Kind.CLOSURE, Kind.FUNCTION)


class Needs(Struct):
    """What, of all that comes into a function, decides something in it."""

    given: set[int] = set()  # parameters and captured variables, as the old version numbers them
    fields: set[str] = set()
    ran: set[int] = set()  # the given function values that it has called, whatever they gave


class Context:
    """What all the comparisons for one instance share."""

    def __init__(
        self, counterparts: Counterparts, conducts: tuple[Conducts, Conducts], place: Place
    ) -> None:
        self.old, self.new = counterparts.old, counterparts.new
        self.counterparts = counterparts
        self.conducts = conducts
        self.allowances = Allowances(place, conducts[0])
        self._finished: dict[object, Needs | Stays] = {}

    def compare(
        self, old: Routine, new: Routine, points: tuple[Node, Node] | None, given: Pairs
    ) -> Comparison:
        old_point, new_point = points or (None, None)
        old_way = Way(self.conducts[0], old, old_point, self.old.variants)
        new_way = Way(self.conducts[1], new, new_point, self.old.variants)
        return Comparison(self, (old_way, new_way), given)

    def finished(self, old: Routine, new: Routine, given: Pairs, decides: bool) -> Needs:
        """Compare a call that is over. If it `decides`, its result and changes count too."""
        key = (old, new, decides, *given.items())
        if key not in self._finished:
            self._finished[key] = Needs(set(given))  # what a recursive call is taken to need
            try:
                comparison = self.compare(old, new, None, given)
                comparison.check(whole=decides)
                self._finished[key] = comparison.needs
            except Stays as stays:
                self._finished[key] = stays
        found = self._finished[key]
        if isinstance(found, Stays):
            raise found
        return found


class Comparison:
    def __init__(self, context: Context, ways: tuple[Way, Way], given: Pairs) -> None:
        self.context = context
        self.ways = ways
        self.old, self.new = ways[0].routine, ways[1].routine
        self.pairs = pair_locals(ways, context.conducts, given)
        self.needs = Needs()
        self.progress = 0  # how many items were found alike
        self._needed: set[Spot] = set()
        self._unchecked: list[Spot] = []
        self._checked: dict[int, int] = {}  # statements found alike, by their places in `passed`

    def check(self, whole: bool = False) -> None:
        """Raises Stays at the first difference."""
        old_items, new_items = (
            way.items if whole or way.point else way.up_to_last_act() for way in self.ways
        )
        for old, new in zip_longest(old_items, new_items):
            if old is None or new is None or not self._same_item(old, new, whole):
                rest = (old_items[self.progress :], new_items[self.progress :])
                raise reasons.different_ways(self.old, self.new, *rest)
            self.progress += 1
        if whole:
            results = [way.passed[-1] for way in self.ways if way.passed]
            if self.old.function.result.name != "Void" and len(results) == len(self.ways):
                self.decide(*results)
            for spot in self._outward_changes():
                self._need(spot)
        self._trace()

    def decide(self, old: Node, new: Node) -> None:
        """Two expressions on the ways turn out to decide something."""
        if not self.same(old, new, decides=True):
            raise reasons.changed_guard(self.new, new)
        self._trace()

    def need(self, spots: Iterable[Spot]) -> None:
        """These turn out to decide something in a function that is still running."""
        for spot in spots:
            self._need(spot)
        self._trace()

    def _same_item(self, old: Item, new: Item, whole: bool) -> bool:
        one, other = old.node, new.node
        if old.role is not new.role:
            return False
        match old.role:
            case Role.ACT | Role.HERE:
                return self._same_act(one, other, over=old.role is Role.ACT)
            case Role.GUARD:
                return self.same(one, other, decides=True)
            case Role.PENDING:
                return self.same(one, other, decides=False)
            case Role.EXIT if whole:
                return self.same(one, other, decides=True)
        return one.kind is other.kind and one.label == other.label

    def _same_act(self, old: Node, new: Node, over: bool) -> bool:
        if old.kind is not new.kind or old.type != new.type:
            return False
        if old.kind in _CALLS and old.label not in STARTS:
            return self._same_call(old, new, decides=False, over=over)
        if old.label != new.label or len(old.children) != len(new.children):
            return False
        if old.kind is Kind.STEP:
            olds, news = self.context.old.program.steps, self.context.new.program.steps
            if olds[str(old.label)].undo != news[str(old.label)].undo:
                return False
        arguments = list(zip(old.children, new.children, strict=True))
        if old.kind is Kind.APPLY and over:
            alike = self._same_argument(*arguments[0], over=True)
            return alike and all(self.same(a, b, decides=True) for a, b in arguments[1:])
        allowances = self.context.allowances
        for one, other in arguments:
            stands = one.kind in _VALUES and allowances.tasks_stand(self.old, old, one)
            if not self._same_argument(one, other, over=over and not stands):
                return allowances.fixes_arguments(self.old, old, self.new, new)
        return True

    def _same_argument(self, old: Node, new: Node, over: bool) -> bool:
        """Of an act. If that is `over`, a function value has been run by it."""
        if old.kind in _VALUES and new.kind in _VALUES:
            if over:
                return self._same_value(old, new, decides=False)
            context = self.context
            return context.counterparts.of(context.old[old.label]) is context.new[new.label]
        ran = over and _may_be_function(self.old, old)
        if ran and old.kind is Kind.READ and self.old.is_given(number(old)):
            self.needs.ran.add(number(old))
            ran = self.old.is_assigned(number(old))
        return self.same(old, new, decides=ran)

    def _same_call(self, old: Node, new: Node, decides: bool, over: bool = True) -> bool:
        context = self.context
        if old.kind is Kind.METHOD:
            if old.label != new.label:
                return False
            olds, news = (code.implementations(old.label) for code in (context.old, context.new))
            callees = [(olds[owner], news[owner]) for owner in olds if owner in news]
            if not self.same(old.children[0], new.children[0], decides=True):
                return False
        else:
            callees = [(context.old[old.label], context.new[new.label])]
            if context.counterparts.of(callees[0][0]) is not callees[0][1]:
                return False
        for one, other in callees:
            given = pair_parameters(one, other)
            needs = context.finished(one, other, given, decides) if over else Needs()
            for field in needs.fields:
                self._need(field)
            for index, new_index in given.items():
                arguments = old.children[index], new.children[new_index]
                if index in needs.given:
                    alike = self.same(*arguments, decides=True)
                else:
                    alike = self._same_argument(*arguments, over=index in needs.ran)
                    alike = alike or context.allowances.fixes_arguments(
                        self.old, old, self.new, new
                    )
                if not alike:
                    return False
        return True

    def _same_value(self, old: Node, new: Node, decides: bool) -> bool:
        """Two function values that have been run."""
        inner = self.context.old[old.label], self.context.new[new.label]
        captures = pair_captures(old, new, inner, self.pairs)
        given = pair_parameters(*inner) | captures
        needs = self.context.finished(*inner, given, decides)
        for field in needs.fields:
            self._need(field)
        for slot, read in zip(inner[0].captures, old.children, strict=True):
            if slot in needs.ran and self.old.is_given(number(read)):
                self.needs.ran.add(number(read))
            if slot in needs.given or (slot in needs.ran and not self.old.is_given(number(read))):
                self._need(number(read))
        return True

    def same(self, old: Node, new: Node, decides: bool) -> bool:
        """Whether two pieces of code are written alike; if they decide, whether they work alike."""
        kind, context = old.kind, self.context
        if decides and context.allowances.fixes_condition(self.old, old):
            return is_inert(context.conducts[1], self.new, new)
        if kind in _VALUES and new.kind in _VALUES:
            return self._same_value(old, new, decides) if decides else old.type == new.type
        if kind is not new.kind or old.type != new.type:
            return False
        if kind in _CALLS:
            return self._same_call(old, new, decides, over=decides)
        if kind in (Kind.READ, Kind.ASSIGN, Kind.BIND):
            if self.pairs.get(number(old)) != number(new):
                return kind is Kind.BIND and self._pair_late(number(old), number(new))
            if decides:
                self._need(number(old))
        elif repr(old.label) != repr(new.label):
            return False
        elif decides and kind is Kind.FIELD:
            self._need(str(old.label))
        decides = decides and kind not in (Kind.STEP, Kind.WAIT)
        (olds, old_defaults), (news, new_defaults) = self._parts(0, old), self._parts(1, new)
        if len(olds) != len(news):
            return False
        shared = [
            (node, new_defaults[name])
            for name, node in old_defaults.items()
            if name in new_defaults
        ]
        return all(self.same(a, b, decides) for a, b in (*zip(olds, news, strict=True), *shared))

    def _pair_late(self, old: int, new: int) -> bool:
        """A variable that is declared in code under comparison, and nowhere in scope."""
        if old in self.pairs or new in self.pairs.values():
            return False
        self.pairs[old] = new
        return True

    def _parts(self, side: int, node: Node) -> tuple[list[Node], dict[object, Node]]:
        """The children that matter, and apart from them the defaults that a literal takes."""
        way, conducts = self.ways[side], self.context.conducts[side]
        written: list[Node] = []
        defaults: dict[object, Node] = {}
        for child in node.children:
            if child.kind is Kind.DEFAULT:
                defaults[child.label] = child
            elif child.kind is Kind.ARM and not way.is_known(child):
                continue
            elif not is_output(child) or conducts.acts_within(way.routine, child):
                written.append(child)
        return written, defaults

    def _need(self, spot: Spot) -> None:
        if spot not in self._needed:
            self._needed.add(spot)
            self._unchecked.append(spot)
            if isinstance(spot, str):
                self.needs.fields.add(spot)
            elif self.old.is_given(spot):
                self.needs.given.add(spot)

    @cached_property
    def _changers(self) -> list[defaultdict[Spot, dict[int, None]]]:
        """For each way: by spot, the places in `passed` of the code that may change it."""
        found: list[defaultdict[Spot, dict[int, None]]] = [defaultdict(dict), defaultdict(dict)]
        for way, conducts, changers in zip(self.ways, self.context.conducts, found, strict=True):
            for place, piece in enumerate(way.passed):
                for node in descend(piece):
                    bound = [number(node)] if node.kind is Kind.BIND else []
                    for spot in (*bound, *conducts.changes(way.routine, node)):
                        changers[spot][place] = None
        return found

    def _outward_changes(self) -> list[Spot]:
        """What either version changes that its caller can see."""
        old, new = self._changers
        back = {b: a for a, b in self.pairs.items()}
        spots = [*old, *(back.get(spot) if isinstance(spot, int) else spot for spot in new)]
        return [s for s in spots if isinstance(s, str) or (s is not None and self.old.is_given(s))]

    def _trace(self) -> None:
        """Whatever gave a value to something that decides, decides too."""
        if not self._unchecked:
            return
        old_passed, new_passed = (way.passed for way in self.ways)
        while self._unchecked:
            spot = self._unchecked.pop()
            olds = self._changers[0][spot]
            news = self._changers[1][spot if isinstance(spot, str) else self.pairs.get(spot, -1)]
            for old, new in zip_longest(olds, news):
                if new is None:
                    raise reasons.changed_source(self.old, old_passed[old], spot, self.old)
                if old is None or not self._same_source(old, new):
                    raise reasons.changed_source(self.new, new_passed[new], spot, self.old)
        for (_, earlier), (_, later) in pairwise(sorted(self._checked.items())):
            if later < earlier and _overwrites(new_passed[earlier], new_passed[later]):
                raise reasons.changed_guard(self.new, new_passed[later])

    def _same_source(self, old: int, new: int) -> bool:
        if old not in self._checked:
            if not self.same(self.ways[0].passed[old], self.ways[1].passed[new], decides=True):
                return False
            self._checked[old] = new
        return self._checked[old] == new


def _may_be_function(routine: Routine, node: Node) -> bool:
    if node.kind in (Kind.BLOCK, Kind.CHOICE, Kind.ARM, Kind.LOGIC, Kind.TRY):
        return any(_may_be_function(routine, child) for child in node.children)
    type = routine.locals[number(node)].type if node.kind is Kind.READ else node.type
    return type is not None and is_function(type)


def _overwrites(*statements: Node) -> bool:
    """Two declarations may change places freely."""
    return any(statement.kind is not Kind.LET for statement in statements)
