"""The commands that talk to a daemon, each as a process."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.daemon.rig import DESK, EXACT, REFUSED
from tests.support.daemon import COMMAND, Daemon, cli, environment, until

HOSTILE = "\x1b[2J\x9b31m[bold]\u202e[/x]"


def said(ran, status=0):
    assert ran.returncode == status and "Traceback" not in ran.stderr, ran.stdout + ran.stderr
    return ran.stdout


def begin(daemon, *arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([*COMMAND, *arguments], env=environment(daemon.home), **pipes)


def on_a_terminal(daemon, *arguments, columns=80):
    ours, theirs = pty.openpty()
    env = environment(daemon.home, TERM="xterm-256color", COLUMNS=str(columns), NO_COLOR="")
    with subprocess.Popen([*COMMAND, *arguments], env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_an_instance_from_start_to_end(desk, name, tmp_path):
    (tmp_path / "f.json").write_bytes('{\r\n"label": "é"\r\n}'.encode("utf-8-sig"))
    assert said(desk.cli("start", "Box", name, f"@{tmp_path}/f.json")).startswith(f"Started {name}")
    assert (
        json.loads(said(desk.cli("--json", "start", "Box", name, '{"label": "é"}')))["created"]
        is False
    )
    assert said(desk.cli("ask", name, "doubles", "-21")) == "-42\n"
    said(desk.cli("ask", name, "ignored", "1", "--wait", "10ms"), 3)
    assert re.search(rf"{name} +Box +waiting", said(desk.cli("ls", "--prefix", name)))
    shown = said(desk.cli("show", name))
    for part in [
        "Task 1 waits for a message in 'items'",
        "desk.qi:23",
        "wait match {",
        "asked: Int = 1",
    ]:
        assert part in shown
    assert (
        re.search(r"Unread messages\n +ignored +1", shown) and f"qoqivm send {name} items" in shown
    )
    assert re.search(
        r"◆ WAIT.*\n.*▲ Task 1.*\n.*operand stack", said(desk.cli("dis", "--instance", name))
    )
    assert (
        said(desk.cli("result", name), 3) == said(desk.cli("join", name, "--wait", "0.01"), 3) == ""
    )
    with begin(desk, "logs", name, "--follow") as following:
        assert "started" in following.stdout.readline()
        assert (
            said(desk.cli("send", name, "items", "-", "--key", "k", input='{"n": 4}'))
            == "delivered\n"
        )
        assert "ended" in following.stdout.readlines()[-1]
    assert following.returncode == 0
    assert (
        said(desk.cli("send", name, "items", "{}", "--key", "k", "--json"))
        == '{"sent": "already"}\n'
    )
    assert json.loads(said(desk.cli("result", name, "--wait", "30s")))["n"] == 4
    assert said(desk.cli("select", name, name)) == f"{name}\n"
    assert said(desk.cli("join", name)) == "1 instance settled\n"
    assert "opened é" in said(desk.cli("logs", name))


def test_the_exit_status_tells_how_it_ended(desk, name):
    assert said(desk.cli("start", "Refuses", name, "--wait", "forever"), 1) == '{"Err": "no"}\n'
    stopped = desk.cli("start", "Fragile", name + "f", "--wait", "30s", "--json")
    assert json.loads(said(stopped, 1))["status"] == "stopped"
    assert "it broke" in stopped.stderr and f"qoqivm show {name}f" in stopped.stderr


def test_the_commands_that_show_suggests_work(desk, name):
    client = desk.client()
    client.join(
        [
            it["id"]
            for it in client.start_many(
                [{"flow": "Fragile", "id": f"{name} {n}"} for n in range(4)]
            )
        ]
    )
    for n, outcome in enumerate([42, 2, "cancelled", "ended by hand"]):
        shown = said(desk.cli("show", f"{name} {n}"))
        command = re.findall(r"^  qoqivm (.*?) +#", shown, re.M)[n].replace("VALUE", "1")
        said(desk.cli(*shlex.split(command)))
        ended = client.get(f"{name} {n}", wait=30)
        assert ended.get("cancelled", ended.get("result")) == outcome
    assert "R0001: " in shown and 'risky("it broke")  stuck, attempt 1' in shown


def test_cancel_and_resume_take_filters(desk, name):
    client = desk.client()
    flows = ["Fragile"] * 20 + ["Box"] * 20 + ["Echo"]
    names = [
        it["id"]
        for it in client.start_many(
            [{"flow": flow, "id": f"{name}{n}"} for n, flow in enumerate(flows)]
        )
    ]
    client.join(names[:20] + names[40:])
    page = json.loads(said(desk.cli("ls", "--prefix", name, "--limit", "30", "--json")))
    assert said(desk.cli("ls", "--prefix", name, "--after", page["next"])).count(name) == 11
    said(desk.cli("cancel"), 2)
    assert said(desk.cli("resume", "--prefix", name)) == "Resumed 20 instances\n"
    cancelled = desk.cli("cancel", "--prefix", name, "--flow", "Box", "--reason", "why", "--json")
    assert sorted(json.loads(said(cancelled))["ids"]) == sorted(names[20:40])
    ends = [client.get(each, wait=30) for each in names[:40]]
    assert [it.get("result") or it["cancelled"] for it in ends] == [42] * 20 + ["why"] * 20


@pytest.mark.parametrize("sample", EXACT)
def test_awkward_values_come_back_exactly(desk, name, sample):
    printed = said(desk.cli("start", "Echo", name, f'{{"sample": {sample}}}', "--wait", "30"))
    assert repr(json.loads(printed)) == repr(json.loads(sample)) and printed[:-1].isprintable()


@pytest.mark.parametrize(
    ("arguments", "part"),
    [
        *(
            (["start", "Echo", "x", f'{{"sample": {sample}}}'], part)
            for sample, part in REFUSED[::2]
        ),
        (["start", "Echo", "x", "@nowhere.json"], "nowhere.json cannot be read"),
        (["start", "Echo", "x", '{"sample": {"text": "\udcff"}}'], "sample.text: expected Unicode"),
        (["start", "Echo", "\udcff"], "expected Unicode text"),
        (["send", "x", "items", "hello"], "'\"hello\"'"),
        (["show", HOSTILE], "no instance named"),
        (["ls", "--token", "wrong"], "the token is not"),
        (["ls", "--url", "ftp://x"], "URL must look like"),
    ],
)
def test_bad_input_gets_one_line(desk, arguments, part):
    ran = desk.cli(*arguments)
    assert said(ran, 1) == "" and part in ran.stderr and ran.stderr[:-1].isprintable()


def test_without_a_daemon_it_says_so(tmp_path):
    ran = cli(tmp_path, "result", "x", "--wait", "1h")
    assert said(ran, 1) == "" and "qoqivm serve" in ran.stderr and ran.stderr.count("\n") == 1


@pytest.mark.parametrize("command", ["show", "logs", "result", "ls --flow Fragile --prefix"])
def test_users_text_stays_text_on_a_terminal(desk, name, command):
    desk.client().start("Fragile", f"{name}[red]", {"why": HOSTILE}, wait=30)
    shown = on_a_terminal(desk, *command.split(), f"{name}[red]")
    plain = re.sub(r"\x1b\[(?:[0-9;]*m|\?25[hl]|2K|1A)", "", shown)
    assert plain != shown and "[bold]" in plain and "[/x]" in plain
    assert plain.replace("\r", "").replace("\n", "").isprintable()


def test_a_long_wait_shows_progress_on_a_terminal(desk, name):
    desk.client().start("Box", name)
    assert f"waiting for {name}" in on_a_terminal(desk, "result", name, "--wait", "1s")


def test_ctrl_c_and_a_closed_pipe_end_it_quietly(desk, name):
    desk.client().start("Box", name)
    with begin(
        desk, "logs", name, "-f", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as following:
        following.stdout.readline()
        following.send_signal(signal.SIGINT)
        assert (following.wait(), following.stderr.read()) == (130, "interrupted\n")
    with begin(desk, "show", name) as cut_off:
        cut_off.stdout.close()
        assert (cut_off.wait(), cut_off.stderr.read()) == (1, "")


def test_tokens(desk, name):
    token = said(desk.cli("token", "add", name, "--role", "app")).strip()
    assert re.search(rf"{name} +app", said(desk.cli("token", "ls")))
    elsewhere = {"QOQIVM_HOME": "nowhere", "QOQIVM_URL": desk.url, "QOQIVM_TOKEN": token}
    said(desk.cli("start", "Echo", name, env=elsewhere))
    assert "needs operator" in desk.cli("--token", token, "end", name).stderr
    said(desk.cli("token", "rm", name))
    said(desk.cli("result", name, env=elsewhere), 1)


def test_schedules(desk, name):
    add = ["schedule", "add", name, "Echo", "--cron", "0 0 29 2 *", "--zone", "Asia/Tokyo"]
    assert "next runs in" in said(desk.cli(*add, "--fields", '{"sample": {}}'))
    said(desk.cli("schedule", "pause", name))
    assert re.search(rf"{name} .* Asia/Tokyo +paused", said(desk.cli("schedule", "ls")))
    assert json.loads(said(desk.cli("schedule", "resume", name, "--json")))["paused"] is False
    said(desk.cli("schedule", "rm", name))
    assert name not in [it["id"] for it in desk.client().schedules()]


def test_deploys_say_what_stays_and_follow_an_imported_file(tmp_path):
    def write(before):
        body = f"fn run() {{ {before} wait time.after(parts.patience()); }}"
        flow = f"pub struct A {{}}\nimpl Flow<Void> for A {{ {body} }}"
        (tmp_path / "a.qi").write_text(f"import parts;\n{flow}\nstep fn s() {{}}")

    def patience(days):
        (tmp_path / "parts.qi").write_text(
            f"pub fn patience() -> Duration {{ return {days}.days(); }}"
        )

    write("")
    patience(1)
    with Daemon(tmp_path) as daemon:
        assert said(daemon.cli("deploy", "a.qi")).startswith("Deployed a.qi")
        daemon.client().start("A", "a")
        write("s();")
        assert re.search(
            r"1 instance will stay.*\n.*a.qi:3", said(daemon.cli("deploy", "a.qi", "--dry"))
        )
        assert len(daemon.client().versions()) == 1
        with begin(daemon, "deploy", tmp_path / "a.qi", "--watch") as watching:
            try:
                assert "watching" in watching.stderr.readline()
                patience("nope")
                until(lambda: "unknown name 'nope'" in watching.stderr.readline())
                until(lambda: "watching" in watching.stderr.readline())
                patience(2)
                until(lambda: len(daemon.client().versions()) == 3)
            finally:
                watching.terminate()
        assert "Staying on an older version" in said(daemon.cli("versions"))


def test_the_shell_completes_commands_and_names(desk, name):
    def completed(*typed):
        words = {"COMP_WORDS": " ".join(["qoqivm", *typed]), "COMP_CWORD": str(len(typed))}
        return said(desk.cli(env={"_QOQIVM_COMPLETE": "bash_complete", **words})).split()

    desk.client().start("Echo", name)
    assert completed("sho") == ["plain,show"]
    assert completed("start", "Fr") == ["plain,Fragile"]
    assert completed("show", name[:-2]) == [f"plain,{name}"]
    assert "_QOQIVM_COMPLETE" in said(desk.cli("completion", "zsh"))


@pytest.mark.parametrize("arguments", ["ls", "show x", "send x items 1", "check desk.qi"])
def test_quick_commands_import_nothing_heavy(desk, arguments):
    ran = desk.cli(*arguments.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}, cwd=DESK.parent)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "click" in imported
    assert not {"asyncio", "aiohttp", "rich.console", "sqlite3", "qoqivm.engine"} & imported


def test_a_narrow_terminal_gets_source_above_its_bytecode(desk):
    def lines(columns):
        shown = on_a_terminal(desk, "dis", DESK, "--function", "same", columns=columns)
        return re.sub(r"\x1b\[[0-9;]*m", "", shown)

    assert re.search(r"return sample; }\s+0 +LOAD +sample", lines(80))
    assert re.search(r"0 +LOAD +sample +9 │ step fn same", lines(160))
