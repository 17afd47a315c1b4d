"""Clients that start orders and approve them, through any daemon, until they are acknowledged."""

import asyncio
from collections import Counter
from itertools import count
from random import Random

import aiohttp

from tools.chaos.site import Site

_AT_ONCE = 150
_PATIENCE_S = 5


class Load:
    def __init__(self, site: Site, session: aiohttp.ClientSession, random: Random) -> None:
        self._site, self._session, self._random = site, session, random
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._numbers = count()
        self.acknowledged: list[str] = []  # both the start and the message
        self.replies = Counter[str]()
        self.problems: list[str] = []

    async def order(self) -> None:
        number = next(self._numbers)
        name = f"order-{number}"
        fields = {"provider": self._site.provider_url, "hasChild": number % 10 == 0}
        approval = {"message": f"yes to {name}", "key": "approval"}
        async with self._room:
            await self._post("instances", {"flow": "Order", "id": name, "fields": fields})
            await self._post(f"instances/{name}/inboxes/approvals", approval)
        self.acknowledged.append(name)

    async def _post(self, path: str, body: object) -> None:
        site, timeout = self._site, aiohttp.ClientTimeout(_PATIENCE_S)
        while True:
            number = self._random.randrange(len(site.daemons))
            url = f"http://127.0.0.1:{site.fronts[number].port}/api/{path}"
            headers = {"Authorization": f"Bearer {site.daemons[number].token}"}
            headers["Host"] = f"127.0.0.1:{site.daemons[number].port}"
            try:
                async with self._session.post(
                    url, json=body, headers=headers, timeout=timeout
                ) as reply:
                    status, text = reply.status, await reply.text()
            except aiohttp.ClientError, TimeoutError:
                self.replies["no reply"] += 1
            else:
                self.replies[str(status)] += 1
                if status not in (200, 201, 503):
                    self.problems.append(f"POST {path} was answered {status} {text}")
                if status != 503:
                    return
            await asyncio.sleep(self._random.uniform(0.05, 0.4))
