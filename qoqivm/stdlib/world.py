"""What an awaited native may ask of the step or the `main` that it runs in, and its bounds."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Protocol

from qoqivm.vm.failure import Failure
from qoqivm.vm.limits import Limits

_CHUNK_BYTES = 256 * 1024


class Closable(Protocol):
    async def close(self) -> None: ...


class World(Protocol):
    @property
    def args(self) -> list[str]:
        """The arguments of `main`'s command line. Empty in a step."""

    @property
    def limits(self) -> Limits: ...

    def own(self, close: Callable[[], Awaitable[None]]) -> None:
        """Have `close` awaited when the step or `main` ends, however it ends."""

    def shared[C: Closable](self, key: Hashable, make: Callable[[], C]) -> C:
        """The engine's one object under `key`, made on first use and closed with the engine."""


class Refusal(Exception):
    """An outside reason why a call gives an `Err`, on its way up to the native that makes one."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message


def seconds_of(timeout_ms: int) -> float:
    if timeout_ms < 1:
        raise Failure("argument", f"a time-out must be at least 1 ms, and is {timeout_ms}")
    return timeout_ms / 1000


def too_large(what: str, limit_bytes: int) -> Refusal:
    return Refusal("size", f"{what} is longer than the limit of {limit_bytes:,} bytes")


async def read_bounded(world: World, read: Callable[[int], Awaitable[bytes]], what: str) -> bytes:
    """A stream to its end, given up as soon as it is longer than a text may be."""
    limit_bytes = world.limits.text_length
    data = bytearray()
    while chunk := await read(_CHUNK_BYTES):
        data += chunk
        if len(data) > limit_bytes:
            raise too_large(what, limit_bytes)
    return bytes(data)
