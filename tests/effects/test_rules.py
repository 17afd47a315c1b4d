"""What belongs only in a step, only in a flow, or nowhere that cannot suspend."""

import pytest

from tests.effects.programs import check, compiled, flow


@pytest.mark.parametrize(
    "call", ["flow.key()", "flow.attempt()", 'flow.retry("x", 1.seconds())', "flow.store()"]
)
def test_some_calls_belong_in_a_step(call):
    helper = f"fn helper() {{ println({call}); }}"
    check(flow("work();", f"step fn work() {{ helper(); }}\n{helper}"))
    check(flow("helper();", f"{helper} // F0002"))
    check(f"fn main() {{ helper(); }}\n{helper} // F0002")


@pytest.mark.parametrize(
    "call",
    [
        'flow.start("a", Job {})',
        'flow.detach("a", Job {})',
        'flow.send("a", "inbox", 1)',
        'wait flow.select(["a"])',
        'wait flow.join(["a"])',
        "wait flow.cancelled()",
        "wait flow.inbox<Int>(1).receive()",
    ],
)
def test_some_calls_belong_in_a_flow(call):
    helper = f"fn helper() {{ println({call}); }}"
    check(flow("helper();", helper))
    check(flow("work();", f"step fn work() {{ helper(); }}\n{helper} // F0003"))


def test_a_step_cannot_call_one_that_has_no_body():
    check("step fn far() by remote;\nstep fn near() { far(); } // F0003")


def test_a_replacement_in_a_trial_is_a_step():
    trial = "fn testIt() { flow.test(Job {}).replace(work, () -> flow.attempt()).go(); }"
    check(flow("work();", f"step fn work() -> Int {{ return 1; }}\n{trial}"))


def test_a_settled_step_cannot_ask_for_another_attempt():
    check("""
step fn wire() -> Settled<Int> within 1.hours() { again(); return Done(1); }
step fn again() { flow.retry("busy", 1.seconds()); } // F0008
""")


def test_a_settled_step_called_from_a_plain_one_is_warned_of():
    check("""
step fn wire() -> Settled<Int> within 1.hours() { return Done(1); }
step fn outer() -> Settled<Int> within 1.hours() { return wire(); }
step fn plain() { println(wire()); } // W0005
""")


@pytest.mark.parametrize(
    "act", ["wait time.after(1.seconds());", "work();", "[1].each(n -> work());"]
)
@pytest.mark.parametrize(
    ("trait", "method", "result"),
    [
        ("Show", "show() -> String", '""'),
        ("Equal", "equals(other: S) -> Bool", "true"),
        ("Ordered", "compare(other: S) -> Int", "0"),
    ],
)
def test_what_runs_inside_an_instruction_cannot_suspend(trait, method, result, act):
    check(f"""struct S {{}}
step fn work() {{}}
impl {trait} for S {{ fn {method} {{ {act} return {result}; }} }} // F0006
""")


def test_the_default_of_a_flows_field_cannot_call_a_step():
    check(flow("", "step fn one() -> Int { return 1; }", "n: Int = one(); // F0006\n"))


GET = 'let _ = http.get("http://x");'
TAKE = "let store = flow.store()?;"
STORE_BODIES = [
    f'{GET} {TAKE} store.exec("DELETE FROM t")?;',
    f"{TAKE}\n{GET} // F0010\n",
    f"{TAKE}\nwait time.after(1.seconds()); // F0010\n",
    f"{TAKE}\nfetch(); // F0010\n",
    f"save()?;\n{GET} // F0010\n",
    f"{TAKE}\n[1].each(n -> fetch()); // F0010\n",
    f"let later = () -> fetch(); {TAKE}\nlater(); // F0010\n",
    f"if flow.attempt() > 1 {{ {TAKE} return Ok(1); }} {GET}",
    f"if flow.attempt() > 1 {{ {TAKE} }} else {{ {GET} }}",
    f"if flow.attempt() > 1 {{ {TAKE} }}\n{GET} // F0010\n",
    f"for _ in 0..2 {{\n{GET} // F0010\n{TAKE} }}",
    f"for _ in 0..2 {{ {GET} {TAKE} return Ok(1); }}",
    f"defer fetch(); // F0010\n{TAKE}",
    f'{TAKE}\nsql.open("other.db")?; // F0010\n',
    f'let other = sql.open("other.db")?; {TAKE}\nother.exec("DELETE FROM t")?; // F0010\n',
    "under(() -> fetch())?; // F0010\n",
    "before(() -> fetch())?;",
]


@pytest.mark.parametrize("body", STORE_BODIES)
def test_a_step_that_holds_the_store_keeps_to_it(body):
    check(f"""fn fetch() {{ {GET} }}
fn save() -> Result<Int, sql.Error> {{ {TAKE} return store.exec("DELETE FROM t"); }}
fn under(f: fn()) -> Result<Int, sql.Error> {{ save()?; f(); return Ok(1); }}
fn before(f: fn()) -> Result<Int, sql.Error> {{ f(); return save(); }}
step fn work() -> Result<Int, sql.Error> {{ {body} return Ok(0); }}""")


def test_the_program_records_what_steps_and_flows_can_reach():
    steps = """
step fn plain() { [1].each(n -> println(n)); }
step fn careful() { [1].each(n -> println(flow.attempt())); }
step fn outer() { careful(); }
step fn refund(n: Int) {}
step fn noting() { flow.undo(refund, 1); }
step fn declared() -> Int undo refund { return 1; }
"""
    program = compiled(flow("plain();", steps)).program
    assert [s.name for s in program.steps.values() if s.reads_attempt] == ["careful", "outer"]
    assert [s.name for s in program.steps.values() if s.notes_undo] == ["noting", "declared"]
    assert not program.flows["Job"].listens
    listening = flow("task.start(() -> wait flow.cancelled());")
    assert compiled(listening).program.flows["Job"].listens
