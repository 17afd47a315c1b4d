"""Keys, attempts, time limits, retries, and what a crash does to each kind of step."""

import asyncio
import itertools
import uuid

import pytest

from qoqivm import Queue, current_step, errors
from tests.support.flows import flow

WIRE = """step fn wire(seconds: Int) -> Settled<Int> within 1.minutes() {
    println("wire");
    wait time.after(seconds.seconds());
    return Done(7);
}"""
HANG = """step fn hang() within 10.seconds() {
    println(flow.attempt(), time.now());
    wait time.after(9.days());
}"""


def numbers(lines, column):
    return [int(line.split()[column]) for line in lines]


def test_a_key_belongs_to_one_call_through_retries_crashes_resumes_and_deploys(site):
    keyed = """step fn keyed() {
        println(flow.key());
        if flow.attempt() == 1 { flow.retry("again", 1.hours()); }
        if flow.attempt() == 2 { panic("mend me"); }
    }"""
    site.run("for _ in 0..2 { keyed(); }", also=keyed)
    site.crash()
    site.advance("1h")
    site.deploy("\n\n" + flow("for _ in 0..2 { keyed(); } echo(1);") + keyed)
    site.resume("a")
    site.start("F", "b")
    keys = site.said()
    assert [len(list(run)) for _, run in itertools.groupby(keys)] == [3, 1, 1]
    assert len(set(keys)) == 3
    assert all(str(uuid.UUID(key)) == key for key in keys)


def test_a_step_called_from_a_step_is_a_plain_call(memory):
    memory.run(
        "return outer();",
        "Bool",
        also="""step fn inner() -> String { return flow.key(); }
        step fn outer() -> Bool {
            return (wait task.map([1, 2], _ -> inner()))! == [flow.key(), flow.key()];
        }""",
    )
    assert (memory.result(), len(memory.writes)) == (True, 2)


def test_calling_a_settled_step_from_a_plain_one_is_warned_of(memory):
    (warning,) = memory.deploy(f"{WIRE} step fn outer() {{ println(wire(0)); }}")["warnings"]
    assert (warning["code"], "wire" in warning["message"]) == ("W0005", True)


def test_an_err_is_an_answer(memory):
    memory.run('return book("nothing").reason();', "String?")
    assert (memory.result(), memory.engine.stats()["attempts"]) == ("sold out", 1)


def test_after_a_crash_a_plain_step_runs_again_at_once_the_first_time(site):
    site.run('say("finished"); return slow("work", 30);', "String")
    site.crash()
    assert site.said() == ["finished", "work began", "work began"]
    site.crash()
    assert site.said() == []
    site.advance("32s")
    assert (site.said(), site.result()) == (["work began", "work ended"], "work")


def test_after_a_crash_a_step_that_reads_its_attempt_waits_out_its_limit(site):
    site.run("hang();", also=HANG)
    site.crash()
    site.advance("10s")
    assert numbers(site.said(), 0) == [1]
    site.advance("1s")
    assert numbers(site.said(), 0) == [2]


def test_after_a_crash_a_settled_step_waits_out_its_limit_and_is_unknown(site):
    site.run("return [wire(0), wire(30)];", "[Settled<Int>]", also=WIRE)
    site.crash()
    site.advance("59s")
    assert site.status() == "running"
    site.advance("1s")
    assert (site.said(), site.result()) == (["wire", "wire"], [{"Done": 7}, "Unknown"])


def test_a_late_answer_is_shown_and_never_given(site):
    site.run(
        "let got = wire(90); wait time.after(1.hours()); return got;", "Settled<Int>", "", WIRE
    )
    site.advance("2h")
    assert (site.said(), site.result()) == (["wire"], "Unknown")
    (late,) = (each["text"] for each in site.history("a") if each["kind"] == "late")
    assert "Done(7)" in late


def test_a_step_has_a_minute_and_past_it_reaches_the_world_no_more(site, tmp_path):
    site.run(
        "return tardy(self.path);",
        "Int",
        "path: String;",
        """step fn tardy(path: String) -> Int {
            let attempt = flow.attempt();
            wait time.after(if attempt == 1 { 60_001.milliseconds() } else { 59.seconds() });
            io.appendFile(path, "${attempt}")!;
            return attempt;
        }""",
        {"path": str(tmp_path / "told")},
    )
    site.advance("3m")
    assert (site.result(), (tmp_path / "told").read_text()) == (2, "2")


def test_delays_double_to_five_minutes_until_twenty_attempts_are_used_up(site):
    site.run("hang();", also=HANG)
    site.advance("2h")
    said = site.said()
    delays = [b - a - 10_000 for a, b in itertools.pairwise(numbers(said, 1))]
    longest = [min(1000 << n, 300_000) for n in range(19)]
    assert all(0.5 * most <= ms <= most for ms, most in zip(delays, longest, strict=True))
    assert len(set(delays[-8:])) > 1
    assert site.stopped().startswith("R0013: step 'hang'")
    site.resume("a")
    site.advance("2h")
    assert numbers(said + site.said(), 0) == list(range(1, 41))


