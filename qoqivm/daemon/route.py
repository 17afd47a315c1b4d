"""One route, and how a request's target becomes its handler's arguments.

A path is matched as it was sent, and each part is decoded only afterwards. So any name fits in
one part: "a/b" as a%2Fb, and "." or ".." as they are.
"""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, get_type_hints
from urllib.parse import parse_qsl, unquote

from qoqivm import errors
from qoqivm.daemon.bodies import Body
from qoqivm.daemon.tokens import Role
from qoqivm.lengths import seconds_in
from qoqivm.persist.records import STATUSES
from qoqivm.vm.json.mismatch import expected, unknown

_LONGEST_S = 366 * 86_400


class Parameter(NamedTuple):
    read: Callable[[str], object]  # raises ValueError
    schema: dict[str, object]
    meaning: str


def _seconds(text: str) -> float:
    return min(seconds_in(text), _LONGEST_S)


def _count(text: str) -> int:
    with suppress(ValueError):
        if 0 < int(text) < 2**31:
            return int(text)
    raise expected("a whole number from 1 up", text)


_TEXT: dict[str, object] = {"type": "string"}
_LENGTH = _TEXT | {"pattern": "^[0-9]+(ms|s|m|h|d)$"}
_COUNT: dict[str, object] = {"type": "integer", "minimum": 1}
PARAMETERS = {
    "id": Parameter(str, _TEXT, "The name of an instance, or of a schedule"),
    "inbox": Parameter(str, _TEXT, "One of the flow's inboxes"),
    "name": Parameter(str, _TEXT, "The name of a token"),
    "version": Parameter(str, _TEXT, "The hash of a version"),
    "wait": Parameter(_seconds, _LENGTH, "How long to wait, such as 30s"),
    "flow": Parameter(str, _TEXT, "Only instances of this flow"),
    "status": Parameter(str, {"enum": list(STATUSES)}, "Only instances with this status"),
    "prefix": Parameter(str, _TEXT, "Only names that begin so"),
    "limit": Parameter(_count, _COUNT, "The size of a page"),
    "after": Parameter(str, _TEXT | {"pattern": "^[0-9]+$"}, "Where the last answer left off"),
    "width": Parameter(_count, _COUNT, "The characters that each value is cut to"),
    "last": Parameter(_seconds, _LENGTH, "How far back to look"),
    "bucket": Parameter(_seconds, _LENGTH, "The length of each bucket"),
}


class Route:
    """`answers` gives the type, or else the media type, of each status. The usual one is first."""

    def __init__(
        self,
        signature: str,
        role: Role,
        handler: Callable[..., Awaitable[Any]],
        answers: Mapping[int, object],
        *refusals: int,
    ) -> None:
        self.method, self.path = signature.split()
        self.role, self.handler, self.answers, self.refusals = role, handler, answers, refusals
        self.status = next(iter(answers))
        self._is_api = self.path.startswith("/api/")
        self.in_path: list[str] = re.findall(r"{(\w+)}", self.path)
        self.pattern = re.compile(re.sub(r"\\{\w+\\}", "([^/]*)", re.escape(self.path)))
        taken = list(inspect.signature(handler).parameters)[1:]
        self.body: type[Body] | None = get_type_hints(handler).get("body")
        self.context = [name for name in taken if name in ("request", "caller")]
        self.parameters = [name for name in taken if name not in ("body", *self.context)]

    def arguments(self, parts: tuple[str, ...], query: str) -> dict[str, object]:
        """A browser cannot send "." or ".." in a path, so the query may stand in for a part "-".

        Outside /api the query is ignored: probes and browsers add parameters of their own.
        """
        texts = {
            name: unquote(part, errors="surrogateescape")
            for name, part in zip(self.in_path, parts, strict=True)
        }
        for name, text in parse_qsl(query, errors="surrogateescape") if self._is_api else ():
            if name in self.in_path and texts[name] != "-":
                raise errors.Invalid(f"{name}: it is given in the path already")
            texts[name] = text
        arguments = {}
        for name, text in texts.items():
            if name not in self.parameters:
                raise errors.Invalid(str(unknown("parameter", name, self.parameters)))
            try:
                arguments[name] = PARAMETERS[name].read(text)
            except ValueError as error:
                raise errors.Invalid(f"{name}: {error}") from None
        return arguments
