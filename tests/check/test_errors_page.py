"""docs/errors.md lists every code."""

import re

from qoqivm.compiler.diagnostic import Code
from tests.support.pages import ROOT, read

PAGE = read("docs/errors.md")


def test_the_page_has_one_row_for_each_code():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "qoqivm").rglob("*.py"))
    codes = {*Code, *re.findall(r'"(R\d{4})"', source)}
    assert sorted(re.findall(r"^\| `(\w\d{4})`", PAGE, re.MULTILINE)) == sorted(codes)
