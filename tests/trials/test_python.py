"""qoqivm.testing.Trial, as a pytest user drives it."""

import asyncio
import time
from dataclasses import dataclass
from datetime import timedelta

import pytest

import qoqivm
from qoqivm import Err, Ok, errors
from qoqivm.engine.retries import Problem
from qoqivm.testing import Trial

SHOP = qoqivm.compile("""
struct Card { number: String; }
pub struct Order {
    cents: Int;
    approvals: Inbox<Bool> = flow.inbox(1);
    questions: Inbox<flow.Request<Int, Int>> = flow.inbox(1);
}
impl Flow<Result<String, String>> for Order {
    fn run() -> Result<String, String> {
        let receipt = charge(Card { number: "4242" }, self.cents)?;
        while true {
            wait match {
                case let q = self.questions.receive(): { q.reply(q.value * self.cents); }
                case let yes = self.approvals.receive(): {
                    return if yes { Ok(receipt) } else { Err("refused") };
                }
                case time.after(2.days()): { return Err("lapsed"); }
            }
        }
    }
}
step fn charge(card: Card, cents: Int) -> Result<String, String> by payments undo refund;
step fn refund(receipt: String) { println("refunded", receipt); }

pub struct Wire {}
impl Flow<Settled<Int>> for Wire { fn run() -> Settled<Int> { return wire(); } }
step fn wire() -> Settled<Int> within 1.hours() by payments;

pub struct Year {}
impl Flow<Int> for Year {
    fn run() -> Int {
        for _ in 0..365 { wait time.after(1.days()); tick(); }
        return time.utc(time.now()).year();
    }
}
step fn tick() {}
""")


def order(charge=lambda card, cents: Ok("r-1"), **options):
    return Trial(SHOP, "Order", {"cents": 1200}, **options).replace("charge", charge)


def test_nothing_runs_until_it_is_told_to():
    trial = order()
    assert (trial.calls("charge"), trial.result()) == (0, None)
    assert (trial.go().calls("charge"), trial.status(), trial.stopped()) == (1, "waiting", None)
    assert trial.send("approvals", True).result() == Ok("r-1")


def test_the_clock_moves_only_when_told():
    printed = []
    trial = order(output=printed.append).advance(timedelta(days=1)).advance("23h59m59s")
    assert trial.advance(0.999).status() == "waiting"
    assert (trial.advance("1ms").result(), printed) == (Err("lapsed"), ["refunded r-1\n"])
    with pytest.raises(errors.Invalid):
        trial.advance(-1)


def test_a_year_of_daily_steps():
    trial = Trial(SHOP, "Year").advance("365 days")
    assert (trial.result(), trial.calls("tick")) == (2026, 365)


def test_a_question_gets_its_reply():
    trial = order()
    assert [trial.ask("questions", n) for n in (2, 3)] == [2400, 3600]
    with pytest.raises(errors.NotSettled, match="has not replied"):
        trial.ask("approvals", True)


def test_a_cancelled_flow_has_no_result():
    trial = order().go().cancel("why")
    assert (trial.status(), trial.result(), trial.calls("refund")) == ("failed", None, 1)
    assert trial.instance()["cancelled"] == "why"
    assert trial.history()[-1]["text"] == "failed: why"


def test_a_replacement_is_run_as_a_handler_is():
    @dataclass
    class Card:
        number: str

    seen = []

    async def charge(card: Card, cents):
        seen.append((card.number, cents, qoqivm.current_step().key))
        await asyncio.sleep(10)
        if len(seen) == 1:
            raise qoqivm.Retry("busy", "1h")
        if len(seen) == 2:
            raise ConnectionError
        await asyncio.to_thread(time.sleep, 0.01)
        return Err("declined")

    trial = order(charge).advance("1h")
    assert len(seen) == 1
    assert trial.advance("1m").result() == Err("declined")
    assert seen == [("4242", 1200, seen[0][2])] * 3


