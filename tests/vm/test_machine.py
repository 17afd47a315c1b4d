"""Running, suspending, pausing and failing, as the scheduler sees them."""

import itertools
import math
import sys
import time

import pytest

from qoqivm.vm.failure import Escape, Failure
from qoqivm.vm.fiber import Calling, Failed, Paused, Returned, Staged, Waiting
from qoqivm.vm.natives import Native
from tests.vm.assembly import assemble
from tests.vm.running import both_ways, compiled, start

BOTH = pytest.mark.parametrize("translate", [False, True])
RECURSION = """
fn down(n: Int) -> Int { return if n == 0 { 0 } else { 1 + down(n - 1) }; }
fn main() { println(down(%d)); }"""


def test_calls_nest_exactly_to_the_limit():
    assert both_ways(RECURSION % 9998).output == "9998\n"
    kind, message, at, calls = both_ways(RECURSION % 9999).failure
    assert (kind, message) == ("depth", "calls are nested deeper than the limit of 10,000")
    assert at.startswith("t.qi:2:")
    assert len(calls) == 41
    assert calls[-1].startswith("main at t.qi:3:")


@pytest.mark.parametrize("spare_frames", [60, 290])
def test_deep_calls_need_no_room_on_a_deep_host(spare_frames):
    machine, frames = start(compiled(RECURSION % 3000), translate=True)
    limit = sys.getrecursionlimit()

    def headroom():
        try:
            return headroom() + 1
        except RecursionError:
            return 0

    def descend(levels):
        return descend(levels - 1) if levels else machine.run(frames, math.inf)

    assert descend(headroom() - spare_frames) == Returned(None)
    assert machine.host.getvalue() == "3000\n"
    assert sys.getrecursionlimit() == limit


@BOTH
@pytest.mark.parametrize(
    "body",
    [
        "while true { }",
        "for i in 0..9223372036854775807 { }",
        "let a = [1]; for x in a { a.push(x); }",
        "fork(80);",
        "while true { let _ = result.attempt(() -> [1][1]); }",
    ],
)
def test_endless_work_is_paused_again_and_again(body, translate):
    fork = """fn fork(n: Int) {
        for i in 0..3 { if i == n { return; } if i == 1 { break; } }
        fork(n - 1);
        fork(n - 1);
    }"""
    machine, frames = start(compiled(f"{fork} fn main() {{ {body} }}"), translate)
    for _ in range(30):
        assert machine.run(frames, 0) == Paused()


@BOTH
def test_parsing_a_long_text_is_paused(translate):
    source = 'fn main() { json.parse("[" + "[1],".repeat(200_000) + "1]")!; }'
    machine, frames = start(compiled(source), translate)
    assert type(machine.run(frames, 0)) is type(machine.run(frames, 0)) is Paused


SHOWN = """
struct Node { next: Node?; }
impl Show for Node { fn show() -> String { %s } }
fn main() { println([Node { next: null }]); }"""


@BOTH
def test_an_endless_show_is_given_up(translate):
    machine, frames = start(compiled(SHOWN % 'while true { } return "";'), translate)
    machine.give_up_s = 0
    assert machine.run(frames, math.inf).failure.code == "R0012"


@BOTH
def test_an_endless_show_does_not_hold_the_processor_for_a_whole_turn(translate, monkeypatch):
    monkeypatch.setattr("qoqivm.vm.machine.thread_time", itertools.count(0, 0.6).__next__)
    machine, frames = start(compiled(SHOWN % 'while true { } return "";'), translate)
    machine.give_up_s = time.perf_counter() + 60
    failure = machine.run(frames, math.inf).failure
    assert failure.code == "R0012" and "'Node.show'" in failure.message and "1 s" in failure.message


@BOTH
def test_a_show_that_shows_itself_fails_for_depth(translate):
    machine, frames = start(compiled(SHOWN % "return toString([self]);"), translate)
    assert machine.run(frames, math.inf).failure.code == "R0005"


