"""A step over HTTP: its request, its signature, and what each answer means. See spec/steps.md."""

import base64
import hmac
import time
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from msgspec.structs import asdict, replace

from qoqivm import errors
from qoqivm.queues.contract import (
    APPLICATION_MISTAKE,
    Again,
    Answered,
    Broken,
    Later,
    NotSent,
    Outcome,
    Request,
    Unanswered,
)
from qoqivm.texts import encodable
from qoqivm.vm.json import Mismatch, from_python, parse, to_plain
from qoqivm.vm.json.classes import restore_classes, with_classes
from qoqivm.vm.limits import JSON_DEPTH
from qoqivm.vm.values import Value

_TOLERANCE_S = 300  # of a signature's time, either way
_SHORTEST_KEY_BYTES = 16
_WRONG_ADDRESS = {301, 302, 307, 308, 404, 405}
_RETRY_AFTER_MS = 1_000
_REASON_CHARACTERS = 1_000  # of why a step is down, which is logged


def key_of(secret: str) -> bytes:
    """Its errors never show the secret."""
    text = str(secret).strip().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_KEY_BYTES:
        how = 'make one with: echo "whsec_$(openssl rand -base64 32)"'
        raise errors.Invalid(f"a secret must be whsec_ and 16 or more bytes in base64; {how}")
    return key


def _signature(key: bytes, id: str, timestamp: str, body: bytes) -> str:
    signed = f"{id}.{timestamp}.".encode() + body
    return "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()


def signed_headers(key: bytes, id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    return {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": _signature(key, id, timestamp, body),
    }


def is_genuine(key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    timestamp = headers.get("webhook-timestamp", "")
    if not (timestamp.isascii() and timestamp.isdecimal() and len(timestamp) < 16):
        return False
    expected = _signature(key, headers.get("webhook-id", ""), timestamp, body).encode()
    offered = headers.get("webhook-signature", "").encode().split()
    fresh = abs(time.time() - int(timestamp)) <= _TOLERANCE_S
    return fresh and any(hmac.compare_digest(expected, each) for each in offered)


def named_arguments(request: Request, form: Callable[[Value], Any]) -> dict[str, Any]:
    named, values = {}, iter(request.arguments)
    for parameter in request.step.parameters:
        named[parameter.name] = form(next(values))
    return named


def body_of(request: Request) -> dict[str, Any]:
    """Raises Mismatch for arguments that JSON cannot hold."""
    current = request.current
    return {
        "step": current.name,
        "args": named_arguments(request, to_plain),
        "key": current.key,
        "attempt": current.attempt,
        "instance": current.instance,
        "version": current.version,
        "deadline": current.deadline,
        "token": current.token,
    }


def checked(request: Request, plain: object) -> Outcome:
    try:
        return Answered(request.read(plain))
    except errors.Invalid as error:
        return _unusable(f"does not fit the declared type: {error}")


def _unusable(why: str) -> Broken:
    return Broken(APPLICATION_MISTAKE, f"its answer {why}", ran=True)


def outcome_of(request: Request, status: int, body: bytes) -> Outcome:
    if status == 202:
        return Later()
    try:
        reply = restore_classes(parse(body, JSON_DEPTH + 1))
    except Mismatch as error:
        if status == 200:
            return _unusable(f"cannot be read: {error}")
        reply = None
    match status, reply:
        case 200, _:
            return _answer_of(request, reply)
        case 401, {"error": "signature"}:
            return NotSent("the application refused our signature: is its secret the same?")
        case 404, {"error": "step"}:
            why = reply.get("message") or f"the application does not know '{request.step.name}'"
            return NotSent(str(why)[:_REASON_CHARACTERS], only_this_step=True)
        case _, {"error": "handler", "message": str(message)}:
            return Unanswered(message, str(reply.get("details", "")))
    hint = ": is the queue's url exactly right?" if status in _WRONG_ADDRESS else ""
    return Unanswered(f"the application answered with status {status}{hint}")


def _answer_of(request: Request, reply: object) -> Outcome:
    """Some encoders write all three fields, so a null value must not hide a failure."""
    match reply:
        case {"failed": why} if why:
            return Broken(APPLICATION_MISTAKE, str(why))
        case {"retry": dict(retry)}:
            after = _RETRY_AFTER_MS if retry.get("after") is None else retry["after"]
            if type(after) not in (int, float, Decimal):
                return _unusable('has a "retry" whose "after" is not a number of milliseconds')
            return Again(str(retry.get("reason") or "asked to be run again"), round(after))
        case {"retry": retry} if retry:
            return _unusable('has a "retry" that is not an object')
        case {"value": value}:
            return checked(request, value)
    return _unusable('has no "value", "retry" or "failed"')


def without_token(outcome: Outcome, request: Request) -> Outcome:
    """An application that quotes its request must not get the token into the store."""
    if type(outcome) is Answered:
        return outcome
    token = request.current.token
    texts = {name: text for name, text in asdict(outcome).items() if type(text) is str}
    return replace(outcome, **{n: text.replace(token, "(token)") for n, text in texts.items()})


def reply_of(outcome: Outcome) -> tuple[int, object]:
    """The application's side: the status and the body for a handler's outcome."""
    match outcome:
        case Answered(value):
            try:
                return 200, with_classes({"value": from_python(value, stand_ins=True)})
            except Mismatch as error:
                return 200, {"failed": f"the handler's result has no JSON form: {error}"}
        case Again(reason, after_ms):
            return 200, {"retry": {"reason": encodable(reason), "after": after_ms}}
        case Broken(_, message):
            return 200, {"failed": encodable(message)}
        case Unanswered(reason, details):
            return 500, {
                "error": "handler",
                "message": encodable(reason),
                "details": encodable(details),
            }
        case NotSent(reason):
            return 404, {"error": "step", "message": encodable(reason)}
        case Later():
            return 202, {}
