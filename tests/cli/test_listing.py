"""A listing that is longer than a page, and the words in its columns."""

import json

import pytest
from click.testing import CliRunner

from qoqivm.cli import qoqivm
from qoqivm.cli.commands import looking
from qoqivm.cli.draw import words


def test_pages_make_one_listing(desk, name, monkeypatch):
    def ls(*arguments):
        daemon = ["--url", desk.url, "--token", desk.token]
        ran = CliRunner().invoke(qoqivm, ["ls", *daemon, "--prefix", name, *arguments])
        assert ran.exit_code == 0, ran.output
        return ran

    monkeypatch.setattr(looking, "_PAGE", 2)
    assert json.loads(ls("--json").stdout) == {"instances": [], "next": None}
    assert ls().stdout == ""
    names = [name + ending for ending in ("a", "b", "c-is-long", "d", "e")]
    for each in reversed(names):
        desk.client().start("Box", each)

    whole = json.loads(ls("--all", "--json").stdout)
    assert ([it["id"] for it in whole["instances"]], whole["next"]) == (names, None)
    following = json.loads(ls("--limit", "3", "--json").stdout)["next"]
    assert f"--after {following}," in ls("--limit", "3").stderr

    lines = ls("--all").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["NAME", *names]
    assert [line.index("  Box") - len(name) for line in lines[1:]] == [1, 1, 9, 9, 9]


@pytest.mark.parametrize(
    ("ahead_s", "said"),
    [(0, "now"), (-1, "1s ago"), (-192, "3m12s ago"), (3_601, "in 1h"), (187_260, "in 2d4h")],
)
def test_a_moment_is_told_in_its_two_largest_units(ahead_s, said, monkeypatch):
    monkeypatch.setattr(words.time, "time", lambda: 1_000_000)
    assert words.relative((1_000_000 + ahead_s) * 1000) == said
