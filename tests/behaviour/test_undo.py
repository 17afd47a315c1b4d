"""Undos, and cancellation."""

import pytest

from qoqivm import Err, errors
from tests.support.flows import flow

OUTCOME = "Result<Int, String>"
LISTEN = 'case let why = flow.cancelled(): { say("told ${why}"); return Ok(1); }'


def test_undos_run_last_noted_first_and_only_for_what_succeeded(site):
    site.run(
        """book("room")?;
        flow.undo(say, "noted by the flow");
        noting();
        deposit();
        book("nothing")?;
        return Ok(1);""",
        OUTCOME,
        also="""step fn noting() {
            flow.undo(say, "noted by attempt ${flow.attempt()}");
            if flow.attempt() == 1 { flow.retry("again"); }
        }
        step fn deposit() -> Settled<Result<String, Int>> within 1.hours() undo unbook {
            return Done(Ok("deposit"));
        }""",
    )
    site.advance("1s")
    undone = ["unbook deposit", "noted by attempt 2", "noted by the flow", "unbook room"]
    assert (site.said(), site.result()) == (["book room", *undone], Err("sold out"))


def test_a_flow_that_ends_well_undoes_nothing(memory):
    memory.run('book("room")?; return Ok(1);', OUTCOME)
    assert memory.said() == ["book room"]


def test_forgotten_undos_do_not_run(site):
    site.run('book("june"); flow.forgetUndos(); book("july"); wait self.mail.receive();')
    assert site.show("a")["undos"] == ['unbook("july")']
    site.cancel("a")
    assert site.said() == ["book june", "book july", "unbook july"]


def test_an_undo_counts_though_its_task_was_cancelled(site):
    site.run(
        """let job = task.start(() -> book("room", 5));
        wait time.after(1.seconds());
        job.cancel();
        wait time.after(1.hours());
        return Err("no");""",
        OUTCOME,
    )
    site.advance("2h")
    assert site.said() == ["book room", "unbook room"]


def test_an_undo_counts_though_its_turn_failed(site):
    site.run('book("room"); panic("no");')
    site.crash()
    assert site.show("a")["undos"] == ['unbook("room")']
    site.cancel("a", "give up")
    assert (site.said(), site.get("a")["cancelled"]) == (["book room", "unbook room"], "give up")


@pytest.mark.parametrize("mend", ["resume", "answer"])
def test_an_undo_that_answers_err_stops_the_instance(site, mend):
    site.run(
        'book("room")?; flow.undo(refund, 5); return Err("no");',
        OUTCOME,
        also="""step fn refund(cents: Int) -> Result<Int, String> {
            return if flow.attempt() == 1 { Err("closed") } else { Ok(cents) };
        }""",
    )
    assert site.stopped().startswith("R0014: step 'refund'")
    assert site.said() == ["book room"]
    if mend == "resume":
        site.resume("a")
    else:
        site.answer("a", site.show("a")["steps"][0]["key"], {"Ok": 5})
    assert (site.said(), site.result()) == (["unbook room"], Err("no"))


def test_a_step_that_may_owe_an_undo_is_first_run_to_an_answer(site):
    site.run('task.run(() -> { slow("plain", 30); }); book("room", 30);')
    with site.outage():
        site.cancel("a")
    site.advance("30s")
    assert site.said() == ["plain began", "book room", "unbook room"]
    assert site.status() == "failed"


@pytest.mark.parametrize(("mend", "said"), [("resume", []), ("answer", ["unbook found"])])
def test_a_settled_step_that_may_owe_an_undo_stops_the_instance(site, mend, said):
    site.run(
        "deposit();",
        also="""step fn deposit() -> Settled<String> within 1.minutes() undo unbook {
            wait time.after(30.seconds());
            return Done("deposit");
        }""",
    )
    with site.outage():
        site.cancel("a")
    site.advance("1m")
    assert site.stopped().startswith("R0015")
    if mend == "resume":
        site.resume("a")
    else:
        site.answer("a", site.show("a")["steps"][0]["key"], "found")
    assert (site.said(), site.status()) == (said, "failed")


def test_cancellation_does_not_wait_out_a_retry_delay(site):
    site.run(
        'book("room"); charge();',
        also='step fn charge() -> String undo unbook { flow.retry("down", 1.days()); }',
    )
    site.cancel("a", "too slow")
    assert (site.said(), site.engine.stats()["attempts"]) == (["book room", "unbook room"], 3)
    with pytest.raises(errors.Cancelled, match="too slow"):
        site.result()
    with pytest.raises(errors.Ended):
        site.cancel("a")


