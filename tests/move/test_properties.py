"""Generated flows under generated edits: no move repeats a step, skips one or changes a key.

The judge is a run of the new version from its start. An instance that moved must have asked for
just the steps that this run asks for before it comes to the same place.
"""

import os
import random

import pytest

from tests.move import generated
from tests.move.driver import Driver

SEEDS = int(os.environ.get("QOQIVM_MOVE_SEEDS", 100))
_LONGEST = 40  # suspensions looked at


def frames_of(driver):
    return driver.instance.scheduler.tasks[1].frames


def standing(driver):
    return [(frame.function.index, frame.pc) for frame in frames_of(driver)]


def in_first_passes(driver):
    """Earlier passes of a loop that it is still in are, by design, not held against a move."""
    return all(
        frame.slots[variable.slot] == 1
        for frame in frames_of(driver)
        for variable in frame.function.variables
        if variable.name in ("(next)", "(index)") and variable.start < frame.pc <= variable.end
    )


def run_for(text, suspensions):
    driver = Driver(text)
    for _ in range(suspensions):
        if not driver.instance.ended:
            driver.step()
    return driver


def length_of(text):
    driver, length = Driver(text), 0
    while not driver.instance.ended and length < _LONGEST:
        driver.step()
        length += 1
    return length


def try_moves(seed):
    """How many moved, and how many stayed."""
    rng = random.Random(seed)
    program = generated.program(rng)
    old, new = generated.source(program), generated.source(generated.edited(rng, program))
    length, moved = length_of(old), 0
    points = rng.sample(range(length), min(length, 4))
    for suspensions in points:
        driver = run_for(old, suspensions)
        first_passes, calls = in_first_passes(driver), {*driver.instance.scheduler.calls}
        if driver.move(new):
            continue
        moved += 1
        assert {*driver.instance.scheduler.calls} == calls
        if first_passes:
            fresh = run_for(new, suspensions)
            story = f"seed {seed}, after {suspensions}\n{old}\n{new}"
            assert not fresh.instance.ended, story
            assert (driver.names, standing(driver)) == (fresh.names, standing(fresh)), story
        for _ in range(_LONGEST):
            if not driver.instance.ended:
                driver.step()
        keys = [number for _, _, number in driver.trace]
        assert len(set(keys)) == len(keys)
    return moved, len(points) - moved


def test_no_move_repeats_or_skips_a_step():
    moved, stayed = map(sum, zip(*map(try_moves, range(SEEDS)), strict=True))
    assert moved > stayed > moved / 10


@pytest.mark.parametrize("batch", range(2))
def test_renaming_variables_always_moves_and_changes_nothing(batch):
    for seed in range(batch, SEEDS // 3, 2):
        rng = random.Random(seed)
        program = generated.program(rng)
        old, new = generated.source(program), generated.source(generated.renamed(rng, program))
        if 0 < (length := length_of(old)) < _LONGEST:
            driver, unmoved = run_for(old, rng.randrange(length)), Driver(old)
            assert driver.move(new) is None, f"seed {seed}\n{old}\n{new}"
            assert (driver.finish(), driver.trace) == (unmoved.finish(), unmoved.trace), seed
