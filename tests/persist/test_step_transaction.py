"""flow.store(): a step's rows and its answer commit together, or neither does."""

import asyncio

import pytest

from qoqivm.persist.database import DatabaseError
from qoqivm.persist.drivers import sqlite_step
from qoqivm.persist.records import Written
from tests.persist.rig import answer, hints, opened, start, step

TABLE = "CREATE TABLE IF NOT EXISTS steps (id INTEGER PRIMARY KEY)"  # as one of ours is called


async def writing(store, number):
    transaction = await store.begin_step()
    await transaction.execute(TABLE)
    await transaction.execute("INSERT INTO steps VALUES (?)", [number])
    return transaction


async def ids(store):
    transaction = await store.begin_step()
    await transaction.execute(TABLE)
    table = await transaction.query("SELECT id FROM steps ORDER BY id")
    await transaction.rollback()
    return [row[0] for row in table.rows]


@pytest.fixture(params=["file", "memory", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("empty_url")
    return ":memory:" if request.param == "memory" else str(tmp_path / "flows.db")


async def test_rows_commit_only_with_the_answer_of_an_open_attempt(location):
    async with opened(location) as store:
        held = await start(store, "a", steps=[step(1), step(2)])
        await (await writing(store, 1)).rollback()
        assert not await (await writing(store, 2)).commit(held.key, answer(1, attempt=2))
        transaction = await writing(store, 3)
        neighbour = asyncio.create_task(start(store, "b"))
        assert (await store.find(["a"]))["a"].status == "running"
        assert await transaction.commit(held.key, answer(1))
        await transaction.rollback()
        await neighbour
        assert ("behind", held.key) in await hints(store)
        assert [row.detail for row in (await held.news()).answered] == [b"42"]
        assert not await (await writing(store, 4)).commit(held.key, answer(1))
        await held.write("waiting", release=True)
        assert not await (await writing(store, 5)).commit(held.key, answer(2))
        assert await ids(store) == [3]
        with pytest.raises(DatabaseError, match="ended"):
            await transaction.execute("DELETE FROM steps")


async def test_a_step_cannot_end_its_transaction_or_touch_the_engines_tables(location):
    ours = "qoqivm_store.instances" if "://" in location else "qoqivm_instances"
    forbidden = ["COMMIT", " /* x */ rollback", "; END", "BEGIN", "RELEASE nested"]
    forbidden += [f"SELECT seed FROM {ours}", f"DELETE FROM {ours.upper()}", f"DROP TABLE {ours}"]
    forbidden += [f"ALTER TABLE {ours} ADD x INT", "CREATE TEMP TABLE x (y INT)"]
    forbidden += ["SET search_path = x"] if "://" in location else ["PRAGMA synchronous = 0"]
    async with opened(location) as store:
        held = await start(store, "a", steps=[step(1)])
        transaction = await writing(store, 1)
        for statement in [*forbidden, "INSERT INTO steps VALUES (1)"]:
            with pytest.raises(DatabaseError) as caught:
                await transaction.execute(statement)
            assert caught.value.kind == ("refused" if statement in forbidden else "constraint")
        await transaction.begin()
        await transaction.execute("INSERT INTO steps VALUES (2)")
        await transaction.finish(keep=False)
        await transaction.close()
        assert transaction.interruption is None
        assert await transaction.commit(held.key, answer(1))
        assert await ids(store) == [1]


async def test_a_constraint_that_fails_at_the_commit_keeps_no_answer(location):
    async with opened(location) as store:
        held = await start(store, "a", steps=[step(1)])
        transaction = await writing(store, 1)
        await transaction.execute(
            "CREATE TABLE t (id INT REFERENCES steps DEFERRABLE INITIALLY DEFERRED)"
        )
        await transaction.execute("INSERT INTO t VALUES (2)")
        with pytest.raises(DatabaseError) as caught:
            await transaction.commit(held.key, answer(1))
        assert caught.value.kind == "constraint"
        assert (await held.news()).seen == 0
        assert await ids(store) == []


async def test_on_sqlite_a_step_that_rolls_back_or_lingers_hurts_nobody_else(tmp_path, monkeypatch):
    async with opened(str(tmp_path / "flows.db")) as store:
        held = await start(store, "a", steps=[step(1)])
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT max(i) FROM n"
        for statement in "INSERT OR ROLLBACK INTO steps VALUES (1)", endless:
            transaction = await writing(store, 1)
            monkeypatch.setattr(sqlite_step, "HOLD_S", 0.5)
            neighbour = asyncio.create_task(held.write())
            for attempt in transaction.query(statement), transaction.commit(held.key, answer(1)):
                with pytest.raises(DatabaseError):
                    await attempt
            assert isinstance(await neighbour, Written)
            assert bool(transaction.interruption) == (statement == endless)
        assert await ids(store) == []


async def test_on_postgres_a_way_round_to_the_engines_tables_commits_nothing(empty_url):
    async with opened(empty_url) as store:
        held = await start(store, "a", steps=[step(1)])
        transaction = await store.begin_step()
        await transaction.execute("DO $$ BEGIN DELETE FROM qoqivm_store.versions; END $$")
        with pytest.raises(DatabaseError, match="engine's tables"):
            await transaction.commit(held.key, answer(1))
        assert await store.versions()
