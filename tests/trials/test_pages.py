"""The pages about flows and trials are true: their examples pass their own tests."""

import re
from pathlib import Path

import pytest
from msgspec.structs import asdict

import qoqivm
from qoqivm.testing.runner import run_tests
from tests.conformance.test_pages import EXAMPLE

DOCS = Path(__file__).parents[2] / "docs"
FLOWS, TESTING = ((DOCS / name).read_text("utf-8") for name in ("flows.md", "testing.md"))
EXAMPLES = [parts[1:] for parts in EXAMPLE.findall(FLOWS + TESTING)]


def block(language):
    return re.search(rf"```{language}\n(.*?)```", TESTING, re.DOTALL)[1]


@pytest.mark.parametrize(("text", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(text, output):
    program, written = qoqivm.compile(text), []
    assert not program.warnings
    if output:
        program.run(write=written.append)
        assert "".join(written) == output
    else:
        assert {verdict.failure for verdict in run_tests(program)} == {None}


@pytest.fixture
def loan_folder(tmp_path, monkeypatch):
    (tmp_path / "loan.qi").write_text(block("qi"))
    monkeypatch.chdir(tmp_path)


def run_python(text):
    names = {}
    exec(text, names)
    return [test() for name, test in names.items() if name.startswith("test_")]


def test_the_python_example(loan_folder):
    assert len(run_python(block("python"))) == 2


def test_the_python_example_fails_as_told_without_its_key(loan_folder):
    keyless = block("python").replace("qoqivm.current_step().key", "len(holds)")
    with pytest.raises(AssertionError, match=re.escape(block("text").strip())):
        run_python(keyless)


def test_the_table_of_limits_has_the_defaults():
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+)( Mi)?B? \|", FLOWS, re.MULTILINE)
    stated = {name: int(n.replace(",", "")) << (20 if mebi else 0) for name, n, mebi in rows}
    assert stated == asdict(qoqivm.Limits())
