"""The API against its own description."""

import re

from qoqivm.daemon.routes import ROUTES
from tools.fuzz_api import fuzz


def test_made_up_requests_get_only_answers_that_are_described(tmp_path):
    ran = fuzz(tmp_path, "--max-examples", "8", "--seed", "1", "--phases", "fuzzing")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert int(re.search(r"Tested: (\d+)", ran.stdout)[1]) == len(ROUTES) - 1  # all but the stream
