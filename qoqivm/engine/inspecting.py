"""An instance in full, and its history, for the person on call. Reads, and runs nothing."""

import asyncio
import shlex
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from qoqivm import errors
from qoqivm.engine.failures import tasks_at_stop
from qoqivm.engine.finding import find
from qoqivm.engine.release import Release
from qoqivm.engine.retries import answer_of, problem_of
from qoqivm.engine.views import View, plain_of, view_of
from qoqivm.persist.records import ENDED, Claim, Message, StepRow, StepState
from qoqivm.sched.identity import step_key
from qoqivm.sched.instance import Instance
from qoqivm.sched.journal import entries_from_bytes
from qoqivm.sched.portrait import SHOWN_ITEMS, shown, tasks_of
from qoqivm.sched.watches import Instances
from qoqivm.vm.snapshot import SnapshotError, unpack

if TYPE_CHECKING:
    from qoqivm.engine.core import Core


_LONG_BYTES = 100_000
_STATES = {
    StepState.OPEN: "running",
    StepState.LATER: "later",
    StepState.ANSWERED: "answered",
    StepState.STUCK: "stuck",
}


async def _decoded[T](stored: Iterable[bytes | None], decode: Callable[[], T]) -> T:
    """In a thread if it is long, so that looking at one instance does not hold up the others."""
    long = sum(len(data) for data in stored if data) > _LONG_BYTES
    return await asyncio.to_thread(decode) if long else decode()


async def _claim(core: Core, name: str) -> Claim:
    claim = await core.store.inspect((await find(core, name, results=False)).key)
    if claim is None:
        raise errors.NotFound(f"there is no instance named {name!r}")
    return claim


async def show(core: Core, name: str, width: int) -> View:
    claim = await _claim(core, name)
    row, store = claim.row, core.store
    release = await core.catalog.release(row.version)
    view = await _decoded([row.result], lambda: view_of(row))
    view["fields"] = await _decoded([claim.fields], lambda: _fields(claim, release))
    view |= {"tasks": [], "undos": [], "blockedBy": []}
    view["omitted"] = {"steps": max(len(claim.steps) - SHOWN_ITEMS, 0)}
    instance = None
    try:
        if release:
            instance = await _decoded(
                [claim.fields, *claim.parts], lambda: _revived(claim, release)
            )
    except SnapshotError as error:
        view["unreadable"] = str(error)
    if release is None and row.status not in ENDED:
        view["unreadable"] = core.catalog.why_missing(row.version)
    if instance:
        view["tasks"] = tasks_of(instance.scheduler, width)
        undos = instance.undos[: -SHOWN_ITEMS - 1 : -1]
        view["undos"] = [f"{step}({shown(argument, width)})" for step, argument in undos]
        view["omitted"]["tasks"] = max(len(instance.scheduler.tasks) - SHOWN_ITEMS, 0)
        view["omitted"]["undos"] = len(instance.undos) - len(undos)
        view["blockedBy"] = await _stopped_among_awaited(core, instance)
    if row.status == "stopped" and row.stop:
        view["tasks"] = tasks_at_stop(row.stop) or view["tasks"]
    needy_first = sorted(claim.steps, key=lambda step: (step.state != StepState.STUCK, step.number))
    view["steps"] = [_step(step, claim, instance, width) for step in needy_first[:SHOWN_ITEMS]]
    if release:
        _tell_of_outages(core, release, view["steps"])
    unread = await store.messages(row.key, None, 0, SHOWN_ITEMS)
    view["messages"] = await _decoded(
        [message.body for message in unread],
        lambda: [_message(message, release, row.flow) for message in unread],
    )
    children = await store.instances(parent=row.key, limit=SHOWN_ITEMS)
    view["children"] = [view_of(child) for child in children]
    if instance and instance.undoing:
        view["blockedBy"] = [child for child in view["children"] if child["status"] == "stopped"]
    if claim.news.cancel and row.status not in ENDED:
        view["cancelling"] = claim.news.cancel.reason
    view |= core.versions.outlook(row)
    view["next"] = _next_commands(view, instance)
    return view


def _fields(claim: Claim, release: Release | None) -> Any:
    fields = plain_of(claim.fields) if claim.fields else {}
    inboxes = release.inboxes[claim.row.flow] if release else {}
    if not isinstance(fields, dict):
        return fields
    return {name: value for name, value in fields.items() if name not in inboxes}


