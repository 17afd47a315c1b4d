"""Lists and counts, versions, tokens and schedules."""

import asyncio
import itertools
import random
from collections import Counter

import pytest

from qoqivm.persist.records import STATUSES, Activity, Schedule, Token
from qoqivm.persist.store import Unavailable
from qoqivm.persist.verbs import reads
from tests.persist.rig import START_MS, VERSION, birth, due_names, hints, opened, sleeper, start


async def test_every_filter_pages_through_exactly_what_matches(location, monkeypatch):
    monkeypatch.setattr(reads, "_RECENT", 10)  # so that both ways to find a prefix are taken
    chance = random.Random(1)
    made = [
        (
            chance.choice(["a%", "ab", "é"]) + str(number),
            chance.choice("FG"),
            chance.choice(STATUSES),
        )
        for number in range(60)
    ]
    async with opened(location) as store:
        await asyncio.gather(*(start(store, n, status, birth(n, flow)) for n, flow, status in made))
        assert {(f, s): n for f, s, n in await store.counts()} == Counter(m[1:] for m in made)
        filters = [None, "F", "\0"], [None, "done"], [None, "a", "a%", "é", "ab1", "z"]
        for flow, status, prefix in itertools.product(*filters):
            names, after = [], None
            options = {"flow": flow, "status": status, "prefix": prefix, "limit": 7}
            while page := await store.instances(after=after, **options):
                names += [row.name for row in page]
                after = page[-1].key
            assert names == [
                name
                for name, its_flow, its_status in reversed(made)
                if flow in (None, its_flow) and status in (None, its_status)
                if name.startswith(prefix or "")
            ]


async def test_activity_is_counted_in_buckets(location):
    async with opened(location) as store:
        held = await start(store, "a")
        await start(store, "b", "failed")
        store.rig.now_ms += 70_000
        await held.write("done")
        later = Activity(START_MS + 60_000, 0, 1, 0)
        assert await store.activity(0, 60_000) == [Activity(START_MS, 2, 0, 1), later]
        assert await store.activity(START_MS + 60_000, 60_000) == [later]


async def test_versions_are_kept_while_they_are_used(location):
    async with opened(location) as store:
        for version in "used", "kept", "unused", VERSION:
            await store.deploy(version, "shop.qi", version.encode())
        assert ("deployed",) in await hints(store)
        assert [v.id for v in await store.versions()] == ["used", "kept", "unused", VERSION]
        await start(store, "a", "done", birth("a", version="used"))
        assert await store.remove_versions(["kept"]) == ["unused"]
        assert (await store.bytecode("used"), await store.bytecode("unused")) == (b"used", None)
        with pytest.raises(Unavailable):
            await start(store, "b", born=birth("b", version="unused"))
        await store.expire(START_MS + 1, 9)
        assert await store.remove_versions([]) == ["kept", "used"]


async def test_sleepers_at_a_place_are_woken_a_batch_at_a_time(location):
    far = random.Random(1).randbytes(5000)
    async with opened(location) as store:
        for number in range(6):
            await sleeper(store, f"n{number}", place=far if number % 2 else b"here")
        assert {place: n for _, _, place, n in await store.places()} == {b"here": 3, far: 3}
        assert await store.wake_sleepers("other", "Order", [far], 0, 2) == (0, None)
        count, after = await store.wake_sleepers(VERSION, "Order", [far], 0, 2)
        assert (count, sorted(await due_names(store))) == (2, ["n1", "n3"])
        assert await store.wake_sleepers(VERSION, "Order", [far], after, 2) == (1, None)


async def test_tokens(location):
    async with opened(location) as store:
        assert await store.add_token("ci", "app", b"hash")
        assert not await store.add_token("ci", "admin", b"other")
        assert await store.tokens() == [Token("ci", "app", b"hash", START_MS)]
        assert [await store.remove_token(name) for name in ("ci", "ci", "\0")] == [
            True,
            False,
            False,
        ]


async def test_a_schedule_advances_once_and_not_past_an_edit(location):
    async with opened(location) as store:
        seen = Schedule("daily", b"spec", False, 5)
        await store.put_schedule(seen)
        both = [store.advance_schedule(seen, 10, "daily:5") for _ in range(2)]
        assert sorted(await asyncio.gather(*both)) == [False, True]
        [seen] = await store.schedules()
        await store.put_schedule(Schedule("daily", b"spec", True, 10))
        assert not await store.advance_schedule(seen, 15, "daily:10")
        assert await store.schedules() == [Schedule("daily", b"spec", True, 10, "daily:5")]
        assert await store.remove_schedule("daily") and await store.schedules() == []
