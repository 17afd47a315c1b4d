"""The client for asyncio applications."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Self

import aiohttp
from yarl import URL

from qoqivm.client import verbs
from qoqivm.client.exchange import CONNECT_S, Lost, Request, Response, Script
from qoqivm.client.link import Link
lazy from qoqivm.sources import read_sources


def _awaiting[**P, R](
    verb: Callable[Concatenate[Link, P], Script[R]],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, R]]:
    @wraps(verb)
    async def method(self: AsyncClient, /, *arguments: P.args, **options: P.kwargs) -> R:
        script, outcome = verb(self, *arguments, **options), None
        while True:
            try:
                need = script.send(outcome)
            except StopIteration as finished:
                result: R = finished.value
                return result
            if isinstance(need, Request):
                outcome = await self._perform(need)
            else:
                await asyncio.sleep(need)

    return method


class AsyncClient(Link):
    """The engine's verbs, carried out by a daemon. It belongs to one event loop until closed."""

    _session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _perform(self, request: Request) -> Response | Lost:
        if self._session is None:
            # With a limit, waits could take every connection from the send that would end them.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
            )
        try:
            async with self._session.request(
                request.method,
                URL(request.target.origin + request.path, encoded=True),
                data=request.body and aiohttp.BytesPayload(request.body),
                headers=request.headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=request.timeout_s, sock_connect=CONNECT_S),
            ) as answer:
                return Response(answer.status, await answer.read())
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Lost.by(error, sent=False)
        except (aiohttp.ClientError, OSError) as error:
            return Lost.by(error, sent=True)

    async def deploy(self, path: str | Path, *, dry: bool = False) -> verbs.View:
        """Says how many instances move to it, and why the others stay. Raises CompileError."""
        return await self.deploy_sources(*await asyncio.to_thread(read_sources, path), dry)

    deploy_sources = _awaiting(verbs.deploy_sources)
    versions = _awaiting(verbs.versions)
    program = _awaiting(verbs.program)
    flows = _awaiting(verbs.flows)
    start = _awaiting(verbs.start)
    start_many = _awaiting(verbs.start_many)
    send = _awaiting(verbs.send)
    ask = _awaiting(verbs.ask)
    get = _awaiting(verbs.get)
    result = _awaiting(verbs.result)
    select = _awaiting(verbs.select)
    join = _awaiting(verbs.join)
    ls = _awaiting(verbs.ls)
    counts = _awaiting(verbs.counts)
    show = _awaiting(verbs.show)
    history = _awaiting(verbs.history)
    cancel = _awaiting(verbs.cancel)
    resume = _awaiting(verbs.resume)
    answer = _awaiting(verbs.answer)
    end = _awaiting(verbs.end)
    answer_attempt = _awaiting(verbs.answer_attempt)
    add_schedule = _awaiting(verbs.add_schedule)
    schedules = _awaiting(verbs.schedules)
    pause_schedule = _awaiting(verbs.pause_schedule)
    resume_schedule = _awaiting(verbs.resume_schedule)
    remove_schedule = _awaiting(verbs.remove_schedule)
    add_token = _awaiting(verbs.add_token)
    tokens = _awaiting(verbs.tokens)
    remove_token = _awaiting(verbs.remove_token)
    console_link = _awaiting(verbs.console_link)
    whoami = _awaiting(verbs.whoami)
    health = _awaiting(verbs.health)
