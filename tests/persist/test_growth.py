"""Nothing costs more than its job: measured in the database's own work, never in time."""

import asyncio
import os
from collections import Counter

from qoqivm.persist.drivers.postgres import PostgresTransaction
from qoqivm.persist.records import Watch, WatchMode
from tests.persist.rig import (
    START_MS,
    VERSION,
    Held,
    Rig,
    answer,
    birth,
    letter,
    opened,
    sleeper,
    start,
    step,
)
from tests.support.polling import until
from tests.support.postgres import sql

CROWD = 3000


async def fill(store, busy):
    """Every table grows, and so do one instance's inbox, steps and children."""
    more = {
        "wake_ms": 1 << 60,
        "history": b"h" * 300,
        "steps": [step(1)],
        "watches": [Watch(1, 0, ["busy"])],
    }
    names = [f"crowd:{number}" for number in range(CROWD)]
    row = await busy.row()
    await asyncio.gather(
        *(sleeper(store, name, **more) for name in names),
        *(start(store, f"ended:{name}", "done", result=b"r" * 1000) for name in names),
        *(store.send(row, letter(key=name, capacity=CROWD * 2), False) for name in names),
    )
    await busy.write(steps=[step(-n) for n in range(1, CROWD)], watches=[Watch(0, 1, names)])


async def use_every_verb(store, busy, tag):
    await busy.write(steps=[step(1)], taken=[("other", 1 << 40)], history=b"h" * 300)
    for inbox in "in", "other":
        await store.send(await row_of(store, "busy"), letter(b"", tag, CROWD * 2, inbox), True)
    await store.answer(busy.key, answer(1), False)
    await busy.write(steps=[step(2)])
    await busy.news()
    await store.messages(busy.key, None, 0, 3)
    await store.step(busy.key, 1), await store.reply(busy.key, "in", tag)
    child = f"{tag}:child"
    births, watches = [birth(child, adopted=True)], [Watch(1, 4, ()), Watch(2, 0, [child])]
    parent = await sleeper(store, tag, births=births, watches=watches, cancel_children="why")
    for _ in "12":
        [claim] = (await store.claim_due(9, ())).claims
        await store.end(claim.row.key, "why")
    await store.history(parent.key), await store.inspect(parent.key)
    for filters in {}, {"flow": "Order"}, {"status": "running"}, {"parent": parent.key}:
        await store.instances(limit=3, **filters)
    await store.counts(), await store.places(), await store.expire(START_MS, 9)


async def row_of(store, name):
    return (await store.find([name]))[name]


async def test_sqlite_does_the_same_work_however_full_it_is():
    async with opened(":memory:") as store:
        busy, opcodes = await start(store, "busy"), []
        for tag in "empty", "full":
            opcodes.append([])
            store.driver.writer.connection.set_progress_handler(lambda: opcodes[-1].append(1), 1)
            await use_every_verb(store, busy, tag)
            store.driver.writer.connection.set_progress_handler(None, 0)
            if tag == "empty":
                await fill(store, busy)
        assert len(opcodes[1]) < len(opcodes[0]) + CROWD


async def test_postgres_uses_its_indexes_with_old_plans_and_with_new(postgres_url):
    async def rows_read():
        alone = "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
        await until(lambda: sql(postgres_url, alone)[0][0])  # a backend reports as it leaves
        tables = "SELECT sum(seq_tup_read) FROM pg_stat_user_tables"
        indexes = "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes"
        return sql(postgres_url, f"SELECT ({tables}) + ({indexes})")[0][0]

    async with Rig(postgres_url) as rig:
        store = await rig.daemon()
        busy = await start(store, "busy")
        await use_every_verb(store, busy, "empty")
        copy = """
            CREATE TEMP TABLE t AS SELECT * FROM qoqivm_store.{0} WHERE {1} LIMIT 1;
            CREATE TEMP TABLE many AS SELECT t.*, n FROM t, generate_series(1000, {3}) n;
            UPDATE many SET {2}; ALTER TABLE many DROP n;
            INSERT INTO qoqivm_store.{0} SELECT * FROM many; DROP TABLE t, many;"""
        rows = [
            ("instances", "key = 1", "key = n, name = n, status = 1, holder = 0, wake_ms = 9e18"),
            ("instances", "key = 2", "key = n + 1e6, name = -n"),
            ("steps", "true", "number = n, seq = 0"),
            ("messages", "inbox = 'in'", "seq = -n"),
            ("receipts", "true", "message_key = int4send(n)"),
            ("history", "true", "key = n"),
        ]
        sql(postgres_url, "".join(copy.format(*row, CROWD * 2) for row in rows))
        await use_every_verb(store, busy, "full")
        sql(postgres_url, "ANALYZE")
        await use_every_verb(store, busy, "analysed")
    assert await rows_read() < CROWD


