"""A store that cannot be used says why in one sentence, and is left as it was."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from qoqivm.persist.drivers import sqlite_file
from qoqivm.persist.sessions.tls import with_verified_tls
from qoqivm.persist.store import StoreError
from tests.persist.rig import Rig, opened, start
from tests.support.postgres import PASSWORD, Postgres, sql


async def refusal(location):
    with pytest.raises(StoreError) as caught:
        async with opened(str(location)):
            pass
    assert "\n" not in str(caught.value) and "s3cret" not in str(caught.value)
    return str(caught.value)


def run_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


async def test_a_file_has_one_daemon_and_one_reader(tmp_path):
    path = tmp_path / "new" / "odd ?#% name.db"
    (tmp_path / "link.db").symlink_to(path)
    async with opened(str(path)) as store:
        await start(store, "a")
        assert "in use by another daemon" in await refusal(tmp_path / "link.db")
        assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o600}
        await start(store, "b")


@pytest.mark.parametrize("script", [None, "PRAGMA application_id = 7", "CREATE TABLE qoqivm_x (y)"])
async def test_a_file_that_is_not_ours_is_left_untouched(tmp_path, script):
    path = tmp_path / "theirs.db"
    if script:
        run_sqlite(path, script)
    else:
        path.write_text("a shopping list")
    before = path.read_bytes()
    assert "is not a qoqivm store" in await refusal(path)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (before, [path.name])
    assert "is a folder" in await refusal(tmp_path)


async def test_the_applications_tables_may_be_there_first_and_a_newer_schema_may_not(location):
    def run(script):
        (sql if "://" in location else run_sqlite)(location, script)

    run("CREATE TABLE instances (id INT)")
    async with opened(location) as store:
        await start(store, "a")
    if "://" in location:
        run("INSERT INTO qoqivm_store.migrations VALUES (2)")
    else:
        run("INSERT INTO qoqivm_migrations (migration_set, name) VALUES ('qoqivm', '2')")
    assert "newer qoqivm" in await refusal(location)


async def test_what_is_wrong_with_a_postgres(postgres, postgres_database, postgres_url):
    assert "password" in await refusal(postgres_url.replace(PASSWORD, "wrong-s3cret"))
    assert "does not exist" in await refusal(postgres_url + "x")
    assert "not a URL" in await refusal(postgres_url.replace(f":{postgres.port}/", ":port/"))
    assert "sslmode parameter must be one of" in await refusal(postgres_url + "?sslmode=maybe")
    assert "is neither" in await refusal(postgres_url.replace("postgres://", "mysql://"))
    sql(postgres_url, "CREATE SCHEMA qoqivm_store CREATE TABLE theirs (id INT)")
    assert "is not a qoqivm store" in await refusal(postgres_url)
    sql(postgres_url, f"ALTER DATABASE {postgres_database} SET default_transaction_read_only = on")
    assert "read-only" in await refusal(postgres_url)


@pytest.mark.parametrize("password", ["a@s3cret", "a@s3cret/b#c", "1/s3cret", "1#s3cret"])
async def test_a_part_of_a_password_is_never_taken_for_a_host(password, monkeypatch):
    monkeypatch.setattr("asyncpg.connect", lambda *_, **__: pytest.fail("it was looked up"))
    assert "write @ as %40" in await refusal(f"postgres://app:{password}@127.0.0.1/flows")


@pytest.mark.parametrize(
    "place", ["127.0.0.1:70000", "[::1]:65536/flows", "127.0.0.1:1,[::1]:70000/", "/f?port=70000"]
)
async def test_a_port_that_is_too_high_is_not_wrapped_round(place, monkeypatch):
    monkeypatch.setattr("asyncpg.connect", lambda *_, **__: pytest.fail("it was tried"))
    assert "port is over 65535" in await refusal(f"postgres://app:s3cret@{place}")


async def test_a_mistyped_url_is_not_taken_for_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "is neither" in await refusal("postgres:/app:s3cret@127.0.0.1/flows")
    assert os.listdir(tmp_path) == []


async def test_a_role_that_may_not_create_needs_the_schema_made_for_it(postgres, postgres_url):
    sql(postgres_url, """CREATE ROLE "a@b" LOGIN PASSWORD 's3cret/#'""")
    theirs = postgres_url.replace(f"qoqivm:{PASSWORD}", "a%40b:s3cret%2F%23")
    assert "grant it CREATE" in await refusal(theirs)
    sql(postgres_url, 'CREATE SCHEMA qoqivm_store AUTHORIZATION "a@b"')
    async with opened(theirs) as store:
        await start(store, "a")


async def test_a_missing_root_certificate_is_named(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "sslrootcert" in await refusal(f"{postgres_url}?sslmode=verify-full")


def elsewhere(url):
    """The same server, under a spelling that is not known to be this machine."""
    return url.replace("127.0.0.1", "127.1")


async def test_a_store_elsewhere_without_tls_is_refused_with_the_way_out(postgres_url):
    said = await refusal(elsewhere(postgres_url))
    assert "rejected SSL" in said and "sslmode=disable" in said
    async with opened(elsewhere(postgres_url) + "?sslmode=disable") as store:
        await start(store, "a")


@pytest.mark.usefixtures("postgres")
async def test_the_certificate_of_a_store_elsewhere_is_verified():
    server = Postgres()
    certificate, key = server.folder / "certificate", server.folder / "key"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.1"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    shutil.chown(key, server.folder.owner())
    server.settings = {"ssl": "on", "ssl_cert_file": certificate, "ssl_key_file": key}
    with server:
        url = elsewhere(server.url())
        said = await refusal(url)
        assert "certificate is refused" in said and "sslmode=require" in said
        wrong = await refusal(url.replace(PASSWORD, "x") + f"?sslrootcert={certificate}")
        assert "password" in wrong and "opt out" not in wrong
        for option in (f"sslrootcert={certificate}", "sslmode=require"):
            async with opened(f"{url}?{option}") as store:
                await start(store, option)


@pytest.mark.parametrize(
    ("rest", "verified"),
    [
        *[(local, False) for local in ("", "LOCALHOST:1", "a@127.0.0.2/d", "[::1]:5", "%2Ftmp")],
        ("/d?host=/run/postgresql", False),
        ("db.test?sslmode=prefer", False),
        *[(far, True) for far in ("db.test", "localhost,db.test", "127.0.0.1.test", "10.0.0.1")],
        ("localhost@db.test/d?host=localhost", True),
        ("/d?host=db.test", True),
        ("/d?service=shop", True),
    ],
)
def test_which_urls_are_of_another_machine(rest, verified):
    assert ("sslmode=verify-full" in with_verified_tls(f"postgres://{rest}")) == verified


def test_the_missing_extra_is_named():
    code = """
