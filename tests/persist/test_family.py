"""Children, watches, and how long an ended instance is kept."""

import asyncio

from qoqivm.persist.drivers.driver import transact
from qoqivm.persist.records import Refused, Watch, WatchMode
from tests.persist.rig import (
    START_MS,
    answer,
    birth,
    due_names,
    letter,
    opened,
    sleeper,
    start,
    step,
    take_up,
)


async def fired(held):
    return [number for number, _ in (await held.news()).fired]


async def test_children_are_born_with_their_parents_write_or_not_at_all(location):
    async with opened(location) as store:
        stranger = await sleeper(store, "stranger")
        parent = await start(store, "parent")
        child = birth("child", adopted=True)
        refusal = await parent.write(births=[child, birth("stranger", "Other")])
        assert refusal == Refused([await stranger.row()])
        [clash] = (await parent.write(births=[child, birth("child", "Other")])).taken
        assert (clash.name, clash.flow) == ("child", "Order")
        assert await store.find(["child"]) == {}
        await parent.write(births=[child, child, birth("free"), birth("stranger", adopted=True)])
        await parent.write(cancel_children="why", births=[birth("late", adopted=True)])
        claims = (await store.claim_due(9, ())).claims
        assert {c.row.name: (c.row.parent, bool(c.news.cancel)) for c in claims} == {
            "child": ("parent", True),
            "late": ("parent", True),
            "free": (None, False),
        }
        assert (await store.inspect(stranger.key)).news.cancel is None
        listed = await store.instances(parent=parent.key, limit=9)
        assert [row.name for row in listed] == ["late", "child"]


async def test_each_kind_of_watch_fires_once_at_its_moment(location):
    async with opened(location) as store:
        births = [birth(name, adopted=True) for name in "abc"]
        watches = [Watch(mode, mode, "abca" if mode < 4 else ()) for mode in WatchMode]
        watcher = await start(store, "w", births=births, watches=watches)
        a, b, c = [await take_up(store, name) for name in "abc"]
        assert await fired(watcher) == []
        await a.write("stopped", stop=b"why", release=True)
        assert await fired(watcher) == [WatchMode.ANY_SETTLED]
        await store.resume(a.key)
        await asyncio.gather(b.write("done"), c.write("failed", cancelled="why"))
        assert await fired(watcher) == [WatchMode.ALL_ENDED_OR_ANY_CANCELLED]
        await (await take_up(store, "a")).write("stopped", stop=b"why")
        assert await fired(watcher) == [WatchMode.ALL_SETTLED]
        await store.end(a.key, "by hand")
        assert sorted(await fired(watcher)) == [WatchMode.ALL_ENDED, WatchMode.CHILDREN_ENDED]
        await watcher.write(unwatch=[0, 1, 2])
        assert sorted((await store.inspect(watcher.key)).news.fired) == [
            (3, START_MS),
            (4, START_MS),
        ]


async def test_a_watch_that_is_already_true_says_since_when(location):
    async with opened(location) as store:
        for name in "ab":
            await start(store, name, "done")
            store.rig.now_ms += 5
        watcher = await start(store, "w")
        watches = [Watch(1, 0, "ab"), Watch(2, 1, "ab"), Watch(3, 1, ["w", "\0"]), Watch(4, 4, ())]
        assert (await watcher.write("waiting", release=True, watches=watches)).behind
        times = [at_ms - START_MS for _, at_ms in (await watcher.news()).fired]
        assert times == [0, 5, 10, 10]
        assert not (await watcher.write(watches=[Watch(1, 0, "w")])).behind
        assert 1 not in dict((await store.inspect(watcher.key)).news.fired)


async def test_a_member_that_ends_in_the_watchers_own_batch_is_counted_once(location):
    async with opened(location) as store:
        a, b, first, second = [await start(store, name) for name in ("a", "b", "w1", "w2")]
        sleep = {"release": True, "watches": [Watch(1, WatchMode.ALL_ENDED, "ab")]}
        await first.write("waiting", **sleep)
        await asyncio.gather(second.write("waiting", **sleep), a.write("done"))
        assert await due_names(store) == []
        await b.write("done")
        assert sorted(await due_names(store)) == ["w1", "w2"]


async def test_expiry_goes_by_end_time_in_batches_and_spares_what_is_still_needed(location):
    async with opened(location) as store:
        old = await start(store, "old")
        parent = await start(store, "parent", births=[birth("child", adopted=True)])
        await (await take_up(store, "child")).write("done", result=b"r" * 5000)
        await store.send(await parent.row(), letter(key="k"), False)
        for number in range(5):
            await start(store, f"n{number}", "done")
        store.rig.now_ms += 10
        await old.write("done")
        assert [await store.expire(START_MS + 1, 4) for _ in range(3)] == [4, 2, 0]
        rows = await store.instances(limit=9)
        assert [row.name for row in rows] == ["child", "parent", "old"]
        assert (await store.find(["child"]))["child"].result == b"r" * 5000
        assert (await store.send(await parent.row(), letter(key="k"), False))[0] == "delivered"
        await parent.write("done")
        await store.expire(START_MS + 11, 9)
        assert await store.counts() == []


async def test_a_reused_name_is_a_new_instance_and_nothing_is_left_of_the_old(location):
    async with opened(location) as store:
        born = birth("a", fields=b"f" * 5000, letter=letter(key="k"))
        more = {"history": b"h" * 300, "steps": [step(1)], "watches": [Watch(1, 0, "a")]}
        old = await start(store, "a", born=born, snapshot=b"s" * 5000, **more)
        await store.end(old.key, "gone")
        await store.expire(START_MS + 1, 9)
        tables = "instances parts steps history messages receipts watches members pins"
        count = " + ".join(f"(SELECT count(*) FROM store.{table})" for table in tables.split())
        assert (await transact(store.driver, lambda t: t.rows(f"SELECT {count}")))[0][0] == 0
        new = await start(store, "a", steps=[step(1)])
        assert new.key > old.key
        assert not await store.answer(old.key, answer(1), by_hand=False)
