"""Faults of several daemons and of their database, met by whole engines on the real clock."""

import asyncio
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial

import pytest

from qoqivm import AnswerLater, Engine, Queue, current_step, errors
from qoqivm.engine.environment import Environment
from qoqivm.persist import open_store
from qoqivm.persist.records import Write
from qoqivm.testing.stage import kill
from tests.persist.rig import birth
from tests.support import polling
from tests.support.daemon import Daemon, until
from tests.support.flows import flow
from tests.support.postgres import sql
from tools.chaos.proxy import Proxy
from tools.chaos.site import SERVE

PATIENCE_S = 60
BRISK = Environment(poll_s=0.1)
WORK = "step fn work(name: String) -> String within 1.hours() by app;"


def app(handler):
    queue = Queue("app")
    queue.step(handler, name="work")
    return queue


@asynccontextmanager
async def engines(source, *stores, **options):
    async with AsyncExitStack() as stack:
        opened = [Engine(store, environment=BRISK, **options) for store in stores]
        for engine in opened:
            await engine.open()
            stack.push_async_callback(engine.close, 0)
        await opened[0].deploy_sources("f.qi", {"f.qi": source})
        async with asyncio.timeout(PATIENCE_S):
            yield opened


def test_a_daemon_frozen_in_a_store_step_adds_no_row_and_sends_nothing(tmp_path, postgres_url):
    told, program = tmp_path / "told", tmp_path / "f.qi"
    program.write_text(
        flow("let attempt = record(); tell(attempt); return attempt;", "Int")
        + f"""
        step fn record() -> Int within 4.seconds() {{
            let store = flow.store()!;
            store.exec("INSERT INTO receipts VALUES (1, ?)", [sql.Value.Int(flow.attempt())])!;
            if flow.attempt() == 1 {{ store.query("SELECT pg_sleep(2)::text"); }}
            return flow.attempt();
        }}
        step fn tell(attempt: Int) {{ io.appendFile("{told}", "${{attempt}};")!; }}
        """
    )
    # The second attempt has to wait for the first one's row, unless that is taken away.
    sql(postgres_url, "CREATE TABLE receipts (id INT PRIMARY KEY, attempt INT)")
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with Daemon(tmp_path / "first", program, store=postgres_url, command=SERVE) as first:
        first.client().start("F", "a")
        until(lambda: sql(postgres_url, sleeping))
        first.process.send_signal(signal.SIGSTOP)
        with Daemon(tmp_path / "second", store=postgres_url, command=SERVE) as second:
            assert second.client().result("a", timeout=PATIENCE_S) == 2
        first.process.send_signal(signal.SIGCONT)
        until(lambda: "lease ran out" in first.log)
        assert first.client().result("a", timeout=PATIENCE_S) == 2
        assert first.stop() == 0
    assert sql(postgres_url, "SELECT * FROM receipts") == [(1, 2)]
    assert told.read_text() == "2;"


def test_eight_daemons_start_together_on_an_empty_store(tmp_path, postgres_url):
    program = tmp_path / "f.qi"
    program.write_text(flow("return 7;", "Int"))
    daemons = [Daemon(tmp_path / str(n), program, store=postgres_url) for n in range(8)]
    with ExitStack() as running:
        with ThreadPoolExecutor(len(daemons)) as threads:
            list(threads.map(running.enter_context, daemons))
        starts = [daemon.client().start("F", "a", wait=PATIENCE_S) for daemon in daemons]
    assert [(it["created"], it["result"]) for it in starts] == [(True, 7)] + [(False, 7)] * 7
    for table in "migrations", "versions":
        assert sql(postgres_url, f"SELECT count(*) FROM qoqivm_store.{table}") == [(1,)]


async def test_fifty_starts_of_one_name_make_one_instance(store_location):
    calls = []

    async def work(name):
        calls.append(name)
        return "done"

    stores = [store_location] * (2 if store_location.startswith("postgres") else 1)
    source = flow("return work(flow.name());", "String") + WORK
    async with engines(source, *stores, queues=[app(work)]) as both:
        for name in "abcde":
            starts = (both[n % len(both)].start("F", name, wait=None) for n in range(50))
            instances = await asyncio.gather(*starts)
            assert sum(instance["created"] for instance in instances) == 1
            assert {instance["result"] for instance in instances} == {"done"}
        assert await both[0].counts() == {"F": {"done": 5}}
    assert calls == list("abcde")


