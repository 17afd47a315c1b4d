"""Starting, the statuses, what a snapshot keeps, and how an instance ends."""

import pytest

from qoqivm import CompileError, Err, errors
from tests.support.flows import flow


def test_a_repeated_start_gives_the_same_instance(site):
    site.deploy(flow("say(wait self.mail.receive());", fields="n: Int;") + flow("", name="G"))
    assert site.start("F", "a", {"n": 1})["created"]
    assert not site.start("F", "a", {"n": 1})["created"]
    with pytest.raises(errors.Conflict, match="other fields"):
        site.start("F", "a", {"n": 2})
    with pytest.raises(errors.Conflict, match="instance of F"):
        site.start("G", "a")
    again = site.start("F", "a", {"n": 2}, send={"inbox": "mail", "message": "hello"})
    assert (again["created"], again["sent"], site.said()) == (False, "delivered", ["hello"])
    assert site.start("F", "a", {"n": 1})["status"] == "done"
    assert (site.show("a")["fields"], site.said()) == ({"n": 1}, [])


def test_a_start_brings_its_message_once(site):
    site.deploy(flow("while true { say(wait self.mail.receive()); }"))
    letter = {"inbox": "mail", "message": "first", "key": "k"}
    assert [site.start("F", "a", send=letter)["sent"] for _ in "12"] == ["delivered", "already"]
    assert site.said() == ["first"]


def test_a_batch_gives_each_start_its_own_outcome(site):
    site.deploy(flow("return self.n;", "Int", "n: Int;"))
    wanted = [("a", 1), ("b", "two"), ("a", 3), ("a", 1)]
    outcomes = site.start_many([{"flow": "F", "id": id, "fields": {"n": n}} for id, n in wanted])
    assert [each["status"] for each in outcomes] == ["done", 400, 409, "done"]


def test_the_statuses(site):
    site.run(
        """slow("work", 5);
        let word = wait self.mail.receive();
        if word == "panic" { panic("no"); }
        if word == "err" { return Err("no"); }
        return Ok(1);""",
        "Result<Int, String>",
    )
    site.start_many([{"flow": "F", "id": name} for name in ("panic", "err")])
    assert site.status() == "running"
    site.advance("5s")
    assert (site.status(), site.engine.stats()["held"]) == ("waiting", 0)
    with pytest.raises(errors.NotSettled):
        site.result()
    for name in ("a", "panic", "err"):
        site.send(name, "mail", name)
    assert site.counts() == {"F": {"done": 1, "stopped": 1, "failed": 1}}
    assert site.result("err") == Err("no")
    with pytest.raises(errors.Stopped, match="R0001"):
        site.result("panic")


def test_nothing_is_replayed(site):
    site.run('for i in 0..3 { println("pass", i); say("step ${i}"); wait time.after(1.hours()); }')
    for _ in range(3):
        site.crash()
        site.advance("1h")
    assert site.said() == [f"{what} {i}" for i in range(3) for what in ("pass", "step")]
    assert site.status() == "done"


def test_a_step_leaves_only_after_its_write(site):
    site.deploy(flow('wait self.mail.receive(); say("out");'))
    site.start("F", "a")
    seen = []

    async def look(_):
        seen.append(site.said())

    site.after_write = look
    site.send("a", "mail", "")
    assert seen == [[], ["out"]]


def test_three_steps_cost_four_writes_and_twenty_at_once_cost_two(site):
    site.run("echo(1); echo(2); echo(3);")
    assert len(site.writes) == 4
    site.deploy(flow("wait task.map(arrays.range(0, 20), n -> echo(n));"))
    site.start("F", "b")
    assert (site.status("b"), len(site.writes)) == ("done", 4 + 2)


def test_clock_readings_and_random_numbers_survive_a_crash(site):
    site.run(
        """let then = time.now();
        wait time.after(1.hours());
        println(then, random.below(1_000_000_000), random.uuid());
        wait self.mail.receive();
        println(then, random.below(1_000_000_000), random.uuid());"""
    )
    began = site.now
    site.crash_at(1, after=False)
    site.advance("1h")
    lost, kept = site.said()
    assert lost == kept
    assert kept.startswith(f"{began} ")
    site.send("a", "mail", "")
    assert site.said()[0].split()[1:] != kept.split()[1:]


def test_no_two_instances_draw_alike(memory):
    child = flow("println(random.uuid());", name="C")
    body = 'println(random.uuid()); for n in 0..2 { flow.start("${flow.name()}${n}", C {}); }'
    memory.run(body, also=child)
    memory.start("F", "b")
    assert len(set(memory.said())) == 6


