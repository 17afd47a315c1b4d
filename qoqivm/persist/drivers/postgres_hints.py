"""Hints between daemons, by NOTIFY. They are sent after the commit, and any of them may be lost."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec

from qoqivm.persist.database import DatabaseError
from qoqivm.persist.drivers.driver import Hints
from qoqivm.persist.sessions.postgres import ERRORS, Connection, connect

_CHANNEL = "qoqivm"
_PAYLOAD_BYTES = 7900  # Postgres takes under 8,000
_BACKLOG = 1000
_SILENCE_S = 5.0
_SEND = f"SELECT pg_notify('{_CHANNEL}', payload) FROM unnest($1::text[]) AS payload"


def _payloads(hints: Hints) -> Iterator[str]:
    payload = msgspec.json.encode(hints)
    if len(payload) <= _PAYLOAD_BYTES:
        yield payload.decode()
    elif len(hints.behind) + len(hints.changed) > 1:
        behind, changed = (len(hints.behind) + 1) // 2, len(hints.changed) // 2
        first = Hints(hints.due_ms, hints.behind[:behind], hints.changed[:changed], hints.deployed)
        yield from _payloads(first)
        yield from _payloads(Hints(None, hints.behind[behind:], hints.changed[changed:]))


class Channel:
    def __init__(self, url: str, hear: Callable[[Hints], None]) -> None:
        self._url = url
        self._hear = hear
        self._connection: Connection | None = None
        self._alone = True
        self._backlog: list[str] = []
        self._sender: asyncio.Task[None] | None = None

    def publish(self, hints: Hints) -> None:
        if not self._alone and len(self._backlog) < _BACKLOG:
            self._backlog += _payloads(hints)
            self._start()

    async def tend(self, others: int) -> None:
        """Listen, or listen again. The first time, that is done before it returns."""
        self._alone = not others
        is_first = self._sender is None
        if self._connection is None or self._connection.is_closed():
            self._backlog += _payloads(Hints())  # a greeting: the others are no longer alone
            self._start()
        if is_first and self._sender:
            await asyncio.wait([self._sender])

    async def close(self) -> None:
        self._alone = True
        if self._sender:
            await asyncio.wait([self._sender], timeout=1)  # it may be handing over our instances
            self._sender.cancel()
        if self._connection:
            self._connection.terminate()

    def _start(self) -> None:
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send())

    async def _send(self) -> None:
        try:
            while self._backlog:
                async with asyncio.timeout(_SILENCE_S):
                    if self._connection is None or self._connection.is_closed():
                        self._connection = await connect(self._url, statement_cache_size=2)
                        await self._connection.add_listener(_CHANNEL, self._receive)
                    payloads, self._backlog = self._backlog, []
                    await self._connection.execute(_SEND, payloads)
        except (DatabaseError, *ERRORS):
            self._backlog = []
            if self._connection:
                self._connection.terminate()

    def _receive(self, connection: Connection, sender: int, channel: str, payload: str) -> None:
        if not connection.is_closed() and sender != connection.get_server_pid():
            self._alone = False
            with suppress(msgspec.DecodeError):
                self._hear(msgspec.json.decode(payload, type=Hints))
