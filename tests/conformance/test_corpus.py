"""Every program in spec/conformance does what it says, in every way of running it."""

import shutil
from pathlib import Path

import pytest

from tests.support.conformance import MODES, observed, stated

CORPUS = Path(__file__).parents[2] / "spec" / "conformance"
PROGRAMS = sorted(CORPUS.glob("*/*.qi"))


def cases():
    for path in PROGRAMS:
        expected = stated(path.read_text("utf-8"))
        runs = expected.output or expected.failure or expected.status
        for mode in MODES if runs else ["interpreted"]:
            yield pytest.param(path, mode, expected, id=f"{path.parent.name}/{path.stem} {mode}")


@pytest.mark.parametrize(("path", "mode", "expected"), list(cases()))
def test_program(path, mode, expected):
    outcome = observed(path, mode)
    assert outcome == expected, outcome.details


def test_guards_change_nothing_where_no_holder_is_spoiled(tmp_path):
    copy = shutil.copytree(CORPUS, tmp_path / "corpus")
    for path in sorted(copy.glob("*/*.qi")):
        text = path.read_text("utf-8")
        if (expected := stated(text)).output:
            path.write_text(text + "\nfn holdsInts(v: Any) -> Bool { return v is [Int]; }", "utf-8")
            assert observed(path, "interpreted") == expected, path.name


@pytest.mark.parametrize("line_end", ["\r\n", "\r"], ids=ascii)
@pytest.mark.parametrize("name", ["text/long_strings", "text/comments", "functions/bad_calls"])
def test_the_way_a_file_was_saved_changes_nothing(tmp_path, name, line_end):
    text = (CORPUS / f"{name}.qi").read_text("utf-8")
    saved = tmp_path / "saved.qi"
    saved.write_text(text.replace("    ", "\t"), "utf-8-sig", newline=line_end)
    assert observed(saved, "interpreted") == stated(text)
