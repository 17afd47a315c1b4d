"""What an awaited native may ask of the step, or the `main`, that it runs in."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable
from typing import Protocol, TypeVar

from qoqivm.vm.limits import Limits


class Closable(Protocol):
    async def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class World(Protocol):
    @property
    def args(self) -> list[str]:
        """The arguments of `main`'s command line. Empty in a step."""

    @property
    def limits(self) -> Limits: ...

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        """Have `close` awaited when the step or `main` ends, however it ends."""

    def shared(self, key: Hashable, make: Callable[[], C]) -> C:
        """The engine's one object under `key`, made on first use and closed with the engine."""
