"""The engine under simulated faults, and the simulation under planted bugs."""

import gc
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from tests.support.daemon import environment
from tools.simulate import faults
from tools.simulate.kernel import Violation
from tools.simulate.planted import BUGS
from tools.simulate.run import SEEDS_PER_PROGRAM, simulate

SEEDS = [program * SEEDS_PER_PROGRAM + n for program in range(4) for n in range(150)]

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* never awaited")


@pytest.fixture(autouse=True)
def bury_the_killed():
    """Now, while their coroutines' warnings are ignored."""
    yield
    gc.collect()


def test_every_promise_holds_under_every_kind_of_fault():
    tally = Counter()
    for seed in SEEDS:
        try:
            tally += simulate(seed)
        except Violation as violation:
            pytest.fail(f"{violation}\npython -m tools.simulate --first {seed} --trace")
    reached = ["undos", "stops", "moves", "snapshot parts", "answers from outside", "messages"]
    assert [what for what in [*faults.KINDS, *reached] if not tally[what]] == []


def test_one_number_repeats_a_run_in_another_process_and_after_other_runs(tmp_path):
    here = []
    for seed in reversed(range(40)):
        lines = []
        simulate(seed, lines.append)
        here = lines + here
    there = subprocess.run(
        [sys.executable, "-m", "tools.simulate", "--runs", "40", "--trace"],
        cwd=Path(__file__).parents[2],
        env=environment(tmp_path, PYTHONHASHSEED="1"),
        capture_output=True,
        text=True,
        check=True,
    )
    assert len(here) > 1000 and there.stdout.splitlines()[: len(here)] == here


@pytest.mark.parametrize(
    ("bug", "symptom"),
    [
        ("send-before-commit", "an attempt left before it was written"),
        ("drop-the-fence", "a finished step was written again"),
        ("forget-it-may-have-run", "a Settled step ran twice"),
        ("forget-it-may-have-run", "an undo never ran"),
        ("key-by-attempt", "a call's key changed"),
        ("undo-first-noted-first", "undos ran out of order"),
        ("keep-taken-messages", "a message is unaccounted for"),
        ("miss-changes-in-place", "a kept answer changed"),
    ],
)
def test_a_planted_bug_is_caught(bug, symptom):
    with BUGS[bug].plant():
        for seed in range(8 * SEEDS_PER_PROGRAM):
            try:
                simulate(seed)
            except Violation as violation:
                if symptom in str(violation):
                    return
    pytest.fail("it went unnoticed")
