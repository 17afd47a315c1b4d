"""qoqivm with its defaults: as a daemon over HTTP, or embedded in the worker.

With `-handlers` the step is an async Python function in the engine's process. With `-remote` it is
the same function in the worker, which the daemon calls over HTTP, as Restate does.
"""

import asyncio
import base64
import os
import sys
from pathlib import Path
from typing import Any, ClassVar

import aiohttp
import psutil
import uvicorn

import qoqivm
from tools.bench.rig import HERE, HOST, Client, Json, Rig, free_port, listening, wait_until, waiting

FLOWS = HERE / "flows.qi"
BODY = "step fn inc(x: Int) -> Int { return x + 1; }"

steps = qoqivm.Queue("steps")


@steps.step
async def inc(x: int) -> int:
    return x + 1


def serve(rig: Rig, peer: str, workload: str) -> Json:
    config: Json = {"store": rig.postgres() if peer.endswith("-pg") else str(rig.data / "flows.db")}
    source = FLOWS.read_text()
    if peer.endswith(("-handlers", "-remote")):
        source = source.replace(BODY, "step fn inc(x: Int) -> Int by steps;")
    (rig.root / "flows.qi").write_text(source)
    if peer.endswith("-remote"):
        config |= {
            "app": free_port(),
            "secret": f"whsec_{base64.b64encode(os.urandom(32)).decode()}",
        }
        queue = f'url = "http://{HOST}:{config["app"]}/"\nsecret = "{config["secret"]}"\n'
        (rig.root / "qoqivm.toml").write_text(f"[queues.steps]\n{queue}")
    return config | start_daemon(rig, config["store"]) if "-http" in peer else config


def start_daemon(rig: Rig, store: str, port: int | None = None) -> Json:
    port = port or free_port()
    command = Path(sys.executable).parent / "qoqivm"
    daemon = rig.spawn(command, "serve", "flows.qi", "--store", store, "--listen", f"{HOST}:{port}")
    wait_until(lambda: listening(port), "qoqivm")
    return {"port": port, "pid": daemon.pid, "token": (rig.data / "token").read_text().strip()}


def restart(rig: Rig, config: Json) -> None:
    """It is the daemon that holds the instances, so the daemon must die too."""
    if "pid" in config:
        daemon = psutil.Process(config["pid"])
        daemon.kill()
        wait_until(lambda: daemon.status() == psutil.STATUS_ZOMBIE, "the daemon's end")
        config |= start_daemon(rig, config["store"], config["port"])


class Http:
    """The engine's verbs on bare aiohttp, which is what drives Restate."""

    opened: ClassVar[list[aiohttp.ClientSession]] = []

    def __init__(self, config: Json) -> None:
        headers = {"Authorization": f"Bearer {config['token']}"}
        self.base = f"http://{HOST}:{config['port']}/api/instances"
        self.http = aiohttp.ClientSession(headers=headers, raise_for_status=True)
        self.opened.append(self.http)

    async def request(self, method: str, path: str, body: object = None) -> Any:
        async with self.http.request(method, self.base + path, json=body) as response:
            return await response.json()

    async def start(self, flow: str, id: str, fields: Json, wait: int = 0) -> Any:
        body = {"flow": flow, "id": id, "fields": fields}
        return await self.request("POST", f"?wait={wait}s" if wait else "", body)

    async def send(self, id: str, inbox: str, message: object) -> Any:
        return await self.request("POST", f"/{id}/inboxes/{inbox}", {"message": message})

    async def get(self, id: str, wait: int = 0) -> Any:
        return await self.request("GET", f"/{id}/result?wait={wait}s")


class QoqivmClient:
    def __init__(self, engine: Any, keep: object = None) -> None:
        self.engine, self.keep = engine, keep

    async def run(self, flow: str, key: str, **fields: int) -> Any:
        return (await self.engine.start(flow, key, fields, wait=60))["result"]

    async def chain(self, key: str, x: int, steps: int) -> int:
        return await self.run("Chain", key, x=x, steps=steps)

    async def fanout(self, key: str, steps: int) -> list[int]:
        return await self.run("Fanout", key, steps=steps)

    async def transcript(self, key: str, steps: int) -> int:
        return await self.run("Transcript", key, steps=steps)

    async def park(self, key: str, steps: int) -> None:
        instance = await self.engine.start("Chain", key, {"x": 0, "steps": steps, "parks": True})
        while instance["status"] != "waiting":
            instance = await self.engine.get(key, wait=1)
        waiting.add(key)

    async def wake(self, key: str, message: int) -> int:
        await self.engine.send(key, "messages", message)
        return (await self.engine.get(key, wait=60))["result"]


async def connect(config: Json) -> Client:
    if "port" not in config:
        engine = qoqivm.Engine(config["store"], queues=[steps])
        await engine.open()
        await engine.deploy("flows.qi")
        return QoqivmClient(engine)
    server = None
    if "app" in config:
        app = uvicorn.Config(steps.asgi(config["secret"]), HOST, config["app"], access_log=False)
        server = asyncio.create_task(uvicorn.Server(app).serve())
        while not listening(config["app"]):
            await asyncio.sleep(0.005)
    return QoqivmClient(Http(config), server)
