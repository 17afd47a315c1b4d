"""Help and the manual keep up with the commands, routes, settings and verbs."""

import re
import shlex
import subprocess
import sys

import click
import pytest
from msgspec.structs import fields, replace

import qoqivm
from qoqivm.cli import qoqivm as root
from qoqivm.daemon.config import Http, Remote, Settings, load_settings
from qoqivm.daemon.routes import ROUTES
from tests.daemon.rig import EXAMPLES
from tests.support.daemon import Daemon, environment
from tests.support.pages import read, texts


def leaves(group, words=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from leaves(command, (*words, name))
        else:
            yield " ".join([*words, name]), command


COMMANDS = dict(leaves(root))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_help_and_examples_that_parse(name):
    command = COMMANDS[name]
    assert command.help and all(it.help for it in command.params if isinstance(it, click.Option))
    examples = re.findall(rf"^  qoqivm {name}\b([^>\n]*)", command.epilog, re.M)
    assert examples
    for example in examples:
        command.make_context(name, shlex.split(example))


def test_every_command_is_in_the_manual_with_its_options():
    rows = re.findall(r"^\| `([a-z ]+?)(?: [^a-z].*?)?` \|.*$", read("docs/cli.md"), re.M)
    lines = read("docs/cli.md").splitlines()
    assert set(COMMANDS) <= set(rows)
    for name, command in COMMANDS.items():
        written = " ".join(line for line in lines if re.match(rf"\| `{name}[ `]", line))
        flags = {it.opts[-1] for it in command.params if isinstance(it, click.Option)}
        assert set(re.findall(r"--[a-z][a-z-]*", written)) == flags - {
            "--json",
            "--url",
            "--token",
        }, name


def test_every_setting_is_in_the_manual():
    text = read("docs/cli.md")
    names = {it.name for kind in (Settings, Http, Remote) for it in fields(kind)}
    assert {
        name for name in names if not re.search(rf"^(# )?`?\[?{name}[] .]", text, re.M)
    } == set()


def test_the_manuals_settings_are_the_defaults(tmp_path, monkeypatch):
    (block,) = texts("docs/cli.md", "toml")
    (tmp_path / "a.toml").write_text(block)
    monkeypatch.setenv("PAYMENTS_SECRET", "whsec_")
    assert replace(load_settings(str(tmp_path / "a.toml")), queues={}) == Settings()


def test_every_route_is_in_the_manual_with_its_role():
    rows = re.findall(r"^\| `([A-Z]+ /[^?`]*)(.*?)` \| (\w+) \|", read("docs/http.md"), re.M)
    written = {(line, role, *re.findall(r"(\w+)=", query)) for line, query, role in rows}
    assert written == {
        (f"{it.method} {it.path}", it.role.name, *(p for p in it.parameters if p not in it.in_path))
        for it in ROUTES
    }


def test_every_verb_is_in_the_manual():
    text = read("docs/python.md")
    verbs = {
        name for kind in (qoqivm.Engine, qoqivm.Client) for name in vars(kind) if name[0] != "_"
    }
    assert {verb for verb in verbs if f"`{verb}(" not in text} == set()


def test_the_manuals_python_runs(tmp_path):
    blocks = texts("docs/python.md", "python")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    with Daemon(tmp_path, EXAMPLES / "expense.qi") as daemon:
        for block in blocks:
            command = [sys.executable, "-W", "error", "-c", block]
            ran = subprocess.run(
                command, cwd=tmp_path, env=environment(daemon.home), capture_output=True, text=True
            )
            promised = re.findall(r"print\(.*\)  # (.*)", block)
            assert (ran.stdout.splitlines(), ran.stderr) == (promised, "")
    assert len(blocks) == 4