def test_a_types_own_show_and_equals_recurse_like_any_function():
    record = both_ways("""
        struct Link { next: Link?; }
        impl Show for Link { fn show() -> String { return "-${self.next}"; } }
        impl Equal for Link { fn equals(other: Link) -> Bool { return self.next == other.next; } }
        fn chain(length: Int) -> Link? {
            return if length == 0 { null } else { Link { next: chain(length - 1) } };
        }
        fn main() { println(chain(2000), chain(2000) == chain(2000), chain(2000) == chain(9)); }""")
    assert record.output == "-" * 2000 + "null true false\n"


def test_a_failure_in_show_names_the_calls_on_both_sides():
    _, _, at, calls = both_ways(SHOWN % 'return "${self.next!}";').failure
    assert at.startswith("t.qi:3:")
    assert [call.split()[0] for call in calls] == ["Node.show", "main"]


DEFERRING = """
fn risky() { defer println("inner"); panic("no"); }
fn main() {
    defer println("outer");
    println(result.attempt(risky).isErr());
    risky();
}"""


def test_without_cleanup_only_a_failure_that_will_be_caught_runs_defers():
    assert both_ways(DEFERRING).output == "inner\ntrue\ninner\nouter\n"
    standing = both_ways(DEFERRING, cleanup=False)
    assert standing.output == "inner\ntrue\n"
    assert len(standing.standing) == 2


@BOTH
def test_cancelling_runs_cleanups_and_passes_catches(translate):
    program = compiled("""
        step fn slow() { }
        fn main() { defer println("left"); println(result.attempt(() -> slow())); }""")
    machine, frames = start(program, translate)
    machine.run(frames, math.inf)
    assert machine.throw(frames, Failure("cancelled", "enough")) is None
    assert machine.run(frames, math.inf).failure.kind == "cancelled"
    assert machine.host.getvalue() == "left\n"


@BOTH
def test_a_task_stops_at_waits_and_at_named_stages(translate):
    program = assemble(
        "STAGE 'a'; CONST 1; STAGE 'b'; CONST 'x'; CONST 'y'; WAIT 2; TUPLE 2; RETURN"
    )
    machine, frames = start(program, translate)
    machine.stages = {"b"}
    assert machine.run(frames, math.inf) == Staged("b")
    assert machine.run(frames, math.inf) == Waiting(["x", "y"])
    frames[-1].stack.append((1, None))
    assert machine.run(frames, math.inf) == Returned((1, (1, None)))


def run_native(native, translate, in_world=False):
    machine, frames = start(assemble("CONST 7; CALL_NATIVE 'n' 1; RETURN"), translate)
    machine.image.natives, machine.in_world = {"n": native}.get, in_world
    return machine.run(frames, math.inf)


@BOTH
def test_natives(translate):
    def leave(_):
        raise Escape

    awaited, worldly = Native("n", str, awaited=True), Native("n", str, world=True)
    assert run_native(awaited, translate) == Calling(awaited, [7])
    assert run_native(worldly, translate).failure.code == "F0001"
    assert run_native(worldly, translate, in_world=True) == Returned("7")
    broken = run_native(Native("n", len), translate)
    assert type(broken) is Failed
    assert (broken.failure.code, broken.failure.at) == ("R0010", "t.qi:2:1")
    with pytest.raises(Escape):
        run_native(Native("n", leave), translate)


def test_a_key_is_kept_as_it_was_across_a_snapshot():
    record = both_ways("""
        struct Point { x: Int; trail: [Int]; }
        step fn pause(n: Int) -> Int { return n; }
        fn main() {
            let point = Point { x: 1, trail: [] };
            let names = map.empty<Point, String>();
            names[point] = "first";
            point.trail.push(1);
            names[point] = "second";
            for key in names { key.x = 9; }
            pause(0);
            println(names);
        }""")
    assert record.output == '{{x: 1, trail: []}: "first", {x: 1, trail: [1]}: "second"}\n'


def test_casts_judge_a_holder_by_what_it_holds():
    record = both_ways("""
        struct Box<T> { item: T; }
        fn main() {
            let box: Any = Box { item: [(1, "a")] };
            println(box is Box<[(Int, String)]>, box is Box<[(Int, Int)]>, box is Int);
            let flag: Any = true;
            println(flag as Int);
        }""")
    assert record.output == "true false false\n"
    assert record.failure[:2] == ("cast", "cannot cast Bool true to Int")
