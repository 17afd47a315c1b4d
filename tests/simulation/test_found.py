"""What the simulation has found, each without the simulation: its seeds change with the engine."""

import asyncio

import pytest

from qoqivm import Queue, Retry
from qoqivm.engine.probation import SUSPECT_CRASHES
from tests.behaviour.conftest import opened
from tests.support.flows import flow


@pytest.fixture
def site(tmp_path, caplog):
    with opened(str(tmp_path / "flows.db"), caplog) as site:
        yield site


def test_a_step_answered_by_hand_gives_up_its_place_in_line(site):
    work, calls = Queue("work", concurrency=1), []

    @work.step
    async def job(n):
        calls.append(n)
        if n == 0:
            raise Retry(after=1)
        await asyncio.sleep(10)
        return n

    site.options["queues"] = [work]
    declared = "step fn job(n: Int) -> Int by work;"
    body = "return (wait task.map([0, 1], n -> job(n)))!.concat([job(2)]);"
    site.run(body, "[Int]", also=declared)
    site.advance("2s")
    (held,) = (step for step in site.show("a")["steps"] if step["state"] != "running")
    site.answer("a", held["key"], 7)
    site.advance("20s")
    assert site.result() == [7, 1, 2] and calls == [0, 1, 2]


def test_a_message_under_way_does_not_run_its_instance_in_an_engine_that_has_closed(site):
    site.deploy(flow("println(wait self.mail.receive());"))
    site.start("F", "a")
    engine, send = site.engine, site.engine.store.send

    async def answered_late(*given):
        outcome = await send(*given)
        await asyncio.sleep(1)
        return outcome

    engine.store.send = lambda *given: asyncio.create_task(answered_late(*given))
    sending = site.begin(engine.send("a", "mail", "hello"))
    site.restart()
    site.advance("2s")
    assert sending.result() == "delivered" and site.said() == ["hello"]


def test_a_suspect_whose_strike_is_refused_does_not_wait_for_itself(site):
    site.run('slow("work", 100);')
    site.sql(f"UPDATE store.instances SET crashes = {SUSPECT_CRASHES}")

    async def cancel_first(write):
        site.before_write = None
        await site.engine.store.cancel(write.key, "overtaken", True)

    site.before_write = cancel_first
    site.crash()
    site.advance("1h")
    assert site.status() == "failed"


def test_a_suspect_is_not_blamed_for_crashes_while_it_waits_its_turn(site):
    site.run('slow("work", 100);')
    site.start("F", "b")
    site.sql(f"UPDATE store.instances SET crashes = {SUSPECT_CRASHES}")
    site.crash()
    site.advance()
    site.crash()
    site.advance()
    blame = site.sql("SELECT crashes FROM store.instances ORDER BY name")
    assert [crashes - SUSPECT_CRASHES for (crashes,) in blame] == [2, 1]


def test_a_daemon_that_keeps_dying_young_convicts_nobody(site):
    site.run('slow("work", 100);')
    for _ in range(300):
        site.advance("1s")
        site.crash()
    site.advance("1h")
    assert site.status() == "done"


def test_a_suspect_waits_while_other_daemons_keep_starting(postgres_url, caplog):
    with opened(postgres_url, caplog) as site:
        site.run('wait time.after(1.hours()); say("ran");')
        site.sql(f"UPDATE store.instances SET crashes = {SUSPECT_CRASHES + 2}, strikes = 2")
        site.advance("59m55s")
        for number in range(100, 106):
            site.sql(f"INSERT INTO store.daemons VALUES ({number}, {site.now}, {1 << 62}, '')")
            site.advance("15s")
        assert site.said() == []
        site.advance("6s")
        assert site.said() == ["ran"]


def test_news_that_overtakes_a_leaving_does_not_strand_the_instance(site):
    site.run('slow("work", 100);')
    site.sql(f"UPDATE store.instances SET crashes = {SUSPECT_CRASHES}, strikes = 1")

    async def send_first(_):
        site.before_write = None
        await site.engine.send("a", "mail", "")

    site.before_write = send_first
    site.crash()
    site.advance("1h")
    assert site.status() == "done"


def test_a_lease_lost_just_as_an_instance_is_taken_up_leaves_nothing_held(site):
    site.run("wait self.mail.receive();")
    core = site.engine.core

    async def take_up_and_lose():
        row = (await core.store.find(["a"]))["a"]
        core.take_up(await core.store.claim(row.key))
        core.lost()

    site.begin(take_up_and_lose()).result()
    assert site.engine.stats()["held"] == 0
