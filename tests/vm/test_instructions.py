"""Single instructions at their edges: the right answer, and the same one when translated."""

import copy
import itertools
import math
import operator
from fractions import Fraction

import pytest

from qoqivm.vm.limits import Limits
from qoqivm.vm.runtime import make_map
from qoqivm.vm.show import show
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.values import INT_MAX, INT_MIN, Set, Struct, err, ok, shape
from tests.vm.assembly import BY_NAME, assemble
from tests.vm.running import run, start

EDGES = [INT_MIN, -(2**31), -7, -1, 0, 1, 2, 63, 64, 2**32 + 1, INT_MAX]
EXACT = {
    "ADD_INT": operator.add,
    "SUBTRACT_INT": operator.sub,
    "MULTIPLY_INT": operator.mul,
    "DIVIDE_INT": lambda a, b: math.trunc(Fraction(a, b)),
    "REMAINDER_INT": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "SHIFT_LEFT": lambda a, b: a << min(b, 100),
    "SHIFT_RIGHT": operator.rshift,
    "BIT_AND": operator.and_,
    "BIT_OR": operator.or_,
    "BIT_XOR": operator.xor,
}


def exact(name, a, b):
    try:
        result = EXACT[name](a, b)
    except ZeroDivisionError, ValueError:
        return None
    return str(result) if INT_MIN <= result <= INT_MAX else None


@pytest.mark.parametrize("name", EXACT)
def test_int_arithmetic_is_exact_or_fails(name):
    # The translator leaves out the checks that a constant makes needless.
    for a, b in itertools.product(EDGES, repeat=2):
        expected = exact(name, a, b)
        for operands, translate in (
            ("LOAD 0; LOAD 1", False),
            ("LOAD 0; LOAD 1", True),
            (f"LOAD 0; CONST {b}", True),
            (f"CONST {a}; CONST {b}", True),
        ):
            program = assemble(f"{operands}; {name}; RETURN", parameters=[2])
            record = run(program, translate, arguments=[a, b])
            assert record.result == expected, (a, b, operands)
            assert expected or record.failure[0] == "arithmetic"


def set_of(*items):
    return Set({item: item for item in items})


ARRAYS = [[], [5], [5, 6, 7]]
INDEXES = [-1, 0, 2, 3, INT_MAX]
TEXTS = ["", "1", " 1ß ", "ßßß"]
FLOATS = [0.0, -0.0, -2.5, 0.49999999999999994, 2.5, 9.1e18, 1e300, math.inf, math.nan]
DICTS = [{}, {"1": 1, "": None}]
KEYS = [1, True, "a", (1, 2), [1], ok(1)]
MAPS = [make_map(), make_map(1, "x", (1, 2), None, [1], "y")]
RANGE = shape("std.range.Range", None, ("start", "end", "stride", "inclusive"))
RANGES = [
    Struct(RANGE, list(fields))
    for fields in itertools.product([INT_MIN, 3], [INT_MIN, 7], [1, 2, -1], [False, True])
]
OPERANDS = {
    "DIVIDE_FLOAT": (FLOATS, FLOATS),
    "REMAINDER_FLOAT": (FLOATS, FLOATS),
    "UNWRAP": ([None, 0],),
    "UNWRAP_OK": ([ok(1), err("no")],),
    "GET_ITEM": (ARRAYS + TEXTS, INDEXES),
    "SET_ITEM": (ARRAYS, INDEXES, [9]),
    "GET_ENTRY": (MAPS, KEYS),
    "SET_ENTRY": (MAPS, KEYS, [9]),
    "SLICE": ([[5, 6, 7], "abc"], [None, *INDEXES], [None, *INDEXES]),
    "arrays.at": (ARRAYS, INDEXES),
    "arrays.take": (ARRAYS, INDEXES),
    "arrays.drop": (ARRAYS, INDEXES),
    "arrays.concat": (ARRAYS, ARRAYS),
    "arrays.push": (ARRAYS, [9]),
    "arrays.swap": (ARRAYS, INDEXES, INDEXES),
    "arrays.removeAt": (ARRAYS, INDEXES),
    "arrays.insertAt": (ARRAYS, INDEXES, [9]),
    "arrays.fill": (INDEXES, [9]),
    "arrays": (ARRAYS,),
    "dict.len": (DICTS,),
    "dict.values": (DICTS,),
    "dict.entries": (DICTS,),
    "dict.getOr": (DICTS, TEXTS, [9]),
    "dict": (DICTS, TEXTS),
    "map.len": (MAPS,),
    "map.getOr": (MAPS, KEYS, [9]),
    "map": (MAPS, KEYS),
    "range.step": (RANGES, [INT_MIN, -1, 0, 3]),
    "range": (RANGES,),
    "string.last": (TEXTS, INDEXES),
    "set.add": ([set_of(), set_of(1, 2, 3)], KEYS),
    "set.remove": ([set_of(), set_of(1, 2, 3)], KEYS),
    "string.fromCode": ([-1, 65, 0xD800, 0x1F600, INT_MAX],),
    "string.count": (TEXTS, TEXTS),
    "string.repeat": (TEXTS, INDEXES),
    "string.padRight": (TEXTS, INDEXES, TEXTS),
    "string.code": (TEXTS, INDEXES),
    "string.contains": (TEXTS, TEXTS),
    "string.startsWith": (TEXTS, TEXTS),
    "string.endsWith": (TEXTS, TEXTS),
    "string.split": (TEXTS, TEXTS),
    "string.indexOf": (TEXTS, TEXTS, INDEXES),
    "string.replace": (TEXTS, TEXTS, TEXTS),
    "string.padLeft": (TEXTS, INDEXES, TEXTS),
    "string.parseInt": (["", "007", "-1", "²", "9" * 18, "9" * 19], [1, 8, 10]),
    "string": (TEXTS,),
    "math.min": (FLOATS, FLOATS),
    "math.max": (FLOATS, FLOATS),
    "math.pow": (FLOATS, FLOATS),
    "math.clamp": (FLOATS, FLOATS, FLOATS),
    "math.gcd": (EDGES, EDGES),
    "math.intPow": (EDGES, EDGES),
    "math": (FLOATS,),
}


