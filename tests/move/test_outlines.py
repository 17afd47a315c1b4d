"""Outlines agree with the bytecode beside them, for every construct of the language.

Each place where a frame could stand, in each program, must be carried into the same program again:
to the same place, with the same variables, and with as many operands as the verifier counts.
"""

from pathlib import Path

import pytest

import qoqivm
from qoqivm.sched.move.comparison import Context
from qoqivm.sched.move.conduct import Conducts
from qoqivm.sched.move.frames import Kept
from qoqivm.sched.move.pairing import Counterparts
from qoqivm.sched.move.place import Place
from qoqivm.sched.move.planner import Planner
from qoqivm.sched.move.routine import Code
from qoqivm.vm import opcodes as op
from qoqivm.vm.verify import stack_depths
from tests.support import well_typed

ROOT = Path(__file__).parents[2]
SUSPENDING = (op.CALL, op.CALL_VALUE, op.CALL_METHOD, op.STEP, op.WAIT, op.STAGE)


def check(program):
    old, new = Code(program), Code(program)
    conducts = Conducts(old), Conducts(new)
    planner = Planner(Context(Counterparts(old, new), conducts, Place()))
    checked = 0
    for function in program.functions:
        for pc, depth in stack_depths(function, program).items():
            opcode = op.OPCODES[function.code[pc][0]]
            site = old.at(function.index).sites.get(pc)
            if opcode in (op.STEP, op.WAIT) or (opcode in SUSPENDING and site):
                if opcode is not op.STAGE and not conducts[0].level(old.at(function.index), site):
                    continue
                plan = planner.frame(function.index, pc + 1)
                held = depth - opcode.taken(function.code[pc], program)
                where = f"{function.name} at {function.places[pc]}"
                assert (plan.function, plan.pc, plan.old_depth) == (function, pc + 1, held), where
                assert plan.operands == [Kept(index) for index in range(held)], where
                assert all(slot.source == slot.slot for slot in plan.slots), where
                checked += 1
            elif opcode is op.CLOSURE:
                _, index, count = function.code[pc]
                plan = planner.closure(index)
                assert (plan.function.index, plan.captured) == (index, [*range(count)])
    planner.follow_needs()
    return checked


@pytest.mark.parametrize("folder", ["spec/conformance", "examples"])
def test_written_programs(folder):
    checked = 0
    for path in sorted((ROOT / folder).rglob("*.qi")):
        try:
            program = qoqivm.compile_file(path)
        except qoqivm.CompileError:
            continue
        checked += check(program.bytecode)
    assert checked > 0


def test_generated_programs():
    assert sum(check(qoqivm.compile(well_typed.program(seed)).bytecode) for seed in range(4)) > 0
