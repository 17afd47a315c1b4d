"""The verdict on each kind of edit, for an instance that is asleep.

A case is one text, in which «old¦new» marks what the edit changes.
"""

import re

import pytest

from qoqivm.sched.move.stay import Stays
from tests.move.driver import Driver

STEPS = """
step fn a(n: Int = 0) -> Int { return n + 1; }
step fn b(n: Int = 0) -> Int { return n + 20; }
step fn c(n: Int = 0) -> Int { return n + 300; }
"""


def versions(case):
    """The case's first line is the body of `run`, and the others are declarations."""
    body, _, rest = case.replace("NAP;", "wait time.after(1.hours());").partition("\n")
    fields = "" if "struct Job" in rest else "struct Job { size: Int = 5; }\n"
    text = f"impl Flow<Int> for Job {{ fn run() -> Int {{\n{body}\n}} }}\n{rest}\n{fields}{STEPS}"
    return [re.sub("«(.*?)¦(.*?)»", side, text, flags=re.S) for side in (r"\1", r"\2")]


# These go on exactly as an instance would that had begun on the new version.
MOVES = {
    "shifted lines": "«¦/* note */\r\r»let x = a(); NAP; return x;",
    "a renamed local": "let «x¦y» = a(); NAP; return «x¦y»;",
    "two names exchanged": "let «x¦y» = a(); let «y¦x» = b(); NAP; return «x - y¦y - x»;",
    "two counters renamed and reordered": "«let p = 0; let q = 0;¦let n = 0; let m = 0;»"
    "«p¦m» += 1; «q¦n» += 2; NAP; return «p - q¦m - n»;",
    "two assigned names exchanged": "let «p¦q» = 0; let «q¦p» = 9; «p¦q» += a(); NAP;"
    "return «p - q¦q - p»;",
    "a step added after the wait": "a(); NAP; «¦b();» return c();",
    "a step removed after the wait": "a(); NAP; «b();¦» return 1;",
    "steps reordered after the wait": "NAP; «a(); b();¦b(); a();» return 1;",
    "a wait added after the wait": "a(); NAP; «¦NAP;» return b();",
    "a guard changed after the wait": "let x = a(); NAP; if x «>¦<» 0 { b(); } return x;",
    "a variable added after the wait": "let x = a(); NAP; «¦let y = b(); x += y;» return x;",
    "output added before the wait": "«¦println(self.size);» a(); NAP; return 1;",
    "a variable that is no longer needed": "«let x = 4;¦» a(); NAP; return «x¦2»;",
    "a new variable that nothing ahead reads": "«¦let x = 4; println(x);» a(); NAP; return 1;",
    "a variable that a new closure assigns": "let x = a(); NAP; «¦[1].each(n -> { x += n; });»"
    "return x;",
    "pure branching before the wait": "«¦if self.size > 1 { println(1); }» a(); NAP; return 1;",
    "a branch that was not taken, and leaves": "if self.size > 9 { «a¦b»(); return 0; } NAP;"
    "return 1;",
    "the other branch": "if self.size > 1 { NAP; } else { «a¦b»(); } return 1;",
    "a new field with a default": "let s = S { n: a() }; NAP; return s.n«¦ + s.m»;\n"
    "struct S { «¦m: Int = 7;» n: Int; }",
    "a new field of the flow": "NAP; return self.size«¦ + self.more»;\n"
    "struct Job { «¦more: Int = 2; notes: Inbox<Int> = flow.inbox<Int>(1);» size: Int = 5; }",
    "a new field in a step's argument": "d(S { n: 1 }); NAP; return 1;\n"
    "struct S { n: Int; «¦m: Int = 7;» } step fn d(s: S) {}",
    "a new field in a key": "let m = {1: 0}; let s = set.of([S { n: 1 }]); NAP;"
    "return if s.has(S { n: 1 }) { m.len() } else { 0 };\nstruct S { n: Int; «¦m: Int = 7;» }",
    "a new field in a cycle": "let s = S {}; s.next = s; NAP; s.n = 4; return s.next!.n;\n"
    "struct S { «¦m: [Int] = [];» n: Int = 0; next: S? = null; }",
    "reordered fields": "let s = S { n: 1, m: 2 }; NAP; return s.n - s.m;\n"
    "struct S { «n: Int; m: Int;¦m: Int; n: Int;» }",
    "a new variant": "let e = E.Y(a()); match e { «¦case W: c();» case X: a(); case Y(_): b(); }"
    "NAP; return if e is Y(n) { n } else { 0 };\nenum E { «¦W,» X, Y(Int) }",
    "a new arm above the one it is in": "match E.Y { «¦case W: c();» case X: a(); "
    "case Y: { NAP; } }"
    "return 1;\nenum E { «¦W,» X, Y }",
    "a variant removed that it does not hold": "let e = E.X; NAP; return if e == E.X { 1 } "
    "else { 0 };"
    "\nenum E { X«, Y¦» }",
    "a changed closure": "let x = a(); let f = () -> «b(x)¦c(x) + 1»; NAP; return f();",
    "a closure added before another": "«¦println([1].map(n -> n));» let f = () -> 5; NAP; "
    "return f();",
    "a closure that shares a variable": "let «x¦y» = 0; let f = () -> { «x¦y» += «1¦2»; }; NAP; "
    "f();"
    "return «x¦y»;",
    "a pure closure before the wait": "println([1].map(n -> n + «1¦2»)); a(); NAP; return 1;",
    "the rest of a loop's pass": "for i in 0..3 { a(i); NAP; «¦b(i);» } return 1;",
    "a renamed loop variable": "let t = 0; for «i¦k» in [4, 5] { NAP; t += a(«i¦k»); } return t;",
    "the step of a while loop": "let n = 0; while n < 4 { NAP; n += «1¦2»; a(n); } return n;",
    "the rest of a called function": "return h(2);\nfn h(n: Int) -> Int { NAP; return «n¦b(n)»; }",
    "the rest of the caller": "h(); return «a¦b»();\nfn h() { NAP; }",
    "a renamed function": "a(); return «h¦k»(2);\nfn «h¦k»(n: Int) -> Int { NAP; return n; }",
    "a renamed parameter": "return h(2);\nfn h(«n¦m»: Int) -> Int { NAP; return «n¦m»; }",
    "output in a function that is over": "h(); NAP; return 1;\nfn h() { «¦println(1);» a(); }",
    "a step's body": "NAP; return d();\nstep fn d() -> Int { return «1¦2»; }",
    "the rest of a closure in each": "[1, 2].each(n -> { NAP; «¦a(n);» }); return 1;",
    "the rest of a task": "let t = task.start(() -> { a(); NAP; «1¦b()» }); return (wait t)!;",
    "the rest of a task, another being over": "let s = task.start(() -> a());"
    "let t = task.run(() -> { NAP; «¦b();» }); let _ = wait t; return (wait s)!;",
    "the rest of every item of task.map": "return (wait task.map([1, 2], n -> { NAP; "
    "«n¦b(n)» }))!.sum();",
    "an operand that is held": "return a() + h()«¦ - 2»;\nfn h() -> Int { NAP; return 3; }",
    "text that is being appended to": 'let «s¦t» = "a"; «s = s¦t = t» + "b" + h();'
    "return «s¦t».len();\n"
    'fn h() -> String { NAP; return "c"; }',
    "a constant operand": "return «10¦100» + h();\nfn h() -> Int { NAP; return 3; }",
    "text around a call": 'return "«ab¦abcd»${self.size}${h()}".len();\nfn h() -> Int { NAP; '
    "return 3; }",
    "a defer added after the wait": "defer a(); NAP; «¦defer b();» return 1;",
    "a wait in deferred code": "defer { NAP; } let «x¦y» = a(); return «x¦y»;",
    "a stage added before the wait": "a(); «¦stage paid;» NAP; return 1;",
    "a method behind a trait": "let t: T = S {}; return t.go();\ntrait T { fn go() -> Int; }"
    "struct S {} impl T for S { fn go() -> Int { NAP; return «1¦a()»; } }",
}