def outcome(program, arguments, translate, tracking, queueing):
    arguments = copy.deepcopy(arguments, {id(kept): kept for kept in (ok().shape, RANGE)})
    limits = Limits(array_items=3, text_length=4)
    machine, frames = start(program, translate, limits, arguments)
    machine.touched, machine.queueing = {} if tracking else None, queueing
    stop = machine.run(frames, math.inf)
    ending = stop.failure.message if frames else show([stop.value], None)
    notes = [type(key) is tuple and key[1] for key in machine.touched or ()]
    return ending, show(list(arguments), None), notes if not frames else None


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_shortcut_does_what_it_stands_for(name):
    choices = OPERANDS.get(name) or OPERANDS[name.partition(".")[0]]
    loads = "".join(f"LOAD {slot};" for slot in range(len(choices)))
    instruction = name if name in BY_NAME else f"CALL_NATIVE '{name}' {len(choices)}"
    gives_nothing = name in BY_NAME and not BY_NAME[name].pushes
    listing = f"{loads}{instruction};{'CONST None;' * gives_nothing}RETURN"
    program = assemble(listing, parameters=[len(choices)])
    for arguments in itertools.product(*choices):
        for mode in itertools.product([False, True], repeat=2):
            expected = outcome(program, arguments, False, *mode)
            assert outcome(program, arguments, True, *mode) == expected, (arguments, mode)


@pytest.mark.parametrize(
    ("head", "state", "numbers"),
    [
        ("NEXT_BELOW", [2, 5], [2, 3, 4]),
        ("NEXT_BELOW", [5, 2], []),
        ("NEXT_THROUGH", [INT_MAX - 1, INT_MAX], [INT_MAX - 1, INT_MAX]),
        ("NEXT_STRIDE", [30, 0, -3], list(range(30, -1, -3))),
        ("NEXT_STRIDE", [INT_MIN, INT_MAX, INT_MAX], [INT_MIN, -1, INT_MAX - 1]),
        ("NEXT_ITEM", [list(range(30)), 4], list(range(4, 30))),
        ("NEXT_ITEM", ["añ😀" * 9, 0], list("añ😀" * 9)),
    ],
)
@pytest.mark.parametrize("translate", [False, True])
def test_a_loop_keeps_its_place_through_pauses(head, state, numbers, translate):
    program = assemble(
        f"""ARRAY 0; STORE 4
        head:; {head} 0 out; STORE 5; LOAD 4; LOAD 5; CALL_NATIVE 'arrays.push' 2; POP; LOOP head
        out:; LOAD 4; RETURN""",
        parameters=[len(state)],
    )
    assert run(program, translate, arguments=state, until_s=0).result == show(numbers, None)
