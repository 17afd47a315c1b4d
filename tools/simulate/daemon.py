"""One life of one daemon: the real engine in a simulated process."""

import asyncio
import math
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from qoqivm import Engine, errors
from qoqivm.engine import versions
from qoqivm.engine.attempt import Attempt
from qoqivm.engine.environment import Environment
from qoqivm.engine.release import Release
from qoqivm.persist import LEASE_MS
from qoqivm.persist.sql_store import SqlStore
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image
from tools.simulate import programs, provider
from tools.simulate.database import FaultyDriver
from tools.simulate.kernel import Process, Violation

if TYPE_CHECKING:
    from tools.simulate.run import Run

DRIFT = 0.002  # how much faster or slower than true time a daemon's clock may run
_POLL_S = 4.0
_LIMITS = Limits(retries=3, unanswered=3)
_HELD_BYTES = [_LIMITS.held_bytes] * 4 + [2_000, 1]
_upgrade = lru_cache(8)(versions._upgrade)


@lru_cache(8)
def release_of(program: int, edited: bool) -> Release:
    """Loaded once for many runs. Never translated: how hot it is would depend on earlier runs."""
    release = Release(
        *programs.compiled(program, edited), _LIMITS, Environment(natives=provider.native)
    )
    release.image = Image(release.program, provider.native, _LIMITS, translate=False)
    return release


class Daemon:
    def __init__(self, run: Run) -> None:
        self.run, random = run, run.random
        rate = 1 + random.uniform(-DRIFT, DRIFT) if run.shared else 1
        self.process = Process(run.kernel, random.randrange(100_000), rate)
        self.process.daemon = self  # how a native finds out whose it is
        self.cut_off_until_ms = 0
        self.serving = False
        self.requests: dict[asyncio.Future[object], None] = {}  # of clients, not yet answered
        self.driver = FaultyDriver(self)
        environment = Environment(
            random.randbytes,
            intercept=self._see_leave,
            # With no slice at all, every task's run ends in a breath, however fast the machine.
            slice_s=random.choice([math.inf, math.inf, math.inf, 0]),
            poll_s=_POLL_S if run.shared else None,
            held_instances=random.choice([100, 100, 100, 2]),
        )
        self.queue = provider.Application(run)
        self.engine = Engine(
            SqlStore(self.driver, LEASE_MS),
            queues=[self.queue],
            limits=replace(_LIMITS, held_bytes=random.choice(_HELD_BYTES)),
            environment=environment,
        )
        self.engine.core.catalog._load = self._load
        self.engine.core.versions.upgrade = _upgrade
        run.daemons.append(self)
        run.watch(self.process.create_task(self._open()))

    async def _load(self, version: str) -> Release:
        return self.run.releases[version]

    async def _open(self) -> None:
        try:
            await self.engine.open()
        except errors.Error:
            self.crash()
        else:
            self.serving = True

    def _see_leave(self, attempt: Attempt) -> None:
        if not self.process.dead:
            self.run.audit.leaves(attempt)

    def check_weight(self) -> None:
        """With no holder left this is zero. A drift would leave it without room for ever."""
        core = self.engine.core
        held_bytes = sum(holder.size_bytes for holder in {*core.holders.values(), *core.unborn})
        if core.held_bytes != held_bytes:
            raise Violation(f"a daemon counts {core.held_bytes} bytes, and holds {held_bytes}")

    async def if_alive(self) -> None:
        if self.process.dead:
            await asyncio.Future()

    def crash(self) -> None:
        """Another takes its place, sooner or later."""
        if self.process.dead:
            return
        self.process.kill()
        self.driver.writer.cut()
        self.run.daemons.remove(self)
        for request in self.requests:
            if not request.done():
                request.set_exception(errors.Unavailable("the daemon died"))
        self.run.client(self._be_replaced(), self.run.random.choice([0, 0.05, 0.5, 3]))

    async def _be_replaced(self) -> None:
        Daemon(self.run)

    def pause(self) -> None:
        """Mostly past its lease. The database ends a transaction that it has left open."""
        length_ms = self.run.random.choice([800, 9_500, 12_000, 14_000])
        self.process.thaw_ms = self.run.kernel.now_ms + length_ms
        if step := self.driver.step:
            step.drop("the connection was cut")

    def cut_off(self) -> None:
        self.cut_off_until_ms = self.run.kernel.now_ms + self.run.random.choice([30, 700, 12_000])

    def drain(self) -> None:
        async def close() -> None:
            await self.engine.close(self.run.random.choice([0, 0.05, 10]))
            self.crash()

        self.serving = False
        self.run.watch(self.process.create_task(close()))
