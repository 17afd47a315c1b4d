"""Send an instance a message, or ask it a question."""

import asyncio
import uuid
from collections.abc import Awaitable, Coroutine
from typing import TYPE_CHECKING, Any

from qoqivm import errors
from qoqivm.engine.changes import Interest
from qoqivm.engine.finding import Patience, find
from qoqivm.engine.release import Release, no_such
from qoqivm.engine.views import plain_of
from qoqivm.persist.records import ENDED, Letter, Row, Sender
from qoqivm.persist.store import Posting
from qoqivm.sched.identity import name_problem
from qoqivm.sched.inboxes import REQUEST
from qoqivm.vm.values import Struct

if TYPE_CHECKING:
    from qoqivm.engine.core import Core


def new_name(core: Core) -> str:
    """As uuid7 gives, but by the engine's own clock and randomness. Rising names index faster."""
    moment = core.store.now_ms().to_bytes(6)
    return str(uuid.UUID(bytes=moment + core.environment.random_bytes(10), version=7))


def letter_for(
    core: Core, release: Release, flow: str, inbox: str, message: object, key: str | None
) -> Letter:
    inboxes = release.inboxes[flow]
    if not isinstance(inbox, str) or inbox not in inboxes:
        raise no_such(f"inbox in {flow} named", inbox, list(inboxes))
    if key is not None and (problem := name_problem(key, "a message's key")):
        raise errors.Invalid(problem)
    declared = inboxes[inbox]
    value = release.read(message, declared.message, "message")
    if declared.reply:
        key = key or new_name(core)
        value = Struct(REQUEST, [value, inbox, key])
    return Letter(inbox, declared.capacity, key, release.packed(value, "the message"))


async def release_of(core: Core, row: Row) -> Release:
    release = await core.catalog.release(row.version)
    if release is None:
        raise errors.Conflict(core.catalog.why_missing(row.version))
    return release


async def send(
    core: Core,
    name: str,
    inbox: str,
    message: object,
    key: str | None,
    sender: Sender | None = None,
) -> str:
    while True:
        row = await find(core, name, results=False)
        try:
            letter = letter_for(core, await release_of(core, row), row.flow, inbox, message, key)
        except errors.Invalid, errors.NotFound:
            if await _seen_through(core.versions.move_now(row)):
                continue
            raise
        letter.sender = sender
        sent, _ = await _post(core, row, letter)
        if sent == "full":
            raise errors.InboxFull(f"'{inbox}' of '{name}' is full: it holds {letter.capacity:,}")
        if sent == "ended":
            raise errors.Ended(f"'{name}' has ended, so it takes no more messages")
        if sent != "changed":
            return sent


def _seen_through[T](work: Coroutine[Any, Any, T]) -> Awaitable[T]:
    """It goes on if its caller gives up, or the instance would be left held and not run."""
    task = asyncio.create_task(work)
    # A refusal that nobody is left to hear is no error for the log.
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return asyncio.shield(task)


def _post(core: Core, row: Row, letter: Letter) -> Posting:
    """The instance is run whatever becomes of the sender, who is answered before it is."""

    def posted(posting: Posting) -> None:
        if not (posting.cancelled() or posting.exception()):
            if claim := posting.result()[1]:
                core.take_up(claim)
            core.changes.touched(row.name)

    runs_here = core.room > 0 and row.version not in core.catalog.lacking
    posting = core.store.send(row, letter, runs_here)
    posting.add_done_callback(posted)
    return posting


async def ask(
    core: Core, name: str, inbox: str, question: object, key: str | None, seconds: float | None
) -> Any:
    key, patience = new_name(core) if key is None else key, Patience(core, seconds)
    row = await find(core, name, results=False)
    declared = (await release_of(core, row)).inboxes[row.flow].get(inbox)
    if declared and declared.reply is None:
        raise errors.Invalid(f"'{inbox}' carries messages, not questions: use send")
    poll_s = core.environment.poll_s if core.store.shared else None
    with Interest(core.changes, (name,)) as interest:
        await send(core, name, inbox, question, key)
        while True:
            # The status first: a reply written with the end is then sure to be seen.
            row = await find(core, name, results=False)
            if (reply := await core.store.reply(row.key, inbox, key)) is not None:
                return plain_of(reply)
            if row.status in ENDED:
                raise errors.Ended(f"'{name}' has ended without replying")
            if not await patience.wait(interest, poll_s):
                raise errors.NotSettled(f"'{name}' has not replied yet; ask again with key {key}")
            interest.heard.clear()
