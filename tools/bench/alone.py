"""Measure one of the figures that are qoqivm's alone, and print one JSON line."""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

import asyncpg
import psutil
import uvloop

import qoqivm
from qoqivm.testing import Trial
from tools import compute
from tools.bench import worker
from tools.bench.peers.qoqivm import FLOWS, Http, QoqivmClient, serve, start_daemon
from tools.bench.rig import HOST, PASSAGE_BYTES, Json, Rig
from tools.bench.samples import flow_of

BATCH = 1000
PARKED = {"x": 0, "steps": 0, "parks": True}


async def fill(http: Http, flow: str, n: int, fields: Json) -> None:
    for first in range(0, n, BATCH):
        batch = [{"flow": flow, "id": worker.new_key(), "fields": fields} for _ in range(BATCH)]
        await http.request("POST", "/batch", {"instances": batch[: n - first]})


def client_of(config: Json) -> qoqivm.AsyncClient:
    return qoqivm.AsyncClient(f"http://{HOST}:{config['port']}", config["token"])


async def seconds(work) -> float:
    start = time.perf_counter()
    await work
    return time.perf_counter() - start


async def usual_figures(http: Http) -> Json:
    client = QoqivmClient(http)
    return {
        "workflows_per_s": (await worker.throughput(client, 2000))["workflows_per_s"],
        "latency_ms": (await worker.latency(client, 200))["p50_ms"],
        "signal_ms": (await worker.signal(client, 20))["p50_ms"],
    }


async def against_empty(rig: Rig, full: Http, rounds: int = 9) -> Json:
    """The two daemons take turns, since the machine's speed drifts."""
    empty = Http(start_daemon(rig, str(rig.data / "empty.db")))
    await usual_figures(empty)  # warm up
    pairs = [(await usual_figures(full), await usual_figures(empty)) for _ in range(rounds)]
    return {
        f"{name}_ratio": statistics.median(one[name] / other[name] for one, other in pairs)
        for name in pairs[0][0]
    }


async def sleepers(rig: Rig, n: int = 1_000_000) -> Json:
    config = serve(rig, "qoqivm-http", "")
    http = Http(config)
    await usual_figures(http)  # warm up
    before, disk = rig.usage(), rig.disk_bytes()
    await fill(http, "Chain", n, PARKED)
    await asyncio.sleep(2)
    settled = rig.usage()
    idle_s = await seconds(asyncio.sleep(10))
    after = rig.usage()
    result = {
        "rss_bytes_each": (after["rss"] - before["rss"]) / n,
        "disk_bytes_each": (rig.disk_bytes() - disk) / n,
        "idle_cpu_percent": 100 * (after["cpu"] - settled["cpu"]) / idle_s,
        "ls_ms": 1000 * await seconds(http.request("GET", "?status=waiting&prefix=a")),
    }
    return result | await against_empty(rig, http)


async def timers(rig: Rig, n: int = 100_000) -> Json:
    config = serve(rig, "qoqivm-http", "")
    due_s = time.time() + 2 + n / 2500  # after the last has been started
    await fill(Http(config), "Alarm", n, {"at": int(due_s * 1000)})
    if time.time() > due_s:
        raise RuntimeError("the timers fell due while they were being started")
    await asyncio.sleep(due_s - time.time())
    daemon, most_bytes = psutil.Process(config["pid"]), 0
    async with client_of(config) as client:
        while (await client.counts())["Alarm"].get("done", 0) < n:
            most_bytes = max(most_bytes, daemon.memory_info().rss)
            await asyncio.sleep(0.1)
    return {"seconds": time.time() - due_s, "most_rss_mb": most_bytes / 1e6}


async def deploy(rig: Rig, n: int = 100_000) -> Json:
    config = serve(rig, "qoqivm-http", "")
    http = Http(config)
    await fill(http, "Chain", n, PARKED)
    (rig.root / "flows.qi").write_text(FLOWS.read_text().replace("x + message", "x + inc(message)"))
    async with client_of(config) as client:
        start, slowest_s = time.perf_counter(), 0.0
        deploying = asyncio.create_task(client.deploy(rig.root / "flows.qi"))
        while not deploying.done():
            chain = QoqivmClient(http).chain(worker.new_key(), 0, 3)
            slowest_s = max(slowest_s, await seconds(chain))
        elapsed_s = time.perf_counter() - start
    if deploying.result()["moves"] < n:
        raise RuntimeError(f"too few move: {deploying.result()}")
    return {"seconds": elapsed_s, "slowest_flow_meanwhile_ms": 1000 * slowest_s}


