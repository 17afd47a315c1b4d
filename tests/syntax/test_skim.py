"""Nesting past the limit in a large file is found before its tokens are made."""

import pytest

from qoqivm.compiler.syntax.skim import first_too_deep

OPEN = "(" * 300
PADDING = "fn f() { g([1]); }\n" * 12_000


@pytest.mark.parametrize(
    "harmless",
    [
        f"// {OPEN}\n",
        f"/* \n{OPEN} */",
        f'"\\"{OPEN}"',
        f'"${{f("{OPEN}")}}"',
        f'"""\n"{OPEN}" ${{f("{OPEN}")}}\n"""',
    ],
)
def test_only_the_brackets_of_code_count(harmless):
    before = harmless + PADDING
    assert first_too_deep(before) is None
    assert first_too_deep(before + OPEN) == len(before) + 200


def test_nothing_is_counted_past_a_string_that_it_cannot_follow():
    assert first_too_deep(f'{PADDING}"${{ {{"{OPEN}": 1}} }}"') is None
