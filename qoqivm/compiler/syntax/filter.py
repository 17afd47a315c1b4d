"""The one filter between the tokens and the parser: it settles what LALR(1) cannot.

It looks ahead in the tokens, and asks the parser which readings it could take next. So it
needs no picture of its own of where it is: a `{` after a name is in the header of an `if`
exactly when the parser could take a block there.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from qoqivm.compiler.source import Source, Span
from qoqivm.compiler.syntax.nodes import Name
from qoqivm.compiler.syntax.scanner import FIRM, LIBRARY_ONLY, SOFT
from qoqivm.compiler.syntax.tokens import Token

NAMES = SOFT | LIBRARY_ONLY | {"NAME"}
_IN_TYPES = NAMES | {"fn", "->", ",", ".", "?", "??"}
_OPENERS = {")": ["("], "]": ["["], ">": ["<"], ">>": ["<", "<"]}
_ENDS_OPERAND = frozenset((";", ",", ")", "]", "}", "FILLED", "."))


class Filter:
    """Feeds one run of the parser. `index` is that of the token it was given last."""

    def __init__(self, source: Source, tokens: list[Token], parser: Any) -> None:
        self.source = source
        self.tokens = tokens
        self.parser = parser
        self.index = 0
        self.after_types: dict[int, str | None] = {}  # By the index of a `<`.

    def read(self, indexes: Iterable[int]) -> Iterator[Token]:
        tokens = self.tokens
        for self.index in indexes:
            token = tokens[self.index]
            if token.type in _READERS:
                yield from _READERS[token.type](self, token)
            else:
                yield token

    def accepts(self, kind: str) -> bool:
        """Whether the parser could go on with a token of this type. Changes nothing."""
        parser = self.parser
        states = parser.statestack[:]
        while (move := parser.action[states[-1]].get(kind)) is not None and move < 0:
            production = parser.productions[-move]
            del states[len(states) - production.len :]
            states.append(parser.goto[states[-1]][production.name])
        return move is not None

    def ahead(self, distance: int = 1) -> str:
        return self.tokens[min(self.index + distance, len(self.tokens) - 1)].type

    def index_at(self, offset: int) -> int:
        return bisect_left(self.tokens, offset, key=lambda token: token.start)

    def after(self, index: int) -> int:
        """The index past a token, or past all that it encloses if it opens a bracket."""
        return (self.tokens[index].partner or index) + 1


Reading = tuple[Token, ...]


def _retyped(token: Token, kind: str) -> Token:
    return Token(kind, token.value, token.start, token.end, token.partner)


def _marked(token: Token, mark: str) -> Reading:
    return Token(mark, "", token.start, token.start), token


def _named(feed: Filter, token: Token, kind: str = "NAME") -> Reading:
    span = Span(feed.source, token.start, token.end)
    return (Token(kind, Name(span, span.text), token.start, token.end),)


def _keyword(feed: Filter, token: Token) -> Reading:
    """A keyword is one wherever it can be, and a name elsewhere."""
    word, following = token.type, feed.ahead()
    if feed.ahead(-1) in (".", "?."):
        return _named(feed, token)
    if word == "wait":
        looks_like_keyword = following in NAMES or following in ("LITERAL", "QUOTE", "match")
    elif word in ("stage", "priv", "pub"):
        looks_like_keyword = following != ":" and (word != "stage" or following in NAMES)
    else:
        looks_like_keyword = True
    if word == "is" and feed.accepts("@is"):
        return (_retyped(token, "@is"),)
    if looks_like_keyword and feed.accepts(word):
        chooses = word == "match" or (word == "wait" and following == "match")
        return _choice(feed, token) if chooses else (token,)
    kind = "KEYWORD" if word in FIRM else "NAME"
    return _named(feed, token, kind) if feed.accepts(kind) else (token,)


def _choice(feed: Filter, token: Token) -> Reading:
    """An `if` or a `match` that starts a statement ends at its `}`."""
    return _marked(token, "@statement") if feed.accepts("@statement") else (token,)


def _literal(feed: Filter, token: Token) -> Reading:
    """The 0 of `pair.0` is a name."""
    is_item = feed.tokens[feed.index - 1].type in (".", "?.") and token.value.span.text.isdigit()
    return _named(feed, token) if is_item and feed.accepts("NAME") else (token,)


def _parenthesis(feed: Filter, token: Token) -> Reading:
    is_lambda = feed.tokens[token.partner + 1].type == "->" and feed.accepts("@(")
    return (_retyped(token, "@(") if is_lambda else token,)


def _brace(feed: Filter, token: Token) -> Reading:
    """A block or a body where one can stand; otherwise a struct's fields or a dictionary."""
    if feed.accepts("{"):
        key = feed.index + 1 + (feed.ahead() == "-")
        is_keyed = feed.tokens[key].type in ("LITERAL", "QUOTE") and (
            feed.tokens[feed.after(key)].type == ":"
        )
        return (_retyped(token, "@dict") if is_keyed and feed.accepts("@dict") else token,)
    if feed.accepts("@dict"):
        return _marked(token, "@value") if _holds_statements(feed) else (_retyped(token, "@dict"),)
    is_named = feed.ahead(-1) in NAMES or feed.ahead(-1) in (">", ">>")
    return (_retyped(token, "@struct") if is_named else token,)


