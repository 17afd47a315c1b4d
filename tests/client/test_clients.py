"""The engine and both clients do the same, so each test here runs through all three."""

import asyncio
import inspect
import json
import math
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum, auto

import pytest

import qoqivm
from qoqivm import errors
from tests.daemon.rig import AWKWARD_NAMES, DESK, EXACT
from tests.support.daemon import environment


class Threaded:
    def __init__(self, client):
        self._client = client

    def __getattr__(self, verb):
        return lambda *args, **options: asyncio.to_thread(
            getattr(self._client, verb), *args, **options
        )


@pytest.fixture(params=["Engine", "Client", "AsyncClient"])
def opened(request, desk):
    @asynccontextmanager
    async def open_one():
        if request.param == "Engine":
            async with qoqivm.Engine(":memory:") as engine:
                await engine.deploy(DESK)
                yield engine
        elif request.param == "Client":
            with desk.client() as client:
                yield Threaded(client)
        else:
            async with qoqivm.AsyncClient(desk.url, desk.token) as client:
                yield client

    return open_one()


@dataclass
class Sample:
    n: int
    x: float = 0.0


def verbs_of(kind):
    public = {name: it for name, it in inspect.getmembers(kind, callable) if name[0] != "_"}
    return {
        name: [
            (it.name, it.kind, it.default)
            for it in list(inspect.signature(verb).parameters.values())[1:]
        ]
        for name, verb in public.items()
        if name not in ("open", "close", "on_change", "stats", "problems")
    }


@pytest.mark.parametrize("name", [name for name in dir(qoqivm) if name[0].isupper()])
def test_a_public_class_has_annotations_that_can_be_read(name):
    """As `help` and `mock.create_autospec` read them. An import for the type checker would fail."""
    for member, function in inspect.getmembers(getattr(qoqivm, name), inspect.isfunction):
        if member == "__init__" or not member.startswith("_"):
            assert inspect.get_annotations(function), member


def test_the_clients_have_the_engines_verbs_and_signatures():
    engine, client = verbs_of(qoqivm.Engine), verbs_of(qoqivm.Client)
    assert client == verbs_of(qoqivm.AsyncClient)
    assert {name: client.get(name) for name in engine} == engine


def test_the_blocking_client_imports_no_event_loop(desk):
    code = "import sys, qoqivm; qoqivm.Client().start('Echo', wait=30); print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", code], env=environment(desk.home), capture_output=True, text=True
    )
    modules = set(ran.stdout.split())
    assert "qoqivm.client" in modules and not {"asyncio", "aiohttp"} & modules


async def test_an_instance_from_start_to_end(opened, name):
    async with opened as it:
        assert (await it.start("Box", name, {"label": "l"}))["created"] is True
        assert (await it.start("Box", name, {"label": "l"}))["created"] is False
        assert (
            await it.ask(name, "doubles", 4, key="q")
            == await it.ask(name, "doubles", 9, key="q")
            == 8
        )
        assert (await it.show(name))["tasks"][0]["calls"][0]["function"] == "Box.run"
        assert (await it.get(name, wait="10ms"))["status"] in ("waiting", "running")
        assert await it.send(name, "items", Sample(3, math.inf), key="k") == "delivered"
        assert await it.send(name, "items", Sample(4), key="k") == "already"
        assert await it.select([name]) == name and await it.join((name,)) is None
        assert await it.result(name, timeout=timedelta(seconds=30)) == {
            "n": 3,
            "x": "+Inf",
            "text": "",
        }
        assert [each["id"] for each in (await it.ls(prefix=name, status="done"))["instances"]] == [
            name
        ]
        assert (await it.history(name, after=1))[0]["text"].strip() == "opened l"
        assert (await it.counts())["Box"]["done"] >= 1


async def test_an_err_is_a_result(opened):
    async with opened as it:
        result = await it.result((await it.start("Refuses"))["id"])
        assert isinstance(result, qoqivm.Err) and result.reason == "no"


async def test_each_refusal_is_the_same_error(opened, name):
    async with opened as it:
        await it.start("Box", name, send={"inbox": "unread", "message": 1})
        await it.start("Fragile", name + "f", wait=30)
        for kind, said, attempt in [
            (errors.NotFound, "did you mean 'Box'", lambda: it.start("Boxx", name)),
            (errors.NotFound, "no instance", lambda: it.get("\ud800")),
            (errors.NotFound, "no version", lambda: it.program("0")),
            (errors.Conflict, "other fields", lambda: it.start("Box", name, {"label": "x"})),
            (errors.Invalid, "message.n: expected Int", lambda: it.send(name, "items", {"n": "1"})),
            (errors.Invalid, "64 bits", lambda: it.send(name, "items", {"n": 2**63})),
            (errors.Invalid, "message.text", lambda: it.send(name, "items", {"text": "\ud800"})),
            (errors.Invalid, "message.n", lambda: it.send(name, "items", {"n": object()})),
            (errors.Invalid, "Unicode", lambda: it.cancel(name, "\ud800")),
            (errors.Invalid, "Unicode", lambda: it.start("Box", "\ud800")),
            (errors.Invalid, "ids", lambda: it.join(name)),
            (errors.Invalid, "duration", lambda: it.result(name, timeout="soon")),
            (errors.TooLarge, "limit", lambda: it.send(name, "items", {"text": "x" * 2**23})),
            (errors.InboxFull, "full", lambda: it.send(name, "unread", 2)),
            (errors.NotSettled, "still", lambda: it.result(name, timeout=0.01)),
            (errors.NotSettled, "none of", lambda: it.select([name], timeout=0)),
            (errors.NotSettled, "replied", lambda: it.ask(name, "ignored", 1, timeout=0)),
            (errors.Stopped, "it broke", lambda: it.result(name + "f")),
            (errors.Forbidden, "token", lambda: it.answer_attempt("k", 1, "t", None)),
        ]:
            with pytest.raises(kind, match=said):
                await attempt()
        await it.end(name, "a\0b")
        with pytest.raises(errors.Cancelled, match="a\0b"):
            await it.result(name)
        with pytest.raises(errors.Ended):
            await it.send(name, "items", {})