def test_attempt_numbers_never_repeat_whatever_crashes(site):
    site.restart(unanswered=6)
    site.run("hang();", also=HANG)
    for round in range(6):
        site.crash_at(1 + round % 2, after=round % 3 == 0)
        site.advance("25s")
    site.advance("10m")
    attempts = numbers(site.said(), 0)
    assert attempts == sorted(set(attempts))
    assert site.show("a")["steps"][0]["attempt"] == 6
    assert site.stopped().startswith("R0013")


def test_between_tries_it_sleeps_in_the_store(site):
    site.run(
        "return fetch();",
        "Int",
        also="""step fn fetch() -> Int {
            defer println("tidied");
            result.attempt(() -> { if flow.attempt() < 3 { flow.retry("down", 2.hours()); } });
            return flow.attempt();
        }""",
    )
    shown = site.show("a")
    assert (shown["status"], shown["wakeAt"]) == ("waiting", site.now + 7_200_000)
    assert site.engine.stats()["held"] == 0
    assert [(each["state"], each["problem"]) for each in shown["steps"]] == [("retrying", "down")]
    site.advance("4h")
    assert (site.result(), site.said()) == (3, ["tidied"] * 3)


def test_a_retry_in_a_task_of_the_step_ends_the_whole_attempt(memory):
    memory.run(
        "fetch();",
        also="""step fn fetch() {
            wait task.run(() -> { if flow.attempt() == 1 { flow.retry("down"); } });
            println("attempt", flow.attempt());
        }""",
    )
    memory.advance("1s")
    assert (memory.said(), memory.status()) == (["attempt 2"], "done")


def test_a_step_that_keeps_asking_stops_after_a_hundred_attempts(memory):
    memory.run("beg();", also='step fn beg() { println("try"); flow.retry("down"); }')
    memory.advance("1h")
    assert len(memory.said()) == 100
    assert "100 times" in memory.stopped()
    assert "down" in memory.stopped()


def bank(site, concurrency):
    """A queue whose one step takes as many seconds as it is told, and notes that it began."""
    queue, began = Queue("bank", concurrency=concurrency), []

    @queue.step
    async def pay(seconds):
        began.append((current_step().instance, current_step().attempt))
        await asyncio.sleep(seconds)
        return seconds

    site.options["queues"] = [queue]
    pay_step = "step fn pay(seconds: Int) -> Settled<Int> within 20.seconds() by bank;"
    site.deploy(flow("return pay(self.seconds);", "Settled<Int>", "seconds: Int;") + pay_step)
    return began


def test_a_step_that_is_held_back_has_made_no_attempt(site):
    began = bank(site, concurrency=1)
    for name in "abc":
        site.start("F", name, {"seconds": 15})
    (held,) = site.show("c")["steps"]
    assert (held["state"], held["attempt"]) == ("held", 0)
    with pytest.raises(errors.Conflict, match="no attempt"):
        site.answer("c", held["key"], 1)
    site.crash()
    site.advance("1m")
    assert [site.result(name) for name in "abc"] == ["Unknown", {"Done": 15}, {"Done": 15}]
    assert sorted(began) == [("a", 1), ("b", 1), ("c", 1)]


def test_a_drain_finishes_short_steps_and_hands_the_rest_over(site):
    began = bank(site, concurrency=2)
    for name, seconds in {"short": 2, "long": 15, "held": 1}.items():
        site.start("F", name, {"seconds": seconds})
    closing = site.begin(site.engine.close(grace="5s"))
    site.advance("5s")
    assert (closing.done(), began) == (True, [("short", 1), ("long", 1)])
    site.restart()
    assert (site.result("short"), site.show("held")["steps"][0]["state"]) == (
        {"Done": 2},
        "running",
    )
    site.advance("15s")
    assert (site.result("long"), site.result("held")) == ("Unknown", {"Done": 1})
    assert began[2:] == [("held", 1)]


def test_a_drain_ends_with_the_last_step_and_lets_no_other_leave(site):
    site.run('slow("one", 2); say("two");')
    closing = site.begin(site.engine.close(grace="1m"))
    site.advance("2s")
    assert (closing.done(), site.said()) == (True, ["one began", "one ended"])
    site.restart()
    assert (site.said(), site.status()) == (["two"], "done")


def test_a_person_closes_an_attempt_once(site):
    site.run('let got = slow("work", 30); wait time.after(1.hours()); return got;', "String")
    key = site.show("a")["steps"][0]["key"]
    with pytest.raises(errors.Invalid, match="expected String"):
        site.answer("a", key, 3)
    site.answer("a", key, "by hand")
    with pytest.raises(errors.NotFound):
        site.answer("a", key, "again")
    site.advance("1h")
    assert site.result() == "by hand"
    assert "late" in [each["kind"] for each in site.history("a")]
