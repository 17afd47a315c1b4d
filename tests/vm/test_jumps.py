"""Any jumps that the verifier lets through are translated rightly, not just the compiler's."""

import itertools
import random

import pytest

from qoqivm.vm.verify import verify
from tests.vm.assembly import assemble
from tests.vm.running import both_ways

OPERATORS = ["ADD_INT", "SUBTRACT_INT", "BIT_XOR", "BIT_AND", "MULTIPLY_INT", "SHIFT_RIGHT"]
TESTS = ["LESS", "LESS_OR_SAME", "GREATER", "GREATER_OR_SAME", "SAME"]


def tangle(seed):
    """Code that keeps one Int on the stack, mixes it with slots 0 and 1, and jumps all over."""
    rng, names = random.Random(seed), (f"l{n}" for n in itertools.count())

    def operand():
        return rng.choice(["LOAD 0", "LOAD 1", f"CONST {rng.choice([-3, 0, 1, 2, 7, 2**31])}"])

    def block(depth, exits):
        labels = [next(names) for _ in range(rng.randint(2, 5))]
        for index, label in enumerate(labels):
            jumps = [f"JUMP {name}" for name in labels[index:]] + exits
            match rng.randrange(6 if depth < 3 else 5):
                case 0 | 1:
                    test = f"{operand()}; {operand()}; {rng.choice(TESTS)}"
                    yield f"{test}; JUMP_{rng.choice(['IF', 'UNLESS'])} {label}; CONST 1; ADD_INT"
                    yield rng.choice(jumps)
                case 2:
                    later = rng.choice(labels[index:])
                    yield f"DUP; CONST 2; BIT_AND; CONST 0; SAME; JUMP_IF {later}"
                case 3:
                    yield f"{operand()}; SWAP; DUP; STORE {rng.randrange(2)}; ADD_INT"
                case 4:
                    yield f"{operand()}; CONST 63; BIT_AND; {rng.choice(OPERATORS)}"
                    yield f"CONST {rng.choice([5, 1009])}"
                    yield rng.choice(["REMAINDER_INT", "DIVIDE_INT"])
                case 5:
                    head, slot = next(names), 2 + 2 * depth
                    yield f"CONST 0; STORE {slot}; CONST 5; STORE {slot + 1}"
                    yield f"{head}:; NEXT_BELOW {slot} {label}; ADD_INT"
                    yield from block(depth + 1, [*jumps, f"LOOP {head}"])
                    yield f"LOOP {head}"
            yield f"{label}:"

    body = "\n".join(line for _ in range(4) for line in block(0, []))
    return f"CONST 1\n{body}\nLOAD 0; LOAD 1; TUPLE 3; RETURN"


@pytest.mark.parametrize("first_seed", [0, 50])
def test_tangled_jumps(first_seed):
    for seed in range(first_seed, first_seed + 50):
        program = assemble(tangle(seed), parameters=[2])
        verify(program)
        both_ways(program, arguments=[seed % 7 - 3, seed])


def test_a_chain_of_cases_longer_than_python_can_nest():
    cases = (
        f"LOAD 0; CONST {n}; SAME; JUMP_UNLESS not{n}; CONST {-n}; JUMP end; not{n}:;"
        for n in range(300)
    )
    program = assemble(f"{''.join(cases)} CONST 1; end:; RETURN", parameters=[1])
    assert both_ways(program, arguments=[250]).result == "-250"


def test_loops_nested_deeper_than_python_can():
    heads = "".join(f"h{n}:; LOAD 0; CONST 30; LESS; JUMP_UNLESS o{n};" for n in range(25))
    ends = "".join(f"LOOP h{n}; o{n}:;" for n in reversed(range(25)))
    listing = f"{heads} LOAD 0; CONST 1; ADD_INT; STORE 0; {ends} LOAD 0; RETURN"
    assert both_ways(assemble(listing, parameters=[1]), arguments=[0]).result == "30"
