"""The place where the parser got stuck, and the questions worth asking about it."""

from itertools import pairwise

from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax.filter import Filter

_LISTS = ("declarations", "method_list", "field_list", "case_list", "wait_case_list", "statements")
_ONLY_BETWEEN_ITEMS = {
    "module": "impl",
    "methods": "}",
    "fields": "priv",
    "cases": "case",
    "wait_cases": "case",
    "block": "let",
}
_TYPE_ENDS = ("type", "types_", "annotation", "result", "signature")
_OUTSIDE_BLOCKS = frozenset(("struct", "enum", "trait", "impl", "case", "default", "else"))
_MODIFIERS = frozenset(("fn", "pub", "step", "static", "migrate"))


class Site:
    def __init__(self, feed: Filter, inside: str) -> None:
        self.feed = feed
        self.inside = inside  # "module", or the kind of the nearest list in braces.
        self.tokens = feed.tokens
        self.index = feed.index
        self.token = feed.tokens[feed.index]
        self.accepts = feed.accepts
        self.is_between_items = feed.accepts(_ONLY_BETWEEN_ITEMS[inside])
        # The first token of the statement, case, field or declaration.
        self.first = self.index if self.is_between_items else self._item_start()

    def _item_start(self) -> int:
        stack = self.feed.parser.symstack
        starts = [item.start for items, item in pairwise(stack) if items.type in _LISTS]
        return self.feed.index_at(starts[-1]) if starts else self.index

    def span(self, index: int) -> Span:
        token = self.tokens[index]
        return Span(self.feed.source, token.start, token.end)

    def text(self, index: int) -> str:
        return self.span(index).text if 0 <= index < len(self.tokens) else ""

    def word(self, distance: int = 0) -> str:
        """The text of a token, counted from the one that was refused."""
        return self.text(self.index + distance)

    def before(self) -> list[str]:
        """The statement, as far as it was taken."""
        return [self.text(index) for index in range(self.first, self.index)]

    def lies_ahead(self, word: str) -> bool:
        """Whether the rest of the statement has a word, outside any brackets."""
        index = self.index
        while self.tokens[index].type not in (word, ";", "{", "}", "END"):
            index = self.feed.after(index)
        return self.tokens[index].type == word

    def leads(self, index: int) -> bool:
        """Whether a token is the first on its line. The end of the file counts as one."""
        if not 0 < index < len(self.tokens) - 1:
            return True
        return "\n" in self.feed.source.text[self.tokens[index - 1].end : self.tokens[index].start]

    def line_start(self, index: int) -> int:
        while not self.leads(index):
            index -= 1
        return index

    def indent(self, index: int) -> int:
        line = self.feed.source.lines[self.span(index).line - 1]
        return len(line) - len(line.lstrip())

    def expects(self, rule: str) -> bool:
        parser = self.feed.parser
        return rule in parser.goto[parser.statestack[-1]]

    def follows_type(self) -> bool:
        last = self.feed.parser.symstack[-1].type
        return last in _TYPE_ENDS or (self.accepts("?") and not self.accepts("*"))

    def lacks_semicolon(self) -> bool:
        could_follow = self.token.type not in ("{", "else", ")", "]", ":", "->", "=>", "BAD")
        starts_anew = self.leads(self.index) or self.token.type in ("}", "let", "return", "case")
        return starts_anew and could_follow and self.first < self.index and self.accepts(";")

    def is_past_its_block(self) -> bool:
        """Whether this reads as the end of the file, or as what follows a block."""
        starter = self.text(self.line_start(self.index))
        return self.token.type == "END" or starter in _OUTSIDE_BLOCKS or starter in _MODIFIERS

    def open_bracket(self) -> int | None:
        """The index of the nearest `(` or `[` of this statement that is never closed."""
        for symbol in reversed(self.feed.parser.symstack):
            if symbol.type in ("(", "[", "{"):
                is_open = symbol.type != "{" and not symbol.partner
                return self.feed.index_at(symbol.start) if is_open else None
        return None
