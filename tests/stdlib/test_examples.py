"""Every line of examples/*.txt, interpreted and translated.

A line is `EXPRESSION => what it prints` or `EXPRESSION => fails KIND`, perhaps after
`STATEMENTS |`. Any other line is a declaration for the examples of its file.
"""

from pathlib import Path

import pytest

from qoqivm.vm.failure import Failure
from tests.stdlib.running import call, machine_for

FILES = sorted((Path(__file__).parent / "examples").glob("*.txt"))


def lines_of(path):
    return enumerate(path.read_text(encoding="utf-8").splitlines(), 1)


def source_of(path):
    """One function for each example, on the example's own line."""
    source = []
    for number, line in lines_of(path):
        if " => " in line:
            statements, _, expression = line.partition(" => ")[0].rpartition(" | ")
            line = f"fn line{number}() -> String {{ {statements} return toString({expression}); }}"
        source.append(line)
    return "\n".join(source)


@pytest.mark.parametrize("translate", [False, True], ids=["interpreted", "translated"])
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_examples_print_what_they_say(path, translate):
    machine = machine_for(source_of(path), translate=translate)
    expected, printed = {}, {}
    for number, line in lines_of(path):
        if " => " in line:
            place = f"{path.name}:{number}"
            expected[place] = line.partition(" => ")[2]
            try:
                printed[place] = call(machine, f"line{number}")
            except Failure as failure:
                printed[place] = f"fails {failure.kind}"
    assert expected
    assert printed == expected
