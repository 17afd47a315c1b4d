"""An engine's memory: how much it takes up at once, and that it lets go of it."""

import asyncio
import gc

import pytest

from qoqivm import Queue
from qoqivm.engine.body import Body
from qoqivm.persist.verbs import claims
from qoqivm.sched.instance import Instance
from qoqivm.sched.timers import Timer
from tests.support.flows import flow


@pytest.mark.parametrize(
    ("wake", "at_once"), [("time.after(1.hours())", 4), ("self.mail.receive()", 3)]
)
def test_large_instances_that_wake_together_take_turns(site, monkeypatch, wake, at_once):
    monkeypatch.setattr(claims, "CLAIM_BYTES", 15_000)
    site.restart(held_bytes=30_000)
    body = f'let held = "x".repeat(10000); wait {wake}; slow("it", 9); return held.len();'
    site.deploy(flow(body, "Int"))
    names = [str(number) for number in range(12)]
    for name in names:
        site.start("F", name)
    site.advance("59m59s")
    for name in names:
        site.send(name, "mail", "")
    site.advance("2s")
    assert site.said() == ["it began"] * at_once
    site.advance("1m")
    assert [site.result(name) for name in names] == [10_000] * 12
    assert site.engine.core.held_bytes == 0


@pytest.mark.parametrize("before", ["", "wait time.after(1.hours());"])
def test_those_in_line_at_a_queue_leave_room_for_a_small_flow(site, monkeypatch, before):
    monkeypatch.setattr(claims, "CLAIM_BYTES", 5_000)
    queue = Queue("bank", concurrency=1)

    @queue.step
    async def pay():
        await asyncio.sleep(100)

    site.options["queues"] = [queue]
    site.restart(held_bytes=50_000)
    large = flow(f'let held = "x".repeat(10000); {before} pay(); return held.len();', "Int")
    pay_step = "step fn pay() within 1.hours() by bank;"
    site.deploy(large + pay_step + flow("echo(1);", name="Small"))
    names = [str(number) for number in range(12)]
    for name in names:
        site.start("F", name)
    site.advance("1h10s" if before else "10s")
    site.start("Small", "small")
    site.advance("5s")
    assert site.status("small") == "done"
    site.advance("40m")
    assert [site.result(name) for name in names] == [10_000] * 12
    assert site.engine.core.held_bytes == 0


def test_one_that_shrinks_makes_room(site):
    site.restart(held_bytes=30_000)
    body = 'let n = self.text.len(); slow("large", 1); self.text = ""; slow("small", 900);'
    site.deploy(flow(body, fields="text: String;") + flow("echo(1);", name="Small"))
    site.start("F", "a", {"text": "x" * 40_000})
    site.start("Small", "b")
    assert site.status("b") == "running"
    site.advance("3s")
    assert site.status("b") == "done"


def test_one_that_dozes_gives_way(site):
    site.restart(held_bytes=400_000)
    body = """
        let held = ["x".repeat(100000)];
        wait self.mail.receive();
        held.push("y".repeat(400000));
        wait self.mail.receive();
        return held.len();"""
    site.run(body, "Int", also=flow("echo(1);", name="Small"))
    site.send("a", "mail", "")
    assert site.engine.core.room == 0
    site.start("Small", "b")
    assert (site.status("b"), site.engine.core.held_bytes) == ("done", 0)


def test_a_fault_in_the_scheduler_still_stops_the_instance(memory, monkeypatch, caplog):
    def broken(_):
        raise KeyError("planted")

    monkeypatch.setattr(Timer, "leave", broken)
    memory.run("wait time.after(1.seconds());")
    memory.advance("2s")
    assert memory.stopped().startswith("R0010")
    assert memory.engine.core.held_bytes == 0
    caplog.clear()


ENDINGS = """
step fn broken() { wait time.after(1.seconds()); panic("no"); }
step fn again() { if flow.attempt() < 3 { flow.retry("no", 1.seconds()); } }
step fn late() within 1.seconds() { if flow.attempt() == 1 { wait time.after(2.seconds()); } }
"""


@pytest.mark.parametrize(
    "body",
    [
        "echo(1);",
        'slow("it", 1);',
        'wait task.map([1, 2], n -> slow("it", n));',
        'slow("it", 1); wait self.mail.receive();',
        'slow("it", 1); panic("no");',
        'flow.send("a", "mail", "");',
        "broken();",
        "again();",
        "late();",
    ],
)
def test_what_it_has_let_go_of_does_not_wait_for_the_cycle_collector(memory, body):
    """That counts objects and not bytes, so it may leave gigabytes of text where they are."""

    def in_memory():
        return sum(isinstance(each, Instance | Body) for each in gc.get_objects())

    memory.deploy(flow(body) + ENDINGS)
    gc.collect()
    before = in_memory()
    gc.disable()
    try:
        memory.start("F", "a")
        memory.advance("5m")
        assert in_memory() == before
    finally:
        gc.enable()
    assert memory.status() != "running"
