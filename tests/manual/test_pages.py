"""What holds of every page: its programs do as shown, and its links lead somewhere.

A `qi` block is a whole program, with no warning. Its `test...` functions pass, and its `main`
prints the `output` block that follows. `qi error=CODE` is refused, as drawn in a `text` block that
follows. `qi fragment` is not whole, and is left alone.
"""

import re
import shlex

import pytest

import qoqivm
from qoqivm.daemon.config import load_settings
from qoqivm.testing.runner import run_tests
from tests.support.daemon import Daemon
from tests.support.pages import FENCE, PAGES, ROOT, blocks, read, texts


def every(language, wanted=lambda block: True):
    found = {
        f"{page}:{it.line}": it for page in PAGES for it in blocks(page, language) if wanted(it)
    }
    assert found
    return pytest.mark.parametrize("block", found.values(), ids=found)


@every("qi", lambda block: not block.mark)
def test_a_program_does_as_shown(block):
    program, written = qoqivm.compile(block.text), []
    assert not program.warnings
    assert not [verdict.failure for verdict in run_tests(program) if verdict.failure]
    if "fn main(" in block.text:
        program.run(write=written.append)
    assert "".join(written) == block.shown.get("output", "")


@every("qi", lambda block: block.mark not in ("", "fragment"))
def test_a_mistake_is_refused_as_shown(block):
    with pytest.raises(qoqivm.CompileError) as refusal:
        qoqivm.compile(block.text)
    assert [f"error={each.code}" for each in refusal.value.diagnostics] == [block.mark]
    assert block.shown.get("text", "").strip() in str(refusal.value)


@every("toml")
def test_settings_load(block, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://127.0.0.1/flows")
    monkeypatch.setenv("PAYMENTS_SECRET", "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX")
    (tmp_path / "qoqivm.toml").write_text(block.text)
    assert list(load_settings(str(tmp_path / "qoqivm.toml")).queues) == ["payments"]


def prose(page):
    return FENCE.sub("", read(page))


def links(page):
    """Each as (the file, the heading's anchor or ""). Those to other hosts are not followed."""
    for target in re.findall(r"\]\(([^):]*)\)", re.sub(r"`.*?`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield ((ROOT / page).parent / path if path else ROOT / page).resolve(), anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    assert [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


def test_the_readme_leads_to_every_page():
    linked = {path for path, _ in links("README.md")}
    manual = [page for page in PAGES if page.startswith(("docs/", "spec/"))]
    assert [page for page in manual if (ROOT / page).resolve() not in linked] == []


def commands(text):
    return [shlex.split(line, comments=True)[1:] for line in text.splitlines()]


def test_the_quickstart_survives_a_kill_between_any_two_commands(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    [run, _], [serve], session = map(commands, texts("README.md", "sh")[:3])
    printed = {}
    with Daemon(tmp_path, *serve[1:]) as daemon:
        for command in (run, *session):
            ran = daemon.cli(*command)
            assert ran.returncode == 0, ran.stderr
            printed[command[0]] = ran.stdout
            if command[0] in ("start", "show", "dis", "send"):
                daemon.restart()
    assert '{"Ok"' in printed["run"] and "answers" in printed["show"]
    assert "operand stack" in printed["dis"] and "Paid" in printed["result"]
