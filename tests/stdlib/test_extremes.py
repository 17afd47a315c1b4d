"""Every public function that takes plain values, called with the most awkward of them.

Each must give a value of its declared type, or fail in a way that a program can understand.
"""

import math
import random
import re
from itertools import product

import pytest

from qoqivm.compiler.syntax import nodes
from qoqivm.vm.conformance import conforms
from qoqivm.vm.failure import Failure
from qoqivm.vm.limits import Limits
from qoqivm.vm.snapshot import clone
from qoqivm.vm.values import DATE, DURATION, INT_MAX, INT_MIN, Struct, shape
from tests.stdlib.running import call, machine_for
from tests.stdlib.test_declarations import MODULES

INTS = [0, 1, -1, 2, 12, 31, 9999, 2**31, INT_MAX, INT_MIN]
FLOATS = [0.0, -0.0, 0.5, -1.5, 3.0, 5e-324, 2.0**63, -1e308, math.inf, -math.inf, math.nan]
TEXTS = [
    "",
    " ",
    "a",
    "é😀",
    "\0",
    "%",
    "%Y",
    "$9",
    "\\C",
    "(",
    "-0",
    "1e999",
    "[1]",
    "UTC",
    "9" * 900,
]
FIRST_MOMENT, LAST_MOMENT = -62_135_596_800_000, 253_402_300_799_999
DATES = [(FIRST_MOMENT, "UTC"), (FIRST_MOMENT, "Asia/Tokyo"), (LAST_MOMENT, "-11:00"), (0, "UTC")]
RANGE = shape("std.range.Range", None, ("start", "end", "stride", "inclusive"))
ENDS = [0, 3, INT_MAX, INT_MIN]
VALUES = {
    "Int": INTS,
    "Int?": [*INTS, None],
    "Float": FLOATS,
    "String": TEXTS,
    "[Int]": [[], [1], [INT_MAX, INT_MAX, INT_MIN]],
    "[Float]": [[], FLOATS],
    "Any": [*INTS, *FLOATS, *TEXTS, None, [[]]],
    "time.Duration": [Struct(DURATION, [ms]) for ms in INTS],
    "time.Date": [Struct(DATE, list(date)) for date in DATES],
    "Range": [Struct(RANGE, list(r)) for r in product(ENDS, ENDS, [1, -2, INT_MIN], [True, False])],
    "regex.Regex": [
        Struct(shape("std.regex.Regex", None, ("pattern",)), [pattern])
        for pattern in ["", "\\C", "(a)|(.)", "\\b*"]
    ],
}
NEED_MORE_THAN_VALUES = ("task.after", "task.until", "json.decode")
SPELLINGS = {"T": "Int", "N": "Float", "Duration": "time.Duration", "Date": "time.Date"}
SPELLINGS |= {"Regex": "regex.Regex"}


def spelled(type_node):
    return re.sub(r"\w+", lambda word: SPELLINGS.get(word[0], word[0]), type_node.span.text)


def calls_of(module):
    """Each function as its parameters' types, and a call of it on the variables p0, p1, ..."""
    for declaration in MODULES[module].declarations:
        is_impl = isinstance(declaration, nodes.Impl)
        for function in declaration.methods if is_impl else [declaration]:
            if not isinstance(function, nodes.Function) or not function.public:
                continue
            types = [spelled(declaration.target)] if is_impl else []
            types += [spelled(parameter.type) for parameter in function.parameters]
            if set(types) <= VALUES.keys() and function.native not in NEED_MORE_THAN_VALUES:
                names = [f"p{index}" for index in range(len(types))]
                subject = names.pop(0) if is_impl else module
                yield types, f"{subject}.{function.name.text}({', '.join(names)})"


@pytest.mark.parametrize(
    "module",
    [
        "math",
        "string",
        "arrays",
        "range",
        "time",
        "random",
        "json",
        "regex",
        "format",
        "encoding",
        "hash",
    ],
)
def test_awkward_arguments_give_a_sound_value_or_a_plain_failure(module):
    calls = list(calls_of(module))
    source = "\n".join(
        f"fn f{number}({', '.join(f'p{i}: {name}' for i, name in enumerate(types))}) -> Any"
        f" {{ let given = {text}; return given; }}"
        for number, (types, text) in enumerate(calls)
    )
    machine = machine_for(source, Limits(text_length=100_000, array_items=100_000))
    program, choose = machine.image.program, random.Random(7).choice
    faults = {}
    assert len(calls) >= 3
    for number, (types, text) in enumerate(calls):
        variables = program.functions[program.exports[f"f{number}"]].variables
        result_type = next(variable.type for variable in variables if variable.name == "given")
        for _ in range(min(400, 8 * math.prod(len(VALUES[name]) for name in types))):
            arguments = [choose(VALUES[name]) for name in types]
            try:
                given = call(machine, f"f{number}", *clone(arguments))
            except Failure as failure:
                if failure.kind not in ("argument", "arithmetic", "bounds", "size"):
                    faults[text] = (arguments, failure.message)
            else:
                too_wide = type(given) is int and not INT_MIN <= given <= INT_MAX
                if too_wide or not conforms(given, result_type, program):
                    faults[text] = (arguments, given)
    assert faults == {}
