"""SQLite's log is laid out with zeros, and a crash or a full disk must not mind that."""

import resource
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.persist.rig import opened, start


def as_a_crash_leaves_it(path, folder):
    folder.mkdir()
    for name in path.name, f"{path.name}-wal":
        shutil.copy(path.with_name(name), folder)
    return folder / path.name


@pytest.mark.parametrize("size_bytes", [10, 1 << 20])  # the larger goes round the log
async def test_every_commit_outlasts_crash_after_crash(tmp_path, size_bytes):
    path, names = tmp_path / "flows.db", []
    async with opened(str(path)):
        pass  # so the next log begins with zeros
    for life, commits in enumerate([0, 1, 7, 0, 2, 0]):
        async with opened(str(path)) as store:
            assert sorted(await store.find(names)) == names
            for number in range(commits):
                names.append(f"{life}:{number}")
                await start(store, names[-1], snapshot=b"s" * size_bytes)
            path = as_a_crash_leaves_it(path, tmp_path / str(life))
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_an_application_keeps_what_it_has_in_the_log(tmp_path):
    path = tmp_path / "flows.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as theirs:
        theirs.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 1 AS n")
        async with opened(str(path)) as store:
            theirs.execute("INSERT INTO t VALUES (2)")
            await start(store, "a")
            crashed = as_a_crash_leaves_it(path, tmp_path / "crashed")
    async with opened(str(crashed)) as store:
        assert list(await store.find(["a"])) == ["a"]
    with closing(sqlite3.connect(crashed)) as theirs:
        assert theirs.execute("SELECT n FROM t").fetchall() == [(1,), (2,)]


async def test_the_last_room_on_a_disk_is_not_spent_on_zeros(tmp_path):
    room_bytes, limits = 1 << 20, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, limits[1]))
    try:
        async with opened(str(tmp_path / "flows.db")) as store:
            await start(store, "a")
            assert (tmp_path / "flows.db-wal").stat().st_size < room_bytes // 2
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
