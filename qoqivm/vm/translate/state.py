"""What the translator knows at one place in a function."""

from collections.abc import Iterable, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.translate.typed import ANY
from qoqivm.vm.types import Type
from qoqivm.vm.values import INT_MAX, INT_MIN

# The least and the most that an Int can be. It says nothing about a value of another type.
Span = tuple[int, int]
ANY_INT: Span = (INT_MIN, INT_MAX)


class Term(Struct, frozen=True):
    """A value on the operand stack: a Python expression that cannot fail and changes nothing.

    It is evaluated where it is used, or else before anything that it reads can change.
    """

    python: str
    reads: frozenset[str] = frozenset()  # Python's local variables
    atom: bool = True  # may be written many times: a name, a literal, or a closure only called
    span: Span = ANY_INT
    type: Type = ANY
    length: int | None = None  # the most characters that a text can have
    digits_of: str = ""  # the Int that this text shows
    zero_with: str = ""  # a cheaper Int that is zero just when this one is
    shape: int | None = None  # of a variant that holds nothing, in the program's constants
    function: int | None = None  # of a closure
    # What a value that is not made yet is made of. If only these are read, it never is made.
    variant: tuple[Term, ...] = ()  # its shape, and then its fields
    captured: tuple[Term, ...] | None = None
    claim: tuple[Term, int, Term] | None = None  # true exactly if left + margin <= right

    @property
    def is_literal(self) -> bool:
        return self.atom and self.captured is None and self.python.startswith("(")


class State(Struct):
    stack: list[Term]
    spans: dict[str, Span]  # by local variable
    polled: bool = False  # the clock has had its say, in this call or this pass of a loop
    # Whether every way here, and some way here, has called anything but a leaf.
    has_called: bool = False
    may_have_called: bool = False

    def copy(self) -> State:
        return replace(self, stack=self.stack.copy(), spans=self.spans.copy())

    def span(self, term: Term) -> Span:
        return self.spans.get(term.python, term.span)

    def narrow(self, term: Term, low: int, high: int) -> None:
        if term.atom and term.reads:
            known = self.span(term)
            self.spans[term.python] = max(low, known[0]), min(high, known[1])

    def assuming(self, test: Term, outcome: bool) -> State:
        """A copy, for the branch on which the test came out so."""
        state = self.copy()
        if test.claim:
            left, margin, right = test.claim if outcome else negated(test.claim)
            state.narrow(left, INT_MIN, self.span(right)[1] - margin)
            state.narrow(right, self.span(left)[0] + margin, INT_MAX)
        return state


def negated(claim: tuple[Term, int, Term]) -> tuple[Term, int, Term]:
    left, margin, right = claim
    return right, 1 - margin, left


def local(name: str, type_: Type = ANY, length: int | None = None) -> Term:
    return Term(name, frozenset([name]), type=type_, length=length)


def unmade_variant(parts: tuple[Term, ...], type_: Type) -> Term:
    shape, *fields = (part.python for part in parts)
    python = op.VARIANT.python.format(x=shape, items="".join(f"{field}, " for field in fields))
    return Term(f"({python})", reads_of(parts), atom=False, type=type_, variant=parts)


def reads_of(terms: Iterable[Term]) -> frozenset[str]:
    return frozenset().union(*(term.reads for term in terms))


def spare(terms: Iterable[Term]) -> str:
    """A temporary variable that none of these terms needs."""
    taken = reads_of(terms)
    return next(name for number in count() if (name := f"t{number}") not in taken)


def hull(spans: Iterable[Span]) -> Span:
    lows, highs = zip(*spans, strict=True)
    return min(lows), max(highs)


def widened(span: Span) -> Span:
    """A rounder span that holds this one, so that guesses about a loop settle in a few tries."""
    low = next((low for low in (1, 0, -(2**31)) if low <= span[0]), INT_MIN)
    return low, next((high for high in (2**31, 2**48) if high >= span[1]), INT_MAX)


def meet(states: Sequence[State], keep_terms: bool) -> State:
    """What holds whichever of these states came. Terms that differ get a variable of their own."""
    if len(states) == 1 and keep_terms:
        return states[0].copy()
    columns = list(zip(*(state.stack for state in states), strict=True))
    kept = [keep_terms and all(term == column[0] for term in column) for column in columns]
    taken = [column[0] for column, keep in zip(columns, kept, strict=True) if keep]
    names = set(states[0].spans).intersection(*(state.spans for state in states))
    spans = {name: hull(state.spans[name] for state in states) for name in names}

    def merged(column: Sequence[Term]) -> Term:
        first = column[0]
        type_ = first.type if keep_terms and all(t.type == first.type for t in column) else ANY
        sizes = {len(term.variant) for term in column}
        if keep_terms and first.variant and len(sizes) == 1:
            parts = zip(*(term.variant for term in column), strict=True)
            return unmade_variant(tuple(map(merged, parts)), type_)
        taken.append(term := local(spare(taken), type_))
        spans[term.python] = hull(map(State.span, states, column, strict=True))
        return term

    stack = [c[0] if keep else merged(c) for c, keep in zip(columns, kept, strict=True)]
    polled = all(state.polled for state in states)
    has_called = all(state.has_called for state in states)
    return State(stack, spans, polled, has_called, any(state.may_have_called for state in states))
