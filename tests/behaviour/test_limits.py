"""Each limit names the size and the limit, and awkward values are kept exactly or refused."""

import math
import re

import pytest

from qoqivm import Limits, errors
from tests.support.flows import flow

SIZED = """step fn make(size: Int) -> String { println("made"); return "x".repeat(size); }
step fn take(text: String) {}
fn deep(n: Int) -> Int { return if n == 0 { 0 } else { 1 + deep(n - 1) }; }"""
MANY = "arrays.range(0, 30)"


def test_the_defaults():
    mib = 1 << 20
    assert Limits() == Limits(
        value_bytes=8 * mib,
        snapshot_bytes=64 * mib,
        text_length=64 * mib,
        array_items=16_000_000,
        tasks=100_000,
        names=100_000,
        call_depth=10_000,
        turn_ms=60_000,
        retries=100,
        unanswered=20,
        history_entries=1_000,
        held_bytes=512 * mib,
    )


@pytest.mark.parametrize(
    ("limit", "value", "body"),
    [
        ("value_bytes", 900, 'take("x".repeat(1000));'),
        ("value_bytes", 900, "make(1000);"),
        ("value_bytes", 900, 'return "x".repeat(1000);'),
        ("value_bytes", 900, 'flow.detach("g", G { text: "x".repeat(1000) });'),
        ("snapshot_bytes", 900, 'let held = "x".repeat(1000); echo(1); return held;'),
        ("text_length", 900, '"x".repeat(1000).len();'),
        ("array_items", 20, f"{MANY}.len();"),
        ("tasks", 20, f"wait task.map({MANY}, n -> echo(n));"),
        ("tasks", 20, f"{MANY}.each(n -> task.start(() -> n));"),
        ("names", 20, f'flow.detach("g", G {{}}); wait flow.join({MANY}.map(_ -> "g"));'),
        ("call_depth", 20, "deep(30);"),
    ],
)
def test_past_a_limit_it_stops_and_resumes_once_that_is_raised(memory, limit, value, body):
    other = flow("", fields='text: String = "";', name="G")
    memory.restart(**{limit: value})
    memory.run(f'{body} return "";', "String", also=SIZED + other)
    assert re.match(rf"R000[56]: .*limit of {value}\b", memory.stopped())
    memory.restart(**{limit: 10 * value})
    memory.resume("a")
    assert memory.status() == "done"


def test_a_result_one_byte_too_large_is_not_run_again_unasked(site):
    site.restart(value_bytes=1000)
    site.deploy(flow("make(self.size);", fields="size: Int;") + SIZED)
    statuses = []
    for size in range(990, 1001):
        site.start("F", str(size), {"size": size})
        statuses.append(site.status(str(size)))
    first = str(990 + statuses.index("stopped"))
    line = site.line_of("make(self.size)")
    assert f"f.qi:{line}): its result: 1,001 bytes is over the limit of 1,000" in site.stopped(
        first
    )
    site.said()
    site.crash()
    site.advance("1d")
    assert (site.said(), site.status(first)) == ([], "stopped")


def test_a_settled_result_that_was_too_large_is_unknown_after_a_resume(memory):
    big = 'step fn big() -> Settled<String> within 1.hours() { return Done("x".repeat(2000)); }'
    memory.restart(value_bytes=1000)
    memory.run("return big();", "Settled<String>", also=big)
    memory.resume("a")
    assert (memory.result(), memory.engine.stats()["attempts"]) == ("Unknown", 1)


def test_only_so_many_bodies_run_at_once(memory):
    memory.run('wait task.map(arrays.range(0, 1100), _ -> slow("work", 1));')
    assert len(memory.said()) == 1024
    memory.advance("2s")
    assert memory.status() == "done"


def test_a_drain_does_not_wait_for_an_endless_computation(memory):
    memory.run("wait self.mail.receive(); while true {}")

    async def drain():
        await memory.engine.send("a", "mail", "")
        await memory.engine.close(grace="1h")

    memory.finish(memory.begin(drain()))
    memory.restart(turn_ms=30)
    assert memory.stopped().startswith("R0012")


def test_what_is_too_large_is_refused_at_the_edge(site):
    site.run("wait self.mail.receive();", fields='text: String = "";')
    too_much = "x" * (8 << 20)
    with pytest.raises(errors.TooLarge, match="over the limit of 8,388,608"):
        site.start("F", "b", {"text": too_much})
    with pytest.raises(errors.TooLarge, match="over the limit of 8,388,608"):
        site.send("a", "mail", too_much)
    with pytest.raises(errors.Invalid, match="100,001 names is over the limit of 100,000"):
        site.join(["a"] * 100_001)
    for name in ("é" * 128, "line\nend", "nul\0", "half\ud800", ""):
        with pytest.raises(errors.Invalid):
            site.start("F", name)
        with pytest.raises(errors.Invalid):
            site.send("a", "mail", "", key=name)
    assert site.start("F", "é" * 127 + "%")["created"]


def test_history_keeps_its_latest_entries_with_long_values_cut(site):
    site.restart(history_entries=20)
    site.run("for n in 0..40 { echo(n); } make(100_000);", also=SIZED)
    history = site.history("a")
    assert [each["n"] for each in history] == list(range(25, 45))
    assert max(len(each["text"]) for each in history) < 1000


