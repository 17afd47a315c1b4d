"""The values of numbers and strings, from their spelling."""

import math
import re

from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax.nodes import Expr, Interpolation, Literal
from qoqivm.compiler.syntax.problems import Problems

# One more than the largest Int: it may be written only after a minus sign.
INT_BOUND = 2**63

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\\": "\\", '"': '"', "$": "$"}
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,6})\}|(.?))")
_WHOLE = re.compile(r"0[xX]([0-9a-fA-F_]+)|0[bB]([01_]+)|([0-9_]+)")
_FRACTION = re.compile(r"[0-9_]+(\.[0-9_]+)?([eE][+-]?[0-9]+)?")
_UNITS = {"ms": "milliseconds", "s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def number(text: str, span: Span, problems: Problems) -> int | float:
    """The value of a number, or 0 once what is wrong with it is reported."""
    if (whole := _WHOLE.fullmatch(text)) and not text.endswith("_"):
        hexadecimal, binary, decimal = whole.groups()
        digits = (hexadecimal or binary or decimal).replace("_", "").lstrip("0") or "0"
        base = 16 if hexadecimal else 2 if binary else 10
        if len(digits) <= 64 and (value := int(digits, base)) <= INT_BOUND:
            return value
        report_too_large(span, problems)
    elif _FRACTION.fullmatch(text) and not text.endswith("_"):
        if math.isfinite(fraction := float(text.replace("_", ""))):
            return fraction
        problems.add(Code.BAD_NUMBER, "this number is too large for a Float", span)
    else:
        suffix = text.lstrip("0123456789_.")
        suggestion = "numbers are written like 12, 1_000, 0xFF, 0b101, 2.5 or 1e3"
        if suffix in _UNITS:
            suggestion = f"for a length of time, write {text[: -len(suffix)]}.{_UNITS[suffix]}()"
        problems.add(Code.BAD_NUMBER, "this is not a number", span, suggestion)
    return 0


def report_too_large(span: Span, problems: Problems) -> None:
    note = f"an Int lies between {-INT_BOUND} and {INT_BOUND - 1}"
    problems.add(Code.BAD_NUMBER, "this number is too large for an Int", span, note=note)


def check_escapes(span: Span, problems: Problems) -> None:
    for escape in _ESCAPE.finditer(span.source.text, span.start, span.end):
        if not _escaped(escape):
            problems.add(
                Code.BAD_ESCAPE,
                f"'{escape[0]}' is not an escape",
                Span(span.source, *escape.span()),
                r"for a backslash itself, write \\",
                r"the escapes are \n \t \r \0 \\ \" \$ and a character's number, as in \u{1F600}",
            )


def _escaped(escape: re.Match[str]) -> str:
    """The character that an escape stands for; empty if there is none."""
    if not escape[1]:
        return _ESCAPES.get(escape[2], "")
    code = int(escape[1], 16)
    return chr(code) if code < 0xD800 or 0xDFFF < code <= 0x10FFFF else ""


def string(span: Span, quote: str, parts: list[str | Expr]) -> Literal | Interpolation:
    """A string's node, from the raw text and the expressions between its quotes."""
    if quote == '"""':
        parts = _without_margins(parts)
    parts = [_ESCAPE.sub(_escaped, p) if isinstance(p, str) else p for p in parts if p != ""]
    texts = [part for part in parts if isinstance(part, str)]
    return Literal(span, "".join(texts)) if len(texts) == len(parts) else Interpolation(span, parts)


def _without_margins(parts: list[str | Expr]) -> list[str | Expr]:
    last = parts[-1] if parts else None
    closing = re.search(r"\n([ \t]*+)\Z", last) if isinstance(last, str) else None
    if closing:
        margin = re.compile(rf"\n[ \t]{{0,{len(closing[1])}}}")
        parts = [margin.sub("\n", part) if isinstance(part, str) else part for part in parts]
    if parts and isinstance(parts[0], str):
        parts[0] = re.sub(r"\A[ \t]*\n", "", parts[0])
    if closing and isinstance(parts[-1], str):
        parts[-1] = parts[-1].removesuffix("\n")
    return parts
