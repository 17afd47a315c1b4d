"""Damaged programs get diagnostics, never an exception."""

import random
import re

import pytest

import qoqivm
from tests.syntax.laws import SAMPLES, check_laws

INTRUDERS = [
    *"(){}[]<>;,:.?!=-|\"'\\#@\n\t\0é😀",
    *("${", '"""', "/*", "->", "=>", "..", "??", ">>", "fn", "let", "if", "else", "match"),
    *("case", "wait", "step", "is", "for", "impl", "default", "0", "1.5", "null", "def"),
]


def mutated(text, chance):
    pieces = re.findall(r"\w+|\s+|.", re.sub(r"//.*", "", text))
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces))
        choices = ([], [chance.choice(INTRUDERS)], [chance.choice(pieces)], pieces[at : at + 9])
        pieces[at : at + chance.randint(0, 2)] = chance.choice(choices)
        pieces.append("\n")
    return "".join(pieces)


@pytest.mark.parametrize("seed", range(4))
def test_the_whole_compiler_survives_mutations(seed):
    chance = random.Random(seed)
    refused = 0
    for _ in range(300):
        text = mutated(chance.choice(SAMPLES).read_text("utf-8"), chance)
        try:
            if check_laws(text):
                refused += 1
            else:
                qoqivm.compile(text)
        except qoqivm.CompileError as error:
            assert "[ERROR]" in str(error)
        except Exception as error:
            error.add_note(text)
            raise
    assert 100 < refused < 300
