"""Time each program in programs/ beside its twin written plainly for CPython.

The VM runs as it does in a daemon: from a fresh image, translating what becomes hot, and pausing
every few milliseconds. Compiling the source is not timed. Twins must print the same.
"""

import contextlib
import io
import runpy
import time
from pathlib import Path

from qoqivm.compiler.pipeline import compile_program
from qoqivm.stdlib import LIBRARY, find_native
from qoqivm.vm.fiber import Paused, Returned
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine

PROGRAMS = Path(__file__).parent / "programs"
SLICE_S = 0.005


def names():
    return sorted(path.stem for path in PROGRAMS.glob("*.qi"))


def measure(name, rounds=5):
    """The least processor time of the program and of its twin, in seconds."""
    source = (PROGRAMS / f"{name}.qi").read_text(encoding="utf-8")
    program = compile_program("main.qi", {"main.qi": source}.get, LIBRARY).program
    ours, theirs = [], []
    for _ in range(rounds):
        twin = runpy.run_path(str(PROGRAMS / f"{name}.py"))["main"]
        printed = _timed(ours, _run, program), _timed(theirs, _run_twin, twin)
        if printed[0] != printed[1]:
            raise SystemExit(f"{name}: the program printed {printed[0]!r}, its twin {printed[1]!r}")
    return min(ours), min(theirs)


def _timed(times, run, subject):
    output = io.StringIO()
    start = time.process_time()
    run(subject, output)
    times.append(time.process_time() - start)
    return output.getvalue()


def _run(program, output):
    machine = Machine(Image(program, find_native, Limits()), host=output)
    frames = [machine.enter(program.functions[program.exports["main"]], [])]
    while type(stop := machine.run(frames, time.perf_counter() + SLICE_S)) is Paused:
        pass
    if type(stop) is not Returned:
        raise SystemExit(f"the program did not finish: {stop}")


def _run_twin(main, output):
    with contextlib.redirect_stdout(output):
        main()
