"""What can be done to a site.

Each fault mends what it broke before it returns, as a supervisor or an administrator would.
Nothing helps the engine itself.
"""

import asyncio
import resource
import signal
from collections.abc import Awaitable, Callable
from random import Random

from tools.chaos.load import Load
from tools.chaos.serve import LEASE_MS
from tools.chaos.site import Site, to_its_end

Fault = Callable[[int], Awaitable[None]]  # takes the number of a daemon
_START_TRIES = 50


class Faults:
    def __init__(self, site: Site, load: Load, random: Random) -> None:
        self._site, self._load, self._random = site, load, random

    def deck(self) -> list[tuple[str, Fault]]:
        """Every kind that this site can have, the commoner ones several times."""
        site = self._site
        deck = [("kill -9", self.kill)] * 4 + [("SIGSTOP past the lease", self.freeze)] * 2
        deck += [("SIGTERM", self.terminate)]
        deck += [
            ("cut to the clients", self.cut_clients),
            ("cut to the provider", self.cut_provider),
        ]
        if site.disk.mounted or not site.postgres:
            deck += [("full disk", self.fill_disk)] * 2
        if site.postgres:
            deck += [("Postgres restart", self.restart_postgres)] * 2
            deck += [("cut to Postgres", self.cut_postgres), ("lost COMMIT", self.lose_commit)]
            deck += [("lost reply to a COMMIT", self.lose_reply)] * 2
        return deck

    async def kill(self, number: int) -> None:
        await to_its_end(self._site.daemons[number].kill)
        await self._start(number)

    async def terminate(self, number: int) -> None:
        await to_its_end(self._site.daemons[number].stop)
        await self._start(number)

    async def _start(self, number: int) -> None:
        """A daemon refuses to start while its store is away, which another fault may cause."""
        for tries_left in reversed(range(_START_TRIES)):
            try:
                await to_its_end(self._site.daemons[number].start)
                return
            except AssertionError:
                if not tries_left:
                    raise
                await asyncio.sleep(0.2)

    async def freeze(self, number: int) -> None:
        process = self._site.daemons[number].process
        process.send_signal(signal.SIGSTOP)
        try:
            await asyncio.sleep(LEASE_MS / 1000 * self._random.uniform(1.1, 1.7))
        finally:
            process.send_signal(signal.SIGCONT)

    async def cut_clients(self, number: int) -> None:
        self._site.fronts[number].cut()

    async def cut_provider(self, number: int) -> None:
        self._site.provider_proxy.cut()

    async def cut_postgres(self, number: int) -> None:
        self._site.backs[number].cut()

    async def lose_commit(self, number: int) -> None:
        await self._lose(number, "commit")

    async def lose_reply(self, number: int) -> None:
        await self._lose(number, "reply")

    async def _lose(self, number: int, what: str) -> None:
        proxy = self._site.backs[number]
        proxy.lose = what
        while proxy.lose:
            await self._load.order()  # so that there is something to commit

    async def restart_postgres(self, number: int) -> None:
        await to_its_end(self._site.postgres.restart)

    async def fill_disk(self, number: int) -> None:
        site, length_s = self._site, self._random.uniform(0.4, 1.2)
        if not site.disk.mounted:
            pid, unlimited = site.daemons[number].process.pid, resource.RLIM_INFINITY
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
            await asyncio.sleep(length_s)
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
            return
        await to_its_end(site.disk.fill)
        await asyncio.sleep(length_s)
        await to_its_end(site.disk.free)
        if site.postgres:
            await asyncio.sleep(0.2)
            if site.postgres.process.poll() is not None:  # it gives up when its log has no room
                await to_its_end(site.postgres.start)
