"""Each code that the language's definition cites has a program."""

import re

from tests.conformance.test_corpus import PROGRAMS
from tests.support.pages import read


def test_every_code_in_the_definition_has_a_program():
    cited = set(re.findall(r"`([EFR]\d{4})`", read("spec/language.md")))
    corpus = "".join(path.read_text("utf-8") for path in PROGRAMS)
    # A fault of ours cannot be staged, and a time budget belongs to the engine.
    assert cited - set(re.findall(r"// expect \w+: (\w+)", corpus)) == {"R0010", "R0012"}
