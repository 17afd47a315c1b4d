"""What the handlers of one serving process share, and how it keeps in step with other daemons."""

from __future__ import annotations

import asyncio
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

RELEASE = version("qoqivm")

_IN_STEP_S = 2.0  # also the longest that a removed token goes on working on another daemon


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
        """Hear of tokens made and removed elsewhere, and tell the others how this daemon does."""
        store, told = self.engine.store, b""
        while store.shared:
            with suppress(StoreError):
                await self.tokens.refresh()
                if (info := msgspec.json.encode(self.describe())) != told:
                    await store.describe(info)
                    told = info
            await asyncio.sleep(_IN_STEP_S)
