"""Infer the type arguments of one call or literal: from its arguments, then from what is expected.

Nothing unsolved outlives the call. A parameter that nothing decides becomes Never, so `Ok(1)` is
a `Result<Int, Never>`, which fits a `Result<Int, E>` for every E. The solution is only a guess:
each argument is checked against it afterwards.
"""

from collections.abc import Sequence

from qoqivm.compiler.check.impls import Bindings, as_trait
from qoqivm.compiler.check.relations import OPEN, Variance, fits, is_complete, join, variance
from qoqivm.compiler.check.symbols import Universe
from qoqivm.compiler.types import (
    ANY,
    FLOAT,
    INT,
    NEVER,
    OPTIONAL,
    UNKNOWN,
    Kind,
    Type,
    TypeDecl,
    optional,
    present,
)


class Solver:
    def __init__(
        self,
        universe: Universe,
        generics: Sequence[TypeDecl],
        known: Bindings,
        result: Type,
        expected: Type,
    ) -> None:
        self._universe = universe
        self._generics = generics
        self._result = result
        self._expected = expected
        self._exactly = dict(known)
        self._at_least: Bindings = {}
        self._at_most: Bindings = {}
        self._wished: Bindings = {}
        if expected != ANY:
            self._wish(result, expected)

    def _wish(self, pattern: Type, expected: Type) -> None:
        """Note what the parameters would be if the result were just what is expected."""
        if pattern.decl in self._generics:
            if (expected.args or is_complete(expected)) and self._may_be(pattern.decl, expected):
                self._wished.setdefault(pattern.decl, expected)
        elif pattern.decl is expected.decl:
            for part, wanted in zip(pattern.args, expected.args, strict=False):
                self._wish(part, wanted)
        elif expected.decl is OPTIONAL:
            self._wish(pattern, expected.args[0])
        elif expected == UNKNOWN:
            for part in pattern.args:
                self._wish(part, UNKNOWN)
        elif pattern.decl is OPTIONAL:
            self._wish(pattern.args[0], expected)
        elif expected.decl.kind is Kind.TRAIT:
            trait = as_trait(self._universe, pattern, expected.decl)
            if trait is not None:
                self._wish(trait, expected)

    def _may_be(self, parameter: TypeDecl, type: Type) -> bool:
        return all(as_trait(self._universe, type, bound.decl) for bound in parameter.bounds)

    def learn(self, pattern: Type, actual: Type, *, fresh: bool = False) -> None:
        """Take in an argument's type. A `fresh` literal can still become a wider container."""
        self._constrain(pattern, actual, Variance.OUT, fresh)
        for parameter in self._generics:
            found = self._exactly.get(parameter) or self._at_least.get(parameter)
            for bound in parameter.bounds:
                if bound.args and found is not None:
                    self._constrain(bound, found, Variance.OUT, fresh=False)

    def _constrain(self, pattern: Type, actual: Type, direction: Variance, fresh: bool) -> None:
        decl = pattern.decl
        if decl in self._generics:
            self._bound(decl, actual, direction)
        elif actual == UNKNOWN:
            for part in pattern.args:
                self._constrain(part, UNKNOWN, direction, fresh)
        elif decl is actual.decl and len(pattern.args) == len(actual.args):
            for index, (part, arg) in enumerate(zip(pattern.args, actual.args, strict=True)):
                inner = Variance.OUT if fresh else variance(pattern, index)
                self._constrain(part, arg, _compose(direction, inner), fresh=False)
        elif decl is OPTIONAL:
            self._constrain(pattern.args[0], actual, direction, fresh)
        elif actual.decl is OPTIONAL:
            self._constrain(pattern, actual.args[0], direction, fresh)
        elif decl.kind is Kind.TRAIT and (trait := as_trait(self._universe, actual, decl)):
            self._constrain(pattern, trait, direction, fresh=False)

    def _bound(self, parameter: TypeDecl, actual: Type, direction: Variance) -> None:
        if not is_complete(actual):
            return
        if direction is Variance.IN:
            self._at_most.setdefault(parameter, actual)
        elif direction is Variance.FIXED and actual != NEVER:
            self._exactly.setdefault(parameter, actual)
        else:
            before = self._at_least.get(parameter, NEVER)
            self._at_least[parameter] = join(self._universe, before, actual) or before

    def _guess(self, parameter: TypeDecl, *, eager: bool) -> Type | None:
        """The best answer so far. If `eager`, it leans toward what is expected."""
        if parameter in self._exactly:
            return self._exactly[parameter]
        least, wished = self._at_least.get(parameter, NEVER), self._wished.get(parameter)
        if least == NEVER:
            if wished is not None and self._result.decl is parameter:
                wished = present(wished)  # that the result may be null says nothing of arguments
            return self._at_most.get(parameter) or wished
        if wished is None or not is_complete(wished):
            return least
        if eager or NEVER in least.parts():
            return join(self._universe, least, wished) or least
        return least

    def expect(self, pattern: Type) -> Type:
        """What is known of a parameter's type, with OPEN where nothing is."""
        guesses = {p: self._guess(p, eager=False) or OPEN for p in self._generics}
        return pattern.substitute(guesses)

    def settle(self, pattern: Type) -> None:
        """Decide the parameters in `pattern` now, because a lambda takes its types from them."""
        for part in pattern.parts():
            guess = self._guess(part.decl, eager=False) if part.decl in self._generics else None
            if guess is not None and is_complete(guess):
                self._exactly[part.decl] = guess

    def solve(self) -> Bindings:
        solution = self._solution(eager=False)
        if self._wished and not self._satisfies(solution):
            wider = self._solution(eager=True)
            if self._satisfies(wider):
                return wider
        return solution

    def _solution(self, *, eager: bool) -> Bindings:
        solution = {}
        for parameter in self._generics:
            guess = self._guess(parameter, eager=eager) or NEVER
            solution[parameter] = guess.substitute({OPEN.decl: NEVER})
        return solution

    def _satisfies(self, solution: Bindings) -> bool:
        result = self._result.substitute(solution)
        expected = self._expected.substitute({OPEN.decl: UNKNOWN})
        if (present(result), present(expected)) == (INT, FLOAT):
            return True
        return fits(self._universe, result, optional(expected))


def _compose(outer: Variance, inner: Variance) -> Variance:
    if Variance.FIXED in (outer, inner):
        return Variance.FIXED
    return Variance.OUT if outer is inner else Variance.IN
