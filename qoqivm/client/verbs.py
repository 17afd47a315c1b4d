"""Each verb as a script of requests, with the signature and the errors of the engine's own.

Invariant: a start always has a name and a message a key before the first try, so a retry after a
lost answer does nothing twice. A verb that cannot be made so is not retried once it may have left.
"""

from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any
lazy from uuid import uuid7

from qoqivm import errors
from qoqivm.client.exchange import Response, Script, Wait, accepted, at, exchange, refusal
from qoqivm.client.link import Link
from qoqivm.client.values import compile_error, instance_of, with_outcomes, written, written_start
from qoqivm.lengths import Length
lazy from qoqivm.sources import read_sources
lazy from qoqivm.vm.bytecode import BytecodeError, load
lazy from qoqivm.vm.program import Program

View = dict[str, Any]

_ALIVE = ("running", "waiting")
_BATCH = 1_000  # instances in one request


def _call(link: Link, method: str, path: str, body: object = None, **options: Any) -> Script[View]:
    answer: View = accepted((yield from exchange(link, method, path, body, **options)))
    return answer


def _list(link: Link, path: str, **query: object) -> Script[Any]:
    """What a route keeps under its own last word."""
    return (yield from _call(link, "GET", path, **query))[path.rpartition("/")[2]]


def _poll(link: Link, method: str, path: str, body: object, wait: Wait) -> Script[View]:
    while True:
        response = yield from exchange(link, method, path, body, wait=wait)
        if response.status != 202 or not wait.round_s:
            answer: View = accepted(response)
            return answer


def _unique() -> str:
    return str(uuid7())


# Programs.


def deploy(link: Link, /, path: str | Path, *, dry: bool = False) -> Script[View]:
    """Says how many instances move to it, and why the others stay. Raises CompileError."""
    return (yield from deploy_sources(link, *read_sources(path), dry))


def deploy_sources(
    link: Link, /, entry: str, sources: Mapping[str, str], dry: bool = False
) -> Script[View]:
    """As `deploy`, given each file's text by its path from the entry file's folder."""
    body = {"entry": entry, "sources": dict(sources), "dry": dry}
    response = yield from exchange(link, "POST", "/api/deploy", body)
    if response.status == 422:
        raise compile_error(response.json()["diagnostics"], sources)
    report: View = accepted(response)
    return report


def versions(link: Link, /) -> Script[list[View]]:
    """Newest first."""
    return _list(link, "/api/versions")


def program(link: Link, /, version: str) -> Script[Program]:
    response = yield from exchange(link, "GET", at("/api/versions/{}/bytecode", version))
    if response.status != 200:
        raise refusal(response)
    try:
        return load(response.body)
    except BytecodeError as error:
        raise errors.Error(f"version {version} cannot be read here: {error}") from None


def flows(link: Link, /) -> Script[list[View]]:
    """Those that can be started, each with JSON Schemas of what it takes and gives."""
    return _list(link, "/api/flows")


# Instances.


def start(
    link: Link,
    /,
    flow: str,
    id: str | None = None,
    fields: object = None,
    *,
    send: Mapping[str, Any] | None = None,
    wait: Length | None = 0,
) -> Script[View]:
    """Safe to repeat: the same flow, name and fields give the same instance."""
    given, patience = {"flow": flow, "id": id, "fields": fields, "send": send}, Wait(wait)
    body = _repeatable(given)
    response = yield from exchange(link, "POST", "/api/instances", body, wait=patience)
    started = instance_of(accepted(response)) | _own_doing(given, response)
    if started["status"] not in _ALIVE or not patience.round_s:
        return started
    later = yield from get(link, started["id"], wait=patience.left_s)
    return later | {key: started[key] for key in ("created", "sent") if key in started}


