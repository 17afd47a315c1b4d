"""The syntax errors of one file, and the limits on a file.

Invariant: a line gets one error at most, since a second is mostly an echo of the first.
"""

from typing import NoReturn

from qoqivm.compiler.diagnostic import Code, Diagnostic
from qoqivm.compiler.source import Source, Span
from qoqivm.compiler.syntax.nodes import MAX_CHAIN

MAX_SOURCE_BYTES = 2 * 1024 * 1024
MAX_NESTING = 200
# Past this many, the file is probably not meant to be a program at all.
MAX_ERRORS = 50


class GiveUp(Exception):
    """Reading on would be slow, or tell the author nothing more."""


class Problems:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._by_line: dict[int, Diagnostic] = {}
        self._met = 0

    def __bool__(self) -> bool:
        return bool(self._by_line)

    def add(
        self,
        code: Code,
        message: str,
        span: Span,
        suggestion: str | None = None,
        note: str | None = None,
    ) -> None:
        notes = (note,) if note else ()
        self._by_line.setdefault(span.line, Diagnostic(code, message, span, notes, suggestion))
        self.count()

    def count(self) -> None:
        """Note that one more mistake was met, whether or not it is worth showing."""
        self._met += 1
        if len(self._by_line) >= MAX_ERRORS or self._met >= 4 * MAX_ERRORS:
            raise GiveUp

    def past_limit(self, message: str, span: Span, suggestion: str) -> NoReturn:
        self._by_line.pop(span.line, None)
        self.add(Code.SOURCE_LIMIT, message, span, suggestion)
        raise GiveUp

    def chain_too_long(self, span: Span) -> NoReturn:
        message = f"this expression is more than {MAX_CHAIN} operations long"
        self.past_limit(message, span, "split it into several statements")

    def in_order(self) -> list[Diagnostic]:
        return [self._by_line[line] for line in sorted(self._by_line)]
