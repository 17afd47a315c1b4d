"""The processes of one run: a store and its daemons. All are gone when it ends."""

import asyncio
import base64
import os
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

from tests.support.daemon import Daemon
from tests.support.postgres import Postgres, sql
from tools.chaos.disk import Disk
from tools.chaos.proxy import Proxy

_HERE = Path(__file__).parent
SERVE = [sys.executable, "-P", str(_HERE / "serve.py")]
_DAEMONS_ON_POSTGRES = 3


class Site:
    folder: Path
    disk: Disk
    location: str
    postgres: Postgres | None = None
    provider_proxy: Proxy
    daemons: list[Daemon]
    fronts: list[Proxy]  # between the clients and each daemon
    backs: list[Proxy]  # between each daemon and Postgres

    def sql(self, statement: str) -> list[Any]:
        """`store.x` is a table of the engine's."""
        if self.postgres:
            return sql(self.location, statement.replace("store.", "qoqivm_store."))
        with closing(sqlite3.connect(self.location, isolation_level=None)) as connection:
            return connection.execute(statement.replace("store.", "qoqivm_")).fetchall()

    @property
    def provider_url(self) -> str:
        return f"http://127.0.0.1:{self.provider_proxy.port}/"


@asynccontextmanager
async def open_site(store: str, provider_port: int) -> AsyncIterator[Site]:
    site = Site()
    site.daemons, site.fronts, site.backs = [], [], []
    async with AsyncExitStack() as stack:
        site.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="qoqivm-chaos-")))
        site.provider_proxy = await stack.enter_async_context(Proxy(provider_port))
        _open_store(site, store, stack)
        site.sql("CREATE TABLE records (instance TEXT, token TEXT)")
        secret = base64.b64encode(os.urandom(32)).decode()
        config = site.folder / "qoqivm.toml"
        queue = f'[queues.provider]\nurl = "{site.provider_url}"\nsecret = "whsec_{secret}"\n'
        config.write_text(f'grace = "1s"\n{queue}')
        for number in range(_DAEMONS_ON_POSTGRES if site.postgres else 1):
            location = site.location
            if site.postgres:
                site.backs.append(await stack.enter_async_context(Proxy(site.postgres.port)))
                location = site.backs[-1].before(location)
            folder = site.folder / f"daemon{number}"
            daemon = Daemon(folder, "--config", config, store=location, command=SERVE)
            stack.callback(lambda daemon=daemon: daemon.process and daemon.kill())
            await to_its_end(daemon.start)
            site.daemons.append(daemon)
            site.fronts.append(await stack.enter_async_context(Proxy(daemon.port)))
        await to_its_end(lambda: site.daemons[0].client().deploy(_HERE / "order.qi"))
        yield site


def _open_store(site: Site, store: str, stack: AsyncExitStack) -> None:
    if store == "postgres":
        site.postgres = Postgres(durable=True)
        folder, site.location = site.postgres.folder, site.postgres.url()
        stack.callback(shutil.rmtree, folder)
    else:
        (folder := site.folder / "store").mkdir()
        site.location = str(folder / "flows.db")
    site.disk = Disk(folder)
    stack.callback(site.disk.remove)
    if site.postgres:
        stack.callback(site.postgres.stop)
        site.postgres.start()


async def to_its_end(work: Any) -> Any:
    """Do it in a thread. A cancellation waits, or a process could start after the clean-up."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.wait([running])
        raise
