"""Turn lexemes into the parser's tokens: judge them, give them values, pair the brackets.

Invariant: whatever is wrong with a lexeme is reported here, and input that is nested too
deeply is refused as soon as that shows, without reading the rest.
"""

import unicodedata
from typing import Any, ClassVar

from msgspec import Struct

from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import literals
from qoqivm.compiler.syntax.nodes import MAX_CHAIN, Literal, Name
from qoqivm.compiler.syntax.problems import MAX_NESTING, GiveUp, Problems
from qoqivm.compiler.syntax.scanner import CONSTANTS, FIRM, LIBRARY_ONLY, RESERVED, SOFT, scan
from qoqivm.compiler.syntax.skim import first_too_deep

_KEYWORDS = RESERVED | SOFT | FIRM
_OPENER_OF = {")": "(", "]": "[", "}": "{", "FILLED": "HOLE", "UNQUOTE": "QUOTE"}
_STRUCTURE = frozenset((*_OPENER_OF, *_OPENER_OF.values(), ";", ","))
# Early signs of a chain far past its limit: tokens in a row with no bracket or separator, and
# pairs of brackets in a row with no separator. The exact count is made on the tree.
_MAX_RUN = 10 * MAX_CHAIN
_MAX_LINKS = 4 * MAX_CHAIN
_LOOKALIKES = {"“": '"', "”": '"', "‘": '"', "’": '"', "–": "-", "—": "-", "−": "-", "→": "->"}


class Token(Struct, gc=False):
    """A keyword's or a symbol's type is its text. BAD stands for what is reported already."""

    type: str
    value: Any  # A Name for NAME, a Literal for LITERAL, otherwise the text.
    start: int
    end: int
    partner: int = 0  # For an opening bracket that is closed, the index of its closing one.
    lexer: ClassVar[None] = None  # ply adds this to a token that lacks it.


def tokenize(problems: Problems, *, library: bool) -> list[Token]:
    """The tokens of `problems.source`, the last of which is END."""
    source = problems.source
    if (offset := first_too_deep(source.text)) is not None:
        _refuse_nesting(Span(source, offset, offset + 1), problems)
    keywords = _KEYWORDS | LIBRARY_ONLY if library else _KEYWORDS
    tokens: list[Token] = []
    brackets = _Brackets(tokens, problems)
    for kind, text, start in scan(source.text):
        end = start + len(text)
        value: Any = text
        if kind == "SYMBOL":
            kind = text
        elif kind == "WORD":
            if text in keywords:
                kind = text
            elif text in CONSTANTS:
                kind, value = "LITERAL", Literal(Span(source, start, end), CONSTANTS[text])
            elif text.isascii():
                kind, value = "NAME", Name(Span(source, start, end), text)
            else:
                kind, value = _wide_word(Span(source, start, end), problems)
        elif kind == "STRING":
            kind, value = "LITERAL", Literal(Span(source, start, end), text[1:-1])
        elif kind == "NUMBER":
            span = Span(source, start, end)
            kind, value = "LITERAL", Literal(span, literals.number(text, span, problems))
        elif kind == "TEXT":
            literals.check_escapes(Span(source, start, end), problems)
        elif kind == "COMMENT":
            _check_comment(text, Span(source, start, end), problems)
            continue
        elif kind == "STRAY":
            kind = "BAD"
            _report_stray(text, Span(source, start, end), problems)
        elif kind == "CUT":
            kind, end = "BAD", start
            brackets.cut_string()
        tokens.append(Token(kind, value, start, end))
        if kind in _STRUCTURE:
            brackets.note(kind)
        elif len(tokens) > brackets.run_limit:
            problems.chain_too_long(Span(source, start, end))
    brackets.cut_string()
    end = tokens[-1].end if tokens else 0
    tokens.append(Token("END", "", end, end))
    return tokens