def _revived(claim: Claim, release: Release) -> Instance | None:
    if claim.row.status in ENDED:
        return None
    instance = release.instance_of(claim)
    answered = (step for step in claim.steps if step.state == StepState.ANSWERED)
    for step in sorted(answered, key=lambda step: step.due_ms):  # their undos count already
        instance.answer(instance.scheduler.calls[step.number], step.due_ms, *answer_of(step))
    return instance


async def _stopped_among_awaited(core: Core, instance: Instance) -> list[View]:
    cases = (case for task in instance.scheduler.tasks.values() for case in task.cases or ())
    names = [name for case in cases if isinstance(case, Instances) for name in case.names]
    rows = await core.store.find(names, results=False) if names else {}
    stopped = [name for name, row in rows.items() if row.status == "stopped"][:SHOWN_ITEMS]
    return [view_of(row) for row in (await core.store.find(stopped)).values()] if stopped else []


def _step(row: StepRow, claim: Claim, instance: Instance | None, width: int) -> View:
    call = instance and instance.scheduler.calls.get(row.number)
    state = _STATES.get(StepState(row.state)) or ("retrying" if row.attempt else "held")
    view = {
        "key": step_key(claim.seed, row.number),
        "name": row.name,
        "task": call.task.id if call and call.task else None,
        "arguments": [shown(argument, width) for argument in call.arguments] if call else [],
        "attempt": row.attempt,
        "state": state,
        "dueAt": row.due_ms,
    }
    problem = problem_of(row)
    said = {"problem": problem.message, "details": problem.details}
    return view | {name: text for name, text in said.items() if text}


def _tell_of_outages(core: Core, release: Release, steps: list[View]) -> None:
    for step in steps:
        queue = release.program.steps[step["name"]].queue
        if queue and step["state"] == "held":
            depot = core.queues.get(queue)
            if trouble := depot and depot.trouble(step["name"]):
                step["problem"] = f"queue '{queue}' is down: {trouble}"


def _message(message: Message, release: Release | None, flow: str) -> View:
    plain = plain_of(message.body)
    inbox = release and release.inboxes[flow].get(message.inbox)
    if inbox and inbox.reply and isinstance(plain, dict):
        plain = plain["value"]
    return {"inbox": message.inbox, "key": message.key, "at": message.at_ms, "message": plain}


def _next_commands(view: View, instance: Instance | None) -> list[View]:
    def command(verb: str, name: str, rest: str, does: str) -> View:
        words = ["qoqivm", verb, *(["--"] if name.startswith("-") else []), shlex.quote(name)]
        return {"command": " ".join([*words, rest]).rstrip(), "does": does}

    name = view["id"]
    commands = [
        command("show", other["id"], "", "see why the instance that it waits for has stopped")
        for other in view["blockedBy"][:3]
    ]
    if view["status"] == "stopped":
        commands.append(command("resume", name, "", "try again, on the newest code that fits"))
        for step in [step for step in view["steps"] if step["state"] == "stuck"][:3]:
            does = f"give the result of '{step['name']}' by hand, and go on"
            commands.append(command("answer", name, f"{step['key']} VALUE", does))
        commands.append(command("cancel", name, "", "run its undos, and end it"))
        commands.append(command("end", name, "", "close it as it is, undoing nothing"))
    elif instance:
        for inbox, mailbox in instance.mailboxes.items():
            if mailbox.line in instance.scheduler.lines:
                commands.append(command("send", name, f"{inbox} MESSAGE", "give what it waits for"))
    return commands


async def history(core: Core, name: str, after: int) -> list[View]:
    """Numbered from 1. The start and the end are told by the instance's row."""
    row = await find(core, name)
    entries = [(1, row.created_ms, "started", f"{row.flow} was started")]
    count = 0
    for count, chunk in await core.store.history(row.key):
        noted = entries_from_bytes(chunk) if count + 1 > after else []
        first = count + 2 - len(noted)
        entries += [(n, at, kind, text) for n, (at, kind, text) in enumerate(noted, first)]
    if row.status in ENDED:
        outcome = row.cancelled
        if outcome is None and (result := row.result) is not None:
            outcome = await _decoded([result], lambda: shown(unpack(result), SHOWN_ITEMS))
        text = f"{row.status}: {outcome}"
        entries.append((count + 2, row.updated_ms, "ended", text))
    kept = entries[-core.limits.history_entries :]
    return [dict(zip(("n", "at", "kind", "text"), e, strict=True)) for e in kept if e[0] > after]
