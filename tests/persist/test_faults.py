"""The database goes away, fills up or loses a reply; a daemon freezes."""

import asyncio
import threading
import time

import pytest

from qoqivm.persist import batcher
from qoqivm.persist.database import DatabaseError
from qoqivm.persist.drivers import postgres as postgres_driver
from qoqivm.persist.records import Refused, Written
from qoqivm.persist.store import StoreError, Unavailable
from tests.persist.relay import Relay
from tests.persist.rig import (
    Held,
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

SHORT_LEASE_MS = 1500


async def first_claim(store):
    async def claims():
        return (await store.claim_due(1, ())).claims

    return (await until(claims))[0]


async def ride_out(store, begin, end):
    """A holder's write waits the outage out, and a start is turned down meanwhile."""
    held = await start(store, "a")
    begin()
    writing = asyncio.create_task(held.write(snapshot=b"x" * 200_000, history=b"once"))
    with pytest.raises(Unavailable):
        await start(store, "b", snapshot=b"x" * 200_000)
    assert not writing.done()
    end()
    assert isinstance(await writing, Written)
    await start(store, "b")
    assert await store.history(held.key) == [(1, b"once")]
    assert await store.counts() == [("Order", "running", 2)]
    assert ("lost",) not in store.heard.hints


async def test_postgres_crashes_and_comes_back(postgres, empty_url):
    async with opened(empty_url, real_time=True) as store:
        await ride_out(store, postgres.stop, postgres.start)


async def test_a_step_that_meets_a_restart_has_been_interrupted(postgres, empty_url):
    async with opened(empty_url) as store:
        transaction = await store.begin_step()
        postgres.restart()
        with pytest.raises(DatabaseError):
            await transaction.execute("SELECT 1")
        assert transaction.interruption
        await transaction.rollback()
        assert await (await store.begin_step()).execute("SELECT 1") == 0


async def test_postgres_is_read_only_for_a_while(postgres, postgres_database, postgres_url):
    def set_read_only(value):
        alter = f"ALTER DATABASE {postgres_database} SET default_transaction_read_only = {value}"
        sql(postgres.url(), alter)

    def begin():
        set_read_only("on")
        theirs = f"pg_stat_activity WHERE datname = '{postgres_database}'"
        sql(postgres.url(), f"SELECT pg_terminate_backend(pid, 5000) FROM {theirs}")

    async with opened(postgres_url, real_time=True) as store:
        await ride_out(store, begin, lambda: set_read_only("off"))


async def test_the_disk_of_postgres_fills(empty_url):
    fill = """
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER t BEFORE INSERT ON qoqivm_store.parts FOR EACH ROW
        EXECUTE FUNCTION no_room()"""
    async with opened(empty_url) as store:
        free = "DROP FUNCTION no_room CASCADE"
        await ride_out(store, lambda: sql(empty_url, fill), lambda: sql(empty_url, free))


async def test_the_disk_of_sqlite_fills(tmp_path):
    async with opened(str(tmp_path / "flows.db")) as store:
        limit = store.driver.writer.connection.executescript
        await ride_out(
            store,
            lambda: limit("PRAGMA max_page_count = 1"),
            lambda: limit("PRAGMA max_page_count = 1000000"),
        )


@pytest.mark.parametrize("fault", ["lose it", "lose its reply"])
async def test_a_commit_that_goes_unheard_happens_once(empty_url, fault):
    async with Relay(empty_url) as relay, opened(relay.url) as store:
        held = await start(store, "a")
        row = await held.row()
        relay.on_commit = fault
        write = held.write(snapshot=b"more", whole=False)
        written, sent, _ = await asyncio.gather(
            write, store.send(row, letter(), False), start(store, "b")
        )
        assert relay.on_commit is None
        assert isinstance(written, Written) and sent == ("delivered", None)
        assert (await store.inspect(held.key)).parts == [b"snapshot", b"more"]
        assert len(await store.messages(held.key, "in", 0, 9)) == 1


@pytest.mark.parametrize("fault", ["lose it", "lose its reply", "hold it back"])
async def test_a_write_of_one_round_trip_that_goes_unheard_happens_once(empty_url, fault):
    async with Relay(empty_url) as relay, opened(relay.url) as store:
        held = await start(store, "a")
        relay.on_commit = fault
        assert isinstance(await held.write(snapshot=b"more", whole=False), Written)
        assert relay.on_commit is None
        if relay.held_back:
            await relay.held_back()
        assert (await store.inspect(held.key)).parts == [b"snapshot", b"more"]
        assert isinstance(await held.write("done"), Written)
        assert await store.counts() == [("Order", "done", 1)]


async def test_what_was_claimed_for_a_caller_who_was_turned_down_is_let_go(empty_url):
    async with Relay(empty_url) as relay, opened(relay.url) as store:
        relay.on_commit = "go down"
        with pytest.raises(Unavailable):
            await start(store, "a")
        relay.down = False
        claim = await first_claim(store)
        assert (claim.row.name, claim.crashes) == ("a", 0)


async def test_a_daemon_frozen_in_a_step_is_taken_over_and_commits_nothing(empty_url):
    sql(empty_url, "CREATE TABLE receipts (id INT PRIMARY KEY, by TEXT)")
    async with Relay(empty_url) as relay, Rig(empty_url, True, SHORT_LEASE_MS) as rig:
        frozen, other = await rig.daemon(relay.url), await rig.daemon()
        held = await start(frozen, "a", steps=[step(1)])
        first = await frozen.begin_step()
        await first.execute("INSERT INTO receipts VALUES (1, 'first')")
        relay.moving.clear()
        claim = await first_claim(other)
        assert claim.crashes == 1 and not frozen.has_lease()
        await Held(other, held.key, claim.revision).write(steps=[step(1, attempt=2)])
        second = await other.begin_step()
        await second.execute("INSERT INTO receipts VALUES (1, 'second')")
        relay.moving.set()
        with pytest.raises((StoreError, DatabaseError)):
            await first.commit(held.key, answer(1))
        assert await second.commit(held.key, answer(1, attempt=2))
        assert await held.write("done") == Refused()
        assert ("lost",) in frozen.heard.hints
    assert sql(empty_url, "SELECT by FROM receipts") == [("second",)]


async def test_a_daemon_frozen_with_a_row_locked_does_not_block_others_for_long(empty_url):
    async with Relay(empty_url) as relay, Rig(empty_url, True, SHORT_LEASE_MS) as rig:
        frozen, other = await rig.daemon(relay.url), await rig.daemon()
        held = await start(frozen, "a")
        row = await held.row()
        relay.on_commit = "freeze"
        writing = asyncio.create_task(held.write("done", births=[birth("b")]))
        await until(lambda: not relay.moving.is_set())
        assert (await other.send(row, letter(), False))[0] == "delivered"
        await first_claim(other)
        relay.moving.set()
        assert await writing == Refused()


async def test_a_connection_that_falls_silent_is_given_up(empty_url, monkeypatch):
    async with Relay(empty_url) as relay, opened(relay.url) as store:
        monkeypatch.setattr(postgres_driver, "_SILENCE_S", 0.1)
        relay.moving.clear()
        with pytest.raises(Unavailable):
            await store.counts()
        monkeypatch.undo()
        relay.moving.set()
        assert await store.counts() == []


async def test_behind_pgbouncer_polling_makes_up_for_hints(pgbouncer_url):
    async with Rig(pgbouncer_url, True, SHORT_LEASE_MS) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held, asleep = await start(one, "a", steps=[step(1)]), await sleeper(one, "b")
        for instance in held, asleep:
            await two.send(await instance.row(), letter(), False)
        due = await one.claim_due(9, ())
        assert (due.behind, [claim.row.name for claim in due.claims]) == ([held.key], ["b"])
        transaction = await one.begin_step()
        await transaction.execute("CREATE TABLE t (id INT)")
        assert await transaction.commit(held.key, answer(1))
        await one.kill()
        assert (await first_claim(two)).crashes == 1
        assert sql(pgbouncer_url, "SELECT FROM pg_prepared_statements") == []


async def test_expiry_that_is_killed_half_way_leaves_each_instance_whole_or_gone(location):
    async with Rig(location) as rig:
        store = await rig.daemon()
        whole = {"result": b"r" * 1000, "history": b"h"}
        await asyncio.gather(*(start(store, f"n{n}", "done", **whole) for n in range(100)))
        assert await store.expire(rig.now_ms + 1, 30) == 30
        cut_short = asyncio.gather(store.expire(rig.now_ms + 1, 30), return_exceptions=True)
        for _ in range(3):
            await asyncio.sleep(0)
        await store.kill()
        await cut_short
        store = await rig.daemon()
        rows = (await store.find([f"n{n}" for n in range(100)])).values()
        assert len(rows) in (40, 70) and await store.counts() == [("Order", "done", len(rows))]
        for row in rows:
            assert (row.result, await store.history(row.key)) == (whole["result"], [(1, b"h")])


async def test_a_slow_disk_is_waited_for_off_the_loop(tmp_path):
    async with opened(str(tmp_path / "flows.db")) as store:
        held, committers = await start(store, "a"), []

        def slow_disk(statement):
            if statement == "COMMIT":
                committers.append(threading.current_thread())
                time.sleep(0.03)

        store.driver.writer.connection.set_trace_callback(slow_disk)
        await held.write()
        await held.write("done")
        assert committers[1] is not threading.current_thread()


async def test_overload_turns_down_new_work_but_not_a_holders(monkeypatch):
    monkeypatch.setattr(batcher, "QUEUE_REQUESTS", 5)
    async with opened(":memory:") as store:
        held = await start(store, "a")
        starts = [start(store, f"n{number}") for number in range(9)]
        *_, last, written = await asyncio.gather(*starts, held.write(), return_exceptions=True)
        assert isinstance(last, Unavailable) and isinstance(written, Written)
        assert await due_names(store) == []
