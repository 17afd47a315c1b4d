"""What the chaos run has found, each without the chaos."""

import asyncio
import gc
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from qoqivm import Engine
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


async def test_a_sender_that_hangs_up_at_any_moment_strands_nothing(store_location, caplog):
    gc.collect()  # what earlier tests left of the engines that they killed
    caplog.clear()
    async with Engine(store_location) as engine:
        await engine.deploy_sources("f.qi", {"f.qi": flow("wait self.mail.receive();")})
        for passes in count():
            name = f"n{passes}"
            await engine.start("F", name)
            sending = asyncio.create_task(engine.send(name, "mail", "hello", key="k"))
            for _ in range(passes + passes**2 // 16):
                await asyncio.sleep(0)
            in_time = not sending.cancel()
            await engine.send(name, "mail", "hello", key="k")
            assert (await engine.get(name, wait=30))["status"] == "done"
            if in_time:
                break
    assert passes > 1
    sending = None
    gc.collect()
    assert caplog.records == []
