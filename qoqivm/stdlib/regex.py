"""Regular expressions on RE2. A Regex holds only its pattern; the compiled form is in a cache."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2

from qoqivm.stdlib.checks import (
    excerpt,
    fit_text,
    library_error,
    paced,
    require_array_room,
)
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room
from qoqivm.vm.values import Struct, Variant, ok

_PATTERN_LENGTH = 100_000
_REFERENCE = re.compile(r"\$([0-9]|\$)")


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


def _matches(machine: Machine, regex: Struct, text: str) -> Iterator[Any]:
    previous = None
    for found in paced(machine, _compiled(regex.fields[0]).finditer(text)):
        # The binding gives an empty match twice when it lies ahead of where the search began.
        if found.span() != previous:
            previous = found.span()
            yield found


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


@native("regex.find")
def find(regex: Struct, text: str) -> str | None:
    found = _compiled(regex.fields[0]).search(text)
    return found[0] if found else None


@native("regex.capture")
def capture(regex: Struct, text: str) -> list[str] | None:
    found = _compiled(regex.fields[0]).search(text)
    return [found[0], *found.groups("")] if found else None


@native("regex.findAll", takes_machine=True)
def find_all(machine: Machine, regex: Struct, text: str) -> list[str]:
    parts: list[str] = []
    for found in _matches(machine, regex, text):
        require_array_room(machine, len(parts) + 1)
        parts.append(found[0])
    return parts


@native("regex.split", takes_machine=True)
def split(machine: Machine, regex: Struct, text: str) -> list[str]:
    parts: list[str] = []
    position = 0
    for found in _matches(machine, regex, text):
        start, end = found.span()
        if start == end and start in (position, len(text)):
            continue  # an empty match splits off no empty part
        require_array_room(machine, len(parts) + 2)
        parts.append(text[position:start])
        position = end
    parts.append(text[position:])
    return parts


@native("regex.replace", takes_machine=True)
def replace(machine: Machine, regex: Struct, text: str, replacement: str) -> str:
    template = _template(replacement, _compiled(regex.fields[0]).groups)
    parts = []
    position = length = 0
    for found in _matches(machine, regex, text):
        start, end = found.span()
        parts.append(text[position:start])
        length += start - position
        for piece in template:
            parts.append(piece if isinstance(piece, str) else found[piece] or "")
            length += len(parts[-1])
            require_room(machine, length)
        position = end
    require_room(machine, length + len(text) - position)
    return "".join(parts) + text[position:]


def _template(replacement: str, groups: int) -> list[str | int]:
    """The replacement as plain texts and the numbers of groups."""
    template: list[str | int] = []
    for index, piece in enumerate(_REFERENCE.split(replacement)):
        if index % 2 == 0 or piece == "$":
            template.append(piece)
        elif int(piece) <= groups:
            template.append(int(piece))
        else:
            raise Failure("argument", f"the pattern has no group {piece}; for a $, write $$")
    return template
