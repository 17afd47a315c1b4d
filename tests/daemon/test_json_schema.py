"""A type's JSON Schema takes what the engine takes."""

import jsonschema_rs
import pytest

import qoqivm
from qoqivm.vm.json_schema import json_schema
from qoqivm.vm.types import Type

PROGRAM = qoqivm.compile("""
enum Shape { Dot, Circle(Float), Rect(Int, Int), Named { name: String, size: Int? } }
struct Tree<T> { value: T; children: [Tree<T>] = []; }
struct All {
    shape: Shape? = null; tree: Tree<(Int, Bool)>? = null; outcome: Result<Void, String> = Ok();
    names: Dict<Set<String>> = {}; pairs: Map<Int, Duration>? = null; any: json.Json? = null;
}
fn take(all: All) {}
""")


@pytest.mark.parametrize(
    ("fits", "fields"),
    [
        *(
            (True, {"shape": it})
            for it in ["Dot", {"Circle": "NaN"}, {"Rect": [1, 2]}, {"Named": {"name": ""}}]
        ),
        *(
            (False, {"shape": it})
            for it in ["Circle", {"Rect": [1]}, {"Rect": [1, 2, 3]}, {"Named": {}}]
        ),
        (True, {"tree": {"value": [1, True], "children": [{"value": [2, False]}]}}),
        (False, {"tree": {"value": [1, True], "children": [{"value": [2**63, False]}]}}),
        (True, {"outcome": {"Ok": None}, "names": {"a": ["b"]}, "pairs": [[1, "2s"]], "any": [{}]}),
        (False, {"outcome": {"Err": 1}}),
        (False, {"pairs": {"1": "2s"}}),
        (False, {"stranger": 1}),
    ],
)
def test_the_schema_and_the_reader_agree(fits, fields):
    schema = json_schema(Type("All"), PROGRAM.bytecode)
    assert jsonschema_rs.validator_for(schema).is_valid(fields) is fits
    try:
        PROGRAM.call("take", fields)
    except qoqivm.errors.Invalid:
        assert not fits
    else:
        assert fits
