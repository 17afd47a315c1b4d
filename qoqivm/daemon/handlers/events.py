"""Server-sent events: instances as they change.

A stream holds only the names that changed since it last wrote, and a bounded number of those. So
a slow reader costs nothing: it hears of an instance once, however often that changed.
"""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.tokens import Caller
from qoqivm.engine.views import view_of
from qoqivm.persist.store import StoreError
from qoqivm.sched.identity import name_problem
from qoqivm.vm.json import dumps

_PENDING_NAMES = 500
_GATHER_S = 0.1
_LOOK_AROUND_S = 1.0
_HEARTBEAT_S = 10.0  # keeps a proxy from closing a quiet stream
_HEADERS = {
    "Content-Type": "text/event-stream",
    "Cache-Control": "no-store",
    "X-Accel-Buffering": "no",
}


class _Changed:
    def __init__(self, only: str | None) -> None:
        self._only = only
        self._names: set[str] = set()
        self._any = asyncio.Event()

    def note(self, name: str) -> None:
        if self._only in (None, name) and len(self._names) <= _PENDING_NAMES:
            self._names.add(name)
            self._any.set()

    async def take(self) -> list[str]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._any.wait(), _LOOK_AROUND_S)
            await asyncio.sleep(_GATHER_S)
        self._any.clear()
        names, self._names = list(self._names), set()
        return names


async def events(
    daemon: Daemon, request: web.BaseRequest, caller: Caller, id: str | None = None
) -> web.StreamResponse:
    """An `instance` event for each that changes, or `overflow` when too many did."""
    store, changed = daemon.engine.store, _Changed(id)
    # Of another daemon's writes only the ends are announced, so one instance is also polled.
    polled = [id] if id and store.shared and not name_problem(id, "") else []
    response = web.StreamResponse(headers=_HEADERS)
    unsubscribe = daemon.engine.on_change(changed.note)
    try:
        await response.prepare(request)
        await response.write(b"retry: 1000\n" + _event("ready", {}))
        told, told_s = b"", time.monotonic()
        while not daemon.draining and daemon.tokens.stands(caller):
            names = await changed.take()
            news = await _news(daemon, names or polled)
            if news and (names or news != told):
                told, told_s = news, time.monotonic()
                await response.write(news)
            elif time.monotonic() - told_s > _HEARTBEAT_S:
                told_s = time.monotonic()
                await response.write(b":\n\n")
    except StoreError, ConnectionError:
        pass  # A reader that is still there connects again, and is then told what is wrong.
    finally:
        unsubscribe()
    return response


async def _news(daemon: Daemon, names: list[str]) -> bytes:
    if len(names) > _PENDING_NAMES:
        return _event("overflow", {})
    rows = await daemon.engine.store.find(names, results=False) if names else {}
    return b"".join(_event("instance", view_of(row)) for row in rows.values())


def _event(kind: str, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), dumps(data))