async def across(rig: Rig, n: int = 200) -> Json:
    """From a question sent through one daemon to the reply of an instance that another holds."""
    first = serve(rig, "qoqivm-http-pg", "")
    async with client_of(first) as one, client_of(start_daemon(rig, first["store"])) as other:
        await one.start("Busy", "busy")
        times = [await seconds(other.ask("busy", "messages", i)) for i in range(n)]
    return worker.percentiles(times)


async def join(rig: Rig, n: int = 10_000) -> Json:
    """The statements that Postgres logs for a join and a select, on the engine and in a flow."""
    url, result = rig.postgres(), {}
    connection = await asyncpg.connect(url)
    await connection.execute("ALTER DATABASE postgres SET log_statement = 'all'")
    await connection.close()

    async def statements(*works) -> int:
        before = rig.log.stat().st_size
        for work in works:
            await work
        return len(re.findall(rb"LOG:  (?:execute|statement)", rig.log.read_bytes()[before:]))

    async with qoqivm.Engine(url) as engine:
        await engine.deploy(FLOWS)
        for size in (n // 100, n):
            names, fields = [f"{size}-{i}" for i in range(size)], {"x": 0, "steps": 0}
            await engine.start_many([{"flow": "Chain", "id": i, "fields": fields} for i in names])
            result[f"engine_at_{size}"] = await statements(engine.join(names), engine.select(names))
            in_flow = engine.start("Joiner", None, {"names": names}, wait=60)
            result[f"flow_at_{size}"] = await statements(in_flow)
    return result


async def written(rig: Rig, n: int = 1000) -> Json:
    """The bytes that the store is given while a transcript grows, over its final size."""
    async with qoqivm.Engine(rig.data / "flows.db") as engine:
        await engine.deploy(FLOWS)
        commit, sizes = engine.store.write, []

        def weighed(write):
            details = (step.detail for step in write.steps)
            sizes.extend(len(part or b"") for part in (write.snapshot, write.history, *details))
            return commit(write)

        engine.store.write = weighed
        await QoqivmClient(engine).transcript("transcript", n)
    return {"times_final_state": sum(sizes) / (n * PASSAGE_BYTES)}


async def year(rig: Rig, n: int = 365) -> Json:
    program, start = qoqivm.compile_file(FLOWS), time.perf_counter()
    worker.check(Trial(program, "Daily", {"days": n}).advance(f"{n} days").result(), n)
    return {"seconds": time.perf_counter() - start}


async def compiling(rig: Rig, n: int = 10_000) -> Json:
    qoqivm.compile(flow_of(100))
    result = {}
    for lines in (n // 10, n):
        source, times = flow_of(lines), []
        for _ in range(3):
            start = time.perf_counter()
            qoqivm.compile(source)
            times.append(time.perf_counter() - start)
        result[f"lines_per_s_at_{lines}"] = source.count("\n") / statistics.median(times)
    return result


async def commands(rig: Rig, n: int = 11) -> Json:
    http = Http(serve(rig, "qoqivm-http", ""))
    await fill(http, "Chain", 100, PARKED)
    await http.start("Chain", "parked", PARKED)
    (rig.root / "hundred.qi").write_text(flow_of(100))
    program = Path(sys.executable).parent / "qoqivm"
    env = {**os.environ, "QOQIVM_HOME": str(rig.data)}
    result = {}
    for words in ("ls", "show parked", "send parked messages 1 --key k", "check hundred.qi"):
        times = []
        for _ in range(n):
            start = time.perf_counter()
            argv = [program, *words.split()]
            subprocess.run(argv, cwd=rig.root, env=env, check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        result[f"{words.split()[0]}_ms"] = 1000 * statistics.median(times)
    return result


async def computing(rig: Rig, n: int = 5) -> Json:
    """Each program's time over that of its twin in plain Python."""
    times = {name: await asyncio.to_thread(compute.measure, name, n) for name in compute.names()}
    result = {}
    for place, way in enumerate(("main", "flow"), 1):
        ratios = [each[place] / each[0] for each in times.values()]
        result |= {f"{way}_mean": statistics.geometric_mean(ratios), f"{way}_worst": max(ratios)}
    return result


FIGURES = {
    figure.__name__: figure
    for figure in (
        *(computing, compiling, commands, year, join),
        *(written, across, deploy, timers, sleepers),
    )
}


async def measure(rig: Rig, figure: str, size: list[int]) -> Json:
    try:
        return await FIGURES[figure](rig, *size)
    finally:
        for http in Http.opened:
            await http.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", choices=FIGURES)
    parser.add_argument("--n", type=int, nargs=1, default=[], help="another size")
    args = parser.parse_args()
    with Rig() as rig:
        result = uvloop.run(measure(rig, args.figure, args.n))
    print(json.dumps({"figure": args.figure} | {name: round(x, 3) for name, x in result.items()}))


if __name__ == "__main__":
    main()
