"""Every way into `stopped`, every way out, and what a person on call is told."""

import pytest

from qoqivm import errors
from tests.support.flows import flow

FLAKY = 'step fn flaky() { println("flaky"); if flow.attempt() == 1 { panic("hiccup"); } }'
BROKEN = (
    FLAKY
    + """
    step fn beg() { flow.retry("down"); }
    step fn hang() within 1.seconds() { wait time.after(1.days()); }
    step fn bulky() -> String { return "x".repeat(3000); }"""
)
ROUTES = {
    "R0001": 'panic("no");',
    "R0001: step 'flaky'": "flaky();",
    "R0001: a task failed, and nobody waited": 'task.run(() -> { panic("no"); });',
    "R0006": "bulky();",
    "R0009": "wait task.channel<Int>(0).receive();",
    "R0013: step 'beg'": "beg();",
    "R0013: step 'hang'": "hang();",
}


@pytest.mark.parametrize("route", ROUTES)
def test_whatever_stopped_it_cancel_undoes_and_end_does_not(site, route):
    site.restart(retries=2, unanswered=2, value_bytes=2000)
    site.run(f'book("room"); {ROUTES[route]}', also=BROKEN)
    site.start("F", "b")
    site.advance("1m")
    site.crash()
    site.said()
    assert site.send("a", "mail", "kept") == "delivered"
    site.advance("1d")
    assert (site.stopped().startswith(route), site.said()) == (True, [])
    assert site.end("b", "why")["cancelled"] == "why"
    assert (site.status("b"), site.said()) == ("failed", [])
    site.cancel("a")
    assert (site.status("a"), site.said()) == ("failed", ["unbook room"])
    for verb in (site.resume, site.end, site.cancel):
        with pytest.raises(errors.Ended):
            verb("a")


def test_resume_runs_the_failed_turn_again_with_what_it_had_been_given(site):
    body = """let got = slow("work", 5);
        let text = wait self.mail.receive();
        flow.detach("side", G {});
        println("turn");
        let parts = 10 / self.zero;
        return "${got} ${text}";"""
    also = flow("", name="G")
    site.run(body, "String", "zero: Int = 0;", also)
    site.send("a", "mail", "text")
    site.advance("5s")
    site.resume("a")
    assert site.said() == ["work began", "work ended", "turn", "turn"]
    assert (site.stopped()[:5], site.counts()) == ("R0004", {"F": {"stopped": 1}})
    mended = body.replace("10 / self.zero", "10")
    site.deploy(flow(mended, "String", "zero: Int = 0;") + also)
    site.resume("a")
    assert (site.said(), site.result(), site.status("side")) == (["turn"], "work text", "done")


def test_resume_runs_a_failed_body_again_unless_it_is_settled(site):
    once = 'step fn once() -> Settled<Int> within 1.hours() { println("once"); panic("no"); }'
    site.run("flaky(); return once();", "Settled<Int>", also=FLAKY + once)
    site.resume("a")
    assert site.stopped().startswith("R0001: step 'once'")
    site.resume("a")
    assert (site.said(), site.result()) == (["flaky", "flaky", "once"], "Unknown")


def test_resume_acknowledges_a_failure_that_nobody_waited_for(site):
    site.run('task.run(() -> { panic("no"); }); wait time.after(1.hours()); return echo(3);', "Int")
    assert site.status() == "waiting"
    site.advance("1h")
    assert site.get("a")["stopped"]["at"].startswith(f"f.qi:{site.line_of('panic')}:")
    site.resume("a")
    assert site.result() == 3


def test_an_answer_by_hand_lets_a_stuck_step_go_on(site):
    site.run('flaky(); say("next");', also=FLAKY)
    (step,) = site.show("a")["steps"]
    site.answer("a", step["key"], None)
    assert (site.said(), site.status()) == (["flaky", "next"], "done")


@pytest.mark.parametrize(
    ("given", "meant"),
    [("ok", {"Done": "ok"}), ("Unknown", "Unknown"), ({"Done": "Unknown"}, {"Done": "Unknown"})],
)
def test_unknown_by_hand_is_never_taken_for_a_text(memory, given, meant):
    wire = 'step fn wire() -> Settled<String> within 1.minutes() { panic("no bank"); }'
    memory.run("return wire();", "Settled<String>", also=wire)
    (step,) = memory.show("a")["steps"]
    memory.answer("a", step["key"], given)
    assert memory.result() == meant


def test_attempts_are_closed_while_it_is_stopped(site):
    site.run(
        """let jobs = [10, 90].map(seconds -> task.start(() -> wire(seconds)));
        wait time.after(1.seconds());
        flaky();
        return (wait task.all(jobs))!;""",
        "[Settled<Int>]",
        also=FLAKY
        + """step fn wire(seconds: Int) -> Settled<Int> within 1.minutes() {
            wait time.after(seconds.seconds());
            return Done(seconds);
        }""",
    )
    site.advance("5m")
    assert (site.status(), site.engine.stats()["held"]) == ("stopped", 0)
    site.crash()
    site.resume("a")
    assert (site.result(), site.engine.stats()["attempts"]) == ([{"Done": 10}, "Unknown"], 1)


@pytest.mark.parametrize(("verb", "status"), [("resume", "done"), ("cancel", "failed")])
def test_it_can_be_mended_while_a_step_is_still_under_way(site, verb, status):
    site.run('let job = task.start(() -> book("room", 30)); flaky(); wait job;', also=FLAKY)
    assert site.status() == "stopped"
    getattr(site, verb)("a")
    site.advance("30s")
    said = site.said()
    assert (site.status(), said.count("book room")) == (status, 1)
    assert ("unbook room" in said) == (verb == "cancel")


