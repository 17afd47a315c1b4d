"""Stores under test, with a clock of the test's own, and short ways to write to them."""

import asyncio
from contextlib import asynccontextmanager

from qoqivm.persist import open_store
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.persist.records import Birth, Letter, StepRow, StepState, Write, Written

VERSION = "0123456789ab"
START_MS = 1_800_000_000_000
LEASE_MS = 10_000


class Heard:
    def __init__(self):
        self.hints = []

    def __getattr__(self, name):
        return lambda *arguments: self.hints.append((name, *arguments))


class Rig:
    def __init__(self, location, real_time=False, lease_ms=LEASE_MS, history_entries=1000):
        self.location = location
        self.now_ms = START_MS
        self.clock = None if real_time else lambda: self.now_ms
        self.lease_ms = lease_ms
        self.history_entries = history_entries
        self.memory = MemoryDatabase(self.clock, lease_ms) if location == "shared memory" else None
        self.stores = []

    async def daemon(self, location=None):
        if self.memory:
            store = self.memory.store()
        else:
            store = open_store(location or self.location, now_ms=self.clock, lease_ms=self.lease_ms)
        store.rig, store.heard = self, Heard()
        await store.open(store.heard, history_entries=self.history_entries)
        self.stores.append(store)
        if not await store.versions():
            await store.deploy(VERSION, "shop.qi", b"code")
        return store

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for store in self.stores:
            await store.kill()


@asynccontextmanager
async def opened(location, **options):
    async with Rig(location, **options) as rig:
        yield await rig.daemon()


async def hints(store):
    """Those given since the last call."""
    await asyncio.sleep(0)
    given, store.heard.hints = store.heard.hints, []
    return given


def birth(name, flow="Order", version=VERSION, fields=b"fields", **more):
    return Birth(name, flow, version, b"s" * 16, fields, b"d" * 16, **more)


def letter(body=b"hi", key=None, capacity=10, inbox="in"):
    return Letter(inbox, capacity, key, body)


def step(number, state=StepState.OPEN, attempt=1, due_ms=1 << 62, detail=None):
    return StepRow(number, "charge", state, attempt, due_ms, detail=detail)


def answer(number, detail=b"42", attempt=1):
    return step(number, StepState.ANSWERED, attempt, detail=detail)


class Held:
    """An instance, as its holder keeps track of it."""

    def __init__(self, store, key, revision=1, seen=0):
        self.store, self.key, self.revision, self.seen = store, key, revision, seen

    async def write(self, status="running", **more):
        outcome = await self.store.write(Write(self.key, self.revision, self.seen, status, **more))
        self.revision += isinstance(outcome, Written)
        return outcome

    async def news(self):
        news = await self.store.news(self.key, self.revision, self.seen)
        self.seen = news.seen if news else self.seen
        return news

    async def row(self):
        return (await self.store.inspect(self.key)).row


async def start(store, name, status="running", born=None, **more):
    more.setdefault("snapshot", b"snapshot")
    written = await store.write(Write(0, 0, 0, status, birth=born or birth(name), **more))
    assert isinstance(written, Written), written
    return Held(store, written.key)


async def sleeper(store, name, **more):
    return await start(store, name, "waiting", release=True, **more)


async def take_up(store, name):
    claim = await store.claim((await store.find([name]))[name].key)
    return Held(store, claim.row.key, claim.revision, claim.news.seen)


async def due_names(store, limit=100, skip=()):
    return [claim.row.name for claim in (await store.claim_due(limit, skip)).claims]