import sys
sys.modules["asyncpg"] = None
from qoqivm.persist import open_store
from qoqivm.persist.store import StoreError
try:
    open_store("postgres://127.0.0.1/x")
except StoreError as error:
    print(error)"""
    assert b"qoqivm[postgres]" in subprocess.check_output([sys.executable, "-c", code])


async def test_a_store_that_needs_no_migration_does_not_import_the_tool(tmp_path, monkeypatch):
    async with Rig(str(tmp_path / "flows.db")) as rig:
        await (await rig.daemon()).close()
        monkeypatch.setitem(sys.modules, "sqlite_utils", None)
        await start(await rig.daemon(), "a")


async def test_one_connection_does_all_the_writing_and_checkpointing(tmp_path, monkeypatch):
    connections, connect = [], sqlite_file.connect

    def recording(target):
        connections.append((target, connect(target)))
        return connections[-1][1]

    monkeypatch.setattr(sqlite_file, "connect", recording)
    async with opened(str(tmp_path / "flows.db")) as store:
        await (await store.begin_step()).rollback()
        await store.instances(prefix="a", limit=1)
        writers = []
        for target, connection in connections:
            try:
                connection.execute("DELETE FROM qoqivm_tokens")
            except sqlite3.Error:
                continue
            writers.append(target)
            assert connection.execute("PRAGMA synchronous").fetchone() == (2,)
        assert len(writers) == 1 < len(connections)


async def test_a_store_in_memory_uses_no_thread():
    before = set(threading.enumerate())
    async with opened(":memory:") as store:
        await start(store, "a", snapshot=b"x" * (2 << 20))
        await store.instances(prefix="a", limit=1)
        await (await store.begin_step()).execute("SELECT 1")
        assert set(threading.enumerate()) <= before
