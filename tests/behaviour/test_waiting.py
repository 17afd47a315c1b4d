"""Timers, messages, races between them, and questions."""

import asyncio

import pytest

from qoqivm import errors
from tests.support.flows import flow

RACE = """return wait match {
    case let text = self.mail.receive(): text;
    case time.after(1.hours()): "timer";
};"""
QUESTIONS = "questions: Inbox<flow.Request<Int, Int>> = flow.inbox(4);"


def unread(site):
    return [each["message"] for each in site.show("a")["messages"]]


def test_a_timer_ends_at_its_moment_however_deep_the_wait(site):
    began = site.now
    site.run(
        "[3].each(n -> rest(n)); wait time.until(time.now() + 5); return time.now();",
        "Int",
        also="fn rest(days: Int) { wait time.after(days.days()); }",
    )
    assert site.get("a")["wakeAt"] == began + 3 * 86_400_000
    site.advance("3d4ms")
    assert (site.status(), len(site.writes)) == ("waiting", 2)
    site.advance("1ms")
    assert site.result() == site.now


def test_woken_late_it_goes_on_at_once_and_sees_the_time_it_is(site):
    site.run("wait time.after(1.minutes()); return time.now();", "Int")
    with site.outage():
        site.advance("1h")
    assert site.result() == site.now


def test_a_crash_does_not_restart_a_timer_that_began_beside_a_step(site):
    site.run(
        'task.run(() -> { slow("work", 7200); }); echo(1); wait time.after(1.hours()); say("up");'
    )
    site.advance("50m")
    site.crash()
    site.advance("10m")
    assert site.said() == ["work began", "work began", "up"]


def test_odd_lengths_of_time(site):
    site.deploy(flow("wait time.after(self.ms.milliseconds());", fields="ms: Int;"))
    lengths = {"zero": 0, "negative": -(2**63), "century": 3_155_760_000_000, "most": 2**63 - 1}
    for name, ms in lengths.items():
        site.start("F", name, {"ms": ms})
    listed = {each["id"]: each["status"] for each in site.ls()["instances"]}
    assert listed == {"zero": "done", "negative": "done", "century": "waiting", "most": "stopped"}
    assert "2125" in site.show("century")["tasks"][0]["waitsFor"]


def test_the_live_round_of_a_race_gets_the_message_once(site):
    site.run(
        """for round in 0..6 {
            wait match {
                case let text = self.mail.receive(): { say("${round} ${text}"); }
                case time.after(1.hours()): { say("${round} lapsed"); }
            }
        }"""
    )
    site.advance("3h")
    site.crash()
    site.send("a", "mail", "hello")
    site.advance("2h")
    assert site.said() == ["0 lapsed", "1 lapsed", "2 lapsed", "3 hello", "4 lapsed", "5 lapsed"]


@pytest.mark.parametrize(
    ("sent_at", "winner", "left"), [("59m", "text", []), ("61m", "timer", ["text"])]
)
def test_after_an_outage_the_stores_clock_judges_the_race(site, sent_at, winner, left):
    site.run(RACE, "String")
    with site.outage():
        site.advance(sent_at)
        site.send("a", "mail", "text")
        site.advance("5h")
    assert (site.result(), unread(site)) == (winner, left)


def test_after_an_outage_tasks_and_children_are_judged_by_when_they_ended(site):
    site.run(
        """let child = flow.start("child", C {});
        let early = task.run(() -> { wait time.after(30.minutes()); });
        let races = [
            task.start(() -> wait match { case time.after(1.hours()): 0; case early: 1; }),
            task.start(() -> wait match { case time.after(1.hours()): 0; case child: 1; }),
            task.start(() -> wait match { case child: 1; case time.after(10.minutes()): 0; }),
        ];
        return (wait task.all(races))!;""",
        "[Int]",
        also=flow("wait self.mail.receive();", name="C"),
    )
    with site.outage():
        site.advance("20m")
        site.end("child")
        site.advance("5h")
    assert site.result() == [1, 1, 0]


def test_the_older_of_two_messages_wins_whatever_the_order_of_the_cases(site):
    site.run(
        """slow("work", 10);
        return wait match {
            case let text = self.mail.receive(): text;
            case let text = self.other.receive(): text;
        };""",
        "String",
        "other: Inbox<String> = flow.inbox(1);",
    )
    site.send("a", "other", "older")
    site.advance("1s")
    site.send("a", "mail", "newer")
    site.advance("9s")
    assert (site.result(), unread(site)) == ("older", ["newer"])


@pytest.mark.parametrize("timer_first", [False, True])
def test_an_exact_tie_goes_by_source_order(site, timer_first):
    cases = ['case self.mail.receive(): "text";', 'case time.after(1.hours()): "timer";']
    site.run(f"return wait match {{ {' '.join(cases[:: -1 if timer_first else 1])} }};", "String")
    with site.outage():
        site.advance("1h")
        site.send("a", "mail", "")
    assert site.result() == ("timer" if timer_first else "text")


def test_cases_take_what_fits_their_pattern(memory):
    memory.run(
        """while true {
            wait match {
                case self.mail.receive() is "stop": { return; }
                case let other = self.mail.receive(): { say(other); }
            }
        }"""
    )
    for text in ("go", "stop"):
        memory.send("a", "mail", text)
    assert (memory.said(), memory.status()) == (["go"], "done")


