"""One exchange with the daemon, without the I/O: what to send, when to try again, what it means.

A script yields a Request and is sent its Response or Lost, or yields seconds to sleep.
"""

import math
import os
import time
from collections.abc import Generator
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

import msgspec

from qoqivm import errors
from qoqivm.client.link import Link, Target
from qoqivm.lengths import Length, seconds_of
lazy from qoqivm.vm.json import dumps
lazy from qoqivm.vm.json.classes import with_classes

CONNECT_S = 5.0
ROUND_S = 25.0  # of a long wait: shorter than a proxy lets a request be silent

_ANSWER_S = 60.0  # beyond what the request asks the daemon to wait
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1.0
_AWAY = (502, 503, 504)
_ERRORS = {
    kind.code: kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.Error) and "status" in vars(kind)
} | {errors.Ended.code: errors.Ended}


class Request(NamedTuple):
    target: Target
    method: str
    path: str  # encoded already, with its query
    headers: dict[str, str]
    body: bytes | None
    timeout_s: float


class Response(NamedTuple):
    status: int
    body: bytes
    repeated: bool = False  # an earlier try may have taken effect

    def json(self) -> Any:
        try:
            return msgspec.json.decode(self.body)
        except msgspec.DecodeError, RecursionError:
            raise _stranger(self) from None


class Lost(NamedTuple):
    reason: str
    sent: bool  # so it may have taken effect

    @staticmethod
    def by(error: BaseException, *, sent: bool) -> Lost:
        # Not the error's own text: a library may quote the request in it, token and all.
        cause = getattr(error, "os_error", error)
        said = cause.strerror if isinstance(cause, OSError) else None
        return Lost(said or type(error).__name__, sent)


type Script[R] = Generator[Request | float, Any, R]


class Wait:
    """A caller's time limit, spent in rounds."""

    def __init__(self, length: Length | None) -> None:
        seconds = seconds_of(length)
        self.until_s = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def left_s(self) -> float:
        return max(self.until_s - time.monotonic(), 0)

    @property
    def round_s(self) -> float:
        return min(self.left_s, ROUND_S)


def at(template: str, *names: str) -> str:
    """A path with each name in a part of its own, and no ".." that a proxy could resolve."""
    if not all(isinstance(name, str) for name in names):
        raise errors.Invalid("a name must be a text")
    parts = (quote(name, safe="", errors="surrogatepass") for name in names)
    return template.format(*(part if part.strip(".") else "%2E" * len(part) for part in parts))


def exchange(
    link: Link,
    method: str,
    path: str,
    body: object = None,
    *,
    wait: Wait | None = None,
    repeatable: bool = True,
    **query: object,
) -> Script[Response]:
    """The daemon's answer, whatever it says. Raises Unavailable once it is not worth retrying."""
    data = None if body is None else _encoded(body)
    give_up_s, pause_s, repeated = None, _FIRST_PAUSE_S, False
    while True:
        round_s = wait.round_s if wait else 0
        if wait:
            query["wait"] = f"{math.ceil(round_s * 1000)}ms"
        try:
            target = link.target()
        except errors.Unavailable as error:
            problem = str(error)
        else:
            where, headers = _address(target, path, query), _headers(target)
            timeout_s = round_s + _ANSWER_S
            outcome = yield Request(target, method, where, headers, data, timeout_s)
            sent = isinstance(outcome, Response) or outcome.sent
            link.reached |= sent
            if isinstance(outcome, Response) and outcome.status not in _AWAY:
                return Response(outcome.status, outcome.body, repeated)
            problem = _problem(target, outcome)
            if sent and not repeatable and not _is_ours(outcome):
                raise errors.Unavailable(f"{problem}; the request may or may not have taken effect")
            repeated |= sent
        if give_up_s is None:
            patient = link.reached or link.waits_for_first_contact
            limit_s = wait.until_s if wait and math.isfinite(wait.until_s) else 0
            give_up_s = max(time.monotonic() + link.retry_s, limit_s) if patient else 0
        if (left_s := give_up_s - time.monotonic()) <= 0:
            raise errors.Unavailable(problem)
        yield min(pause_s * (1 + os.urandom(1)[0] / 255), left_s)
        pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        link.look_again()


def accepted(response: Response) -> Any:
    """The body of an answer that is no refusal."""
    body = response.json()
    if response.status < 300 and isinstance(body, dict) and "error" not in body:
        return body
    raise refusal(response)


def refusal(response: Response) -> errors.Error:
    body = response.json()
    if not (isinstance(body, dict) and {"error", "message"} <= body.keys()):
        return _stranger(response)
    return _ERRORS.get(str(body["error"]), errors.Error)(body["message"])


def _stranger(response: Response) -> errors.Error:
    return errors.Error(f"the answer (HTTP {response.status}) is not a qoqivm daemon's")


def _is_ours(outcome: Response | Lost) -> bool:
    return isinstance(outcome, Response) and outcome.body.startswith(b'{"error":"unavailable"')


def _problem(target: Target, outcome: Response | Lost) -> str:
    if isinstance(outcome, Response):
        away = f"the daemon behind {target.url} is away (HTTP {outcome.status})"
        return str(refusal(outcome)) if _is_ours(outcome) else away
    if outcome.sent:
        return f"the daemon at {target.url} did not answer ({outcome.reason})"
    advice = "start one with `qoqivm serve`, or check the URL"
    return f"no daemon answers at {target.url} ({outcome.reason}): {advice}"


def _address(target: Target, path: str, query: dict[str, object]) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return target.prefix + path + (f"?{urlencode(given, errors='surrogatepass')}" if given else "")


def _headers(target: Target) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    return headers | {"Authorization": f"Bearer {target.token}"} if target.token else headers


def _encoded(body: object) -> bytes:
    try:
        return dumps(with_classes(body) if isinstance(body, dict) else body)
    except UnicodeEncodeError:
        raise errors.Invalid("a name or text is not valid Unicode") from None
