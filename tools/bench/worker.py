"""The worker process: hosts one peer's workflows, and the client that drives them.

Reads one JSON command per line from stdin and answers each with one JSON line.
"""

import asyncio
import importlib
import json
import os
import random
import statistics
import sys
import time
import uuid
from collections.abc import Awaitable, Callable

import uvloop

from tools.bench.rig import PASSAGE_BYTES, Client, Json, waiting

IN_FLIGHT = 64


def check(got: object, expected: object) -> None:
    if got != expected:
        raise RuntimeError(f"wrong result: {got!r}, expected {expected!r}")


def new_key() -> str:
    return uuid.uuid4().hex


def percentiles(seconds: list[float]) -> Json:
    cuts = statistics.quantiles(seconds, n=100, method="inclusive")
    return {"p50_ms": cuts[49] * 1000, "p99_ms": cuts[98] * 1000}


async def timed(work: Awaitable[object], expected: object) -> float:
    start = time.perf_counter()
    result = await work
    elapsed = time.perf_counter() - start
    check(result, expected)
    return elapsed


async def in_flight(n: int, job: Callable[[int], Awaitable[object]]) -> None:
    todo = iter(range(n))

    async def lane() -> None:
        for i in todo:
            await job(i)

    await asyncio.gather(*(lane() for _ in range(IN_FLIGHT)))


async def park_one(client: Client, key: str, steps: int) -> None:
    await client.park(key, steps)
    while key not in waiting:
        await asyncio.sleep(0.02)
    waiting.discard(key)


async def throughput(client: Client, n: int) -> Json:
    start = time.perf_counter()
    await in_flight(n, lambda i: timed(client.chain(new_key(), i, 3), i + 3))
    return {"workflows_per_s": n / (time.perf_counter() - start)}


async def latency(client: Client, n: int) -> Json:
    return percentiles([await timed(client.chain(new_key(), i, 3), i + 3) for i in range(n)])


async def chain(client: Client, n: int) -> Json:
    return {"steps_per_s": n / await timed(client.chain(new_key(), 0, n), n)}


async def fanout(client: Client, n: int) -> Json:
    return {"seconds": await timed(client.fanout(new_key(), n), list(range(1, n + 1)))}


async def transcript(client: Client, n: int) -> Json:
    return {"seconds": await timed(client.transcript(new_key(), n), n * PASSAGE_BYTES)}


async def signal(client: Client, n: int) -> Json:
    seconds = []
    for i in range(n):
        key = new_key()
        await park_one(client, key, 0)
        await asyncio.sleep(random.uniform(0.03, 0.05))  # let the wait commit
        seconds.append(await timed(client.wake(key, i), i))
    return percentiles(seconds)


async def park(client: Client, n: int, steps: int) -> Json:
    await in_flight(n, lambda i: park_one(client, f"parked-{i}", steps))
    return {}


async def wake(client: Client, i: int, steps: int) -> Json:
    return {"seconds": await timed(client.wake(f"parked-{i}", 7), steps + 7)}


COMMANDS: dict[str, Callable[..., Awaitable[Json]]] = {
    f.__name__: f for f in (throughput, latency, chain, fanout, transcript, signal, park, wake)
}


async def main(module: str, config: Json) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # native code in the SDKs logs to standard output
    client = await importlib.import_module(module).connect(config)
    print("{}", file=replies, flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        name, *args = json.loads(line)
        print(json.dumps(await COMMANDS[name](client, *args)), file=replies, flush=True)


if __name__ == "__main__":
    uvloop.run(main(sys.argv[1], json.loads(sys.argv[2])))
