"""docs/errors.md lists every code, and its examples are true."""

import re
from pathlib import Path

import pytest

import qoqivm
from qoqivm.compiler.diagnostic import Code
from tests.check.compiling import errors

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "errors.md").read_text("utf-8")
EXAMPLES = re.findall(r"```qi error=(\w+)\n(.*?)```\n(?:\n```text\n(.*?)\n```)?", PAGE, re.DOTALL)


def test_the_page_has_one_row_for_each_code():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "qoqivm").rglob("*.py"))
    codes = {*Code, *re.findall(r'"(R\d{4})"', source)}
    assert sorted(re.findall(r"^\| `(\w\d{4})`", PAGE, re.MULTILINE)) == sorted(codes)


@pytest.mark.parametrize(("code", "text", "drawn"), EXAMPLES)
def test_example(code, text, drawn):
    found = errors(text)
    assert [each.code for each in found] == [code]
    assert drawn in str(qoqivm.CompileError(found))
