"""Write for people, or for programs.

Invariant: nothing that a user wrote is read as markup or acts on the terminal. A line is pieces
of text with a style each, and every piece has its control characters spelled out on its way here.
Only a terminal gets colour, so only a terminal pays for importing rich.
"""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO
lazy from threading import Timer

lazy from rich import progress as bars
lazy from rich.console import Console
lazy from rich.segment import Segment, Segments
lazy from rich.style import Style

from qoqivm import errors
from qoqivm.cells import width
from qoqivm.cli.options import wants_json
lazy from qoqivm.compiler.diagnostic import CompileError, Diagnostic
lazy from qoqivm.compiler.render import pieces, to_json, visible

Piece = str | tuple[str, str]  # a text, or a style in rich's words and a text
Line = Sequence[Piece]
View = dict[str, Any]

REFUSED, NOT_SETTLED = 1, 3

_PROGRESS_AFTER_S = 0.4


def answer(data: object, draw: Callable[[], Iterable[Line]]) -> None:
    """`data` with --json, and otherwise the lines."""
    if wants_json():
        write_json(data)
    else:
        write(draw())


def write(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    if stream.isatty():
        segments = []
        for line in lines:
            segments += [Segment(text, Style.parse(style)) for style, text in map(_safe, line)]
            segments.append(Segment.line())
        Console(file=stream).print(Segments(segments), end="", crop=False)
    else:
        for line in lines:
            text = "".join([piece if isinstance(piece, str) else piece[1] for piece in line])
            stream.write(_safe(text)[1].rstrip(" ") + "\n")
    stream.flush()


def write_json(data: object, *, one_line: bool = False) -> None:
    print(json_text(data, indent=2 if sys.stdout.isatty() and not one_line else None), flush=True)


def json_text(data: object, indent: int | None = None) -> str:
    """JSON escapes only some of what a terminal acts on. Here the rest is escaped too."""

    def escaped(found: re.Match[str]) -> str:
        return found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1]

    unicode = sys.stdout.encoding.lower().startswith("utf")
    text = json.dumps(data, ensure_ascii=not unicode, indent=indent)
    return text if text.isprintable() else re.sub(r"[^\n -~]", escaped, text)


def warn(sentence: str) -> None:
    write([[("yellow", line)] for line in sentence.split("\n")], sys.stderr)


def explain(error: Exception) -> bool:
    """Tell of an error that the user can do something about. False for any other."""
    if isinstance(error, CompileError):
        if wants_json():
            write_json({"diagnostics": [to_json(each) for each in error.diagnostics]})
        write_diagnostics(error.diagnostics)
    elif isinstance(error, errors.RunError):
        write(paragraph(str(error)), sys.stderr)
    elif isinstance(error, errors.Error | OSError):
        first, *rest = paragraph(_sentence(error))
        write([[("bold red", "error: "), *first], *rest], sys.stderr)
    else:
        return False
    return True


def _sentence(error: Exception) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def write_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    lines: list[list[Piece]] = []
    for diagnostic in diagnostics:
        lines.append([])
        for style, text in pieces(diagnostic):
            first, *rest = text.split("\n")
            lines[-1].append((style, first))
            lines += [[(style, more)] for more in rest]
        lines.append([])
    write(lines, sys.stderr)


def paragraph(text: str, margin: str = "", style: str = "") -> list[Line]:
    return [[margin, (style, line)] for line in text.removesuffix("\n").split("\n")]


def table(rows: Sequence[Line], margin: str = "", heads: Line = ()) -> list[Line]:
    return Table(margin, heads).lines(rows)


class Table:
    """Columns that are never cut or wrapped, so that a name can be copied from them.

    A long one is drawn a part at a time, and a column widens at the first part that needs it to.
    """

    def __init__(self, margin: str = "", heads: Line = ()) -> None:
        self._margin, self._heads = margin, [("dim", _safe(head)[1]) for head in heads]
        self._rooms = defaultdict[int, int](int)  # by column
        self.begun = False

    def lines(self, rows: Sequence[Line]) -> list[Line]:
        if self._heads and not self.begun:
            rows = [self._heads, *rows]
        self.begun = True
        columns: list[Sequence[Piece]] = [[self._margin] * len(rows)]
        for index, column in enumerate(zip(*rows, strict=True)):
            cells = [_safe(cell) for cell in column]
            widths = [width(text) for _, text in cells]
            room = self._rooms[index] = max(self._rooms[index], *widths)
            columns += [cells, [" " * (room - each + 2) for each in widths]]
        return list(zip(*columns[:-1], strict=True))


def _safe(piece: Piece) -> tuple[str, str]:
    style, text = ("", piece) if isinstance(piece, str) else piece
    if not text.isprintable():
        text = visible(text)
    return style, text


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """On a terminal, once it has taken a while. Gives the function that counts one item done."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    columns = [bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False)]
    columns += [bars.BarColumn(), bars.MofNCompleteColumn()] if total else []
    console = Console(stderr=True)
    bar = bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, transient=True)
    task = bar.add_task(_safe(doing)[1], total=total)
    delay = Timer(_PROGRESS_AFTER_S, bar.start)
    delay.start()
    try:
        yield lambda: bar.advance(task)
    finally:
        delay.cancel()
        delay.join()
        if bar.live.is_started:
            bar.stop()
