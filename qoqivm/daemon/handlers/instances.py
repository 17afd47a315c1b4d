"""The routes of instances: start them, talk to them, read them, and step in by hand."""

import uuid

from msgspec.structs import asdict

from qoqivm import errors
from qoqivm.daemon import bodies
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.handlers import Answer
from qoqivm.engine.views import View
from qoqivm.persist.records import SETTLED


async def start(daemon: Daemon, body: bodies.Start, wait: float = 0) -> Answer:
    """Start an instance. Safe to repeat under one name."""
    send = asdict(body.send) if body.send else None
    instance = await daemon.engine.start(body.flow, body.id, body.fields, send=send, wait=wait)
    return 201 if instance["created"] else 200, instance


async def start_many(daemon: Daemon, body: bodies.Batch) -> View:
    """Start many. Each outcome is the instance, or an error with its `status`."""
    if (count := len(body.instances)) > (limit := daemon.engine.core.limits.names):
        raise errors.TooLarge(f"{count:,} instances is over the limit of {limit:,} in one batch")
    return {"instances": await daemon.engine.start_many(body.instances)}


async def ls(
    daemon: Daemon,
    flow: str | None = None,
    status: str | None = None,
    prefix: str | None = None,
    limit: int = 100,
    after: str | None = None,
) -> View:
    """List instances, newest first."""
    return await daemon.engine.ls(flow=flow, status=status, prefix=prefix, limit=limit, after=after)


async def show(daemon: Daemon, id: str, width: int = 200) -> View:
    """An instance with its tasks, steps and unread messages."""
    return await daemon.engine.show(id, width=width)


async def history(daemon: Daemon, id: str, after: str = "0") -> View:
    """An instance's steps, waits, messages and output, oldest first."""
    if not (after.isascii() and after.isdecimal() and len(after) < 19):
        raise errors.Invalid('after: expected the "n" of an earlier entry')
    return {"history": await daemon.engine.history(id, after=int(after))}


async def result(daemon: Daemon, id: str, wait: float = 0) -> Answer:
    """An instance, as soon as it has settled."""
    instance = await daemon.engine.get(id, wait=wait)
    return 200 if instance["status"] in SETTLED else 202, instance


async def send(daemon: Daemon, id: str, inbox: str, body: bodies.Message) -> View:
    """Send a message. Safe to repeat under one key."""
    return {"sent": await daemon.engine.send(id, inbox, body.message, key=body.key)}


async def ask(
    daemon: Daemon, id: str, inbox: str, body: bodies.Message, wait: float = 30
) -> Answer:
    """Ask a question and wait for the reply. The same key gets the same reply."""
    key = str(uuid.uuid4()) if body.key is None else body.key
    try:
        reply = await daemon.engine.ask(id, inbox, body.message, key=key, timeout=wait)
    except errors.NotSettled as error:
        return error.status, {"error": error.code, "message": str(error), "key": key}
    return 200, {"reply": reply}


async def select(daemon: Daemon, body: bodies.Names, wait: float = 0) -> View:
    """The name of the first of these to settle."""
    return {"id": await daemon.engine.select(body.ids, timeout=wait)}


async def join(daemon: Daemon, body: bodies.Names, wait: float = 0) -> View:
    """Wait until all of these have settled."""
    await daemon.engine.join(body.ids, timeout=wait)
    return {}


async def cancel(daemon: Daemon, id: str, body: bodies.Cancel) -> View:
    """Undo an instance and end it."""
    return await daemon.engine.cancel(id, *_given(body.reason), now=body.now)


async def resume(daemon: Daemon, id: str) -> View:
    """Run again the turn at which an instance stopped."""
    return await daemon.engine.resume(id)


async def answer(daemon: Daemon, id: str, body: bodies.Answer) -> View:
    """Supply a step's result by hand."""
    return await daemon.engine.answer(id, body.key, body.value)


async def end(daemon: Daemon, id: str, body: bodies.End) -> View:
    """Close an instance as it is, undoing nothing."""
    return await daemon.engine.end(id, *_given(body.reason))


async def answer_attempt(daemon: Daemon, body: bodies.LaterAnswer) -> View:
    """An application's later answer, which carries its attempt's own token."""
    await daemon.engine.answer_attempt(body.key, body.attempt, body.token, body.value)
    return {}


def _given(reason: str | None) -> list[str]:
    return [] if reason is None else [reason]