async def test_a_late_answer_never_reaches_the_next_instance_of_that_name(store_location):
    calls = []

    async def work(name):
        calls.append(current_step())
        raise AnswerLater

    async def start_and_answer_later():
        count = len(calls)
        assert (await engine.start("F", "a"))["created"]
        await polling.until(lambda: len(calls) > count)
        return partial(engine.answer_attempt, calls[-1].key, 1, calls[-1].token)

    source = flow("return work(flow.name());", "String") + WORK
    async with engines(source, store_location, queues=[app(work)]) as (engine,):
        answer_old = await start_and_answer_later()
        await engine.end("a")
        assert await engine.store.expire(engine.store.now_ms() + 1000, 9) == 1
        answer_new = await start_and_answer_later()
        assert calls[0].key != calls[1].key
        with pytest.raises(errors.TooLate):
            await answer_old("old")
        await answer_new("new")
        assert await engine.result("a") == "new"


@asynccontextmanager
async def one_holds_and_one_sends(holders_url, senders_url):
    """The holder learns of a message, and the sender of the end, only through the store."""
    began, heard = asyncio.Event(), asyncio.Event()

    async def work(name):
        (began if name == "hold" else heard).set()
        await heard.wait()
        return name

    body = """
        let holding = task.start(() -> work("hold"));
        let message = work(wait self.mail.receive());
        wait holding;
        return record(message);"""
    record = """
        step fn record(text: String) -> String {
            let store = flow.store()!;
            store.exec("CREATE TABLE IF NOT EXISTS notes (text TEXT)")!;
            store.exec("INSERT INTO notes VALUES (?)", [sql.Value.Text(text)])!;
            return text;
        }"""
    source = flow(body, "String") + WORK + record
    async with engines(source, holders_url, senders_url, queues=[app(work)]) as (holder, sender):
        await holder.start("F", "a")
        await began.wait()
        yield
        await sender.send("a", "mail", "hello")
        assert await sender.result("a") == "hello"


async def test_two_engines_work_behind_pgbouncer(pgbouncer_url, postgres_url):
    async with one_holds_and_one_sends(pgbouncer_url, pgbouncer_url):
        pass
    assert sql(postgres_url, "SELECT text FROM notes") == [("hello",)]


async def test_engines_whose_listeners_go_deaf_are_woken_by_polling(postgres, postgres_url):
    async with (
        Proxy(postgres.port) as proxy,
        one_holds_and_one_sends(proxy.before(postgres_url), proxy.before(postgres_url)),
    ):
        proxy.deaf = True
    assert proxy.swallowed_bytes


async def ride_out(store, begin, end):
    """The outage begins while a step runs, so its answer has nowhere to go for a time."""
    calls, broken = [], asyncio.Event()

    async def work(name):
        calls.append(name)
        if calls == ["first"]:
            await begin(engine)
            broken.set()
        return f"{name} {len(calls)}" + " " * 100_000

    source = flow('return [work("first"), work("second")].map(it -> it.trim());', "[String]")
    source += WORK + flow("", fields="text: String;", name="Other")
    async with engines(source, store, queues=[app(work)]) as (engine,):
        await engine.start("F", "a")
        await broken.wait()
        try:
            with pytest.raises(errors.Unavailable) as refused:
                await engine.start("Other", "b", {"text": "x" * 100_000})
            assert refused.value.status == 503 and calls == ["first"]
        finally:
            await end(engine)
        assert await once_it_is_back(lambda: engine.result("a")) == ["first 1", "second 2"]
    assert calls == ["first", "second"]


async def once_it_is_back(verb):
    while True:
        try:
            return await verb()
        except errors.Unavailable:
            await asyncio.sleep(0.05)


async def test_an_answer_outlasts_a_restart_of_postgres(postgres, postgres_url):
    await ride_out(
        postgres_url,
        lambda _: asyncio.to_thread(postgres.stop),
        lambda _: asyncio.to_thread(postgres.start),
    )


