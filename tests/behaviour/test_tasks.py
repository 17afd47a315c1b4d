"""Tasks and channels inside a flow, with a sleep in the store between their moves."""

import pytest

from qoqivm import compile, errors

AFTER = """fn after(seconds: Int) -> Int {
    println("start", seconds);
    wait time.after(seconds.abs().seconds());
    if seconds < 0 { panic("item ${seconds}"); }
    return seconds;
}"""
DEADLOCK = """let line = task.channel<Int>(0);
let job = task.start(() -> wait line.receive());
wait job;"""


def test_ready_tasks_run_in_order_and_start_when_their_maker_suspends(memory):
    memory.run(
        """let jobs = ["x", "y"].map(name -> task.run(() -> {
            for n in 0..2 { println(name, n); wait task.pause(); }
        }));
        println("maker");
        wait task.all(jobs);"""
    )
    assert memory.said() == ["maker", "x 0", "y 0", "x 1", "y 1"]


def test_a_long_computation_does_not_hand_over_to_another_task(memory):
    memory.run(
        """let n = 0;
        let watcher = task.start(() -> { wait task.pause(); return n; });
        wait task.pause();
        for _ in 0..300_000 { n++; }
        return (wait watcher)!;""",
        "Int",
    )
    assert (memory.result(), len([w for w in memory.writes if w.snapshot])) == (300_000, 0)


@pytest.mark.parametrize(
    "group", ["task.map(items, after)", "task.all(items.map(n -> task.start(() -> after(n))))"]
)
@pytest.mark.parametrize(
    ("items", "outcome"),
    [
        ([3, 1, 2], "Ok([3, 1, 2]) at 3"),
        ([5, -3, -1, 9], 'Err("item -3") at 5'),
        ([-2, 9], 'Err("item -2") at 2'),
        ([], "Ok([]) at 0"),
    ],
)
def test_a_group_gives_its_values_or_its_first_failure_in_order(memory, group, items, outcome):
    memory.run(
        f"""let (items, began) = (self.items, time.now());
        let outcome = (wait {group}).mapErr(failure -> failure.message);
        return "${{outcome}} at ${{time.since(began).inSeconds()}}";""",
        "String",
        "items: [Int];",
        AFTER,
        {"items": items},
    )
    memory.advance("1m")
    assert memory.result() == outcome


def test_a_map_holds_only_its_limit_and_starts_nothing_after_a_failure(site):
    site.run("wait task.map([9, 1, -2, 4, 5], after, 2); wait time.after(1.hours());", also=AFTER)
    assert len(site.show("a")["tasks"]) == 1 + 2
    site.advance("2h")
    assert (site.said(), site.status()) == (["start 9", "start 1", "start -2"], "done")


def test_settle_gives_every_outcome(memory):
    memory.run(
        """let jobs = [2, -1].map(n -> task.start(() -> after(n)));
        return (wait task.settle(jobs)).map(each -> each.mapErr(failure -> failure.kind));""",
        "[Result<Int, String>]",
        also=AFTER,
    )
    memory.advance("2s")
    assert memory.result() == [{"Ok": 2}, {"Err": "panic"}]


def test_a_cancelled_task_runs_its_defers_and_its_step_finishes(site):
    site.run(
        """let jobs = [
            task.run(() -> { defer say("sleeper"); wait time.after(1.days()); }),
            task.run(() -> { defer say("worker"); slow("work", 5); say("never"); }),
        ];
        wait time.after(1.seconds());
        jobs.push(task.run(() -> { defer say("newborn"); println("ran"); say("never"); }));
        jobs.each(job -> job.cancel());
        return (wait task.settle(jobs)).map(each -> each.reason()!.kind);""",
        "[String]",
    )
    site.advance("5s")
    assert site.said() == ["work began", "ran", "sleeper", "worker", "newborn", "work ended"]
    assert site.result() == ["cancelled"] * 3


def test_a_channel_carries_values_in_order_across_sleeps(site):
    site.run(
        """let line = task.channel<Int>(1);
        task.run(() -> { for n in 0..3 { wait line.send(n); println("sent", n); } line.close(); });
        let got: [Int?] = [];
        for _ in 0..4 { wait time.after(1.hours()); got.push(wait line.receive()); }
        return got;""",
        "[Int?]",
    )
    assert site.said() == ["sent 0"]
    site.advance("4h")
    assert site.result() == [0, 1, 2, None]


def test_a_case_that_lost_takes_and_gives_nothing(memory):
    memory.run(
        """let line = task.channel<Int>(0);
        wait match { case line.send(1): {} case time.after(1.seconds()): {} }
        wait match { case line.receive(): {} case time.after(1.seconds()): {} }
        task.run(() -> { wait line.send(2); });
        return wait line.receive();""",
        "Int?",
    )
    memory.advance("2s")
    assert memory.result() == 2


def test_a_deadlock_names_every_task(site):
    site.run(f"task.run(() -> {{ wait time.after(1.hours()); }});\n{DEADLOCK}")
    assert site.status() == "waiting"
    site.advance("1h")
    first, main, job = site.stopped().split("\n")
    assert first.startswith("R0009")
    assert main.endswith(f"f.qi:{site.line_of('wait job')}, waits for task 3")
    assert job.endswith(f"f.qi:{site.line_of('line.receive')}, waits for a value on a channel")


@pytest.mark.parametrize("hope", ["self.mail.receive()", "flow.cancelled()", 'flow.join(["a"])'])
def test_it_is_no_deadlock_while_something_outside_can_wake_a_task(memory, hope):
    memory.run(f"task.run(() -> {{ wait {hope}; }});\n{DEADLOCK}")
    assert memory.status() == "waiting"


def test_a_plain_program_reports_a_deadlock_too():
    with pytest.raises(errors.RunError, match=r"(?s)R0009.*task 2.*a value on a channel"):
        compile(f"fn main() {{ {DEADLOCK} }}").run()