class _Brackets:
    """Pairs brackets as they come. Those left without a partner are the parser's to report."""

    def __init__(self, tokens: list[Token], problems: Problems) -> None:
        self._tokens = tokens
        self._problems = problems
        self._open: list[Token] = []
        # At each depth, the `)` and `]` since the last separator: a measure of a chain.
        self._links = [0] * (MAX_NESTING + 2)
        self.run_limit = _MAX_RUN

    def note(self, kind: str) -> None:
        index = len(self._tokens) - 1
        self.run_limit = index + _MAX_RUN
        if kind in _OPENER_OF:
            self._close(_OPENER_OF[kind], index)
        depth = len(self._open)
        if kind == ")" or kind == "]":
            self._links[depth] += 1
            if self._links[depth] > _MAX_LINKS:
                self._problems.chain_too_long(self._span(self._tokens[index]))
        elif kind == ";" or kind == "," or kind == "}":
            self._links[depth] = 0
        elif kind not in _OPENER_OF:
            self._open.append(self._tokens[index])
            self._links[depth + 1] = 0
            if len(self._open) > MAX_NESTING:
                _refuse_nesting(self._span(self._tokens[index]), self._problems)

    def _close(self, opener: str, index: int) -> None:
        stack = self._open
        if opener not in ("(", "["):
            while stack and stack[-1].type in ("(", "["):
                stack.pop()
        if stack and stack[-1].type == opener:
            stack.pop().partner = index

    def cut_string(self) -> None:
        """Report the string that is open, if any, and forget the brackets inside it."""
        quotes = [depth for depth, token in enumerate(self._open) if token.type == "QUOTE"]
        if not quotes:
            return
        quote = self._open[quotes[0]]
        if len(quotes) > 1 or self._open[-1] is not quote:
            suggestion = "close each '${' with '}', and then the string"
        elif quote.value == '"':
            suggestion = 'end it with " on this line, or use """ for a string of several lines'
        else:
            suggestion = 'end it with """'
        span = self._span(quote)
        self._problems.add(Code.UNCLOSED_TEXT, "this string is never closed", span, suggestion)
        quote.type = "BAD"
        quote.partner = len(self._tokens) - 1
        del self._open[quotes[0] :]

    def _span(self, token: Token) -> Span:
        return Span(self._problems.source, token.start, token.end)


def _refuse_nesting(bracket: Span, problems: Problems) -> None:
    problems.past_limit(
        f"this is nested more than {MAX_NESTING} levels deep",
        bracket,
        "move the inner part into a function or a variable of its own",
    )


def _wide_word(span: Span, problems: Problems) -> tuple[str, Name | str]:
    word = span.text
    if word.isidentifier():
        # Editors differ on whether an accent is a character of its own.
        return "NAME", Name(span, unicodedata.normalize("NFC", word))
    at = next((i for i, letter in enumerate(word) if not f"_{letter}".isidentifier()), 0)
    _report_stray(word[at], Span(span.source, span.start + at, span.start + at + 1), problems)
    return "BAD", word


def _check_comment(text: str, span: Span, problems: Problems) -> None:
    if text[0] == "#" and not (span.start == 0 and text.startswith("#!")):
        mark = Span(span.source, span.start, span.start + 1)
        problems.add(Code.FOREIGN_SYNTAX, "'#' does not start a comment", mark, "write //")
    elif text.startswith("/*") and not text.endswith("*/", 2):
        mark = Span(span.source, span.start, span.start + 2)
        problems.add(Code.UNCLOSED_TEXT, "this comment is never closed", mark, "end it with */")
        raise GiveUp


def _report_stray(text: str, span: Span, problems: Problems) -> None:
    if text[0] in "'`":
        suggestion = 'write "..."'
        if 1 < len(text) < 40 and not {'"', "\n"} & set(text):
            suggestion = f'write "{text[1:-1]}"'
        problems.add(Code.FOREIGN_SYNTAX, "strings take double quotes", span, suggestion)
        return
    name = f"U+{ord(text):04X} {unicodedata.name(text, '')}".strip()
    plain = _LOOKALIKES.get(text) or unicodedata.normalize("NFKC", text)
    problems.add(
        Code.BAD_CHARACTER,
        f"the character '{text}' ({name}) has no meaning here",
        span,
        f"write {plain}" if plain != text and plain.isascii() else None,
    )
