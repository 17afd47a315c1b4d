"""A relay before the tests' own Postgres, to lose a reply or to stand still as a frozen daemon."""

import asyncio
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from tools.chaos.proxy import commits


class Relay:
    def __init__(self, url):
        self.target = url
        self.moving = asyncio.Event()
        self.moving.set()
        self.down = False
        # Once: "lose it", "lose its reply", "hold it back", "go down" or "freeze".
        self.on_commit = None
        self.held_back = None  # delivers it, and waits for the server to be done with it
        self.tasks = []

    async def __aenter__(self):
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", 0)
        port = self.server.sockets[0].getsockname()[1]
        self.url = self.target.replace(f":{urlsplit(self.target).port}/", f":{port}/")
        return self

    async def __aexit__(self, *_):
        self.server.close()
        for task in self.tasks:
            task.cancel()

    async def serve(self, from_client, to_client):
        if self.down:
            to_client.close()
            return
        from_server, to_server = await asyncio.open_connection(
            "127.0.0.1", urlsplit(self.target).port
        )
        is_batch = deaf = False

        async def upward(data):
            nonlocal is_batch, deaf
            is_batch |= b"fences SET commits" in data
            if is_batch and commits(data) and self.on_commit:
                fault, self.on_commit = self.on_commit, None
                if fault == "lose it":
                    raise ConnectionError
                if fault == "hold it back":
                    self.held_back = partial(deliver, data)
                    to_client.close()
                    await asyncio.Future()
                if fault == "freeze":
                    self.moving.clear()
                deaf, self.down = fault != "freeze", fault == "go down"

        async def deliver(data):
            to_server.write(data)
            to_server.write_eof()
            await tasks[1]

        async def downward(data):
            if deaf:
                raise ConnectionError

        async def pump(reader, writer, inspect):
            try:
                with suppress(ConnectionError):
                    while data := await reader.read(1 << 16):
                        await inspect(data)
                        await self.moving.wait()
                        writer.write(data)
                    await self.moving.wait()
            finally:
                writer.close()

        tasks = [
            asyncio.create_task(pump(from_client, to_server, upward)),
            asyncio.create_task(pump(from_server, to_client, downward)),
        ]
        self.tasks += tasks
