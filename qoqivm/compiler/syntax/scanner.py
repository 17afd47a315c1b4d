"""Cut text into lexemes, with ply.

Invariant: any text can be scanned, and every character but white space lands in exactly one
lexeme. Judging lexemes is left to `tokens`, so the highlighter can share this module.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from ply import lex

RESERVED = frozenset(
    ("fn", "let", "const", "if", "else", "while", "for", "break", "continue", "return")
)
CONSTANTS = {"true": True, "false": False, "null": None}
# Keywords that can name anything, and keywords that can name only a field or a method.
SOFT = frozenset(
    ("wait", "step", "stage", "within", "by", "undo", "migrate", "static", "priv", "pub", "default")
)
FIRM = frozenset(
    ("match", "case", "in", "is", "as", "defer", "import", "struct", "enum", "trait", "impl")
)
LIBRARY_ONLY = frozenset(("native", "world"))


class _Rules:
    """ply tries these longest first, so they are written such that no two match at one place."""

    states = (("short", "exclusive"), ("long", "exclusive"))
    tokens = (
        *("WORD", "NUMBER", "SYMBOL", "COMMENT", "STRAY"),
        *("STRING", "QUOTE", "TEXT", "HOLE", "UNQUOTE", "CUT"),
    )

    t_ignore = " "
    t_ignore_SPACE = r"\s+"
    # Whatever is outside ASCII counts as a letter here, since `\w` leaves out combining marks.
    t_WORD = r"[^\x00-@\[-^`{-\x7f\s][^\x00-/:-@\[-^`{-\x7f\s]*"
    # Digits straight after one dot pick an item of a tuple, so they take no fraction.
    t_NUMBER = r"(?<=[^.]\.)[0-9]\w* | [0-9][0-9_]*(?:\.[0-9][0-9_]*)?(?:[eE][+-][0-9])?\w*"
    t_SYMBOL = r"""[(){}\[\],;~] | \.(?:\.[.=]?)? | ::? | =(?:>|==?)? | !(?:==?)? | -[->=]?
        | \+[+=]? | \*[*=]? | /(?![/*])=? | [%^]=? | &[&=]? | \|[|>=]? | <<?=? | >>?=?
        | \?(?:\?|\.(?!\.))?"""
    t_COMMENT = r"//.* | /\*(?s:.*?)(?:\*/|\Z) | \#.*"
    t_STRAY = r"'(?:[^'\\\n]|\\.)*+' | `[^`]*` | ['`@$\\\x00-\x08\x0e-\x1b\x7f]"
    t_STRING = r'(?!""")"[^"\\$\n]*+"'
    t_QUOTE = r'""" | "(?![^"\\$\n]*+")'

    t_short_long_HOLE = r"\$\{"
    t_short_TEXT = r'(?:[^"\\$\n]++ | \\.? | \$(?!\{))++'
    t_short_UNQUOTE = r'"'
    t_short_CUT = r"\n"
    t_long_TEXT = r'(?:[^"\\$]++ | \\.? | \$(?!\{) | "(?!""))++'
    t_long_UNQUOTE = r'"""'
    t_short_long_ignore = ""


@cache
def _lexer() -> Any:
    # `optimize` spares ply from reading this file, and the empty `lextab` from writing one.
    return lex.lex(object=_Rules(), optimize=True, lextab="", errorlog=lex.NullLogger())


def scan(text: str) -> Iterator[tuple[str, str, int]]:
    """Each lexeme's kind, text and offset.

    A plain string is one STRING. Any other is QUOTE, then TEXT and HOLE ... FILLED in any
    number, then UNQUOTE, or CUT if its line ends first.
    """
    lexer = _lexer().clone()
    lexer.input(text)
    # The lexer's state inside each open string, hole, and brace within a hole.
    nest: list[str] = []
    for lexeme in iter(lexer.token, None):
        kind, value = lexeme.type, lexeme.value
        if nest or kind == "QUOTE":
            kind = _follow_strings(nest, kind, value)
            lexer.begin(nest[-1] if nest and nest[-1] in ("short", "long") else "INITIAL")
        yield kind, value, lexeme.lexpos


def _follow_strings(nest: list[str], kind: str, value: str) -> str:
    if kind == "QUOTE":
        nest.append("short" if value == '"' else "long")
    elif kind == "HOLE" or (kind == "SYMBOL" and value == "{"):
        nest.append(value)
    elif kind == "UNQUOTE":
        nest.pop()
    elif kind == "SYMBOL" and value == "}" and nest.pop() == "${":
        return "FILLED"
    elif kind == "CUT":
        while nest and nest[-1] != "long":
            nest.pop()
    return kind
