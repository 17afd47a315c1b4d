"""The programs that the VM is timed on print what their Python twins print."""

import pytest

from tools.compute import measure, names


@pytest.mark.parametrize("name", names())
def test_twins_agree(name):
    assert min(measure(name, rounds=1)) > 0  # it raises if they differ