def test_time_does_not_go_back_under_a_daemon_whose_clock_is_behind(site):
    site.run("let then = time.now(); wait self.mail.receive(); return time.now() - then;", "Int")
    true_ms = site.loop.now_ms
    site.loop.now_ms = lambda: true_ms() - 5_000
    site.restart()
    site.loop.now_ms = true_ms
    site.send("a", "mail", "")
    assert site.result() == 0


def test_a_step_and_its_flow_share_nothing(site):
    site.run(
        """let mine = [1];
        let job = task.start(() -> grow(mine));
        wait task.pause();
        mine.push(9);
        let theirs = (wait job)!;
        theirs.push(3);
        return (mine, theirs);""",
        "([Int], [Int])",
        also="""step fn grow(items: [Int]) -> [Int] {
            items.push(2);
            if flow.attempt() == 1 { flow.retry("again"); }
            return items;
        }""",
    )
    site.advance("1s")
    assert site.result() == [[1, 9], [1, 2, 3]]


def test_after_a_return_other_tasks_go_on_to_their_next_wait(site):
    site.run(
        """task.run(() -> {
            defer println("deferred");
            slow("one", 5);
            say("two");
            wait time.after(1.seconds());
            say("never");
        });
        return 7;""",
        "Int",
    )
    assert site.status() == "running"
    site.advance("1h")
    assert (site.said(), site.result()) == (["one began", "one ended", "two"], 7)


def test_after_an_err_steps_under_way_finish_and_no_other_leaves(site):
    site.run(
        """task.run(() -> { slow("one", 5); say("never"); });
        wait time.after(1.seconds());
        task.run(() -> say("nor this"));
        return Err("no");""",
        "Result<Int, String>",
    )
    site.advance("4s")
    assert site.status() == "running"
    site.advance("1s")
    assert (site.said(), site.status()) == (["one began", "one ended"], "failed")


@pytest.mark.parametrize(
    ("ending", "status", "said"),
    [
        ("", "done", ["deferred"]),
        ('panic("no");', "stopped", []),
        ("result.attempt(() -> broken());", "stopped", []),
        ("wait task.run(() -> broken());", "stopped", []),
        ("wait self.mail.receive();", "failed", []),
    ],
)
def test_only_a_return_runs_the_defers_of_a_flow(memory, ending, status, said):
    memory.run(f'defer say("deferred"); {ending}', also='step fn broken() { panic("no"); }')
    if memory.status() == "waiting":
        memory.cancel("a")
    assert (memory.status(), memory.said()) == (status, said)


@pytest.mark.parametrize(
    ("code", "source"),
    [
        ("F0001", flow("tell();") + 'fn tell() { os.env("HOME"); }'),
        ("F0001", flow('let f = () -> os.env("HOME"); f();')),
        (
            "F0001",
            flow("let t: T = S {}; t.go();")
            + 'trait T { fn go(); } struct S {} impl T for S { fn go() { os.env("HOME"); } }',
        ),
        ("F0002", flow("flow.key();")),
        ("F0002", flow("flow.attempt();")),
        ("F0002", flow('flow.retry("no");')),
        ("F0002", flow("flow.store();")),
        ("F0004", flow("", fields="f: fn() -> Int;")),
        ("F0004", flow("", fields="jobs: Inbox<Task<Int>> = flow.inbox(1);")),
        ("F0004", flow("return task.channel<Int>(1);", "Channel<Int>")),
        ("F0004", "step fn s(connection: sql.Connection) {}"),
        ("F0008", 'step fn s() -> Settled<Int> within 1.hours() { flow.retry("no"); }'),
        ("F0009", "step fn s() -> Settled<Int> { return Done(1); }"),
        ("F0010", "step fn s() { flow.store(); wait time.after(1.seconds()); }"),
        ("F0010", 'step fn s() { flow.store(); os.env("HOME"); }'),
        ("E2028", flow('wait match { case self.mail.receive() is "yes": {} }')),
        (
            "E2028",
            flow("match s() { case Done(_): {} }")
            + "step fn s() -> Settled<Int> within 1.hours() { return Done(1); }",
        ),
    ],
)
def test_a_deploy_refuses(memory, code, source):
    with pytest.raises(CompileError) as refusal:
        memory.deploy(source)
    assert [each.code for each in refusal.value.diagnostics] == [code]


def test_names_that_the_engine_gives_differ_and_rise(memory):
    memory.deploy(flow(""))
    early = {memory.start("F")["id"] for _ in range(20)}
    memory.advance("1ms")
    assert len(early) == 20 and memory.start("F")["id"] > max(early)
