"""Temporal's development server on SQLite, with regular or local activities."""

import asyncio
from collections.abc import Awaitable
from datetime import timedelta
from typing import Any

from temporalio import activity, client, workflow
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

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

QUEUE = "peers"
TIMEOUT = timedelta(minutes=2)
SETTINGS = {
    "frontend.enableServerVersionCheck": "false",
    "system.enableEagerWorkflowStart": "true",
    "system.enableActivityEagerExecution": "true",
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    # Rate limits, lifted. The first one (default 20) adds up to 50 ms to every queued task.
    "history.transferProcessorMaxPollRPS": 100_000,
    "history.rps": 100_000,
    "history.persistenceMaxQPS": 100_000,
    "frontend.rps": 100_000,
    "frontend.namespaceRPS": 100_000,
    "matching.rps": 100_000,
    "matching.persistenceMaxQPS": 100_000,
}


def serve(rig: Rig, peer: str, workload: str) -> Json:
    port = free_port()
    rig.spawn(
        *(PREFIX / "temporal/bin/temporal", "server", "start-dev", "--headless"),
        *("--ip", HOST, "--port", port, "--db-filename", rig.data / "temporal.db"),
        *("--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"),
        *(f"--dynamic-config-value={name}={value}" for name, value in SETTINGS.items()),
    )
    wait_until(lambda: listening(port), "Temporal")
    return {"address": f"{HOST}:{port}", "local": peer.endswith("-local")}


@activity.defn
async def step(x: int) -> int:
    return x + 1


@activity.defn
async def speak(number: int) -> str:
    return passage(number)


def run_step(x: int, local: bool, step: Any = step) -> Awaitable[Any]:
    if local:
        return workflow.execute_local_activity(step, x, start_to_close_timeout=TIMEOUT)
    return workflow.execute_activity(step, x, start_to_close_timeout=TIMEOUT)


@workflow.defn
class Chain:
    def __init__(self) -> None:
        self.messages: list[int] = []

    @workflow.signal
    def message(self, value: int) -> None:
        self.messages.append(value)

    @workflow.run
    async def run(self, x: int, steps: int, wait: bool, local: bool) -> int:
        for _ in range(steps):
            x = await run_step(x, local)
        if wait:
            waiting.add(workflow.info().workflow_id)
            await workflow.wait_condition(lambda: bool(self.messages), timeout=DAY)
            x += self.messages[0]
        return x


@workflow.defn
class Fanout:
    @workflow.run
    async def run(self, steps: int, local: bool) -> list[int]:
        return await asyncio.gather(*(run_step(i, local) for i in range(steps)))


@workflow.defn
class Transcript:
    @workflow.run
    async def run(self, steps: int, local: bool) -> int:
        return sum(map(len, [await run_step(i, local, speak) for i in range(steps)]))


class TemporalClient:
    def __init__(self, temporal: client.Client, local: bool) -> None:
        self.temporal, self.local = temporal, local
        worker = Worker(
            temporal,
            task_queue=QUEUE,
            workflows=[Chain, Fanout, Transcript],
            activities=[step, speak],
            workflow_runner=UnsandboxedWorkflowRunner(),
            # How long the server waits for a dead worker before it tries another (default 10 s).
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
        )
        self.worker = asyncio.create_task(worker.run())

    async def start(self, name: str, key: str, *args: object) -> client.WorkflowHandle[Any, Any]:
        return await self.temporal.start_workflow(
            name,
            args=[*args, self.local],
            id=key,
            task_queue=QUEUE,
            task_timeout=TIMEOUT,
            request_eager_start=True,
        )

    async def chain(self, key: str, x: int, steps: int) -> int:
        return int(await (await self.start("Chain", key, x, steps, False)).result())

    async def fanout(self, key: str, steps: int) -> list[int]:
        return list(await (await self.start("Fanout", key, steps)).result())

    async def transcript(self, key: str, steps: int) -> int:
        return int(await (await self.start("Transcript", key, steps)).result())

    async def park(self, key: str, steps: int) -> None:
        await self.start("Chain", key, 0, steps, True)

    async def wake(self, key: str, message: int) -> int:
        handle = self.temporal.get_workflow_handle(key)
        await handle.signal("message", message)
        return int(await handle.result())


async def connect(config: Json) -> Client:
    return TemporalClient(await client.Client.connect(config["address"]), config["local"])
