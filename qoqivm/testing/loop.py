"""An event loop whose clock moves only when told, and then leaps from timer to timer."""

import asyncio
import math
import selectors
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

START_MS = 1_735_689_600_000  # 2025-01-01T00:00:00Z
_POLL_S = 0.05


class VirtualLoop(asyncio.SelectorEventLoop):
    """While a thread is at work for it, or `busy` says that something else is, the loop waits."""

    frozen_s = 1.0  # real work that is silent this long gets a running clock, so it can time out

    def __init__(self, start_ms: int = START_MS) -> None:
        self._start_ms = self._now_ms = self._until_ms = start_ms
        self.busy: Callable[[], bool] = lambda: False
        self._in_threads: set[asyncio.Future[Any]] = set()
        super().__init__(_Selector(self._pass_time))

    def now_ms(self) -> int:
        return self._now_ms

    def time(self) -> float:
        return (self._now_ms - self._start_ms) / 1000

    def call_at(self, when: float, *arguments: Any, **options: Any) -> asyncio.TimerHandle:  # type: ignore[override]
        # Just short of a whole millisecond, so that rounding never makes a timer late.
        return super().call_at((math.ceil(when * 1000 - 0.01) - 0.1) / 1000, *arguments, **options)

    def run_in_executor(self, *arguments: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        future: asyncio.Future[Any] = super().run_in_executor(*arguments)
        self._in_threads.add(future)
        future.add_done_callback(self._in_threads.remove)
        return future

    def advance(self, length_ms: int = 0) -> None:
        """Run everything that falls due in this time, until nothing is left to do."""
        self._until_ms = self._now_ms + length_ms
        if asyncio._get_running_loop() is None:
            self.run_forever()
        else:  # the caller is a coroutine of another loop, and a thread can run only one
            with ThreadPoolExecutor(1) as thread:
                thread.submit(self.run_forever).result()

    def stop_clock(self) -> None:
        """Make the `advance` under way end at the present moment."""
        self._until_ms = self._now_ms

    def complete[T](self, work: Coroutine[Any, Any, T]) -> T:
        """Run something that needs no time to pass, and whatever follows from it."""
        task = self.create_task(work)
        self.advance()
        return task.result()

    def _pass_time(self, timeout_s: float | None, silent_s: float) -> float:
        """Nothing is ready to run. Gives how long to wait for real."""
        leap_ms = math.inf if timeout_s is None else math.ceil(timeout_s * 1000)
        if self._in_threads or self.busy():
            if silent_s > self.frozen_s:
                self._now_ms += int(min(leap_ms, _POLL_S * 1000))
            return _POLL_S
        if self._now_ms + leap_ms <= self._until_ms:
            self._now_ms += int(leap_ms)
        else:
            self._now_ms = max(self._now_ms, self._until_ms)
            self.stop()
        return 0


class _Selector(selectors.DefaultSelector):
    def __init__(self, pass_time: Callable[[float | None, float], float]) -> None:
        super().__init__()
        self._pass_time = pass_time
        self._silent_s = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if (events := super().select(0)) or timeout == 0:
            return events
        wait_s = self._pass_time(timeout, self._silent_s)
        events = super().select(wait_s) if wait_s else []
        self._silent_s = self._silent_s + wait_s if wait_s and not events else 0
        return events
