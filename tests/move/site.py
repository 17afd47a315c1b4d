"""A real engine on a store in memory and a virtual clock, to deploy to and to crash."""

import asyncio

from qoqivm.engine.engine import Engine
from qoqivm.engine.environment import Environment
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.testing.loop import VirtualLoop
from qoqivm.testing.stage import kill

HOUR_MS = 3_600_000


class Site:
    """Any verb of the engine may be called on it, and is run until all is at rest."""

    def __init__(self, poll_s=None):
        self.loop = VirtualLoop()
        self.ran = []  # what steps' bodies and flows have printed
        self.writes = 0
        self.crash_at = None  # the number of a write, and whether it has committed
        self.crashed = False
        self._database = MemoryDatabase(self.loop.now_ms, shared=False)
        self._environment = Environment(poll_s=poll_s)
        self._open()

    def _open(self):
        store = self._database.store()
        commit = store.write

        async def write(each):
            self.writes += 1
            number = self.writes
            await self._crash_if((number, False))
            outcome = await commit(each)
            await self._crash_if((number, True))
            return outcome

        store.write = write
        self.engine = Engine(
            store,
            output=lambda _, text: self.ran.append(text.strip()),
            environment=self._environment,
        )
        self.loop.complete(self.engine.open())

    async def _crash_if(self, moment):
        if self.crashed or self.crash_at == moment:
            self.crashed = True
            await asyncio.Future()

    def restart(self):
        self.loop.complete(kill(self.engine))
        self.crashed = False
        self._open()

    def close(self):
        self.loop.complete(kill(self.engine))
        self.loop.close()

    def deploy(self, text, dry=False):
        deploying = self.loop.create_task(
            self.engine.deploy_sources("shop.qi", {"shop.qi": text}, dry=dry)
        )
        self.loop.busy = lambda: not deploying.done()  # it compiles on a thread
        self.loop.advance()
        return deploying.result()

    def advance(self, hours):
        self.loop.advance(int(hours * HOUR_MS))

    def __getattr__(self, verb):
        method = getattr(self.engine, verb)
        return lambda *arguments, **options: self.loop.complete(method(*arguments, **options))
