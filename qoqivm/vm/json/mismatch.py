"""How JSON is refused: where, what was expected, and what came.

A message is always short and valid text, whatever the input held, so recording it cannot fail.
"""

from collections.abc import Iterable
from decimal import Decimal
lazy from difflib import get_close_matches
lazy from json import dumps

from qoqivm.vm.limits import JSON_DEPTH

_SHOWN_CHARACTERS = 60
_SHOWN_STEPS = 24
_SHOWN_NAMES = 12


class Mismatch(ValueError):
    """Its path is gathered on the way out, so reading what fits spends nothing on paths."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self._steps: list[str] = []  # innermost first

    def inside(self, key: str | int) -> Mismatch:
        """Note the field, key or index under which it happened."""
        if isinstance(key, int):
            return self.under(f"[{key}]")
        bare = key.isidentifier() and len(key) <= _SHOWN_CHARACTERS
        return self.under(f".{key}" if bare else f"[{quote(key)}]")

    def under(self, path: str) -> Mismatch:
        self._steps.append(path)
        return self

    @property
    def path(self) -> str:
        steps = self._steps[::-1]
        if len(steps) > _SHOWN_STEPS:
            steps[_SHOWN_STEPS // 2 : -_SHOWN_STEPS // 2] = [" ... "]
        return "".join(steps).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" if self.path else self.problem


def expected(what: str, plain: object, why: str = "") -> Mismatch:
    return Mismatch(f"expected {what}, got {describe(plain)}" + (f" ({why})" if why else ""))


def too_deep() -> Mismatch:
    return Mismatch(f"nested more than {JSON_DEPTH} levels deep, or holds itself")


def unknown(what: str, name: object, known: Iterable[str]) -> Mismatch:
    """A name that is not among `known`, with the likeliest one that is."""
    names = {each.lower(): each for each in known}
    close = get_close_matches(str(name)[:_SHOWN_CHARACTERS].lower(), names, n=1)
    listed = ", ".join([*names.values()][:_SHOWN_NAMES]) + ", ..." * (len(names) > _SHOWN_NAMES)
    advice = f'did you mean "{names[close[0]]}"?' if close else f"there are: {listed or 'none'}"
    return Mismatch(f"unknown {what} {describe(name)}; {advice}")


def describe(plain: object) -> str:
    match plain:
        case None:
            return "null"
        case bool():
            return "true" if plain else "false"
        case str():
            return quote(plain)
        case int() if plain.bit_length() > 128:
            return f"a number of {plain.bit_length()} bits"
        case int() | float() | Decimal():
            return str(plain)[:_SHOWN_CHARACTERS]
        case list() | tuple():
            return f"an array of {len(plain)} item{'s' * (len(plain) != 1)}"
        case dict():
            return "an object"
    return f"a Python {type(plain).__name__}"


def quote(text: str) -> str:
    start = text[:_SHOWN_CHARACTERS]
    return dumps(start, ensure_ascii=not start.isprintable()) + "..." * (start != text)
