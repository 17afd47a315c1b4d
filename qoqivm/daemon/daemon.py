"""What the handlers of one serving process share, and how it keeps in step with other daemons."""

import asyncio
import logging
import os
import socket
from collections import Counter
from contextlib import suppress
from importlib.metadata import version

import msgspec

from qoqivm.daemon.tokens import Tokens
from qoqivm.engine.engine import Engine
from qoqivm.engine.views import View
from qoqivm.persist.store import StoreError

log = logging.getLogger("qoqivm")

RELEASE = version("qoqivm")

_IN_STEP_S = 0.5
_HEARD_WITHIN_S = 1.5  # a daemon that has died is listed until its lease ends, and never hears


class Daemon:
    def __init__(self, engine: Engine, home_token: str, url: str, worker: int) -> None:
        self.engine = engine
        self.tokens = Tokens(engine.store, home_token)
        self.identity = {"host": socket.gethostname(), "url": url, "worker": worker}
        self.answers = Counter[int]()  # by HTTP status
        self.requests = 0  # under way
        self.draining = False
        self.compiling = asyncio.Lock()

    def describe(self) -> View:
        answers = {str(status): count for status, count in self.answers.items()}
        own = {"pid": os.getpid(), "release": RELEASE, "requests": self.requests}
        return self.identity | own | {"answers": answers} | self.engine.stats()

    async def everyone(self) -> list[View]:
        """The daemons of the store, each as it last described itself."""
        return [
            {"id": other.id, "since": other.since_ms, "me": other.me}
            | (self.describe() if other.me else msgspec.json.decode(other.info or b"{}"))
            for other in await self.engine.store.daemons()
        ]

    async def keep_in_step(self) -> None:
        """Hear of deploys and tokens from elsewhere, and tell the others how this daemon does."""
        store, away = self.engine.store, False
        while store.shared:
            try:
                looked_ms = store.now_ms()
                await self.tokens.refresh()
                await self.engine.core.catalog.refresh()
                await store.describe(msgspec.json.encode(self.describe() | {"lookedAt": looked_ms}))
            except StoreError as error:
                if not away:
                    log.warning("the store is away", extra={"reason": str(error)})
                away = True
            else:
                if away:
                    log.info("the store is back")
                away = False
            await asyncio.sleep(_IN_STEP_S)

    async def let_others_hear(self) -> None:
        """Wait until each has looked at the store again, so that a next request may go to any."""
        now_ms = self.engine.store.now_ms()
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_HEARD_WITHIN_S):
                while any(it.get("lookedAt", now_ms) < now_ms for it in await self.everyone()):
                    await asyncio.sleep(_IN_STEP_S / 10)
