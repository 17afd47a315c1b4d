"""A batch that is worked out from memory, on a Postgres where something has changed meanwhile."""

import asyncio
from contextlib import asynccontextmanager

import asyncpg
import pytest

from qoqivm.persist.records import Refused, StepState, Watch, WatchMode, Write, Written
from tests.persist.rig import (
    LEASE_MS,
    Rig,
    answer,
    birth,
    due_names,
    letter,
    opened,
    sleeper,
    start,
    step,
)
from tests.support.polling import until
from tests.support.postgres import sql


@asynccontextmanager
async def left_open(url, statement):
    """A stranger's transaction, which commits at the end."""
    connection = await asyncpg.connect(url)
    try:
        async with connection.transaction():
            await connection.execute(statement)
            yield
    finally:
        await connection.close()


async def waiting_for_locks(url, count):
    query = """
        SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock'"""
    await until(lambda: sql(url, query) == [(count,)])


@asynccontextmanager
async def two_in_a_race(url):
    """The daemons, an instance of the first, and a way to have its write wait for the second."""
    async with Rig(url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held = await start(one, "a", steps=[step(1)])

        async def race(theirs, ours):
            async with left_open(url, "SELECT FROM qoqivm_store.instances FOR UPDATE"):
                first = asyncio.ensure_future(theirs)
                await waiting_for_locks(url, 1)
                second = asyncio.ensure_future(ours)
                await waiting_for_locks(url, 2)
            await first
            return await second

        yield one, two, held, race


async def test_a_message_that_it_waited_for_keeps_the_instance_awake(empty_url):
    async with two_in_a_race(empty_url) as (one, two, held, race):

        async def sending():  # `send` itself is under way at once, and might beat the lock
            await two.send(await held.row(), letter(), False)

        assert (await race(sending(), held.write("waiting", release=True))).behind
        assert len(await one.messages(held.key, "in", 0, 9)) == 1


@pytest.mark.parametrize("order", ["answer", "cancel", "end"])
async def test_an_order_that_it_waited_for_overtakes_it(empty_url, order):
    given = {"answer": (answer(1), True), "cancel": ("why", False), "end": ("why",)}[order]
    async with two_in_a_race(empty_url) as (one, two, held, race):
        again = held.write(steps=[step(1, attempt=2)])
        assert await race(getattr(two, order)(held.key, *given), again) == Refused()
        steps = (await one.inspect(held.key)).steps
        expected = {"answer": [StepState.ANSWERED], "cancel": [StepState.OPEN], "end": []}[order]
        assert [(it.state, it.attempt) for it in steps] == [(state, 1) for state in expected]


async def test_a_watch_that_it_waited_for_hears_of_the_end(empty_url):
    async with two_in_a_race(empty_url) as (_, two, held, race):
        watching = sleeper(two, "w", watches=[Watch(1, WatchMode.ALL_ENDED, ["a"])])
        assert isinstance(await race(watching, held.write("done")), Written)
        assert await due_names(two) == ["w"]


async def test_a_name_that_was_taken_while_it_waited_is_refused(empty_url):
    async with two_in_a_race(empty_url) as (one, two, held, race):
        taking = start(two, "b", watches=[Watch(1, WatchMode.ALL_ENDED, ["a"])])

        async def both():
            next_one = Write(held.key, held.revision, 0, "running", history=b"once")
            newborn = Write(0, 0, 0, "running", birth=birth("b"))
            return await asyncio.gather(one.write(next_one), one.write(newborn))

        written, refused = await race(taking, both())
        assert isinstance(written, Written) and [row.name for row in refused.taken] == ["b"]
        assert await one.history(held.key) == [(1, b"once")]
        assert await one.counts() == [("Order", "running", 2)]


@pytest.mark.parametrize("route", ["postgres_url", "pgbouncer_url"])
async def test_every_commit_is_durable_whatever_the_default(request, postgres_database, route):
    url = request.getfixturevalue(route)
    direct = request.getfixturevalue("postgres_url")
    sql(direct, f"ALTER DATABASE {postgres_database} SET synchronous_commit = off")
    async with opened(url) as store:
        at_each_commit = """
            CREATE TABLE seen (setting TEXT, guessed BOOL);
            CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO seen VALUES (
                    current_setting('synchronous_commit'),
                    current_query() IS DISTINCT FROM 'COMMIT');
                RETURN NULL; END $$;
            CREATE CONSTRAINT TRIGGER t AFTER UPDATE ON qoqivm_store.fences
            INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION look()"""
        sql(direct, at_each_commit)
        await (await start(store, "a")).write("done")
    assert sql(direct, "SELECT * FROM seen") == [("on", False), ("on", True)]


async def test_one_that_a_dead_daemon_left_waiting_does_not_hold_up_the_takeover(empty_url):
    async with Rig(empty_url) as rig:
        dead, other = await rig.daemon(), await rig.daemon()
        held = await start(dead, "a")
        async with left_open(empty_url, "SELECT FROM qoqivm_store.instances FOR UPDATE"):
            writing = asyncio.gather(held.write("done"), return_exceptions=True)
            await waiting_for_locks(empty_url, 1)
            await dead.kill()
            await writing
            for _ in range(3):
                rig.now_ms += LEASE_MS // 2
                await other._lease.renew()
            await waiting_for_locks(empty_url, 0)
        rig.now_ms += LEASE_MS // 2
        assert await due_names(other) == ["a"]


async def test_memory_is_not_trusted_once_the_database_has_lost_commits(empty_url):
    """As when a replica that lagged is promoted. A stamp may then come round again."""
    tables = "instances", "fences"
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held, neighbour = await start(one, "a"), await start(one, "b")
        for table in tables:
            sql(empty_url, f"CREATE TABLE {table} AS TABLE qoqivm_store.{table}")
        await held.write(snapshot=b"lost")
        for table in tables:
            ours = f"qoqivm_store.{table}"
            sql(empty_url, f"DELETE FROM {ours}; INSERT INTO {ours} TABLE {table}")
        await two.send(await held.row(), letter(), False)
        await neighbour.write()
        assert await held.write("waiting", release=True) == Refused()
        assert (await one.claim(held.key)).news.seen == 1


async def test_keys_that_the_sequence_gives_again_are_passed_over(empty_url):
    """They are drawn outside the transaction, so a crash may come between and forget them."""
    async with opened(empty_url) as store:
        before = await asyncio.gather(*(start(store, name) for name in "abc"))
        sql(empty_url, "ALTER SEQUENCE qoqivm_store.keys RESTART")
        assert (await start(store, "d")).key > max(held.key for held in before)


async def test_nothing_is_remembered_of_what_is_no_longer_held(empty_url):
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        done, asleep, ended, told = [await start(one, name) for name in "abcd"]
        await done.write("done")
        await asleep.write("waiting", release=True)
        for held in ended, told:
            await two.end(held.key, "why")
        assert await ended.write() == Refused() and await told.news() is None
        assert one._batcher.committer._remembered == {}
