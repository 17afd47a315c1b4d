"""Nothing grows faster than its job. Counted in bytes, queries and restores, never in seconds."""

from unittest import mock

import pytest

from qoqivm.engine import release
from tests.behaviour.conftest import opened
from tests.support.flows import flow
from tools.flow_growth import JOBS, measure

BULKY = 'let held = "x".repeat(50_000); for _ in 0..4 { say(wait self.mail.receive()); }'


@pytest.fixture
def restores(monkeypatch):
    """The size of each snapshot that is read back."""
    sizes, restore = [], release.restore

    def counted(parts, program):
        sizes.append(sum(map(len, parts)))
        return restore(parts, program)

    monkeypatch.setattr(release, "restore", counted)
    return sizes


@pytest.mark.parametrize("job", JOBS)
def test_four_times_the_job_writes_and_reads_about_four_times_the_bytes(job, restores, caplog):
    moved = []
    for n in (200, 800):
        with opened(":memory:", caplog) as site:
            moved.append(measure(site, job, n).written_bytes + sum(restores))
        restores.clear()
    assert moved[1] < 8 * moved[0]
    assert moved[1] < 800 * (20_000 if "transcript" in job else 5_000)


def test_a_long_loop_leaves_a_small_snapshot_and_a_bounded_history(site):
    site.restart(history_entries=50)
    site.run("for n in 0..200 { echo(n); } wait self.mail.receive();")
    assert max(len(each.snapshot) for each in site.writes) < 200
    assert site.sql("SELECT count(*) FROM store.steps") == [(0,)]
    assert site.sql("SELECT count(*) FROM store.history")[0][0] <= 51


@pytest.mark.parametrize("verb", ["select", "join"])
def test_waiting_for_many_takes_as_many_queries_as_waiting_for_few(memory, verb):
    memory.deploy(
        flow(f"wait flow.{verb}(self.names);", fields="names: [String];")
        + flow("wait time.after(1.hours());", name="C")
    )
    queries, store = [], memory.engine.store
    store.driver.writer.connection.set_trace_callback(queries.append)

    def reads(count):
        names = [f"{count} {n}" for n in range(count)]
        memory.start_many([{"flow": "C", "id": name} for name in names])
        queries.clear()
        memory.start("F", str(count), {"names": names})
        waiting = memory.begin(getattr(memory.engine, verb)(names))
        while_waiting = sum(query.lstrip().startswith("SELECT") for query in queries)
        with mock.patch.object(store, "find", wraps=store.find) as find:
            memory.advance("1h")
        assert (memory.status(str(count)), waiting.done()) == ("done", True)
        return while_waiting, find.call_count

    assert reads(5) == reads(1000)


def dozing(site):
    site.run(BULKY + "return held.len();", "Int")
    assert site.engine.stats()["held"] == 0
    site.send("a", "mail", "one")
    assert (site.status(), site.engine.stats()["held"]) == ("waiting", 1)


def test_a_large_instance_that_is_woken_often_is_kept_for_a_while(site, restores):
    dozing(site)
    site.send("a", "mail", "two")
    site.advance("1m")
    assert (len(restores), site.status(), site.engine.stats()["held"]) == (1, "waiting", 0)
    site.send("a", "mail", "three")
    assert (site.said(), site.engine.stats()["held"]) == (["one", "two", "three"], 0)


@pytest.mark.parametrize("ending", ["crash", "restart"])
def test_it_is_as_safe_meanwhile_as_any_sleeper(site, ending):
    dozing(site)
    getattr(site, ending)()
    assert site.status() == "waiting"
    for text in ("two", "three", "four"):
        site.send("a", "mail", text)
    assert (site.said(), site.result()) == (["one", "two", "three", "four"], 50_000)


def test_it_moves_to_a_new_version_as_any_sleeper(site):
    dozing(site)
    site.deploy(flow(BULKY + "return -held.len();", "Int"))
    for text in ("two", "three", "four"):
        site.send("a", "mail", text)
    assert site.result() == -50_000
