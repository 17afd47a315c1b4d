"""A program's own database behaves alike on SQLite and Postgres."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from qoqivm.persist.database import DatabaseError, open_database, without_password
from tests.support.postgres import PASSWORD

COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@asynccontextmanager
async def opened(location, **limits):
    database = await open_database(location, **limits)
    try:
        await database.execute("CREATE TABLE t (id BIGINT PRIMARY KEY, note TEXT)")
        yield database
    finally:
        await database.close()


async def kind_of(call):
    with pytest.raises(DatabaseError) as caught:
        await call
    return caught.value.kind


async def ids(database):
    return [row[0] for row in (await database.query("SELECT id FROM t ORDER BY id")).rows]


async def test_parameters_are_values_and_a_quoted_mark_is_text(store_location):
    async with opened(store_location) as database:
        note = "'); DROP TABLE t; --"
        assert await database.execute("INSERT INTO t VALUES (?, ?)", [2**63 - 1, note]) == 1
        table = await database.query(
            "SELECT id, note, '?''?' AS \"a?\", ? AS x /* ? */ FROM t WHERE id > ? -- ?", [1.5, 0]
        )
        assert list(table.columns) == ["id", "note", "a?", "x"]
        assert [tuple(row) for row in table.rows] == [(2**63 - 1, note, "?'?", 1.5)]
        assert await kind_of(database.query("SELECT ?, ?", [1])) == "statement"
        assert await kind_of(database.execute("SELECT 1; SELECT 2")) == "statement"


async def test_transactions_nest_and_survive_a_failed_statement(store_location):
    async with opened(store_location) as database:
        await database.begin()
        await database.execute("INSERT INTO t VALUES (1, ?)", [None])
        assert await kind_of(database.execute("INSERT INTO t VALUES (1, 'x')")) == "constraint"
        assert await kind_of(database.query("SELEC")) == "statement"
        await database.begin()
        await database.execute("INSERT INTO t VALUES (2, 'x')")
        await database.finish(keep=False)
        await database.finish(keep=True)
        await database.begin()
        await database.execute("DELETE FROM t")
        await database.finish(keep=False)
        assert await ids(database) == [1]
        assert await kind_of(database.finish(keep=True)) == "statement"
    assert await kind_of(database.query("SELECT 1")) == "closed"


async def test_an_endless_statement_meets_a_limit_and_blocks_nobody(store_location):
    async with opened(store_location, timeout_s=0.5, result_bytes=10_000) as database:
        endless = asyncio.create_task(kind_of(database.query(COUNT + "SELECT max(i) FROM n")))
        await asyncio.sleep(0.01)
        assert not endless.done()
        assert await endless == "timeout"
        assert await kind_of(database.query(COUNT + "SELECT i FROM n")) == "size"
        assert await ids(database) == []


async def test_other_types_of_postgres_are_text(pgbouncer_url):
    async with opened(pgbouncer_url) as database:
        await database.execute("CREATE TABLE d (day DATE, cost NUMERIC, paid BOOLEAN)")
        await database.execute("INSERT INTO d VALUES (?, ?, ?)", ["2030-02-01", "1.10", True])
        assert (await database.query("SELECT * FROM d")).rows == [["2030-02-01", "1.10", True]]


async def test_a_failure_to_connect_shows_no_password(postgres_url, tmp_path):
    for location in [
        postgres_url.replace(PASSWORD, "wrong-s3cret"),
        postgres_url.replace(PASSWORD, "s3cret/x"),
        postgres_url.replace("postgres://", "mysql://"),
        postgres_url + "x?password=s3cret",
        str(tmp_path / "no" / "folder.db"),
    ]:
        with pytest.raises(DatabaseError) as caught:
            await open_database(location)
        assert caught.value.kind == "connection"
        assert "s3cret" not in caught.value.message


def test_a_password_is_hidden_wherever_it_stands():
    assert without_password("postgres://u:p@s/s?@db:1/app?x=1") == "postgres://db:1/app"
    assert without_password("postgres://db/app?password=a@b") == "postgres://..."
