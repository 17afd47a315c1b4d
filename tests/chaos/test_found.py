"""What the chaos run has found, each without the chaos."""

import asyncio
import gc
import sqlite3
from contextlib import closing

import pytest

from qoqivm import Engine
from qoqivm.persist.store import Unavailable
from tests.support.daemon import cli
from tests.support.flows import flow


@pytest.mark.parametrize("table", ["versions", "tokens"])
async def test_a_store_that_fails_just_after_it_opened_gives_one_line(tmp_path, table):
    store = tmp_path / "flows.db"
    async with Engine(store):
        pass
    with closing(sqlite3.connect(store)) as connection:
        connection.execute(f"DROP TABLE qoqivm_{table}")
    ran = cli(tmp_path / "home", "serve", "--listen", "127.0.0.1:0", "--store", store)
    assert ran.returncode == 1 and "the store failed" in ran.stderr
    assert "Traceback" not in ran.stderr


async def test_a_send_that_fails_after_its_caller_hung_up_logs_no_error(caplog):
    async def hang_up_and_fail(*_):
        sending.cancel()
        await asyncio.wait([sending])
        failed.set()
        raise Unavailable("the store is away")

    gc.collect()  # what earlier tests left of the engines that they killed
    caplog.clear()
    async with Engine(":memory:") as engine:
        await engine.deploy_sources("f.qi", {"f.qi": flow("wait self.mail.receive();")})
        await engine.start("F", "a")
        engine.store.send, failed = hang_up_and_fail, asyncio.Event()
        sending = asyncio.create_task(engine.send("a", "mail", "hello"))
        await failed.wait()
    sending = None
    gc.collect()
    assert caplog.records == []
