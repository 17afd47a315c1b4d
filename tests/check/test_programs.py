"""The corners of the checker, as programs that state their own outcome."""

from pathlib import Path

import pytest

from tests.support.conformance import observed, stated

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.qi"))


@pytest.mark.parametrize("mode", ["interpreted", "translated and restored"])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_program(path, mode):
    outcome = observed(path, mode)
    assert outcome == stated(path.read_text("utf-8")), outcome.details