async def test_stepping_in(opened, name):
    async with opened as it:
        outcomes = await it.start_many([{"flow": "Fragile", "id": name + n} for n in "rac"])
        await it.join([each["id"] for each in outcomes])
        await it.resume(name + "r")
        await it.answer(name + "a", (await it.show(name + "a"))["steps"][0]["key"], 1)
        await it.cancel(name + "c", now=True)
        assert [await it.result(name + n) for n in "ra"] == [42, 2]
        assert (await it.get(name + "c", wait=None))["cancelled"] == "cancelled"


async def test_a_bad_member_of_a_batch_fails_alone(opened):
    async with opened as it:
        batch = [
            {"flow": "Box", "fields": {"label": object()}},
            {"flow": "Echo"},
            7,
            {"flwo": "Echo"},
        ]
        assert [each.get("status") for each in await it.start_many(batch)][::2] == [400, 400]
        assert ["error" in each for each in await it.start_many(batch)] == [True, False, True, True]


async def test_awkward_names_and_values_cross_exactly(opened):
    async with opened as it:
        for sample in map(json.loads, EXACT):
            echoed = await it.start("Echo", None, {"sample": sample}, wait=None)
            assert repr(echoed["result"]) == repr(sample)
        for name in AWKWARD_NAMES[:-1]:  # the longest leaves no room for an instant
            await it.add_schedule(name, "Echo", cron="0 0 29 2 *", fields={"sample": Sample(1)})
            assert (await it.pause_schedule(name))["id"] == name
            assert (await it.resume_schedule(name))["paused"] is False
            assert name in [each["id"] for each in await it.schedules()]
            await it.remove_schedule(name)


async def test_programs(opened, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "b.qi").write_text("pub fn one() -> Int { return 1; }")
    (tmp_path / "a.qi").write_text("import lib.b;\nfn main() { println(b.one()); }")
    broken = {"a.qi": '\ufefffn main() {\r\n    let é: Int = "x";\r\n}'}
    async with opened as it:
        version = (await it.deploy(tmp_path / "a.qi"))["version"]
        assert version in [each["version"] for each in await it.versions()]
        assert set((await it.program(version)).sources) == {"a.qi", "lib/b.qi"}
        assert "Box" in [flow["name"] for flow in await it.flows()]
        with pytest.raises(qoqivm.CompileError) as there:
            await it.deploy_sources("a.qi", broken)
    with pytest.raises(qoqivm.CompileError) as here:
        qoqivm.compile(broken["a.qi"], "a.qi")
    assert str(there.value) == str(here.value)


@dataclass
class Card:
    number: str


@dataclass
class Transfer:
    bank: str
    days: int = 2


class Method(Enum):
    IN_CASH = auto()


PAYING = """
enum Method { InCash, Card(String), Transfer { bank: String, days: Int } }
pub struct Paying { first: [Method]; more: Inbox<Method> = flow.inbox<Method>(2); }
impl Flow<[Method]> for Paying {
    fn run() -> [Method] { return self.first.concat([wait self.more.receive()]); }
}
"""


async def test_dataclasses_and_enums_stand_for_variants(opened, name):
    fields, card = {"first": [Method.IN_CASH, Transfer("b")]}, Card("42")
    plain = ["InCash", {"Transfer": {"bank": "b", "days": 2}}, {"Card": "42"}]
    async with opened as it:
        await it.deploy_sources("paying.qi", {"paying.qi": PAYING})
        await it.start("Paying", name, fields)
        await it.send(name, "more", card)
        letter = {"inbox": "more", "message": card}
        await it.start_many(
            [{"flow": "Paying", "id": name + "b", "fields": fields, "send": letter}]
        )
        assert await it.result(name, timeout=30) == await it.result(name + "b", timeout=30) == plain
        schedule = await it.add_schedule("paying", "Paying", cron="0 0 1 1 *", fields=fields)
        await it.remove_schedule("paying")
        assert "problem" not in schedule and json.dumps(schedule)
