"""The mock provider. It logs every call, and never gives the same answer twice."""

import asyncio
from random import Random
from typing import NamedTuple, Self

import msgspec
from aiohttp import web


class Call(NamedTuple):
    instance: str
    step: str
    key: str
    attempt: int
    seen: dict[str, str]
    answer: str


class Provider:
    def __init__(self, random: Random) -> None:
        self.log: list[Call] = []
        self._random = random

    async def __aenter__(self) -> Self:
        self._runner = web.ServerRunner(web.Server(self._serve, access_log=None))
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        try:
            call = msgspec.json.decode(await request.read())
        except ConnectionError:
            return web.Response(status=400)
        answer = f"{call['step']}-{len(self.log)}"
        who = call["instance"], call["step"], call["key"], call["attempt"]
        self.log.append(Call(*who, call["args"]["seen"], answer))
        # So that a fault mostly finds calls that have been made and not yet answered.
        await asyncio.sleep(self._random.uniform(0, 0.1))
        return web.json_response({"value": answer})
