"""Run a program on the bare machine, and record all that anyone could see of the run."""

import io
import math
from dataclasses import dataclass, field

from qoqivm.stdlib import find_native
from qoqivm.vm.fiber import Failed, Paused, Returned, Stepping
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine
from qoqivm.vm.show import show
from qoqivm.vm.snapshot import Saver, restore


@dataclass
class Record:
    output: str = ""
    result: str | None = None
    failure: tuple | None = None  # kind, message, place, calls
    standing: list = field(default_factory=list)  # after a failure: each frame's variables
    snapshots: list = field(default_factory=list)
    touched: list = field(default_factory=list)
    pauses: int = field(default=0, compare=False)


def compiled(source):
    from qoqivm.compiler.pipeline import compile_program
    from qoqivm.stdlib import LIBRARY

    return compile_program("t.qi", {"t.qi": source}.get, LIBRARY).program


def start(program, translate=None, limits=None, arguments=()):
    machine = Machine(Image(program, find_native, limits or Limits(), translate), io.StringIO())
    main = program.functions[program.exports.get("main", 0)]
    return machine, [machine.enter(main, arguments)]


def run(program, translate=None, *, until_s=math.inf, tracking=False, cleanup=True, **options):
    """Every step answers with its first argument, to a task restored from a snapshot."""
    machine, frames = start(program, translate, **options)
    machine.touched = {} if tracking else None
    record = Record()
    while type(stop := machine.run(frames, until_s, cleanup)) in (Paused, Stepping):
        record.pauses += type(stop) is Paused
        if type(stop) is Stepping:
            frames[-1].stack.append(stop.arguments[0])
            record.snapshots.append(Saver(program).save({1: (frames,)}, [1]).data)
            (frames,) = restore(record.snapshots[-1:], program)[0][1]
    if type(stop) is Failed:
        failure = stop.failure
        record.failure = failure.kind, failure.message, failure.at, failure.stack
        record.standing = [_standing(frame) for frame in frames[-20:]]
    else:
        assert type(stop) is Returned
        record.result = show([stop.value], None)[1:-1]
    record.output = machine.host.getvalue()
    for key, changed in (machine.touched or {}).items():
        record.touched.append((type(key) is tuple and show(key[1], None), show(changed, None, 200)))
    return record


def both_ways(program, **options):
    """The record of a run, which translating and pausing at every chance must not change."""
    program = compiled(program) if isinstance(program, str) else program
    interpreted = run(program, False, **options)
    assert interpreted.failure is None or interpreted.failure[0] != "internal"
    assert run(program, True, **options) == interpreted
    assert run(program, True, until_s=0, **options) == interpreted
    return interpreted


def _standing(frame):
    variables = [v for v in frame.function.variables if v.start < frame.pc <= v.end]
    values = [frame.slots[variable.slot] for variable in variables] + frame.stack
    return frame.pc, show([getattr(value, "value", value) for value in values], None, 2000)
