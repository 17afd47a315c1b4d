"""The commands that need no daemon, each as a process."""

import json
import os
import re
import subprocess

import pytest

from qoqivm.cli.draw.arrows import Arrows
from tests.cli.test_instances import said
from tests.daemon.rig import DESK, EXACT
from tests.support.daemon import COMMAND, cli, environment, until


@pytest.fixture
def here(tmp_path):
    def run(*arguments, **files):
        for name, text in files.items():
            (tmp_path / name).with_suffix(".qi").parent.mkdir(exist_ok=True)
            (tmp_path / name).with_suffix(".qi").write_text(text, errors="surrogateescape")
        return cli(tmp_path / "home", *arguments, cwd=tmp_path)

    return run


def test_main_gets_its_arguments_and_gives_the_status(here):
    source = "fn main() -> Int { println(os.args()); return os.args()[0].parseInt()!; }"
    assert said(here("run", "a.qi", "--", "7", "--json", a=source), 7) == '["7", "--json"]\n'
    said(here("run", "a.qi", "256"), 255)
    failed = here("run", "a.qi")
    assert said(failed, 1) == "[]\n" and re.search(r"R0002.*\n +--> a.qi:1:", failed.stderr)


@pytest.mark.parametrize(
    ("arguments", "status", "part"),
    [
        ("run nowhere.qi", 1, "there is no file nowhere.qi"),
        ("check latin.qi", 1, "latin.qi is not UTF-8"),
        ("dis .", 1, "is a folder"),
        (f"run {DESK}", 1, "add --flow Echo"),
        (f"run {DESK} --flow Echo", 2, "--id"),
        (f"dis {DESK} --function Box.rum", 1, 'did you mean "Box.run"'),
        (f"gen ts {DESK} --out latin.qi/x", 1, "latin.qi/x"),
        ("shwo x", 2, "'show'"),
        ("result x --wait soon", 2, "not a duration"),
    ],
    ids=lambda it: str(it)[:12],
)
def test_a_mistake_is_named(here, arguments, status, part):
    ran = here(*arguments.split(), latin="// caf\udce9")
    assert said(ran, status) == "" and part in ran.stderr


def test_check_goes_through_a_folder(here):
    files = {
        "a": "import lib.b;\nfn main() { b.f(); }",
        "lib/b": "import lib.c;\npub fn f() { c.g(); }",
    }
    assert said(here("check", ".", **files, **{"lib/c": "pub fn g() {}"})) == "3 files: ok\n"
    ran = here("check", ".", **{"other/d": "fn main() {\n    nope();\n}"})
    assert said(ran, 1) == "" and "--> other/d.qi:2:5" in ran.stderr and "^^^^" in ran.stderr
    (found,) = json.loads(said(here("check", "other/d.qi", "--json"), 1))["diagnostics"]
    assert (found["line"], found["severity"]) == (2, "error")


LOOP = """\
struct Cart { cents: Int; }
step fn pay(cents: Int) {}
fn settle(cart: Cart) {
    while cart.cents > 0 {
        pay(25);
    }
}
fn main() { settle(Cart { cents: 0 }); }
"""


def test_dis_names_operands_draws_jumps_and_marks_suspensions(here):
    listing = said(here("dis", "a.qi", "--function", "settle", a=LOOP))
    for pattern in [
        r"fn settle\(cart: Cart\)",
        r"0 ╭?.*▶ +LOAD +cart +4 │ +while cart.cents > 0 \{",
        r"GET_FIELD +\.cents",
        r"◆ STEP +pay \(1 arg\)",
        r"╰.* LOOP +→ 0",
        r"Constants\n(.*\n)*.* 25\n",
    ]:
        assert re.search(pattern, listing), listing
    functions = json.loads(said(here("dis", "a.qi", "--json")))["functions"]
    assert [it["name"] for it in functions] == ["pay", "settle", "main"]
    assert [it["opcode"] for it in functions[1]["code"] if it["suspends"]] == ["STEP"]


def test_arrows_nest_cross_and_share_a_target():
    arrows = Arrows(7, {0: 6, 1: 3, 4: 6, 5: 2})
    assert [arrows.at(row) for row in range(7)] == [
        "╭───",
        "│ ╭─",
        "│╭┼▶",
        "││╰▶",
        "├┼──",
        "│╰──",
        "╰──▶",
    ]


def test_gen_writes_its_files(here, tmp_path):
    source = "step fn charge(cents: Int) -> String by payments;"
    (file,) = json.loads(said(here("gen", "ts", "a.qi", "--out", "x/y", "--json", a=source)))[
        "files"
    ]
    assert "charge" in (tmp_path / file).read_text()


TWO_STEPS = """
pub struct Job {}
impl Flow<Int> for Job { fn run() -> Int { return first() + second(); } }
step fn first() -> Int { io.appendFile("runs.txt", "first ")!; return 1; }
step fn second() -> Int {
    io.appendFile("runs.txt", "second ")!;
    if !io.exists("go") { wait time.after(1.hours()); }
    return 2;
}
"""


def test_a_flow_that_was_killed_goes_on_where_it_was(here, tmp_path):
    (tmp_path / "a.qi").write_text(TWO_STEPS)
    (runs := tmp_path / "runs.txt").touch()
    arguments = ["run", "a.qi", "--flow", "Job", "--id", "j"]
    with subprocess.Popen(
        [*COMMAND, *arguments], cwd=tmp_path, env=environment(tmp_path / "home")
    ) as doomed:
        try:
            until(lambda: "second" in runs.read_text())
        finally:
            doomed.kill()
    (tmp_path / "go").touch()
    assert said(here(*arguments)) == said(here(*arguments)) == "3\n"
    assert runs.read_text() == "first second second "


def test_a_flow_that_stopped_can_be_resumed(here):
    arguments = ["run", DESK, "--flow", "Fragile", "--id", "f", "--store", "s.db"]
    assert "--resume" in here(*arguments).stderr
    assert json.loads(said(here(*arguments, "--resume", "--json")))["result"] == 42


def test_a_flow_takes_and_gives_values_exactly(here):
    printed = here(
        "run", DESK, "--flow", "Echo", "--id", "e", "--fields", f'{{"sample": {EXACT[0]}}}'
    )
    assert repr(json.loads(said(printed))) == repr(json.loads(EXACT[0]))


def test_output_that_nobody_reads_harms_nothing(here, tmp_path):
    def unread(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        env = environment(tmp_path / "home")
        with subprocess.Popen([*COMMAND, *arguments], cwd=tmp_path, env=env, **pipes) as process:
            process.stdout.close()
            return process.wait(), process.stderr.read()

    (tmp_path / "a.qi").write_text("""
        fn main() { while true { println("more"); } }
        pub struct Loud {}
        impl Flow<Int> for Loud { fn run() -> Int { println("a"); speak(); return 1; } }
        step fn speak() { println("b"); }
    """)
    flow = ["run", "a.qi", "--flow", "Loud", "--id", "l"]
    assert unread("run", "a.qi") == unread(*flow) == (1, b"")
    assert said(here(*flow)) == "1\n"
    closed = cli(tmp_path, "send", "a", "b", "-", preexec_fn=lambda: os.closerange(0, 2))
    assert closed.stderr == "error: the standard input: not valid JSON: there is no text\n"