def _holds_statements(feed: Filter) -> bool:
    index = feed.index + 1
    if feed.ahead() in ("let", "const", "for"):
        return True
    while feed.tokens[index].type not in (":", ",", ";", "}", "END"):
        index = feed.after(index)
    return index > feed.index + 1 and feed.tokens[index].type in (";", "}")


def _less_than(feed: Filter, token: Token) -> Reading:
    if feed.accepts("@<"):
        opens_types = not feed.accepts("<") or _after_types(feed) is not None
        return (_retyped(token, "@<") if opens_types else token,)
    if feed.ahead(-1) in NAMES or feed.ahead(-2) in (".", "?."):
        following = _after_types(feed)
        if following in ("(", ".") or (following == "{" and not feed.accepts("{")):
            return (_retyped(token, "@arguments"),)
    return (token,)


def _after_types(feed: Filter) -> str | None:
    """What follows the `>` that closes this `<`, if there are only types between them."""
    if feed.index not in feed.after_types:
        _pair_angles(feed)
    return feed.after_types[feed.index]


def _pair_angles(feed: Filter) -> None:
    """Settle this `<` and each one met on the way, so that no token is passed over twice."""
    tokens = feed.tokens
    opened: list[int] = []
    for index in range(feed.index, len(tokens)):
        kind = tokens[index].type
        if kind in ("<", "(", "["):
            opened.append(index)
            feed.after_types[index] = None
        elif kind in _OPENERS:
            closed = opened[-len(kind) :]
            if [tokens[at].type for at in closed] != _OPENERS[kind]:
                return
            del opened[-len(kind) :]
            feed.after_types[closed[0]] = tokens[index + 1].type
        elif kind not in _IN_TYPES:
            return
        if not opened:
            return


def _run_together(feed: Filter, token: Token) -> Iterator[Token]:
    """Signs that were lexed as one but are several: `A<B<C>>`, `T??`, `a--b`."""
    while len(token.type) > 1 and _is_several(feed, token.type):
        middle = token.start + 1
        yield Token(token.type[0], token.type[0], token.start, middle)
        token = Token(token.type[1:], token.type[1:], middle, token.end)
    yield token


def _is_several(feed: Filter, signs: str) -> bool:
    if signs == "--":
        return feed.ahead() not in _ENDS_OPERAND and not feed.accepts("@statement")
    if signs == "??" and feed.ahead() in _ENDS_OPERAND:
        return True
    return not feed.accepts(signs) and feed.accepts(signs[0])


_READERS: dict[str, Callable[[Filter, Token], Iterable[Token]]] = {
    **dict.fromkeys(SOFT | FIRM | LIBRARY_ONLY, _keyword),
    **dict.fromkeys((">>", ">=", ">>=", "??", "--"), _run_together),
    "if": _choice,
    "LITERAL": _literal,
    "(": _parenthesis,
    "{": _brace,
    "<": _less_than,
}