def test_an_exception_in_a_settled_step_makes_it_unknown():
    trial = Trial(SHOP, "Wire").replace("wire", lambda: 1 // 0).go()
    assert (trial.result(), trial.calls("wire")) == ("Unknown", 1)


def test_a_wrong_answer_stops_it_until_it_is_mended_and_resumed():
    trial = order(lambda card, cents: Ok(5)).go()
    assert "expected String, got 5" in trial.stopped()
    assert trial.replace("charge", lambda card, cents: Ok("r")).resume().status() == "waiting"


def test_a_failed_assertion_in_a_replacement_fails_the_test():
    def charge(card, cents):
        assert cents == 1

    with pytest.raises(AssertionError, match="1200 == 1"):
        order(charge).go()
    with pytest.raises(pytest.fail.Exception):
        order(lambda card, cents: pytest.fail("not to be charged")).go()


def test_mistakes_are_named():
    assert "must replace it" in Trial(SHOP, "Order", {"cents": 1}).go().stopped()
    with pytest.raises(errors.NotFound, match="did you mean 'Order'"):
        Trial(SHOP, "Ordr")
    with pytest.raises(errors.Invalid, match="cents"):
        Trial(SHOP, "Order", {"cents": "12"})
    with pytest.raises(errors.NotFound, match="did you mean 'charge'"):
        order().replace("chrage", print)
    with pytest.raises(errors.Invalid, match=r"must take \(card, cents\)"):
        order(lambda cents: Ok("r"))


async def test_it_works_inside_a_coroutine():
    assert order().advance("2 days").result() == Err("lapsed")


def test_every_crash_passes_a_flow_that_uses_its_key():
    runs = []

    def scenario(trial):
        runs.append(charges := {})

        def charge(card, cents):
            return Ok(charges.setdefault(qoqivm.current_step().key, f"r-{len(charges)}"))

        assert trial.replace("charge", charge).ask("questions", 1) == 1200
        assert trial.send("approvals", False).calls("refund") == 1
        assert len(charges) == 1

    order().every_crash(scenario)
    assert len(runs) == 1 + 2 * 4


def test_every_crash_fails_a_flow_that_would_charge_twice():
    def scenario(trial):
        charges = []
        trial.replace("charge", lambda card, cents: charges.append(cents) or Ok("r")).go()
        assert len(charges) == 1

    with pytest.raises(AssertionError, match=r"just before write 2 \(the one that leaves it wait"):
        order().every_crash(scenario)


def test_every_crash_fails_a_flow_whose_ending_differs():
    def scenario(trial):
        numbers = iter(range(9))
        trial.replace("charge", lambda card, cents: Ok(f"r-{next(numbers)}"))
        trial.send("approvals", True).go()

    with pytest.raises(AssertionError, match=r"ended done with .*r-1.*without a crash.*r-0"):
        order().every_crash(scenario)


def test_every_crash_lets_a_settled_step_be_unknown():
    endings = []

    def scenario(trial):
        endings.append((trial.replace("wire", lambda: 7).go().result(), trial.calls("wire")))

    Trial(SHOP, "Wire").every_crash(scenario)
    done = ({"Done": 7}, 1)
    assert endings == [done, done, ("Unknown", 0), ("Unknown", 1), done]


def test_every_crash_catches_an_engine_that_runs_a_settled_step_again(monkeypatch):
    def forgetful(message, may_have_run, *rest, **named):
        return Problem(message, False, *rest, **named)

    monkeypatch.setattr("qoqivm.engine.retries.Problem", forgetful)
    with pytest.raises(AssertionError, match="the step 'wire' ran again"):
        Trial(SHOP, "Wire").replace("wire", lambda: 7).every_crash(Trial.go)


def test_trials_of_several_programs_each_run_their_own():
    source = "pub struct One {} impl Flow<Int> for One { fn run() -> Int { return NUMBER; } }"
    programs = [qoqivm.compile(source.replace("NUMBER", str(number))) for number in range(6)]
    trials = [Trial(program, "One") for program in programs for _ in range(2)]
    assert [trial.go().result() for trial in trials] == sorted([*range(6)] * 2)
    versions = [trial.instance()["version"] for trial in trials]
    assert versions[::2] == versions[1::2] and len(set(versions)) == 6