@pytest.mark.parametrize("edit", MOVES)
def test_it_moves(edit):
    old, new = versions(MOVES[edit])
    driver, fresh = Driver(old).until_asleep(), Driver(new)
    assert driver.move(new) is None
    assert (driver.finish(), driver.names) == (fresh.finish(), fresh.names)


def test_pure_code_behind_it_may_change_and_it_keeps_what_it_worked_out():
    case = "let x = price(); a(x); NAP; return x + price();\nfn price() -> Int { return «1¦10»; }"
    old, new = versions(case)
    driver = Driver(old).until_asleep()
    assert driver.move(new) is None
    assert driver.finish() == "11"


def test_earlier_passes_of_a_loop_do_not_hold_it_back():
    old, new = versions("for i in 0..3 { NAP; «a¦b»(i); } return 1;")
    driver = Driver(old).until_asleep(naps=2)
    assert driver.move(new) is None
    driver.finish()
    assert driver.names == ["a", "b", "b"]


SKIPS = "now comes before where it stands, so moving would skip it"
GUARD = "a condition on its way has changed"
DEPENDS = "is worked out differently, and a condition on its way depends on it"
# With the line, which is 2 for the body of `run`, and the reason.
STAYS = {
    "a step added before the wait": ("a(); «¦b();» NAP; return 1;", 2, f"step 'b' {SKIPS}"),
    "a step moved before the wait": ("«NAP; a();¦a(); NAP;» return 1;", 2, f"step 'a' {SKIPS}"),
    "a step moved after the wait": ("«a(); NAP;¦NAP; a();» return 1;", 2, "'a' that it has passed"),
    "a step removed before the wait": ("a(); «b();¦» NAP; return 1;", 2, "'b' that it has passed"),
    "a step done twice": ("a(); «¦a();» NAP; return 1;", 2, f"step 'a' {SKIPS}"),
    "steps reordered": ("«a(); b();¦b(); a();» NAP; return 1;", 2, "'b' now comes before step 'a'"),
    "a step's argument": ("a(«1¦2»); NAP; return 1;", 2, "step 'a' on its way has changed"),
    "another variable as an argument": (
        "let x = 1; let y = 2; a(«x¦y»); NAP; return x + y;",
        2,
        "step 'a' on its way has changed",
    ),
    "a wait added before": ("«¦wait time.after(2.days());» NAP; return 1;", 2, f"a wait {SKIPS}"),
    "the wait's length": ("wait time.after(«1¦2».hours()); return 1;", 2, "where it stands, has"),
    "the wait removed": ("a(); «NAP;¦» return 1;", 2, "the wait, where it stands, is gone"),
    "a flipped guard": ("if self.size «>¦<» 9 { a(); } NAP; return 1;", 2, GUARD),
    "a guard removed": ("«if self.size > 9¦» { a(); } NAP; return 1;", 2, "conditions on its way"),
    "a guard around the wait": ("if self.size > «1¦2» { NAP; } return 1;", 2, GUARD),
    "a step moved to the other branch": (
        "if self.size > 9 { «a();¦» } else { «¦a();» } NAP; return 1;",
        2,
        "on its way",
    ),
    "an early return added": ("«¦if self.size > 1 { return 0; }» NAP; return 1;", 2, "conditions"),
    "a guard's variable": (
        "let big = self.size > «9¦1»; if big { a(); } NAP; return 1;",
        2,
        f"'big' {DEPENDS}",
    ),
    "a guard's assignment": (
        "let n = 0; «¦n += 1;» if n > 0 { a(); } NAP; return 1;",
        2,
        f"'n' {DEPENDS}",
    ),
    "a guard's field": (
        "«¦grow(self);» if self.size > 9 { a(); } NAP; return 1;\nfn grow(j: Job) { j.size = 10; }",
        2,
        f"'size' {DEPENDS}",
    ),
    "a guard's function": (
        "if big(self.size) { a(); } NAP; return 1;\nfn big(n: Int) -> Bool { return n > «9¦1»; }",
        4,
        "on its way",
    ),
    "a guard's constant": (
        "if self.size > BIG { a(); } NAP; return 1;\nconst BIG = «9¦1»;",
        2,
        GUARD,
    ),
    "a guard's argument": (
        "let n = «0¦1»; h(n); return 1;\nfn h(n: Int) { if n > 0 { a(); } NAP; }",
        2,
        f"'n' {DEPENDS}",
    ),
    "a guard's captured variable": (
        "let n = «0¦1»; let t = task.run(() -> { if n > 0 { a(); } NAP; }); let _ = wait t; "
        "return 1;",
        2,
        f"'n' {DEPENDS}",
    ),
    "the items of a loop that is over": (
        "let all = [1]; «¦all.push(2);» for n in all { a(n); } NAP; return 1;",
        2,
        f"'all' {DEPENDS}",
    ),
    "the items under another name": (
        "let all = [1]; let same = all; «¦same.push(2);» for n in all { a(n); } NAP; return 1;",
        2,
        f"'same' {DEPENDS}",
    ),
    "a filter of the items": (
        "[1, 2].filter(n -> n > «1¦0»).each(n -> a(n)); NAP; return 1;",
        2,
        "on its way",
    ),
    "the value of a closure's block": (
        "[1, 2].filter(n -> { println(n); n > «1¦0» }).each(n -> a(n)); NAP; return 1;",
        2,
        "on its way",
    ),
    "a test that a function was given": (
        "when(() -> «false¦true»); NAP; return 1;\n"
        "fn when(f: fn() -> Bool) { let yes = f(); if yes { a(); } }",
        2,
        "on its way",
    ),
    "a closure handed on twice": (
        "h(() -> { «¦a();» b(); }); NAP; return 1;\nfn h(f: fn()) { [1].each(n -> f()); }",
        2,
        SKIPS,
    ),
    "a step added in the loop's pass": ("for i in 0..2 { «¦a(i);» NAP; } return 1;", 2, SKIPS),
    "the loop's bounds": ("for i in 0..«2¦3» { NAP; } return 1;", 2, GUARD),
    "a step added in a loop that is over": (
        "for i in 0..2 { a(); «¦b();» } NAP; return 1;",
        2,
        SKIPS,
    ),
    "a break added to a loop that is over": (
        "for i in 0..2 { a(); «¦break;» } NAP; return 1;",
        2,
        "on its way",
    ),
    "a step added in a function that is over": (
        "h(); NAP; return 1;\nfn h() { «¦a();» }",
        2,
        SKIPS,
    ),
    "a step added deep in one": (
        "h(); NAP; return 1;\nfn h() { k(); }\nfn k() { a(); «¦b();» }",
        5,
        SKIPS,
    ),
    "a step added in the function it is in": ("h(); return 1;\nfn h() { «¦a();» NAP; }", 4, SKIPS),
    "a step added in the caller": ("«¦a();» h(); return 1;\nfn h() { NAP; }", 2, SKIPS),
    "a step added in a closure that has run": (
        "[1].each(n -> { a(); «¦b();» }); NAP; return 1;",
        2,
        f"step 'b' {SKIPS}",
    ),
    "a held closure that has run": ("let f = () -> «a¦b»(); f(); NAP; return f();", 2, SKIPS),
    "a closure in a field that has run": (
        "let s = S { f: () -> «a¦b»() }; s.f(); NAP; return 1;\nstruct S { f: fn() -> Int; }",
        2,
        SKIPS,
    ),
    "a closure that is running for the second time": (
        "let n = 0; twice(() -> { n += 1; if n == 2 { NAP; } «¦a();» }); return 1;\n"
        "fn twice(f: fn()) { f(); f(); }",
        2,
        SKIPS,
    ),
    "a method that has run": (
        "let t: T = S {}; t.go(); NAP; return 1;\n"
        "trait T { fn go(); } struct S {} impl T for S { fn go() { a(); «¦b();» } }",
        4,
        SKIPS,
    ),
    "a task that is over": ("let _ = wait task.start(() -> «a¦b»()); NAP; return 1;", 2, SKIPS),
    "items of task.map that are over": (
        "let _ = wait task.map([1, 2], n -> { if n == 2 { NAP; } «¦a();» }); return 1;",
        2,
        SKIPS,
    ),
    "a defer added": ("«¦defer a();» NAP; return 1;", 2, f"a defer {SKIPS}"),
    "a defer changed": ("defer «a¦b»(); NAP; return 1;", 2, "a defer on its way has changed"),
    "an undo added": ("«¦flow.undo(a, 1);» NAP; return 1;", 2, f"'flow.undo' {SKIPS}"),
    "an undo declared": (
        "d(); NAP; return 1;\nstep fn d() -> Int «¦undo a» { return 1; }",
        2,
        "step 'd' on its way has changed",
    ),
    "a noted undo's type": (
        "flow.undo(d, 1); NAP; return 1;\nstep fn d(n: Int) «¦-> Int» { «¦return n;» }",
        4,
        "step 'd', whose types have changed",
    ),
    "a new variable that is read ahead": ("«¦let x = 4;» NAP; return «1¦x»;", 2, "'x' is new"),
    "a new variable that the next pass reads": (
        "«¦let x = 4;» for i in 0..2 { println(«i¦x»); NAP; } return 1;",
        2,
        "'x' is new",
    ),
    "a variable's type": (
        'let x = «1¦"1"»; NAP; return "${x}".len();',
        2,
        "variable 'x' was Int and is now String",
    ),
    "a variable that takes another answer": (
        "«let x = a(); a();¦a(); let x = a();» NAP; return x;",
        2,
        "'x' now comes from another step",
    ),
    "a closure that needs more": (
        "let x = a(); let f = () -> «1¦x»; NAP; return f() + x;",
        2,
        "now uses 'x' but did not keep it",
    ),
    "a computed operand": (
        "return self.size * «2¦3» + h();\nfn h() -> Int { NAP; return 3; }",
        2,
        "in the middle of an expression",
    ),
    "a new field with no default": (
        "let s = make(); NAP; return s.n;\nstruct S { n: Int; «¦m: Int;» }\n"
        "fn make() -> S { return S { n: 1«¦, m: 2» }; }",
        4,
        "whose new field 'm' has no default",
    ),
    "a field removed": (
        "let s = S {}; NAP; return s.n;\nstruct S { n: Int = 1; «m: Int = 2;¦» }",
        4,
        "whose field 'm' is gone",
    ),
    "a field's type": (
        "NAP; return 1;\nstruct Job { size: «Int = 5¦Float = 5.0»; }",
        4,
        "'size' was Int and is now Float",
    ),
    "a variant removed that it holds": (
        "let e = make(); NAP; return 1;\nenum E { X«, Y¦» } fn make() -> E { return E.«Y¦X»; }",
        4,
        "'E.Y', which is no longer declared",
    ),
    "the type of a message": (
        "NAP; return 1;\nstruct M { n: «Int¦String»; } "
        "struct Job { m: Inbox<M> = flow.inbox<M>(1); }",
        4,
        "'n' was Int and is now String",
    ),
}