def test_ending_by_hand_does_not_wait_for_a_step(site):
    site.run('book("room", 30); say("never");')
    assert site.end("a")["status"] == "failed"
    site.advance("1m")
    assert (site.said(), site.engine.stats()["held"]) == (["book room"], 0)
    assert "late" in [each["kind"] for each in site.history("a")]


def test_a_damaged_snapshot_stops_its_instance_which_can_be_ended(site):
    site.run("wait self.mail.receive();")
    site.restart()
    site.sql("UPDATE store.instances SET snapshot = substr(snapshot, 1, 9)")
    site.send("a", "mail", "text")
    assert "snapshot" in site.stopped()
    assert "unreadable" in site.show("a")
    site.cancel("a")
    assert site.status() == "stopped"
    assert site.end("a")["status"] == "failed"


def test_show_says_where_each_task_stands(site):
    site.run(
        """let cents = 1200;
        task.run(() -> { slow("work", 30); });
        book("room");
        approval(cents, self.mail);""",
        fields="who: String; other: Inbox<Int> = flow.inbox(1);",
        also="""fn approval(amount: Int, from: Inbox<String>) {
            wait match { case from.receive(): {} case time.after(1.days()): {} }
        }""",
        given={"who": "ana"},
    )
    site.send("a", "other", 5, key="k")
    site.advance("30s")
    shown = site.show("a")
    (task,) = shown["tasks"]
    inner, outer = task["calls"]
    assert task["waitsFor"] == "a message in 'mail' or a timer until 2025-01-02T00:00:00Z"
    assert (inner["function"], inner["line"]) == ("approval", site.line_of("from.receive"))
    assert "approval(cents" in outer["source"]
    assert {"name": "cents", "type": "Int", "value": "1200"} in outer["variables"]
    assert (shown["fields"], shown["undos"]) == ({"who": "ana"}, ['unbook("room")'])
    assert [(m["inbox"], m["key"], m["message"]) for m in shown["messages"]] == [("other", "k", 5)]
    assert [each["command"] for each in shown["next"]] == ["qoqivm send a mail MESSAGE"]


def test_show_keeps_up_with_a_flow_that_moves_on_while_a_step_runs(site):
    site.run(
        """task.run(() -> { slow("work", 30); });
        echo(1);
        wait self.mail.receive();"""
    )
    shown = site.show("a")
    assert [task["waitsFor"] for task in shown["tasks"]] == ["a message in 'mail'", "the step slow"]
    (step,) = shown["steps"]
    assert (step["state"], step["attempt"], step["arguments"]) == ("running", 1, ['"work"', "30"])


def test_show_gives_the_failure_with_its_calls_and_variables(site):
    site.run(
        "wait time.after(1.seconds()); let shares = echo(0); split(90, shares);",
        also="fn split(total: Int, ways: Int) -> Int { return total / ways; }",
    )
    site.advance("1s")
    shown = site.show("a")
    (task,) = shown["tasks"]
    assert shown["stopped"]["at"].startswith(f"f.qi:{site.line_of('total / ways')}:")
    assert "total / ways" in shown["stopped"]["details"]
    assert [call["function"] for call in task["calls"]] == ["split", "F.run"]
    assert [(v["name"], v["value"]) for v in task["calls"][0]["variables"]] == [
        ("total", "90"),
        ("ways", "0"),
    ]
    assert [each["command"].split()[1] for each in shown["next"]] == ["resume", "cancel", "end"]


def test_history_tells_the_story_once_and_in_order(site):
    site.run(
        """book("room");
        wait self.mail.receive();
        log.info("got it", {"n": 1});
        flaky();
        return Err("no");""",
        "Result<Int, String>",
        also=FLAKY,
    )
    site.send("a", "mail", "text")
    site.resume("a")
    history = site.history("a")
    assert [(each["kind"], each["text"].split(" (at")[0]) for each in history] == [
        ("started", "F was started"),
        ("output", "book room"),
        ("step", 'book gave Ok("room")'),
        ("wait", "a message in 'mail'"),
        ("message", "mail: text"),
        ("log", "[info] got it n=1"),
        ("output", "flaky"),
        ("attempt", "flaky, attempt 1: hiccup"),
        ("stopped", "R0001: step 'flaky'"),
        ("resumed", "resumed by hand"),
        ("output", "flaky"),
        ("step", "flaky gave null"),
        ("output", "unbook room"),
        ("undo", "unbook gave null"),
        ("ended", 'failed: Err("no")'),
    ]
    assert site.history("a", after=history[9]["n"]) == history[10:]


def test_history_shows_a_step_once_though_its_turn_was_thrown_away(site):
    site.run('echo(1); panic("no");')
    site.resume("a")
    site.cancel("a", "why")
    assert [each["kind"] for each in site.history("a")] == [
        *("started", "step", "stopped", "resumed", "stopped", "cancel", "ended")
    ]


@pytest.mark.parametrize("ending", ["return Ok(cents);", "refused(cents)?; return Ok([]);"])
def test_a_result_that_a_cast_has_spoiled_is_not_given(memory, ending):
    body = f"let cents = [1]; (cents as Any as [Any]).push(0.5); {ending}"
    refused = "fn refused(cents: [Int]) -> Result<Int, [Int]> { return Err(cents); }"
    memory.deploy(flow(body, "Result<[Int], [Int]>") + refused)
    memory.start("F", "a")
    assert memory.stopped("a").startswith("R0003: expected Int, but found 0.5")