@pytest.mark.parametrize("text", ["nul \0 inside", "\U0001f600 \u2028 \ufeff \x1b[2J"])
def test_awkward_texts_are_kept_exactly(site, text):
    site.deploy(
        flow(
            """let sent = wait self.mail.receive();
            if sent == "panic" { panic(self.text); }
            if sent == "body" { fall(self.text); }
            return [self.text, sent, slow(sent, 0)];""",
            "[String]",
            "text: String;",
        )
        + "step fn fall(why: String) { panic(why); }"
    )
    for name, message in {"a": text, "panic": "panic", "body": "body"}.items():
        site.start("F", name, {"text": text}, send={"inbox": "mail", "message": message})
    assert site.result() == [text] * 3
    assert site.stopped("panic").endswith(text)
    assert site.stopped("body").endswith(text)
    site.cancel("panic", text)
    assert site.get("panic")["cancelled"] == site.end("body", text)["cancelled"] == text


def test_half_a_surrogate_pair_is_refused(site):
    site.run("wait self.mail.receive();", fields='text: String = "";')
    for refused in (
        lambda: site.start("F", "b", {"text": "\ud800"}),
        lambda: site.send("a", "mail", "\ud800"),
        lambda: site.cancel("a", "\ud800"),
        lambda: site.end("a", "\ud800"),
    ):
        with pytest.raises(errors.Invalid):
            refused()
    assert site.status() == "waiting"


def test_numbers_are_exact_or_refused(site):
    ints, floats = [2**53 + 1, 2**63 - 1, -(2**63)], [-0.0, 5e-324, "NaN", "-Inf"]
    site.run(
        "let got = wait self.more.receive(); return (self.ints.map(echo), got);",
        "([Int], [Float])",
        "ints: [Int]; more: Inbox<[Float]> = flow.inbox(1);",
        given={"ints": ints},
    )
    for number in (2**63, -(2**63) - 1, 0.5, True):
        with pytest.raises(errors.Invalid, match=r"ints\[0\]"):
            site.start("F", "b", {"ints": [number]})
    with pytest.raises(errors.Invalid):
        site.send("a", "more", [10**400])
    site.send("a", "more", floats)
    assert site.result() == [ints, floats]
    assert math.copysign(1, site.result()[1][0]) == -1


def test_unhealthy_instances_stop_alone_and_stall_nobody(site):
    site.deploy(
        flow(
            """let how = wait self.mail.receive();
            if how == "recursion" { return endless(0); }
            while how == "loop" {}
            let list: Link? = null;
            for _ in 0..(if how == "deep" { 100_000 } else { 1 }) { list = Link { next: list }; }
            wait time.after(1.seconds());
            let length = 0;
            while list != null { list = list.next; length++; }
            return echo(length);""",
            "Int",
        )
        + "struct Link { next: Link?; } fn endless(n: Int) -> Int { return 1 + endless(n); }"
    )
    healthy = [f"healthy {n}" for n in range(100)]
    sick = ["loop", "recursion", "deep", "cut"]
    site.start_many([{"flow": "F", "id": name} for name in sick + healthy])
    for name in ("recursion", "deep"):
        site.send(name, "mail", name)
    site.restart(turn_ms=100)
    site.sql("UPDATE store.instances SET snapshot = substr(snapshot, 1, 9) WHERE name = 'cut'")

    async def meanwhile():
        for name in ("loop", "cut", *healthy[:1]):
            await site.engine.send(name, "mail", name)
        return (await site.engine.get("loop"))["status"]

    assert site.finish(site.begin(meanwhile())) == "running"
    site.restart(turn_ms=60_000)
    for name in healthy[1:]:
        site.loop.create_task(site.engine.send(name, "mail", name))
    site.advance("1s")
    assert [site.stopped(name)[:5] for name in ("loop", "recursion")] == ["R0012", "R0005"]
    assert (site.status("cut"), site.result("deep")) == ("stopped", 100_000)
    assert site.counts() == {"F": {"done": 101, "stopped": 3}}


@pytest.mark.parametrize("body", ["while true {}", "spin();", "while true { wait task.pause(); }"])
def test_others_finish_during_an_endless_computation(memory, body):
    memory.deploy(flow(body) + flow("echo(1);", name="G") + "step fn spin() { while true {} }")

    async def meanwhile():
        await memory.engine.start("F", "a")
        other = await memory.engine.start("G", "b", wait=None)
        return other["status"], (await memory.engine.end("a"))["status"]

    assert memory.finish(memory.begin(meanwhile())) == ("done", "failed")


def test_a_backlog_of_messages_is_not_one_long_turn(memory):
    memory.restart(turn_ms=100)
    memory.deploy(
        flow(
            """for _ in 0..400 {
                wait self.work.receive();
                let began = "x".repeat(100_000);
                began.upper().lower().split("x");
            }""",
            fields="work: Inbox<Int> = flow.inbox(1000);",
        )
    )
    with memory.outage():
        memory.start("F", "a")
        for n in range(400):
            memory.loop.create_task(memory.engine.send("a", "work", n))
        memory.advance()
    assert memory.status() == "done"
