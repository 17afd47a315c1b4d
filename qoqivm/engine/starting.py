"""Start an instance. Its first turn is written with it, so a start costs no write of its own."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import batched
from typing import TYPE_CHECKING, Any

from qoqivm import errors
from qoqivm.engine import messaging
from qoqivm.engine.changes import Interest
from qoqivm.engine.finding import Patience, find, settle
from qoqivm.engine.holder import Holder
from qoqivm.engine.release import Release, no_such
from qoqivm.engine.unborn import Unborn
from qoqivm.engine.views import View, view_of
from qoqivm.persist.records import SETTLED, Birth, Claim, News, Refused, Row, Write
from qoqivm.persist.store import Unavailable
from qoqivm.sched.identity import name_problem
from qoqivm.vm.snapshot import digest, unpack

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

_STARTED_AT_ONCE = 256  # of a batch


async def newest(core: Core, flow: str) -> Release:
    if not isinstance(flow, str):
        raise errors.Invalid("flow: expected the name of a flow")
    if flow not in core.catalog.newest:
        await core.catalog.refresh()
        if flow not in core.catalog.newest:
            raise no_such("flow", flow, list(core.catalog.newest))
    return core.catalog.newest[flow]


def _keys(given: object, what: str, needed: set[str], optional: set[str]) -> None:
    if not isinstance(given, Mapping):
        raise errors.Invalid(f"{what}: expected an object")
    if missing := needed - given.keys():
        raise errors.Invalid(f"{what}: '{min(missing)}' is missing")
    for key in given.keys() - needed - optional:
        raise errors.Invalid(f"{what}: {no_such('field', key, sorted(needed | optional))}")


async def start(
    core: Core,
    flow: str,
    name: str | None,
    plain: object,
    send: Mapping[str, Any] | None,
    seconds: float | None,
) -> View:
    release = (type(flow) is str and core.catalog.newest.get(flow)) or await newest(core, flow)
    name = messaging.new_name(core) if name is None else name
    if problem := name_problem(name, "an instance's name"):
        raise errors.Invalid(problem)
    fields, data, mark = release.read_fields(flow, {} if plain is None else plain)
    birth = Birth(name, flow, release.id, core.environment.random_bytes(16), data, mark)
    if send is not None:
        _keys(send, "send", {"inbox", "message"}, {"key"})
        posting = send["inbox"], send["message"], send.get("key")
        birth.letter = messaging.letter_for(core, release, flow, *posting)
    with Interest(core.changes, (name,)) as interest:
        patience, waits = Patience(core, seconds), seconds is None or seconds > 0
        now_ms = core.store.now_ms()
        new = Row(0, name, flow, release.id, "running", now_ms, now_ms, mark)
        if core.room and release.id not in core.catalog.lacking:
            claim = Claim(new, 0, birth.seed, data, (), (), News(0, now_ms), None, 0, 0)
            unborn = Unborn(birth, fields, interest.alarm, waits)
            core.unborn.add(Holder(core, claim, unborn))
            row = await unborn.named(seconds)
        else:
            row = await _leave_due(core, birth, new)
        created, sent = row is new, "delivered"
        if not created:
            if row.flow != flow:
                raise errors.Conflict(f"the name '{name}' is taken by an instance of {row.flow}")
            if send is not None:
                sent = await messaging.send(core, name, *posting)
            elif row.digest != mark and not await _same_fields(core, row, plain):
                raise errors.Conflict(f"'{name}' was started already, with other fields")
            row = await find(core, name)
        if waits and row.status not in SETTLED:
            row = await settle(core, row, interest, patience)
    view = view_of(row)
    view["created"] = created
    if send is not None:
        view["sent"] = sent
    return view


async def _same_fields(core: Core, row: Row, plain: object) -> bool:
    """Whether this repeats a start with keys in another order, or as an earlier version read it."""
    claim = await core.store.inspect(row.key)
    content = digest(unpack(claim.fields)) if claim and claim.fields else None
    for release in core.catalog.releases.values():
        with suppress(errors.Invalid):
            if row.flow in release.program.flows:
                fields, _, mark = release.read_fields(row.flow, plain or {})
                if mark == row.digest or digest(fields) == content:
                    return True
    return False


async def _leave_due(core: Core, birth: Birth, new: Row) -> Row:
    """For whichever engine next has room for it. Gives the row that has the name."""
    seen = int(birth.letter is not None)
    write = Write(0, 0, seen, "running", release=True, wake_ms=new.created_ms, birth=birth)
    outcome = await core.store.write(write)
    if isinstance(outcome, Refused):
        return outcome.taken[0]
    new.key = outcome.key
    core.stats.started += 1
    core.changes.touched(new.name)
    return new


async def start_many(core: Core, requests: Sequence[Mapping[str, Any]]) -> list[View]:
    async def one(request: Mapping[str, Any]) -> View:
        try:
            _keys(request, "an instance", {"flow"}, {"id", "fields", "send"})
            given = request.get("id"), request.get("fields"), request.get("send")
            return await start(core, request["flow"], *given, 0)
        except (errors.Error, Unavailable) as error:
            kind = error if isinstance(error, errors.Error) else errors.Unavailable
            return {"error": kind.code, "message": str(error), "status": kind.status}

    outcomes: list[View] = []
    for batch in batched(requests, _STARTED_AT_ONCE, strict=False):
        outcomes += await asyncio.gather(*map(one, batch))
    return outcomes