async def test_a_usual_write_is_one_round_trip_unless_another_daemon_came_between(
    empty_url, monkeypatch
):
    trips, call = Counter(), PostgresTransaction._call
    monkeypatch.setattr(PostgresTransaction, "_call", lambda *a: trips.update("n") or call(*a))
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        held = await start(one, "a", steps=[step(1)])
        trips.clear()
        assert not (await held.write(finished=[1], steps=[step(2)], history=b"1")).behind
        assert trips["n"] == 1
        await two.note(held.key, b"2")
        await two.send(await held.row(), letter(), False)
        assert (await held.write(finished=[2], history=b"3")).behind
        assert await one.history(held.key) == [(3, b"123")]


async def test_keys_that_were_drawn_ahead_still_rise_and_do_not_grow_old(empty_url):
    async with Rig(empty_url) as rig:
        one, two = await rig.daemon(), await rig.daemon()
        names = iter(range(1000))

        async def crowd(store, **more):
            starts = (start(store, f"n{next(names)}", **more) for _ in range(5))
            return [held.key for held in await asyncio.gather(*starts)]

        keys = [key for _ in range(4) for key in await crowd(one)]
        keys += await crowd(one, watches=[Watch(1, WatchMode.ALL_ENDED, ["n0"])])
        keys += await crowd(one) + await crowd(two)
        rig.now_ms += 50
        keys += await crowd(one)
        assert keys == sorted(set(keys))


async def test_a_large_family_costs_no_more_statements_than_a_small_one(empty_url, monkeypatch):
    statements, call = [], PostgresTransaction._call
    monkeypatch.setattr(PostgresTransaction, "_call", lambda *a: statements.append(a) or call(*a))

    async def family(store, size):
        statements.clear()
        names = [f"{size}:{number}" for number in range(size)]
        births = [birth(name, adopted=True) for name in names]
        parent = await start(
            store, f"{size}", births=births, watches=[Watch(1, WatchMode.ALL_ENDED, names)]
        )
        await parent.write(cancel_children="why")
        claims = (await store.claim_due(size, ())).claims
        children = [Held(store, c.row.key, c.revision, c.news.seen) for c in claims]
        await asyncio.gather(*(child.write("failed") for child in children))
        assert len(await store.find(names)) == size
        assert (await parent.news()).seen == 1
        await parent.write("done")
        return len(statements)

    async with opened(empty_url, lease_ms=1_000_000) as store:
        assert await family(store, 2) == await family(store, 1000)


async def test_what_is_large_and_unchanged_is_not_written_again(tmp_path):
    large = os.urandom(1 << 20)
    async with opened(str(tmp_path / "flows.db")) as store:
        store.driver.writer.connection.execute("PRAGMA wal_autocheckpoint = 0")
        held = await start(store, "a", born=birth("a", fields=large), snapshot=large, result=large)
        store.driver.writer.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        for number in range(10):
            await held.write(snapshot=b"more", whole=False, steps=[step(number)])
            await store.answer(held.key, answer(number), False)
        assert (tmp_path / "flows.db-wal").stat().st_size < len(large)


async def test_a_sleeper_takes_under_500_bytes(tmp_path):
    path, count = tmp_path / "flows.db", 5000
    more = {
        "snapshot": b"s" * 110,
        "place": b"p" * 8,
        "history": b"h" * 40,
        "wake_ms": START_MS * 2,
    }
    async with opened(str(path)) as store:
        names = [os.urandom(16).hex() for _ in range(count)]
        births = [birth(name, version=VERSION, fields=b"f" * 20) for name in names]
        await asyncio.gather(*(sleeper(store, born.name, born=born, **more) for born in births))
    assert path.stat().st_size < 500 * count
