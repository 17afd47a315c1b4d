"""Regular expressions on RE2. A Regex holds only its pattern; the compiled form is in a cache.

The loops over matches are in regex.qi, where the machine can pause them. They never suspend, so
the iterator that a Scan holds is never in a snapshot.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from qoqivm.stdlib.checks import excerpt, fit_text, library_error
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.values import Struct, Variant, ok, shape

_SCAN = shape("std.regex.Scan", None, ("matches",))
_PATTERN_LENGTH = 100_000
_TEXT_THEN_REFERENCE = re.compile(r"((?:[^$]++|\$\$|\$(?![0-9]))*+)(?:\$([0-9])|\Z)")

Match = tuple[int, int, list[str]]  # its start, its end, and its groups from group 0 on


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> Any:
    if len(pattern) > _PATTERN_LENGTH:
        size = f"{len(pattern):,} characters is over the limit of {_PATTERN_LENGTH:,}"
        raise Failure("argument", f"a pattern of {size}")
    options = re2.Options()
    options.log_errors = False  # or RE2 writes to the daemon's standard error
    try:
        return re2.compile(pattern, options)
    except re2.error as refusal:
        why = refusal.args[0].decode(errors="replace")[:200]
        raise Failure("argument", f"{excerpt(pattern)} is not a pattern: {why}") from None


@native("regex.require")
def require(pattern: str) -> None:
    _compiled(pattern)


@native("regex.check")
def check(pattern: str) -> Variant:
    try:
        _compiled(pattern)
    except Failure as refusal:
        return library_error("regex", "syntax", refusal.message)
    return ok()


@native("regex.escape", takes_machine=True)
def escape(machine: Machine, text: str) -> str:
    return fit_text(machine, re2.escape(text))


def _matches(pattern: str, text: str) -> Iterator[Match]:
    compiled = _compiled(pattern)
    numbers = range(compiled.groups + 1)
    previous = None
    for found in compiled.finditer(text):
        # The binding gives an empty match twice when it lies ahead of where the search began.
        if (span := found.span()) != previous:
            previous = span
            yield span[0], span[1], [text[start:end] for start, end in map(found.span, numbers)]


@native("regex.scan")
def scan(pattern: str, text: str) -> Struct:
    return Struct(_SCAN, [_matches(pattern, text)])


@native("regex.next")
def next_match(scanning: Struct) -> Match | None:
    return next(scanning.fields[0], None)


@native("regex.template")
def template(pattern: str, replacement: str) -> list[tuple[str, int | None]]:
    """The replacement as pairs of a plain text and the group, if any, that follows it."""
    pieces = []
    for plain, digit in _TEXT_THEN_REFERENCE.findall(replacement):
        if digit and int(digit) > _compiled(pattern).groups:
            raise Failure("argument", f"the pattern has no group {digit}; for a $, write $$")
        if plain or digit:
            pieces.append((plain.replace("$$", "$"), int(digit) if digit else None))
    return pieces
