"""A TCP proxy on loopback that cuts connections, and knows just enough of Postgres to aim."""

import asyncio
from typing import Literal, Self


def commits(data: bytes) -> bool:
    """By a COMMIT, or by a statement that is a whole transaction and is bound to its daemon."""
    return b"COMMIT\0" in data or (data.startswith(b"B") and b"qoqivm daemon" in data)


class Proxy:
    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        # Once, for the next commit of a batch of writes.
        self.lose: Literal["commit", "reply"] | None = None
        self.deaf = False  # to connections that LISTEN, nothing more comes; they stay open
        self.swallowed_bytes = 0
        self.ends: set[_End] = set()

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _ClientEnd(self), "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut()

    def before(self, url: str) -> str:
        """The URL that reaches the same place through the proxy."""
        return url.replace(f":{self.target_port}/", f":{self.port}/")

    def cut(self) -> None:
        for end in list(self.ends):
            end.transport.abort()


class _End(asyncio.Protocol):
    other: _End | None = None

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport
        self.proxy.ends.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.proxy.ends.discard(self)
        if self.other:
            self.other.transport.close()

    def pass_on(self, data: bytes) -> None:
        if not self.other.transport.is_closing():
            self.other.transport.write(data)


class _ClientEnd(_End):
    writes_batches = listens = loses_reply = False

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self._early: list[bytes] = []
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self) -> None:
        loop, server = asyncio.get_running_loop(), _ServerEnd(self.proxy)
        server.other = self
        try:
            await loop.create_connection(lambda: server, "127.0.0.1", self.proxy.target_port)
        except OSError:
            self.transport.abort()
            return
        self.other = server
        self.pass_on(b"".join(self._early))
        if self.transport.is_closing():
            server.transport.close()

    def data_received(self, data: bytes) -> None:
        self.listens |= b"LISTEN " in data
        self.writes_batches |= b"fences SET commits" in data
        if self.proxy.lose and self.writes_batches and commits(data):
            lost, self.proxy.lose = self.proxy.lose, None
            if lost == "commit":
                self.transport.abort()
                return
            self.loses_reply = True
        if self.other:
            self.pass_on(data)
        else:
            self._early.append(data)


class _ServerEnd(_End):
    other: _ClientEnd

    def data_received(self, data: bytes) -> None:
        if self.other.loses_reply:
            self.transport.abort()
        elif self.other.listens and self.proxy.deaf:
            self.proxy.swallowed_bytes += len(data)
        else:
            self.pass_on(data)
