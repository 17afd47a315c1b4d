"""The pages about the language are true: their examples run, and their codes have programs."""

import re
from pathlib import Path

import pytest

import qoqivm
from tests.conformance.test_corpus import PROGRAMS

ROOT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"```qi(?: error=(\w+))?\n(.*?)```\n(?:\n```output\n(.*?)```)?", re.DOTALL)


def examples():
    for page in ("docs/tour.md", "spec/language.md"):
        for number, parts in enumerate(EXAMPLE.findall((ROOT / page).read_text("utf-8")), start=1):
            yield pytest.param(*parts, id=f"{page} {number}")


@pytest.mark.parametrize(("code", "text", "output"), list(examples()))
def test_example(code, text, output):
    if code:
        with pytest.raises(qoqivm.CompileError) as refusal:
            qoqivm.compile(text)
        assert [each.code for each in refusal.value.diagnostics] == [code]
        return
    program, written = qoqivm.compile(text), []
    if output:
        program.run(write=written.append)
    assert ("".join(written), list(program.warnings)) == (output, [])


def test_every_code_in_the_definition_has_a_program():
    cited = set(re.findall(r"`([EFR]\d{4})`", (ROOT / "spec/language.md").read_text("utf-8")))
    corpus = "".join(path.read_text("utf-8") for path in PROGRAMS)
    # A fault of ours cannot be staged, and a time budget belongs to the engine.
    assert cited - set(re.findall(r"// expect \w+: (\w+)", corpus)) == {"R0010", "R0012"}
