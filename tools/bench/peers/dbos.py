"""DBOS Transact on SQLite or Postgres, with sync (threads) or async workflows."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor

from dbos import DBOS, SetWorkflowID, WorkflowHandleAsync

from tools.bench.rig import DAY, Client, Json, Rig, passage, waiting


def serve(rig: Rig, peer: str, workload: str) -> Json:
    """`threads` is the sync client's pool size: the fastest of 1, 2, 8 and 64 on two cores."""
    _, database, style = peer.split("-")
    if database == "pg":
        return {"style": style, "url": rig.postgres(), "poll": 1.0, "threads": 8}
    path = rig.data / "dbos.db"
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA journal_mode=WAL")  # kept in the file; DBOS does not set it
    # On SQLite messages are found by polling: at its fastest where one is awaited.
    poll = 0.001 if workload in ("signal", "recover") else 1.0
    return {"style": style, "url": f"sqlite:///{path}", "poll": poll, "threads": 1}


@DBOS.step()
def step(x: int) -> int:
    return x + 1


@DBOS.workflow()
def chain(x: int, steps: int, wait: bool) -> int:
    for _ in range(steps):
        x = step(x)
    if wait:
        waiting.add(str(DBOS.workflow_id))
        x += DBOS.recv(timeout_seconds=DAY)
    return x


@DBOS.step()
def speak(number: int) -> str:
    return passage(number)


@DBOS.workflow()
def transcript(steps: int) -> int:
    return sum(map(len, [speak(number) for number in range(steps)]))


@DBOS.step()
async def step_async(x: int) -> int:
    return x + 1


@DBOS.workflow()
async def chain_async(x: int, steps: int, wait: bool) -> int:
    for _ in range(steps):
        x = await step_async(x)
    if wait:
        waiting.add(str(DBOS.workflow_id))
        x += await DBOS.recv_async(timeout_seconds=DAY)
    return x


@DBOS.workflow()
async def fanout(steps: int) -> list[int]:
    return await asyncio.gather(*(step_async(i) for i in range(steps)))


class AsyncClient:
    def __init__(self) -> None:
        # The handle that a start returns gives the result without polling.
        self.results: dict[str, Callable[[], Awaitable[int]]] = {}

    async def chain(self, key: str, x: int, steps: int) -> int:
        with SetWorkflowID(key):
            return await chain_async(x, steps, False)

    async def fanout(self, key: str, steps: int) -> list[int]:
        with SetWorkflowID(key):
            return await fanout(steps)

    async def transcript(self, key: str, steps: int) -> int:
        def call() -> int:
            with SetWorkflowID(key):
                return transcript(steps)

        return await asyncio.to_thread(call)

    async def park(self, key: str, steps: int) -> None:
        with SetWorkflowID(key):
            handle = await DBOS.start_workflow_async(chain_async, 0, steps, True)
        self.results[key] = handle.get_result

    async def wake(self, key: str, message: int) -> int:
        await DBOS.send_async(key, message)
        if key in self.results:
            return await self.results.pop(key)()
        handle: WorkflowHandleAsync[int] = await DBOS.retrieve_workflow_async(key)
        return await handle.get_result(polling_interval_sec=0.01)


class SyncClient(AsyncClient):
    """Only async workflows run steps concurrently, so `fanout` is inherited."""

    def __init__(self, threads: int) -> None:
        super().__init__()
        self.threads = ThreadPoolExecutor(threads)

    async def chain(self, key: str, x: int, steps: int) -> int:
        def call() -> int:
            with SetWorkflowID(key):
                return chain(x, steps, False)

        return await asyncio.wrap_future(self.threads.submit(call))

    async def park(self, key: str, steps: int) -> None:
        def call() -> None:
            with SetWorkflowID(key):
                handle = DBOS.start_workflow(chain, 0, steps, True)
            self.results[key] = lambda: asyncio.to_thread(handle.get_result)

        await asyncio.wrap_future(self.threads.submit(call))


async def connect(config: Json) -> Client:
    DBOS(
        config={
            "name": "peers",
            "application_version": "1",
            "system_database_url": config["url"],
            "notification_listener_polling_interval_sec": config["poll"],
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    return SyncClient(config["threads"]) if config["style"] == "sync" else AsyncClient()
