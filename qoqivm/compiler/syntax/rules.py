"""The notation that the grammar is written in, turned into productions for ply.

    rule("operand : operand [ expr ]", Index)

Symbols are set apart by spaces, and a keyword or a sign stands for itself. `x?` may be left
out, and gives None then. The builder is called with the span of the whole and the values of
the rules and of the tokens in capitals; `$x` asks for the text of any other token. With no
builder, the first value is passed on.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from qoqivm.compiler.source import Span

Builder = Callable[..., Any]


class Production:
    """One alternative of a rule, with the attributes that ply's parser reads."""

    def __init__(self, name: str, symbols: list[str], action: Builder, level: str | None) -> None:
        self.name = name
        self.symbols = symbols
        self.len = len(symbols)
        self.callable = action
        self.level = level  # The token whose precedence it has, if not its own last one.


class Rules:
    def __init__(self) -> None:
        self._written: list[tuple[str, list[str], Builder | None, str | None]] = []

    def __call__(self, text: str, build: Builder | None = None, level: str | None = None) -> None:
        name, _, *symbols = text.split()
        self._written.append((name, symbols, build, level))

    def repeated(self, name: str, item: str) -> None:
        """Define `name` as any number of `item`."""
        self(f"{name} :", lambda _: [])
        self(f"{name} : {name} {item}", appended)

    def separated(self, name: str, item: str, separator: str) -> None:
        """Define `name` as one or more of `item`, with `separator` between them."""
        self(f"{name} : {item}", lambda _, first: [first])
        self(f"{name} : {name} {separator} {item}", appended)

    def listed(self, name: str, item: str) -> None:
        """Define `name` as one or more of `item` between commas; one more comma may follow."""
        self.separated(f"{name}_", item, ",")
        self(f"{name} : {name}_ ,?")

    def productions(self) -> Iterator[Production]:
        names = {name for name, *_ in self._written}
        for name, written, build, level in self._written:
            optional = [len(word) > 1 and word[-1] == "?" and word[-2] != "?" for word in written]
            words = [w[:-1] if may_go else w for w, may_go in zip(written, optional, strict=True)]
            for kept in product(*[(True, False) if may_go else (True,) for may_go in optional]):
                symbols: list[str] = []
                slots: list[int] = []
                for word, is_kept in zip(words, kept, strict=True):
                    if is_kept:
                        symbols.append(word.removeprefix("$"))
                    if word in names or word.isupper() or word[0] == "$":
                        slots.append(len(symbols) if is_kept else 0)
                yield Production(name, symbols, _action(build, slots, not symbols), level)


def appended(_: Span, items: list[Any], item: Any) -> list[Any]:
    items.append(item)
    return items


def _action(build: Builder | None, slots: list[int], empty: bool) -> Builder:
    """What ply calls on a reduction. Slot 0 is the new symbol, whose value is still None.

    Most of the parser's time is spent here, hence a version for each common shape.
    """
    first, second = (*slots, 0, 0)[:2]

    def pass_on(reduction: Any) -> None:
        parts = reduction.slice
        whole = parts[0]
        whole.start, whole.end, whole.value = parts[1].start, parts[-1].end, parts[first].value

    if build is None:
        return pass_on

    def build_from_nothing(reduction: Any) -> None:
        whole = reduction.slice[0]
        whole.start = whole.end = reduction.stack[-1].end
        whole.value = build(None, *[None] * len(slots))

    def build_from_two(reduction: Any) -> None:
        parts = reduction.slice
        whole = parts[0]
        whole.start, whole.end = start, end = parts[1].start, parts[-1].end
        span = Span(reduction.lexer.source, start, end)
        whole.value = build(span, parts[first].value, parts[second].value)

    def build_from_any(reduction: Any) -> None:
        parts = reduction.slice
        whole = parts[0]
        whole.start, whole.end = start, end = parts[1].start, parts[-1].end
        span = Span(reduction.lexer.source, start, end)
        whole.value = build(span, *[parts[slot].value for slot in slots])

    return build_from_nothing if empty else build_from_two if len(slots) == 2 else build_from_any