@pytest.mark.parametrize("edit", STAYS)
def test_it_stays(edit):
    case, line, reason = STAYS[edit]
    old, new = versions(case)
    stay = Driver(old).until_asleep().move(new)
    assert stay is not None
    assert reason in stay.reason
    assert (stay.file, stay.line) == ("main.qi", line)


def test_only_the_line_that_failed_may_change_a_steps_arguments():
    old, new = versions("for n in [1, 0] { a(«10 / n¦10 / n.max(1)»); } return 1;")
    driver = Driver(old)
    assert driver.move(new).reason == "step 'a', where it stands, has changed"
    assert driver.move(new, failed_at=("main.qi", 2)) is None
    assert (driver.finish(), driver.names) == ("1", ["a", "a"])


def test_that_line_may_not_put_one_step_in_the_place_of_another():
    old, new = versions("«a(1); a(2);¦a(2); a(1);» return 1;")
    assert Driver(old).move(new, failed_at=("main.qi", 2)) is not None


PARSED = 'for t in ["1", "x"] {\rlet n = «t.parseInt()!¦t.parseInt() ?? 0»;\r'


@pytest.mark.parametrize(
    ("rest", "moves"),
    [
        ("if n > 0 { a(n); } } return 1;", True),
        ("if n > 0 { a(n); } else { b(); } } return 1;", False),
        ("if n > 5 { b(); } a(n); } return 1;", False),
    ],
)
def test_that_line_may_feed_a_condition_that_could_skip_no_step(rest, moves):
    old, new = versions(PARSED + rest)
    assert Driver(old).move(new) is not None
    assert (Driver(old).move(new, failed_at=("main.qi", 3)) is None) == moves


def test_a_variable_that_one_move_left_empty_is_not_trusted_by_the_next():
    first, second = versions("«¦let x = 4; println(x);» NAP; return 1;")
    third = second.replace("return 1;", "return x;")
    driver = Driver(first)
    assert driver.move(second) is None
    with pytest.raises(Stays, match="'x' is new"):
        driver.move(third)
