"""The Python of the page on trials passes its own tests, and the table of limits is true."""

import re

import pytest
from msgspec.structs import asdict

import qoqivm
from tests.support.pages import read, texts


def block(language):
    return texts("docs/testing.md", language)[0]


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
    rows = re.findall(r"^\| `(\w+)` \| ([\d,]+)( Mi)?B? \|", read("docs/flows.md"), re.MULTILINE)
    stated = {name: int(n.replace(",", "")) << (20 if mebi else 0) for name, n, mebi in rows}
    assert stated == asdict(qoqivm.Limits())