def start_many(link: Link, /, instances: Sequence[Mapping[str, Any]]) -> Script[list[View]]:
    """One outcome for each: the instance, or {"error", "message", "status"}."""
    outcomes: dict[int, View] = {}
    bodies: dict[int, object] = {}
    for index, given in enumerate(instances):
        try:
            bodies[index] = _repeatable(given) if isinstance(given, Mapping) else None
        except errors.Invalid as error:
            outcomes[index] = _failed(error)
    batches = list(batched(bodies, _BATCH, strict=False))
    while batches:
        batch = batches.pop(0)
        body = {"instances": [bodies[index] for index in batch]}
        response = yield from exchange(link, "POST", "/api/instances/batch", body)
        if response.status == errors.TooLarge.status:
            if half := len(batch) // 2:
                batches[:0] = batch[:half], batch[half:]
            else:
                outcomes[batch[0]] = _failed(refusal(response))
            continue
        for index, outcome in zip(batch, accepted(response)["instances"], strict=True):
            own = {} if "error" in outcome else _own_doing(instances[index], response)
            outcomes[index] = instance_of(outcome) | own
    return [outcomes[index] for index in range(len(instances))]


def _failed(error: errors.Error) -> View:
    return {"error": error.code, "message": str(error), "status": error.status}


def _repeatable(given: Mapping[str, Any]) -> View:
    body = written_start(given)
    if body.get("id") is None:
        body["id"] = _unique()
    if isinstance(send := body.get("send"), dict) and send.get("key") is None:
        send["key"] = _unique()
    return body


def _own_doing(given: Mapping[str, Any], response: Response) -> View:
    """A name or key that was made up here can only have been used by an earlier try."""
    if not response.repeated:
        return {}
    send = given.get("send")
    created: View = {"created": True} if given.get("id") is None else {}
    return created | ({"sent": "delivered"} if send and send.get("key") is None else {})


def send(
    link: Link, /, id: str, inbox: str, message: object, *, key: str | None = None
) -> Script[str]:
    """Gives "delivered", or "already" for a key that was used before."""
    path = at("/api/instances/{}/inboxes/{}", id, inbox)
    answer = yield from _call(link, "POST", path, _letter(message, key))
    return "delivered" if key is None else str(answer["sent"])


def ask(
    link: Link,
    /,
    id: str,
    inbox: str,
    message: object,
    *,
    key: str | None = None,
    timeout: Length | None = None,
) -> Script[Any]:
    """The flow's reply. A repeated key gets the same reply."""
    path = at("/api/instances/{}/inboxes/{}/ask", id, inbox)
    answer = yield from _poll(link, "POST", path, _letter(message, key), Wait(timeout))
    return with_outcomes(answer["reply"])


def _letter(message: object, key: str | None) -> View:
    return {"message": written(message, "message"), "key": _unique() if key is None else key}


def get(link: Link, /, id: str, *, wait: Length | None = 0) -> Script[View]:
    """The instance as soon as it has settled, or as it stands after `wait`."""
    path = at("/api/instances/{}/result", id)
    return instance_of((yield from _poll(link, "GET", path, None, Wait(wait))))


def result(link: Link, /, id: str, *, timeout: Length | None = None) -> Script[Any]:
    """What `run` returned, an Err included. Raises NotSettled, Cancelled or Stopped."""
    return errors.result_of((yield from get(link, id, wait=timeout)))


def select(link: Link, /, ids: Sequence[str], *, timeout: Length | None = None) -> Script[str]:
    """The name of the first to settle."""
    body = {"ids": written(ids, "ids")}
    return str((yield from _poll(link, "POST", "/api/select", body, Wait(timeout)))["id"])


def join(link: Link, /, ids: Sequence[str], *, timeout: Length | None = None) -> Script[None]:
    """Returns once all have settled."""
    yield from _poll(link, "POST", "/api/join", {"ids": written(ids, "ids")}, Wait(timeout))


def ls(
    link: Link,
    /,
    *,
    flow: str | None = None,
    status: str | None = None,
    prefix: str | None = None,
    limit: int = 100,
    after: str | None = None,
) -> Script[View]:
    """Newest first. Pass "next" as `after` for the following page."""
    filters = {"flow": flow, "status": status, "prefix": prefix, "limit": limit, "after": after}
    return _call(link, "GET", "/api/instances", **filters)


def counts(link: Link, /) -> Script[dict[str, dict[str, int]]]:
    """By flow, then by status."""
    return _list(link, "/api/counts")


