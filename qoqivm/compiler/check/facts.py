"""What is known at one point of a function: which places a test has narrowed.

Facts never change. Each branch takes its own, and `join` keeps what holds on both.
"""

from collections.abc import Callable

from msgspec import Struct

from qoqivm.compiler import typed
from qoqivm.compiler.types import Field, Type


class Variable(typed.Local):
    fixed: bool = False  # a `const`, or `self`
    value: typed.Constant | None = None  # of a `const` that is given a literal
    used: bool = False
    level: int = 0  # how many lambdas it is inside
    narrowed: bool = False  # some fact has been about it


# A variable, and the fields and the items of tuples that lead back to it.
Path = tuple[Variable, tuple[Field | int, ...]]


class Fact(Struct, frozen=True):
    type: Type
    # What, if assigned out of sight, ends it: fields by name, and the kinds in `writes`.
    depends_on: tuple[str, ...]
    # It comes from an assignment, not a test. Such a fact never changes the type of an
    # expression: it only spares an error where an optional could not be used.
    implied: bool = False


class Facts(Struct, frozen=True):
    known: dict[Path, Fact] = {}
    reachable: bool = True
    fragile: frozenset[str] = frozenset()  # holds all that any fact depends on

    def plus(self, path: Path, fact: Fact) -> Facts:
        return Facts(
            {**self.known, path: fact}, self.reachable, self.fragile.union(fact.depends_on)
        )

    def without(self, ended: Callable[[Path, Fact], bool]) -> Facts:
        known = {path: fact for path, fact in self.known.items() if not ended(path, fact)}
        return Facts(known, self.reachable, self.fragile if known else frozenset())

    def forgetting(self, assigned: Callable[[str], bool]) -> Facts:
        """Without the facts that depend on something that is `assigned`."""
        places = set(filter(assigned, self.fragile))
        if not places:
            return self
        kept = self.without(lambda _, fact: not places.isdisjoint(fact.depends_on))
        return Facts(kept.known, self.reachable, kept.fragile - places)

    def unreachable(self) -> Facts:
        return Facts(self.known, False, self.fragile)

    def join(self, other: Facts) -> Facts:
        if self is other or not other.reachable:
            return self
        if not self.reachable:
            return other
        known = {}
        for path, fact in self.known.items():
            second = other.known.get(path)
            if second is not None and second.type == fact.type:
                known[path] = second if second.implied else fact
        return Facts(known, True, self.fragile | other.fragile)
