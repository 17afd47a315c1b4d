"""Time each program in programs/ beside its twin written plainly for CPython.

A program is timed as `main`, and inside a flow on an engine whose store is in memory. There it
pauses every few milliseconds, and holds enough that its changes are tracked. Each run starts with
nothing translated. Compiling the source is not timed. All three must print the same.
"""

import asyncio
import contextlib
import gc
import io
import runpy
import time
from pathlib import Path

import qoqivm

PROGRAMS = Path(__file__).parent / "programs"
FLOW = """
struct Timed {}
impl Flow<Int> for Timed {
    fn run() -> Int {
        let held = "x".repeat(10_000);
        wait time.after(1.milliseconds());
        main();
        return held.len();
    }
}
"""


def names():
    return sorted(path.stem for path in PROGRAMS.glob("*.qi"))


def measure(name, rounds=5):
    """The least processor time of the twin, of `main` and of the flow, in seconds."""
    source = (PROGRAMS / f"{name}.qi").read_text(encoding="utf-8")
    ways = {_run_twin: PROGRAMS / f"{name}.py", _run_main: source, _run_flow: source + FLOW}
    runs = [[run(subject) for run, subject in ways.items()] for _ in range(rounds)]
    if len(printed := {timing.getvalue() for row in runs for timing in row}) > 1:
        raise SystemExit(f"{name} printed different things: {printed}")
    return [min(timing.spent_s for timing in column) for column in zip(*runs, strict=True)]


class _Timing(io.StringIO):
    """What a run printed, and the processor time that its `with` block took."""

    def __enter__(self):
        gc.collect()
        self._start_s = time.process_time()
        return self

    def __exit__(self, *_):
        self.spent_s = time.process_time() - self._start_s


def _run_twin(path):
    main = runpy.run_path(str(path))["main"]
    with _Timing() as timing, contextlib.redirect_stdout(timing):
        main()
    return timing


def _run_main(source):
    program = qoqivm.compile(source)
    with _Timing() as timing:
        program.run(write=timing.write)
    return timing


def _run_flow(source):
    timing = _Timing()

    async def run():
        async with qoqivm.Engine(":memory:", output=lambda _, text: timing.write(text)) as engine:
            await engine.deploy_sources("main.qi", {"main.qi": source})
            with timing:
                await engine.start("Timed", "timed")
                await engine.result("timed")

    asyncio.run(run())
    return timing
