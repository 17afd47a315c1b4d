"""The stored form of a program, the verifier, and the definition in spec/."""

import re
from pathlib import Path

import pytest

from qoqivm.vm.bytecode import BytecodeError, dump, load
from qoqivm.vm.opcodes import OPCODES
from qoqivm.vm.verify import verify
from tests.vm.assembly import assemble
from tests.vm.running import compiled, run

SPEC = Path(__file__).parents[2] / "spec" / "bytecode.md"
# Stored programs hold these numbers. Add to them, and never change one.
PINNED = {
    0: "CONST LOAD STORE POP DUP DUP2 SWAP CELL LOAD_CELL STORE_CELL JUMP JUMP_IF JUMP_UNLESS LOOP"
    " NEXT_ITEM NEXT_PAIR NEXT_BELOW NEXT_THROUGH NEXT_STRIDE RETURN RETHROW UNREACHABLE CALL"
    " CALL_VALUE CALL_METHOD CALL_NATIVE STEP WAIT STAGE",
    30: "ADD_INT SUBTRACT_INT MULTIPLY_INT DIVIDE_INT REMAINDER_INT NEGATE_INT BIT_AND BIT_OR"
    " BIT_XOR BIT_NOT SHIFT_LEFT SHIFT_RIGHT TO_FLOAT ADD_FLOAT SUBTRACT_FLOAT MULTIPLY_FLOAT"
    " DIVIDE_FLOAT REMAINDER_FLOAT NEGATE_FLOAT",
    50: "SAME DIFFERENT LESS LESS_OR_SAME GREATER GREATER_OR_SAME EQUAL NOT IS_NULL IS_VARIANT"
    " IS_TYPE CAST UNWRAP UNWRAP_OK",
    70: "ARRAY TUPLE DICT MAP STRUCT VARIANT CLOSURE",
    80: "GET_FIELD SET_FIELD GET_PART GET_ITEM SET_ITEM GET_KEY SET_KEY GET_ENTRY SET_ENTRY SLICE"
    " SLICE_THROUGH KEYS",
    100: "CONCAT INTERPOLATE SHOW SHOW_INT",
}
SOURCE = """
enum Size { Small, Large(Float) }
step fn keep(size: Size) -> Size { return size; }
fn main() {
    let anything: Any = [-0.0, 1.0];
    println(keep(Large(2.5)), anything is [Float], anything, 1, true, "é\\0");
}
"""


def test_opcode_numbers_never_change():
    pinned = {n: name for at, names in PINNED.items() for n, name in enumerate(names.split(), at)}
    assert {number: opcode.name for number, opcode in OPCODES.items()} == pinned


def test_the_spec_lists_every_opcode():
    rows = re.findall(r"^\| (\d+) \| `(.+?)` \| `(.+?)` \| (.+) \|$", SPEC.read_text("utf-8"), re.M)
    assert rows == [
        (
            str(opcode.number),
            " ".join([opcode.name, *(kind.name.lower() for kind in opcode.operands)]),
            opcode.effect,
            opcode.meaning,
        )
        for opcode in OPCODES.values()
    ]


def test_a_program_survives_being_stored():
    data = dump(compiled(SOURCE))
    assert run(load(data)).output == "Large(2.5) true [-0, 1] 1 true é\0\n"
    assert dump(load(data)) == data == dump(compiled(SOURCE))


def test_damage_anywhere_is_refused():
    data = dump(assemble("CONST 1; RETURN"))
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :]):
            with pytest.raises(BytecodeError):
                load(damaged)


def test_a_later_format_is_refused_by_its_number():
    data = dump(assemble("CONST 1; RETURN"))
    with pytest.raises(BytecodeError, match="format 2; this release reads format 1"):
        load(data[:5] + b"\2" + data[6:])


@pytest.mark.parametrize(
    ("listing", "complaint"),
    [
        ("RETURN", "more than the stack holds"),
        ("CONST 1", "runs off its end"),
        ("LOAD 8; RETURN", "8 is no slot"),
        ("CALL 1; RETURN", "1 is no function"),
        ("STRUCT 0; RETURN", "0 is no shape"),
        ("STEP 'charge' 0; RETURN", "no such step"),
        (f"CONST {2**63}; RETURN", "does not fit"),
        ("a:; JUMP a", "0 is no target"),
        ("LOOP a; a:; UNREACHABLE", "1 is no target"),
        ("CONST True; JUMP_IF a; CONST 1; a:; CONST 1; RETURN", "two stack depths"),
        ("JUMP b; a:; STAGE 's'; b:; LOOP a", "middle of a loop"),
        ("a:; STAGE 's'; b:; LOOP a; LOOP b", "two loops overlap"),
        ("a:; NEXT_BELOW 0 b; STORE 1; LOOP a; b:; UNREACHABLE", "state of a loop"),
        ("a:; NEXT_BELOW 0 b; POP; b:; LOOP a", "does not leave"),
        ("CLOSURE 0 0; CLOSURE 0 1; RETURN", "wrong number of variables"),
    ],
)
def test_the_verifier_says_what_is_wrong(listing, complaint):
    with pytest.raises(BytecodeError, match=complaint):
        verify(assemble(listing))