@pytest.mark.parametrize("hook", ["before_write", "after_write"])
def test_a_message_that_comes_as_the_instance_falls_asleep_is_received(site, hook):
    site.run("wait time.after(1.seconds()); return wait self.mail.receive();", "String")

    async def slip_in(_):
        setattr(site, hook, None)
        await site.engine.send("a", "mail", "just in time")

    setattr(site, hook, slip_in)
    site.advance("1s")
    assert site.result() == "just in time"


def test_messages_during_a_slow_step_keep_each_senders_order(site):
    site.run(
        """let job = task.start(() -> slow("work", 30));
        let got = arrays.range(0, 100).map(_ -> wait self.mail.receive());
        wait job;
        return got;""",
        "[String]",
    )

    async def sender(who):
        for n in range(25):
            await site.engine.send("a", "mail", f"{who}{n}")

    for who in "wxyz":
        site.loop.create_task(sender(who))
    site.advance("30s")
    got = site.result()
    assert site.said() == ["work began", "work ended"]
    for who in "wxyz":
        assert [text for text in got if text[0] == who] == [f"{who}{n}" for n in range(25)]


def test_a_full_inbox_keys_and_what_is_left_unread(site):
    site.run(
        "wait time.after(1.hours()); say(wait self.few.receive()); wait time.after(1.hours());",
        fields="few: Inbox<String> = flow.inbox(2);",
    )
    assert [site.send("a", "few", key, key=key) for key in "xy"] == ["delivered"] * 2
    with pytest.raises(errors.InboxFull):
        site.send("a", "few", "z", key="z")
    assert site.send("a", "few", "other", key="x") == "already"
    site.advance("1h")
    assert (site.said(), site.send("a", "few", "z", key="z")) == (["x"], "delivered")
    site.advance("1h")
    assert (site.send("a", "few", "x", key="x"), unread(site)) == ("already", ["y", "z"])
    with pytest.raises(errors.Ended):
        site.send("a", "few", "late", key="new")


def test_a_message_is_checked_against_its_inbox(memory):
    memory.run(RACE, "String")
    with pytest.raises(errors.Invalid, match="expected String, got 3"):
        memory.send("a", "mail", 3, key="k")
    with pytest.raises(errors.NotFound, match="did you mean 'mail'"):
        memory.send("a", "male", "text")
    with pytest.raises(errors.NotFound):
        memory.send("b", "mail", "text")
    assert memory.send("a", "mail", "text", key="k") == "delivered"


def test_poll_neither_waits_nor_lets_another_task_run(site):
    site.run(
        """task.run(() -> println("other"));
        println(self.mail.poll());
        wait time.after(1.seconds());
        println(self.mail.poll(), self.mail.poll());"""
    )
    site.send("a", "mail", "text")
    site.advance("1s")
    assert site.said() == ["null", "other", "text null"]


def test_tasks_at_one_inbox_are_served_in_turn(site):
    site.run(
        """wait task.map([0, 1, 2], n -> {
            wait time.after((3 - n).seconds());
            println(n, wait self.mail.receive());
        });"""
    )
    site.advance("3s")
    with site.outage():
        for text in "xyz":
            site.send("a", "mail", text)
    assert site.said() == ["2 x", "1 y", "0 z"]


def test_a_repeated_question_gets_the_same_reply(site):
    site.run(
        """let total = 0;
        for _ in 0..2 {
            let asked = wait self.questions.receive();
            total += asked.value;
            asked.reply(total);
            asked.reply(-1);
        }""",
        fields=QUESTIONS,
    )
    assert site.ask("a", "questions", 5, key="k") == 5
    site.crash()
    assert site.ask("a", "questions", 6, key="k") == 5
    assert site.ask("a", "questions", 6) == 11
    assert (site.status(), site.ask("a", "questions", 7, key="k")) == ("done", 5)
    with pytest.raises(errors.Invalid, match="use send"):
        site.ask("a", "mail", "text")


def test_a_reply_is_given_only_once_it_is_written(site):
    site.run(
        """let asked = wait self.questions.receive();
        wait time.after(1.minutes());
        asked.reply(1);
        if asked.value == 0 { panic("the turn is thrown away"); }
        slow("work", 60);""",
        fields=QUESTIONS,
    )
    site.start("F", "b")
    hasty = site.begin(site.engine.ask("a", "questions", 1, key="k", timeout="30s"))
    patient = site.begin(site.engine.ask("a", "questions", 1, key="k"))
    doomed = site.begin(site.engine.ask("b", "questions", 0))
    site.advance("1m")
    with pytest.raises(errors.NotSettled):
        hasty.result()
    assert (patient.result(), site.status("a"), doomed.done()) == (1, "running", False)
    site.end("b")
    with pytest.raises(errors.Ended, match="without replying"):
        doomed.result()


def test_those_who_wait_for_a_result_all_hear_of_it(site):
    site.run(RACE, "String")

    async def listen():
        return await asyncio.gather(*(site.engine.result("a", timeout=t) for t in (None, "2h")))

    listening = site.begin(listen())
    site.advance("1h")
    assert listening.result() == ["timer", "timer"]