def test_steps_under_way_finish_and_count_and_no_other_leaves(site):
    site.run('book("room", 5); book("car");')
    site.cancel("a", "first")
    site.cancel("a", "second")
    assert (site.status(), site.show("a")["cancelling"]) == ("running", "first")
    site.advance("5s")
    assert (site.said(), site.get("a")["cancelled"]) == (["book room", "unbook room"], "first")


def test_a_cancellation_that_overtakes_a_write_keeps_its_step_from_leaving(site):
    site.run('wait self.mail.receive(); book("room");')

    async def overtake(_):
        site.before_write = None
        await site.engine.cancel("a")

    site.before_write = overtake
    site.send("a", "mail", "")
    assert (site.said(), site.status()) == ([], "failed")


def test_cancellation_reaches_a_task_that_outlives_run(site):
    site.run('task.run(() -> { while true { book("room", 5); } });')
    site.cancel("a")
    site.advance("1m")
    assert (site.said(), site.status()) == (["book room", "unbook room"], "failed")


def test_cancelling_while_it_undoes_changes_nothing(site):
    site.run('book("room")?; flow.undo(linger, 5); return Err("no");', OUTCOME, also=LINGER)
    site.cancel("a", now=True)
    site.advance("5s")
    assert (site.said(), site.result()) == (["book room", "lingered", "unbook room"], Err("no"))


LINGER = 'step fn linger(seconds: Int) { wait time.after(seconds.seconds()); println("lingered"); }'


@pytest.mark.parametrize(
    ("ending", "status", "undone"), [("Ok(1)", "done", []), ("Err(why)", "failed", ["unbook car"])]
)
def test_a_flow_that_listens_decides_how_it_ends(site, ending, status, undone):
    site.run(
        f"""slow("work", 5);
        book("car")?;
        let why = wait flow.cancelled();
        wait time.after(1.hours());
        say(why);
        return {ending};""",
        OUTCOME,
    )
    site.cancel("a", "bored")
    site.advance("1m")
    site.crash()
    site.advance("1h")
    assert site.said() == ["work began", "work ended", "book car", "bored", *undone]
    assert (site.status(), "cancelled" in site.get("a")) == (status, False)


@pytest.mark.parametrize(
    ("first", "now"),
    [
        ("wait time.after(1.hours());", False),
        ('slow("work", 5); wait self.mail.receive();', False),
        ('slow("work", 5); wait flow.join(["a"]);', False),
        ('slow("work", 5); beg();', False),
        ('slow("work", 5); panic("no");', False),
        ('slow("work", 5); broken();', False),
        ('panic("no");', False),
        ("", True),
    ],
)
def test_a_listener_is_cancelled_as_any_other_when(site, first, now):
    site.run(
        f'book("room")?; {first} wait match {{ {LISTEN} }}',
        OUTCOME,
        also='step fn beg() { flow.retry("down", 1.days()); } step fn broken() { panic("no"); }',
    )
    site.cancel("a", "bored", now=now)
    site.advance("5s")
    assert (site.said()[-1], site.get("a").get("cancelled")) == ("unbook room", "bored")


def test_now_ends_a_listener_that_is_taking_its_time(site):
    site.run('book("room"); wait flow.cancelled(); wait time.after(9.days());')
    assert site.cancel("a", "please")["status"] != "failed"
    assert site.status() == "waiting"
    site.cancel("a", now=True)
    assert (site.said(), site.status()) == (["book room", "unbook room"], "failed")


@pytest.mark.parametrize(("at", "said"), [("59m", "told bored"), ("61m", "lapsed")])
def test_after_an_outage_a_cancellation_races_by_the_stores_clock(site, at, said):
    timer = 'case time.after(1.hours()): { say("lapsed"); return Ok(2); }'
    site.run(f"wait match {{ {LISTEN} {timer} }}", OUTCOME)
    with site.outage():
        site.advance(at)
        site.cancel("a", "bored")
        site.advance("5h")
    assert site.said() == [said]


def test_an_instance_cancelled_before_its_first_turn_runs_nothing(site):
    site.deploy(flow('println("ran"); book("room");'))
    with site.outage():
        site.start("F", "a")
        site.cancel("a")
    assert (site.said(), site.status()) == ([], "failed")