def show(link: Link, /, id: str, *, width: int = 200) -> Script[View]:
    """The instance with its tasks, steps and unread messages. Values are cut to `width`."""
    return instance_of((yield from _call(link, "GET", at("/api/instances/{}", id), width=width)))


def history(link: Link, /, id: str, *, after: int = 0) -> Script[list[View]]:
    return _list(link, at("/api/instances/{}/history", id), after=after)


# By hand. Each gives the instance as it then stands.


def cancel(link: Link, /, id: str, reason: str = "cancelled", *, now: bool = False) -> Script[View]:
    """Undo it and end it. With `now`, even if the flow listens for its cancellation."""
    return _by_hand(link, id, "cancel", {"reason": reason, "now": now})


def resume(link: Link, /, id: str) -> Script[View]:
    """Run again the turn at which it stopped."""
    return _by_hand(link, id, "resume", None)


def answer(link: Link, /, id: str, key: str, value: object) -> Script[View]:
    """Supply a step's result. If the instance had stopped on that step, it goes on."""
    return _by_hand(link, id, "answer", {"key": key, "value": written(value, "value")})


def end(link: Link, /, id: str, reason: str = "ended by hand") -> Script[View]:
    """Close it as it is, undoing nothing."""
    return _by_hand(link, id, "end", {"reason": reason})


def _by_hand(link: Link, id: str, verb: str, body: View | None) -> Script[View]:
    path = at("/api/instances/{}/{}", id, verb)
    return instance_of((yield from _call(link, "POST", path, body, repeatable=False)))


def answer_attempt(
    link: Link, /, key: str, attempt: int, token: str, value: object
) -> Script[None]:
    """An application's later answer. Raises Forbidden, TooLate or WrongAnswer."""
    body = {"key": key, "attempt": attempt, "token": token, "value": written(value, "value")}
    response = yield from exchange(link, "POST", "/api/attempts", body)
    if response.repeated and response.status == errors.TooLate.status:
        # TooLate would have the caller undo work whose answer the flow may well have taken.
        raise errors.Unavailable("the attempt is closed, perhaps by an earlier try of this answer")
    accepted(response)


# Schedules.


def add_schedule(
    link: Link,
    /,
    id: str,
    flow: str,
    *,
    cron: str,
    zone: str = "UTC",
    fields: object = None,
    overlap: bool = False,
    catch_up: bool = False,
) -> Script[View]:
    """Add it, or replace the one of that id."""
    body = {"id": id, "flow": flow, "cron": cron, "zone": zone, "fields": written(fields, "")}
    return _call(link, "POST", "/api/schedules", body | {"overlap": overlap, "catchUp": catch_up})


def schedules(link: Link, /) -> Script[list[View]]:
    return _list(link, "/api/schedules")


def pause_schedule(link: Link, /, id: str) -> Script[View]:
    return _call(link, "POST", at("/api/schedules/{}/pause", id))


def resume_schedule(link: Link, /, id: str) -> Script[View]:
    return _call(link, "POST", at("/api/schedules/{}/resume", id))


def remove_schedule(link: Link, /, id: str) -> Script[None]:
    yield from _call(link, "DELETE", at("/api/schedules/{}", id), repeatable=False)


# The daemon's own, which an embedded engine has no use for.


def add_token(link: Link, /, name: str, role: str) -> Script[View]:
    """Its "token" is shown this once."""
    return _call(link, "POST", "/api/tokens", {"name": name, "role": role}, repeatable=False)


def tokens(link: Link, /) -> Script[list[View]]:
    return _list(link, "/api/tokens")


def remove_token(link: Link, /, name: str) -> Script[None]:
    yield from _call(link, "DELETE", at("/api/tokens/{}", name), repeatable=False)


def console_link(link: Link, /) -> Script[str]:
    """An address that signs one browser in to the console, once, within ten minutes."""
    made = yield from _call(link, "POST", "/api/links")
    return f"{link.target().url}{made['path']}"


def whoami(link: Link, /) -> Script[View]:
    """The name and role of this client's token."""
    return _call(link, "GET", "/api/whoami")


def health(link: Link, /) -> Script[View]:
    """Of the queues, and of every daemon of the store."""
    return _call(link, "GET", "/api/health")
