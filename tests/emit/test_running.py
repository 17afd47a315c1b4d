"""Control flow whose stack discipline is easy to get wrong, run in each way the VM can run it."""

import pytest

import qoqivm

PRELUDE = """
step fn echo(n: Int) -> Int { return n; }
fn say(n: Int) -> Int { print(n, ""); return n; }
enum Shape { Dot, Line(Int), Box { w: Int, h: Int } }
"""

# The body of a function that gives an Int?, then all that it prints and what it gives.
CASES = {
    "defers run last first": ("defer say(1); defer say(2); return say(3);", "3 2 1 3"),
    "a defer waits": ("defer say(echo(1)); return echo(2);", "1 2"),
    "a defer keeps a block's value": (
        "return 10 + if true { defer say(echo(1)); 5 } else { 0 };",
        "1 15",
    ),
    "break and continue pass through defers": (
        """for n in 0..5 {
            defer say(n);
            { defer say(10 + n); if n == 0 { continue; } if n == 2 { break; } }
            say(20 + n);
        } return 0;""",
        "10 0 11 21 1 12 2 0",
    ),
    "a failure passes through defers": (
        """let r = result.attempt(
            fn() -> Int { defer say(echo(1)); defer say(2); return 1 / echo(0); });
        return if r.isErr() { 7 } else { 8 };""",
        "2 1 7",
    ),
    "a failing defer lets the earlier ones run": (
        """let r = result.attempt(fn() -> Int { defer say(1); defer panic("x"); return 5; });
        return r.value();""",
        "1 null",
    ),
    "a defer within a defer": ("defer { defer say(1); say(echo(2)); } return 3;", "2 1 3"),
    "a loop within a defer": (
        "defer { for n in 0..4 { if n == 2 { break; } say(n); } } return 3;",
        "0 1 3",
    ),
    "? leaves from among operands": (
        "defer say(1); let none: Int? = null; return echo(2) + [3, none?].len();",
        "1 null",
    ),
    "break leaves from among operands": (
        "let sum = 0; for n in [1, 2, 3] { sum += 10 * if n == 3 { break; } else { echo(n) }; }"
        "return sum;",
        "30",
    ),
    "loops that share a head": (
        "let n = 0; while true { while n % 3 != 2 { n += echo(1); } n++; if n > 5 { break; } }"
        "return n;",
        "6",
    ),
    "a loop that always leaves": ("for n in [4, 5] { return n; } return 0;", "4"),
    "ranges as values": (
        """let down = (6..0).step(-3); for i, n in down { say(i); say(echo(n)); }
        let up = 1..=2; for n in up { say(n); } for i, n in 7..9 { say(i * n); } return 0;""",
        "0 6 1 3 1 2 0 8 0",
    ),
    "each pass has its own variables": (
        """let all: [fn() -> Int] = [];
        for n in 0..3 { let m = n; all.push(() -> { m += 10; return m + echo(n); }); }
        all[1](); return all.map(f -> f()).sum();""",
        "46",
    ),
    "alternatives bind one variable": (
        """for s in [Shape.Line(4), Shape.Box { w: 0, h: 5 }, Shape.Box { w: 1, h: 6 }, Shape.Dot] {
            match s { case Line(n) | Box { w: 0, h: n }: say(echo(n)); default: say(0); }
        } return 1;""",
        "4 5 0 0 1",
    ),
    "a guard suspends and fails": (
        """return match Shape.Line(echo(3)) {
            case Line(n) if echo(n) > 5: 1; case Line(n) if echo(n) > 2: 2; default: 3; };""",
        "2",
    ),
    "is binds to the right and after a leave": (
        """let s = Shape.Line(3); if s is Line(n) && echo(n) > 1 { say(n); }
        if !(s is Line(m)) { return echo(0); } echo(1); return m;""",
        "3 3",
    ),
    "a variable of a failed test is not kept": (
        "let s = Shape.Dot; if s is Line(n) { say(n); } else { say(echo(1)); } return 2;",
        "1 2",
    ),
    "the subject is read once": (
        """let n = 1; let bump = fn() -> Bool { n += 1; return false; };
        return match n { case 1 if bump(): 0; case 1: 1; default: 2; };""",
        "1",
    ),
    "constants that Python finds equal stay apart": (
        'print(1, 1.5 - 0.5, true, 1.0 / 4.0, "1", ""); return 0;',
        "1 1 true 0.25 1 0",
    ),
    "wait match gives a value": (
        """let c = task.channel<Int>(1); wait c.send(4);
        return 1 + wait match { case time.after(1.hours()): 0; case let v = c.receive(): v!; };""",
        "5",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_prints(name):
    body, expected = CASES[name]
    program = qoqivm.compile(f"{PRELUDE}fn f() -> Int? {{ {body} }}\nfn main() {{ print(f()); }}")
    for way in ({"translate": False}, {"translate": True}, {"stress": True}):
        written = []
        program.run(write=written.append, **way)
        assert "".join(written) == expected, way
