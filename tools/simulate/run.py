"""One run: a few daemons, clients and an operator. Its seed decides everything."""

import asyncio
import logging
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from random import Random
from typing import Any

from qoqivm import Engine, errors
from qoqivm.engine import turns
from qoqivm.persist.store import StoreError
from qoqivm.testing.loop import START_MS
from tools.simulate import verdict
from tools.simulate.audit import Audit
from tools.simulate.daemon import Daemon, release_of
from tools.simulate.database import disk
from tools.simulate.faults import Faults
from tools.simulate.kernel import Kernel, Process, Violation
from tools.simulate.programs import ENTRY, MAIN_FLOWS

SEEDS_PER_PROGRAM = 250  # neighbours share a program, which takes longer to compile than to run
_SETTLED_BY_MS = 600_000


def simulate(seed: int, trace: Callable[[str], object] | None = None) -> Counter[str]:
    """Gives a tally of what happened in the run. Raises Violation."""
    run = Run(seed, trace)
    with _watching(run):
        try:
            run.play()
        finally:
            run.kernel.close()
    return run.tally


class Run:
    def __init__(self, seed: int, trace: Callable[[str], object] | None) -> None:
        self.random = random = Random(seed)
        self.kernel = Kernel()
        self.outside = Process(self.kernel)  # of the clients, and never faulty
        self.tally = Counter[str]()
        self.shared = random.random() < 0.4
        self.concurrency = random.choice([None] * (9 if self.shared else 2) + [1])
        self.faults = Faults(random, self.shared, self.tally)
        self.audit = Audit(self.kernel, self.tally, trace)
        self.turn = asyncio.Lock()
        self.daemons: list[Daemon] = []
        self._program = seed // SEEDS_PER_PROGRAM
        first = release_of(self._program, False)
        self.releases = {first.id: first}
        disk().wipe()
        disk().rows("INSERT INTO qoqivm_versions VALUES (?, ?, 0, 0, '')", first.id, ENTRY.encode())

    def now_ms(self) -> int:
        return START_MS + self.kernel.now_ms

    def play(self) -> None:
        random = self.random
        self.tally["runs on a shared store"] += self.shared
        for _ in range(random.choice([2, 2, 2, 3]) if self.shared else 1):
            Daemon(self)
        names = ["a", "b"][: random.choice([1, 1, 2])]
        for name in names:
            self.client(self._start(name, random.choice(names)), random.choice([0, 0, 0.1]))
            for number in range(random.choice([0, 1, 2, 4])):
                self.client(self._send(name, f"{name}-{number}"), self._moment_s())
        events = [self._cancel] * 4 + [self._deploy, self._end, self._answer, self._drain]
        events += [self._crash, self._cut_off, *[self._pause] * self.shared]
        for event in random.choices(events, k=random.choice([0, 1, 1, 2, 3])):
            self.tally[event.__name__[1:].replace("_", " ")] += 1
            self.client(event(), self._moment_s())
        self.audit.on_stop = lambda name: self.client(self._tend(name), random.choice([0, 0.1, 1]))
        try:
            self.kernel.run(self._is_over, _SETTLED_BY_MS)
        except Violation as violation:
            raise Violation(f"{violation} (alive: {sorted(self.audit.alive)})") from None
        verdict.judge(self.audit, self.shared)
        for daemon in self.daemons:
            daemon.check_weight()
        if self.kernel.violations:
            raise Violation(self.kernel.violations[0])

    def _is_over(self) -> bool:
        return not (self.audit.alive or self.outside.tasks or self.turn.locked())

    def _moment_s(self) -> float:
        return self.random.random() * self.random.choice([0.01, 0.1, 0.5, 2])

    # Clients.

    def watch(self, task: asyncio.Task[None]) -> None:
        def report(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()) and not task.get_loop().dead:
                self.kernel.violations.append("".join(traceback.format_exception(error)))

        task.add_done_callback(report)

    def client(self, work: Coroutine[Any, Any, None], delay_s: float) -> None:
        async def later() -> None:
            await asyncio.sleep(delay_s)
            await work

        task = self.outside.create_task(later())
        task.add_done_callback(lambda _: work.close())
        self.watch(task)

    async def _some_daemon(self) -> Daemon:
        while not (serving := [daemon for daemon in self.daemons if daemon.serving]):
            await asyncio.sleep(0.05)
        return self.random.choice(serving)

    async def request[T](self, verb: Callable[[Engine], Awaitable[T]]) -> T:
        """Ask any daemon, and ask again until one gives a definite answer."""
        for tries in count():
            with suppress(errors.Unavailable, StoreError):
                return await self._request_of(await self._some_daemon(), verb)
            await asyncio.sleep(min(0.02 * 2**tries, 2))
        raise AssertionError

    async def _request_of[T](self, daemon: Daemon, verb: Callable[[Engine], Awaitable[T]]) -> T:
        reply: asyncio.Future[Any] = self.outside.create_future()

        async def serve() -> None:
            try:
                outcome = reply.set_result, await verb(daemon.engine)
            except Exception as error:
                outcome = reply.set_exception, error
            if not reply.done():
                outcome[0](outcome[1])

        daemon.requests[reply] = None
        daemon.process.create_task(serve())
        try:
            return await reply
        finally:
            del daemon.requests[reply]

    async def _start(self, name: str, peer: str) -> None:
        flow = self.random.choice(MAIN_FLOWS)
        fields = {"peer": peer, "soreUntil": self.random.choice([0, START_MS + 500])}
        message = f"{name}-first" if self.random.random() < 0.2 else None
        send = message and {"inbox": "mail", "message": message, "key": message}
        for _ in range(1 + self.faults.strikes("duplicate")):
            await self.request(lambda engine: engine.start(flow, name, fields, send=send))
            self.audit.start_accepted(name, message)

    async def _send(self, name: str, message: str) -> None:
        for _ in range(1 + self.faults.strikes("duplicate")):
            try:
                await self.request(lambda engine: engine.send(name, "mail", message, key=message))
            except errors.NotFound, errors.InboxFull, errors.Ended:
                self.audit.message_refused(message)
            else:
                self.audit.message_accepted(message)

    # What befalls an instance.

    async def _by_hand(
        self, act: Callable[[Engine, str], Awaitable[object]], name: str = ""
    ) -> None:
        if name := name or (self.audit.alive and self.random.choice(list(self.audit.alive))):
            with suppress(errors.Ended):
                await self.request(lambda engine: act(engine, name))

    async def _cancel(self, name: str = "") -> None:
        now = self.random.random() < 0.3
        await self._by_hand(lambda engine, name: engine.cancel(name, now=now), name)

    async def _end(self) -> None:
        await self._by_hand(lambda engine, name: engine.end(name, verdict.BY_HAND))

    async def _answer(self, name: str = "") -> None:
        async def answer(engine: Engine, name: str) -> None:
            for step in (await engine.show(name))["steps"][:1]:
                if value := self.audit.made_up_answer(step["key"]):
                    with suppress(errors.NotFound, errors.Conflict):
                        await engine.answer(name, step["key"], value)
                        self.audit.answer_accepted(step["key"], value)

        await self._by_hand(answer, name)

    async def _tend(self, name: str) -> None:
        """It has stopped."""
        if first := self.random.choice([None, None, self._cancel, self._answer]):
            await first(name)
        await self._by_hand(lambda engine, name: engine.resume(name), name)

    # What befalls a daemon.

    async def _deploy(self) -> None:
        edited = release_of(self._program, True)
        self.releases[edited.id] = edited
        await self.request(lambda engine: engine.store.deploy(edited.id, ENTRY, b""))

    async def _crash(self) -> None:
        (await self._some_daemon()).crash()

    async def _drain(self) -> None:
        (await self._some_daemon()).drain()

    async def _pause(self) -> None:
        (await self._some_daemon()).pause()

    async def _cut_off(self) -> None:
        (await self._some_daemon()).cut_off()


class _Errors(logging.Handler):
    def __init__(self, run: Run) -> None:
        super().__init__(logging.ERROR)
        self._run = run

    def emit(self, record: logging.LogRecord) -> None:
        if not asyncio.get_running_loop().dead:
            self._run.kernel.violations.append(f"the engine logged: {self.format(record)}")


@contextmanager
def _watching(run: Run) -> Iterator[None]:
    """Hear the engine's log, and make up its processor time, so that some turns count as long."""
    log, handler, real = logging.getLogger("qoqivm"), _Errors(run), turns.thread_time
    readings = count(0, run.random.choice([0, 0.008]))
    turns.thread_time = lambda: next(readings)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        turns.thread_time = real