async def test_an_answer_outlasts_a_read_only_spell(postgres, postgres_database, postgres_url):
    async def read_only(value):
        alter = f"ALTER DATABASE {postgres_database} SET default_transaction_read_only = {value}"
        theirs = f"pg_stat_activity WHERE datname = '{postgres_database}'"
        sql(postgres.url(), alter)
        sql(postgres.url(), f"SELECT pg_terminate_backend(pid, 5000) FROM {theirs}")

    await ride_out(postgres_url, lambda _: read_only("on"), lambda _: read_only("off"))


async def test_an_answer_outlasts_a_full_disk(store_location):
    no_room = """
        CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER t BEFORE INSERT ON qoqivm_store.parts FOR EACH ROW
        EXECUTE FUNCTION no_room()"""

    async def set_full(engine, full):
        if store_location.startswith("postgres"):
            sql(store_location, no_room if full else "DROP FUNCTION no_room CASCADE")
        else:
            pages = 1 if full else 1_000_000
            engine.store.driver.writer.connection.execute(f"PRAGMA max_page_count = {pages}")

    await ride_out(store_location, lambda it: set_full(it, True), lambda it: set_full(it, False))


@pytest.mark.parametrize("lost", ["commit", "reply"])
async def test_a_commit_that_goes_unheard_doubles_nothing(postgres, postgres_url, lost):
    calls = []

    async def work(name):
        calls.append(name)
        proxy.lose = lost  # the write that keeps this answer
        return f"{name} {len(calls)}"

    source = flow('return [work("first"), work("second")];', "[String]") + WORK
    async with Proxy(postgres.port) as proxy:
        store = proxy.before(postgres_url)
        async with engines(source, store, queues=[app(work)]) as (engine,):
            proxy.lose = lost
            assert (await engine.start("F", "a", wait=None))["result"] == ["first 1", "second 2"]
            assert proxy.lose is None and calls == ["first", "second"]


async def test_expiry_under_load_is_killed_half_way_and_spares_what_is_needed(store_location):
    expired, hours_on, batches = 100_000, 0, []
    parent = 'let child = flow.start("child", Quick {}); wait self.mail.receive();'
    source = flow(f"{parent} return (wait child)!;", "Int", name="Parent")
    source += flow("return 7;", "Int", name="Quick") + flow("wait self.mail.receive();")

    def now_ms():
        return time.time_ns() // 1_000_000 + hours_on * 3_600_000

    def store():
        return open_store(store_location, now_ms=now_ms, lease_ms=2_000)

    async with engines(source, store()) as (engine,):
        await engine.start("Parent", "parent")
        await engine.start("F", "ends late")
        await engine.result("child")
        version = (await engine.get("child"))["version"]
        for first in range(0, expired, 1000):  # by the store alone, which is several times quicker
            births = (birth(f"old {n}", "Old", version) for n in range(first, first + 1000))
            writes = (Write(0, 0, 0, "done", birth=born) for born in births)
            await asyncio.gather(*map(engine.store.write, writes))
    hours_on = 2
    async with engines(source, store()) as (engine,):
        await engine.send("ends late", "mail", "now")
        await engine.result("ends late")

    async def old_ones(engine):
        return (await engine.counts()).get("Old", {}).get("done", 0)

    dying, half_way = store(), asyncio.Event()
    expire = dying.expire

    async def expire_half(before_ms, limit):
        deleting = asyncio.ensure_future(expire(before_ms, limit))
        if sum(batches) >= expired // 2:
            half_way.set()  # with a batch under way
        batches.append(await deleting)
        return batches[-1]

    dying.expire = expire_half
    engine, started = Engine(dying, keep="1 hour"), []
    await engine.open()

    async def load():
        while True:
            started.append((await engine.start("Quick"))["id"])

    loading = asyncio.create_task(load())
    await half_way.wait()
    loading.cancel()
    await kill(engine)
    assert started and max(batches) <= 500

    async with engines(source, store()) as (engine,):
        assert 0 < await old_ones(engine) <= expired // 2
    async with engines(source, store(), keep="1 hour") as (engine,):
        while await old_ones(engine):
            await asyncio.sleep(0.1)
        assert (await engine.ls(prefix="old "))["instances"] == []
        await engine.join([*started, "ends late"])
        await engine.send("parent", "mail", "go on")
        assert await engine.result("parent") == 7
