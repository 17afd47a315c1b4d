"""A single Restate node, with the Python SDK served over HTTP/2 by Granian or Hypercorn."""

import asyncio
from datetime import timedelta
from typing import Any

import aiohttp
import hypercorn.asyncio
import restate
from granian.constants import HTTPModes, Interfaces
from granian.server.embed.asyncio import Server

from tools.bench.rig import (
    DAY,
    HOST,
    PREFIX,
    Client,
    Json,
    Rig,
    free_port,
    listening,
    passage,
    wait_until,
    waiting,
)

CONFIG = """
base-dir = "{data}"
listen-mode = "tcp"
bind-ip = "{host}"
bind-port = {node}
advertised-host = "{host}"
disable-telemetry = true
disable-prometheus = true
log-filter = "warn"
log-disable-ansi-codes = true
default-num-partitions = 1
admin.bind-address = "{host}:{admin}"
ingress.bind-address = "{host}:{ingress}"
log-server.rocksdb-disable-wal-fsync = false
# A waiting instance leaves the worker's memory after this long (default 1m).
worker.invoker.inactivity-timeout = "5s"
# Find a restarted worker quickly (default: back off from 500ms to 1m).
default-retry-policy = {{ initial-interval = "20ms", max-interval = "20ms", max-attempts = 5000 }}
"""


def serve(rig: Rig, peer: str, workload: str) -> Json:
    ports = {name: free_port() for name in ("node", "admin", "ingress", "worker")}
    path = rig.root / "restate.toml"
    path.write_text(CONFIG.format(data=rig.data, host=HOST, **ports))
    binary = next(PREFIX.glob("restate/node_modules/@restatedev/*/bin/restate-server"))
    rig.spawn(binary, "--no-logo", "--config-file", path)
    wait_until(lambda: listening(ports["admin"]) and listening(ports["ingress"]), "Restate")
    return {**ports, "hypercorn": peer.endswith("-hypercorn")}


chain, fanout = restate.Workflow("chain"), restate.Workflow("fanout")
transcript = restate.Workflow("transcript")


async def step(x: int) -> int:
    return x + 1


@chain.main(name="run")
async def run_chain(ctx: restate.WorkflowContext, request: list[int]) -> int:
    x, steps, wait = request
    for _ in range(steps):
        x = await ctx.run_typed("step", step, x=x)
    if wait:
        waiting.add(ctx.key())
        promise = ctx.promise("message", type_hint=int)
        _, value = await restate.select(got=promise.value(), late=ctx.sleep(timedelta(seconds=DAY)))
        x += value
    return x


@chain.handler()
async def message(ctx: restate.WorkflowSharedContext, value: int) -> None:
    await ctx.promise("message", type_hint=int).resolve(value)


@fanout.main(name="run")
async def run_fanout(ctx: restate.WorkflowContext, steps: int) -> list[int]:
    futures = await restate.gather(*(ctx.run_typed("step", step, x=i) for i in range(steps)))
    return [await future for future in futures]


async def speak(number: int) -> str:
    return passage(number)


@transcript.main(name="run")
async def run_transcript(ctx: restate.WorkflowContext, steps: int) -> int:
    return sum(map(len, [await ctx.run_typed("speak", speak, number=i) for i in range(steps)]))


async def serve_app(port: int, use_hypercorn: bool) -> None:
    app: Any = restate.app([chain, fanout, transcript], protocol="bidi")
    if use_hypercorn:
        config = hypercorn.Config.from_mapping(
            bind=f"{HOST}:{port}", h2_max_concurrent_streams=10_000, keep_alive_max_requests=10**9
        )
        await hypercorn.asyncio.serve(app, config)
    else:
        await Server(app, HOST, port, interface=Interfaces.ASGINL, http=HTTPModes.http2).serve()


class RestateClient:
    def __init__(self, config: Json) -> None:
        self.ingress = f"http://{HOST}:{config['ingress']}"
        self.http = aiohttp.ClientSession(raise_for_status=True)
        self.server = asyncio.create_task(serve_app(config["worker"], config["hypercorn"]))

    async def post(self, path: str, body: object) -> Any:
        async with self.http.post(self.ingress + path, json=body) as response:
            return await response.json(content_type=None)

    async def chain(self, key: str, x: int, steps: int) -> int:
        return int(await self.post(f"/chain/{key}/run", [x, steps, 0]))

    async def fanout(self, key: str, steps: int) -> list[int]:
        return list(await self.post(f"/fanout/{key}/run", steps))

    async def transcript(self, key: str, steps: int) -> int:
        return int(await self.post(f"/transcript/{key}/run", steps))

    async def park(self, key: str, steps: int) -> None:
        await self.post(f"/chain/{key}/run/send", [0, steps, 1])

    async def wake(self, key: str, message: int) -> int:
        await self.post(f"/chain/{key}/message/send", message)
        async with self.http.get(f"{self.ingress}/restate/workflow/chain/{key}/attach") as response:
            return int(await response.json())


async def connect(config: Json) -> Client:
    client = RestateClient(config)
    while not listening(config["worker"]):
        await asyncio.sleep(0.005)
    deployments = f"http://{HOST}:{config['admin']}/deployments"
    async with client.http.get(deployments) as response:
        registered = (await response.json())["deployments"]
    if not registered:
        await client.http.post(deployments, json={"uri": f"http://{HOST}:{config['worker']}"})
    return client
