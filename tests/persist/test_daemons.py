"""Several daemons on one store: races, leases, and what they share."""

import asyncio
import random
from collections import Counter

import pytest

from qoqivm.persist.records import Refused, Watch, WatchMode, Write, Written
from qoqivm.persist.store import Unavailable
from qoqivm.persist.verbs.allowances import fair_shares
from tests.persist.rig import (
    LEASE_MS,
    VERSION,
    Held,
    Rig,
    birth,
    due_names,
    letter,
    sleeper,
    start,
    step,
)
from tests.support.polling import until
from tests.support.postgres import sql


async def test_eight_daemons_start_together_and_fifty_starts_make_one_instance(empty_url):
    async with Rig(empty_url) as rig:
        stores = await asyncio.gather(*(rig.daemon() for _ in range(8)))
        assert sql(empty_url, "SELECT count(*) FROM qoqivm_store.migrations") == [(1,)]
        for name in "abc":
            write = Write(0, 0, 0, "running", birth=birth(name))
            outcomes = await asyncio.gather(*(stores[n % 8].write(write) for n in range(50)))
            [written] = [outcome for outcome in outcomes if isinstance(outcome, Written)]
            assert [o.taken[0].key for o in outcomes if o is not written] == [written.key] * 49


async def test_only_the_holder_writes_and_hints_reach_the_others(shared_location):
    async with Rig(shared_location) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held = await start(one, "a")
        assert await two.claim(held.key) is None
        assert await Held(two, held.key).write("done") == Refused()
        assert await two.send(await held.row(), letter(), True) == ("delivered", None)
        await until(lambda: ("behind", held.key) in one.heard.hints)
        assert (await one.claim_due(9, ())).behind == [held.key]
        await held.news()
        assert (await one.claim_due(9, ())).behind == []
        names = [f"{number:0255}" for number in range(100)]  # more than one NOTIFY holds
        await asyncio.gather(*(start(one, name, "done") for name in names))
        await until(lambda: {("changed", name) for name in names} <= set(two.heard.hints))
        await one.describe(b"first")
        assert [(d.info, d.me) for d in await two.daemons()] == [(b"first", False), (b"", True)]
        await one.close()
        [claim] = (await two.claim_due(9, ())).claims
        assert (claim.row.name, claim.crashes, len(await two.daemons())) == ("a", 0, 1)


async def test_a_silent_daemon_loses_its_lease_and_goes_on_under_a_new_one():
    async with Rig("shared memory") as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held = await start(one, "a")
        for _ in range(10):
            rig.now_ms += LEASE_MS // 10
            assert await due_names(two) == []
        assert not one.has_lease()
        rig.now_ms += LEASE_MS // 10
        [claim] = (await two.claim_due(9, ())).claims
        assert claim.crashes == 1
        assert await held.write("done") == Refused()
        assert one.heard.hints.count(("lost",)) == 1 and one.has_lease()
        await start(one, "b")


async def test_an_outage_that_silences_everybody_costs_nobody_its_lease():
    async with Rig("shared memory") as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held = await start(one, "a")
        rig.now_ms += 100 * LEASE_MS
        assert await due_names(two) == await due_names(one) == []
        assert one.has_lease() and isinstance(await held.write("done"), Written)


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
async def test_under_contention_nothing_is_lost_doubled_or_deadlocked(request, route):
    """Parents watch one another's children, which any daemon ends, while mail flies about."""
    url, chance = request.getfixturevalue(route), random.Random(7)
    children = [f"c{number}" for number in range(120)]
    async with Rig(url, real_time=True) as rig:
        stores = [await rig.daemon() for _ in range(3)]
        taken_up, delivered = Counter(), Counter()

        async def parent(store, name):
            mine = chance.sample(children, 60)
            watch = Watch(1, WatchMode.ALL_ENDED, mine)
            held = await start(store, name, births=list(map(birth, mine)), watches=[watch])

            async def has_fired():
                await held.write(steps=[step(1)])
                return (await held.news()).fired

            await until(has_fired)
            assert {row.status for row in (await store.find(mine)).values()} == {"done"}
            await held.write("done")

        async def child(store, claim):
            taken_up[claim.row.name] += 1
            row = chance.choice(await store.instances(limit=200))
            if (await store.send(row, letter(capacity=999), False))[0] == "delivered":
                delivered[row.key] += 1
            assert await Held(store, claim.row.key, claim.revision).write("done") != Refused()

        async def work(store):
            while not parents.done():
                claims = (await store.claim_due(5, ())).claims
                await asyncio.gather(asyncio.sleep(0.001), *(child(store, c) for c in claims))

        parents = asyncio.gather(*(parent(stores[n % 3], f"p{n}") for n in range(12)))
        await asyncio.gather(parents, *map(work, stores))
        assert set(taken_up.values()) == {1}
        assert await stores[0].counts() == [("Order", "done", 12 + len(taken_up))]
        for key, count in delivered.items():
            assert len(await stores[0].messages(key, "in", 0, 999)) == count
        await stores[1].close()
        await stores[0].expire(0, 99)  # takes over its tallies
        assert await stores[2].counts() == [("Order", "done", 12 + len(taken_up))]
    assert "deadlock" not in (request.getfixturevalue("postgres").folder / "log").read_text()


async def test_a_message_that_races_the_sleep_is_never_left_asleep(empty_url):
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        for number in range(30):
            held = await start(one, f"n{number}")
            send = two.send(await held.row(), letter(), False)
            written, _ = await asyncio.gather(held.write("waiting", release=True), send)
            assert await due_names(two) == ([] if written.behind else [f"n{number}"])


async def test_a_version_is_not_removed_from_under_a_birth(empty_url):
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        for number in range(20):
            version = f"v{number}"
            await one.deploy(version, "a.qi", b"code")
            await one.deploy(VERSION, "a.qi", b"code")
            racing = sleeper(one, version, born=birth(version, version=version))
            born, removed = await asyncio.gather(
                racing, two.remove_versions([]), return_exceptions=True
            )
            assert isinstance(born, Unavailable) == (removed == [version])


async def test_slots_are_shared_fairly_and_never_over_the_limit(shared_location):
    async with Rig(shared_location) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        assert await one.share_slots("q", 10, 99, 0) == 10
        assert await two.share_slots("q", 10, 99, 0) == 0
        assert await one.share_slots("q", 10, 99, 7) == 5
        assert await two.share_slots("q", 10, 99, 0) == 3
        assert await one.share_slots("q", 10, 2, 2) == 2
        assert await two.share_slots("q", 10, 99, 3) == 8
        await one.close()
        assert await two.share_slots("q", 10, 99, 8) == 10


def test_a_slot_that_cannot_be_divided_goes_to_the_first_in_line():
    assert fair_shares(1, [1, 9, 9]) == [1, 0, 0]
    assert fair_shares(10, [9, 1, 0, 9]) == [5, 1, 0, 4]


async def test_a_rate_is_held_over_all_daemons(shared_location):
    async with Rig(shared_location) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        assert await one.take_rate("q", 50, 5, 3) == (3, 0)
        assert await two.take_rate("q", 50, 5, 3) == (2, 20)
        rig.now_ms += 70
        assert await one.take_rate("q", 50, 5, 9) == (3, 10)


async def test_what_a_daemon_takes_up_as_it_closes_is_not_held_for_ever(shared_location):
    async with Rig(shared_location) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        await asyncio.gather(one.close(), start(one, "a"))
        assert await due_names(two) == ["a"]
