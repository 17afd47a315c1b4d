"""An engine's memory: how much it takes up at once, and that it lets go of it."""

import gc

import pytest

from qoqivm.engine.body import Body
from qoqivm.persist.verbs import claims
from qoqivm.sched.instance import Instance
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
