"""Processes on one virtual time line. Each is an event loop that can be frozen or killed.

Nothing here reads a real clock or a socket, so the order of all callbacks follows from the seed.
"""

import asyncio
import heapq
import math
from collections import deque
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

_CALLBACKS_AT_MOST = 300_000  # a usual run needs about a thousand


class Violation(Exception):
    """A promise was broken."""


class Kernel:
    def __init__(self) -> None:
        self.now_ms = 0
        self.violations: list[str] = []
        self.has_dead_to_bury = False
        self.processes: list[Process] = []
        self.ready: deque[tuple[Process, asyncio.Handle]] = deque()
        self.timers: list[tuple[int, int, Process, asyncio.Handle]] = []
        self._order = count()

    def schedule(self, at_ms: int, process: Process, handle: asyncio.Handle) -> None:
        heapq.heappush(self.timers, (max(at_ms, self.now_ms), next(self._order), process, handle))

    def run(self, is_over: Callable[[], bool], until_ms: int) -> None:
        """`is_over` is asked whenever nothing is ready. Raises Violation."""
        ready, timers = self.ready, self.timers
        for _ in range(_CALLBACKS_AT_MOST):
            if self.violations:
                raise Violation(self.violations[0])
            if not ready:
                if is_over():
                    return
                if not timers or timers[0][0] > until_ms:
                    raise Violation("it did not settle after the faults had stopped")
                self.now_ms = timers[0][0]
                while timers and timers[0][0] == self.now_ms:
                    ready.append(heapq.heappop(timers)[2:])
            process, handle = ready.popleft()
            if handle.cancelled() or process.dead:
                continue
            if process.thaw_ms > self.now_ms:
                self.schedule(process.thaw_ms, process, handle)
                continue
            process.step(handle)
            if self.has_dead_to_bury:
                self._bury()
        raise Violation("it did not settle: the engine spins")

    def _bury(self) -> None:
        self.has_dead_to_bury = False
        for process in self.processes:
            if process.dead and process.tasks:
                process.unwind()

    def close(self) -> None:
        for process in self.processes:
            process.kill()
        self._bury()
        asyncio._set_running_loop(None)


class Process(asyncio.AbstractEventLoop):
    """Its own clock starts anywhere, and runs `rate` times as fast as the true one."""

    def __init__(self, kernel: Kernel, origin_s: float = 0, rate: float = 1) -> None:
        self.kernel = kernel
        self.dead = False
        self.thaw_ms = 0
        self._origin_s, self._rate = origin_s, rate
        self.tasks: dict[asyncio.Task[Any], None] = {}
        self._last_words: deque[asyncio.Handle] = deque()
        kernel.processes.append(self)

    def step(self, handle: asyncio.Handle) -> None:
        asyncio._set_running_loop(self)
        handle._run()

    def kill(self) -> None:
        """The callback under way runs to its end, so whatever it could reach checks `dead`."""
        self.dead = self.kernel.has_dead_to_bury = True

    def unwind(self) -> None:
        """Cancel its tasks, only so that no coroutine is left for the collector to complain of."""
        kernel = self.kernel
        self._last_words += [handle for process, handle in kernel.ready if process is self]
        self._last_words += [entry[3] for entry in kernel.timers if entry[2] is self]
        while self.tasks:
            for task in self.tasks:
                task.cancel()
            for _ in range(len(self._last_words)):
                if not (handle := self._last_words.popleft()).cancelled():
                    self.step(handle)
        self._last_words.clear()

    # What asyncio asks of a loop.

    def time(self) -> float:
        return self._origin_s + self.kernel.now_ms * self._rate / 1000

    def call_soon(self, callback: Any, *arguments: Any, context: Any = None) -> asyncio.Handle:
        handle = asyncio.Handle(callback, arguments, self, context)
        if self.dead:
            self._last_words.append(handle)
        else:
            self.kernel.ready.append((self, handle))
        return handle

    def call_later(self, delay: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        handle = asyncio.Handle(callback, arguments, self, context)
        if not self.dead:
            at_ms = self.kernel.now_ms + math.ceil(delay * 1000 / self._rate)
            self.kernel.schedule(at_ms, self, handle)
        return handle

    def call_at(self, when: float, callback: Any, *arguments: Any, context: Any = None) -> Any:
        return self.call_later(when - self.time(), callback, *arguments, context=context)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, work: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(work, loop=self, **options)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        # What the collector reports comes at no fixed time, so it cannot be part of a verdict.
        if not self.dead and "handle" in context:
            self.kernel.violations.append(f"{context['message']}: {context.get('exception')!r}")
