"""Parse a file, and after an error go on to find the others.

Invariant: every token is parsed at most once. After an error, what is left of each
enclosing pair of braces is parsed on its own, so one mistake cannot derail the rest.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NoReturn

from msgspec.structs import astuple

from qoqivm.compiler.diagnostic import Code, Diagnostic
from qoqivm.compiler.source import Source, Span
from qoqivm.compiler.syntax import literals, nodes
from qoqivm.compiler.syntax.build import Refusal
from qoqivm.compiler.syntax.filter import Filter
from qoqivm.compiler.syntax.problems import MAX_SOURCE_BYTES, GiveUp, Problems
from qoqivm.compiler.syntax.tables import new_parser
from qoqivm.compiler.syntax.tokens import Token, tokenize
lazy from qoqivm.compiler.syntax.recovery import recover


class _Stuck(Exception):
    """The parser met a token that it cannot take."""


def parse(source: Source, *, library: bool = False) -> tuple[nodes.Module, list[Diagnostic]]:
    """A file's tree and its syntax errors. With any error, the tree is empty.

    `library` allows the `native` forms.
    """
    problems = Problems(source)
    module = nodes.Module(source, [], [])
    try:
        _check_text(problems)
        tokens = tokenize(problems, library=library)
        declarations = _parse_tokens(tokens, problems)
        if not problems:
            _check_depth(declarations, problems)
            _check_signs(tokens, problems)
        for node in () if problems else declarations:
            (module.imports if isinstance(node, nodes.Import) else module.declarations).append(node)
    except GiveUp:
        pass
    return module, problems.in_order()


def _parse_tokens(tokens: list[Token], problems: Problems) -> Any:
    pending = [("module", [range(len(tokens) - 1)])]
    while pending:
        kind, stretches = pending.pop()
        parser = new_parser()
        parser.errorfunc = _get_stuck
        feed = Filter(problems.source, tokens, parser)
        start, end = Token(f"@{kind}", "", 0, 0), Token("$end", "", 0, 0)
        stream = chain([start], feed.read(chain(*stretches)), _ending(feed, end))
        try:
            tree = parser.parse(lexer=feed, tokenfunc=stream.__next__)
            if not problems:
                return tree
        except (_Stuck, Refusal) as error:
            refusal = error if isinstance(error, Refusal) else None
            pending += recover(feed, problems, refusal, stretches[-1].start)
    return []


def _ending(feed: Filter, end: Token) -> Iterator[Token]:
    feed.index = len(feed.tokens) - 1
    yield end


def _get_stuck(_: Token | None) -> NoReturn:
    raise _Stuck


def _check_text(problems: Problems) -> None:
    source = problems.source
    try:
        size_bytes = len(source.text.encode())
    except UnicodeEncodeError as error:
        span = Span(source, error.start, error.start + 1)
        problems.add(Code.BAD_CHARACTER, "this is not valid text", span, "save the file as UTF-8")
        raise GiveUp from None
    if size_bytes > MAX_SOURCE_BYTES:
        problems.past_limit(
            f"this file is {size_bytes:,} bytes, and the limit is {MAX_SOURCE_BYTES:,} (2 MiB)",
            Span(source, 0, 0),
            "split it into modules",
        )


def _check_signs(tokens: list[Token], problems: Problems) -> None:
    for token in tokens:
        number = token.value.value if token.type == "LITERAL" else None
        if number == literals.INT_BOUND and isinstance(number, int):
            literals.report_too_large(token.value.span, problems)


def _check_depth(declarations: list[nodes.Node], problems: Problems) -> None:
    """Hold the tree to the limits in `nodes`. Brackets are limited already; `!!!!x` is not."""
    pending: list[tuple[Any, int, int]] = [(declarations, 0, 0)]
    while pending:
        part, depth, links = pending.pop()
        if isinstance(part, (list, tuple)):
            pending += [(item, depth, links) for item in part]
        elif isinstance(part, nodes.Node):
            if links > nodes.MAX_CHAIN:
                problems.chain_too_long(part.span)
            if depth > nodes.MAX_DEPTH:
                suggestion = "split it into several statements"
                problems.past_limit("this is nested too deeply", part.span, suggestion)
            # No part is deeper than it is long, so the short ones need no visit.
            length = part.span.end - part.span.start
            if depth + length > nodes.MAX_DEPTH or links + length > nodes.MAX_CHAIN:
                link = nodes.inner(part)
                pending += [
                    (child, depth, links + 1) if child is link else (child, depth + 1, links)
                    for child in astuple(part)
                ]
