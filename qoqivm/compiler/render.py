"""Draw a diagnostic, or a failure at run time, with its line of source.

Invariant: the carets stand under the right characters in a terminal, and nothing from a
source or a message can act on that terminal: control characters are spelled out.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from qoqivm.cells import width
from qoqivm.compiler.diagnostic import Diagnostic
from qoqivm.compiler.source import Source, Span
lazy from qoqivm.compiler.highlight import TERMINAL_STYLES, highlight
lazy from qoqivm.compiler.syntax.scanner import scan

# A style in rich's words, and the text that has it.
Piece = tuple[str, str]

_TAB = "    "
_MAX_LINE_CHARS = 160
_MAX_SENTENCE_CHARS = 2000
_FRAME = "bold blue"
_JOINERS = "\u200c\u200d"  # Invisible, but part of how several scripts and emoji are written.


def render(diagnostic: Diagnostic) -> str:
    """One diagnostic as plain text, with no line end after it."""
    return "".join(text for _, text in pieces(diagnostic, colour_source=False))


def render_all(diagnostics: Iterable[Diagnostic]) -> str:
    return "\n\n".join(map(render, diagnostics))


def pieces(diagnostic: Diagnostic, *, colour_source: bool = True) -> Iterator[Piece]:
    """One diagnostic in styled pieces, for `rich.text.Text.append(text, style)`."""
    return draw(
        diagnostic.code,
        diagnostic.message,
        diagnostic.span,
        function=diagnostic.function,
        notes=diagnostic.notes,
        suggestion=diagnostic.suggestion,
        colour_source=colour_source,
    )


_source = lru_cache(maxsize=8)(Source)  # many failures may be drawn in one long file


def span_at(file: str, text: str, line: int, column: int) -> Span:
    """The span of the word or sign at a place, for drawing a failure at run time."""
    source = _source(file, text)
    index = min(max(line, 1), len(source.lines)) - 1
    rest = source.lines[index][max(column, 1) - 1 :]
    start = source.line_starts[index] + len(source.lines[index]) - len(rest)
    _, word, offset = next(scan(rest), ("", "", 0))
    return Span(source, start, start + offset + len(word))


def draw(
    code: str,
    message: str,
    span: Span,
    *,
    function: str | None = None,
    notes: Iterable[str] = (),
    suggestion: str | None = None,
    colour_source: bool = True,
) -> Iterator[Piece]:
    label, style = ("WARNING", "bold yellow") if code.startswith("W") else ("ERROR", "bold red")
    margin = " " * max(2, len(str(span.line)))
    yield style, f"[{label}] {code}"
    yield "bold", f": {_sentence(message, margin)}\n"
    yield _FRAME, f"{margin}--> "
    yield "", visible(str(span) + (f" in function '{function}'" if function else ""))
    yield _FRAME, f"\n{margin} |\n{span.line:>{len(margin)}} | "
    before, marked, after = _excerpt(span)
    yield from (
        _coloured(before + marked + after) if colour_source else [("", before + marked + after)]
    )
    yield _FRAME, f"\n{margin} | "
    yield style, " " * width(before) + "^" * max(1, width(marked))
    remarks = [("Note", note) for note in notes]
    remarks += [("Suggestion", suggestion)] if suggestion else []
    if remarks:
        yield _FRAME, f"\n{margin} |"
    for heading, remark in remarks:
        yield _FRAME, f"\n{margin} = "
        yield "bold", f"{heading}: "
        yield "", _sentence(remark, margin)


def to_json(diagnostic: Diagnostic) -> dict[str, Any]:
    """Lines and columns count code points from 1, and the end is just past the span."""
    span = diagnostic.span
    end_line, end_column = span.source.position(span.end)
    return {
        "code": str(diagnostic.code),
        "severity": str(diagnostic.severity),
        "message": diagnostic.message,
        "file": span.source.name,
        "line": span.line,
        "column": span.column,
        "end_line": end_line,
        "end_column": end_column,
        "function": diagnostic.function,
        "notes": list(diagnostic.notes),
        "suggestion": diagnostic.suggestion,
        "rendered": render(diagnostic),
    }


def visible(text: str) -> str:
    """Text that is safe to print on one line: what a terminal would act on is spelled out."""
    text = text.replace("\t", _TAB)
    return text if text.isprintable() else "".join(map(_visible_character, text))


def _visible_character(character: str) -> str:
    is_inert = unicodedata.category(character) not in ("Cc", "Cf", "Cs", "Zl", "Zp")
    return character if is_inert or character in _JOINERS else f"\\u{{{ord(character):X}}}"


def _sentence(text: str, margin: str) -> str:
    if len(text) > _MAX_SENTENCE_CHARS:
        text = text[:_MAX_SENTENCE_CHARS] + "..."
    return f"\n{margin}   ".join(map(visible, text.split("\n")))


def _excerpt(span: Span) -> tuple[str, str, str]:
    """The span's first line in three parts: before the span, inside it and after it."""
    line = span.source.lines[span.line - 1]
    start = span.column - 1
    end = min(start + span.end - span.start, len(line))
    left = 0
    if len(line) > _MAX_LINE_CHARS and end > _MAX_LINE_CHARS:
        left = max(0, start - _MAX_LINE_CHARS // 4)
    right = left + _MAX_LINE_CHARS
    return (
        ("..." if left else "") + visible(line[left:start]),
        visible(line[start : min(end, right)]),
        visible(line[end:right]) + ("..." if right < len(line) else ""),
    )


def _coloured(line: str) -> list[Piece]:
    return [(TERMINAL_STYLES[kind], text) for kind, text in highlight(line)[0]]
