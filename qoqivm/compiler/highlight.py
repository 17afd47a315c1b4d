"""Colour source text: the one highlighter behind the console, `dis`, `show` and diagnostics.

Invariant: any text is taken, and the pieces of a line, joined, are exactly that line.
"""

from enum import StrEnum

from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax.scanner import CONSTANTS, FIRM, RESERVED, SOFT, scan


class Kind(StrEnum):
    PLAIN = "plain"
    KEYWORD = "keyword"
    TYPE = "type"
    FUNCTION = "function"
    STRING = "string"
    NUMBER = "number"
    CONSTANT = "constant"
    COMMENT = "comment"
    OPERATOR = "operator"


Piece = tuple[Kind, str]

# In the words of rich's styles, for every command that shows source in a terminal.
TERMINAL_STYLES = {
    Kind.PLAIN: "",
    Kind.KEYWORD: "magenta",
    Kind.TYPE: "cyan",
    Kind.FUNCTION: "blue",
    Kind.STRING: "green",
    Kind.NUMBER: "yellow",
    Kind.CONSTANT: "yellow",
    Kind.COMMENT: "dim italic",
    Kind.OPERATOR: "",
}

_KINDS = {
    **dict.fromkeys(("STRING", "QUOTE", "TEXT", "UNQUOTE"), Kind.STRING),
    **dict.fromkeys(("SYMBOL", "HOLE", "FILLED"), Kind.OPERATOR),
    "NUMBER": Kind.NUMBER,
    "COMMENT": Kind.COMMENT,
}


def highlight(text: str) -> list[list[Piece]]:
    """The pieces of each line, numbered as the compiler numbers them. The text is not escaped."""
    text = Source("", text).text
    lexemes = [("", "", 0), *scan(text), ("", "", len(text))]
    lines: list[list[Piece]] = [[]]

    def add(kind: Kind, stretch: str) -> None:
        for number, part in enumerate(stretch.split("\n")):
            if number:
                lines.append([])
            if part:
                lines[-1].append((kind, part))

    add(Kind.PLAIN, text[: lexemes[1][2]])
    for before, (lexeme, word, start), after in zip(
        lexemes, lexemes[1:], lexemes[2:], strict=False
    ):
        is_word = lexeme == "WORD"
        add(_word(before[1], word, after) if is_word else _KINDS.get(lexeme, Kind.PLAIN), word)
        add(Kind.PLAIN, text[start + len(word) : after[2]])
    return lines


def _word(before: str, word: str, after: tuple[str, str, int]) -> Kind:
    next_lexeme, next_text, _ = after
    if word in CONSTANTS or word == "self":
        return Kind.CONSTANT
    if word in RESERVED:
        return Kind.KEYWORD
    if before not in (".", "?.", "fn", "let", "const"):
        leads_on = next_lexeme in ("WORD", "NUMBER", "STRING", "QUOTE") and next_text not in FIRM
        if word in FIRM and next_text != ":":
            return Kind.KEYWORD
        if word in SOFT and (leads_on or next_text in ("match", "struct", "enum", "trait")):
            return Kind.KEYWORD
        if word == "default" and next_text == ":":
            return Kind.KEYWORD
    if word[0].isupper():
        return Kind.CONSTANT if word.isupper() and len(word) > 1 else Kind.TYPE
    return Kind.FUNCTION if next_text == "(" or before == "fn" else Kind.PLAIN
