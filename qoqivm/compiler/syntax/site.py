"""The place where the parser got stuck, and the questions worth asking about it."""

from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax.filter import Filter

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
        self.first = self.index  # The first token of the statement or declaration.
        while self.first and self.tokens[self.first - 1].type not in (";", "{", "}"):
            self.first -= 1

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

    def rest_of_line(self) -> list[str]:
        end = self.index + 1
        while not self.leads(end):
            end += 1
        return [self.text(index) for index in range(self.index, end)]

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
                return self.tokens.index(symbol) if is_open else None
        return None
