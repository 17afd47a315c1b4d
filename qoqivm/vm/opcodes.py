"""Every instruction, declared once: its number, operands, stack effect and meaning.

An instruction is the tuple (number, operands...). Numbers are stored, so they never change.
The interpreter and the translator are both made from the Python in this table, in which {x} and
{y} are the operands, {a}, {b} and {c} the values taken (deepest first), and {items} a counted run
of them. It may name whatever `runtime` declares, and `m`, the machine.

The verifier holds code to these shapes, which are what lets it be translated:

- Only LOOP jumps backward. A loop is the run from its target, the head, to the last LOOP with
  that target. Loops nest, and are entered only through the head. The test stands at the top:
  `head: test; JUMP_UNLESS out; body; LOOP head; out:`. `continue` is a LOOP, `break` a JUMP.
- A NEXT_ instruction is the head of its loop, and leaves it. Its state is in adjacent slots, which
  are stored before the loop, and which no other instruction inside the loop names.
- Forward jumps are otherwise free. All ways to one place bring the same stack depth.
- Code never runs off its end. Instructions that nothing reaches are allowed.
"""

from enum import Enum, auto

from msgspec import Struct

from qoqivm.vm.program import Program


class Operand(Enum):
    """What an operand's number stands for."""

    CONSTANT = auto()  # in Program.constants: null, a Bool, Int, Float or String, or a Type
    NAME = auto()  # in Program.constants: the String that names a native, method, step or stage
    SHAPE = auto()  # in Program.constants: a Shape
    TYPE = auto()  # in Program.constants: a Type
    FUNCTION = auto()  # in Program.functions
    SLOT = auto()
    TARGET = auto()  # a position in this function's code
    INDEX = auto()  # of a field, or of a tuple's part
    COUNT = auto()  # of values taken from the stack


class Opcode(Struct, frozen=True, eq=False):
    number: int
    name: str
    operands: tuple[Operand, ...]
    pops: int  # besides the counted run, which lies above them
    pushes: int  # on going to the next instruction; a jump pushes nothing
    counted: bool  # takes a run of values, as long as its COUNT, SHAPE or FUNCTION says
    effect: str
    meaning: str
    python: str  # an expression if it pushes, else a statement; empty if it moves control or stack
    pure: bool  # changes nothing and cannot fail
    touch: str  # the statement that notes what it changed, for a machine that keeps track
    ends: bool  # never goes to the next instruction

    def taken(self, instruction: tuple[int, ...], program: Program) -> int:
        """How many values this instruction takes from the stack."""
        if not self.counted:
            return self.pops
        kind, operand = self.operands[-1], instruction[-1]
        if kind is Operand.SHAPE:
            return len(program.constants[operand].fields)
        if kind is Operand.FUNCTION:
            return len(program.functions[operand].parameters)
        return self.pops + operand


OPCODES: dict[int, Opcode] = {}


def touching(holder: str, key: str | None = None) -> str:
    """The Python that notes a change to `holder`, or to just one of its items."""
    return f"m.touched[id({holder}){f', {key}' if key else ''}] = {holder}"


def _op(
    number: int,
    signature: str,
    effect: str,
    meaning: str,
    python: str = "",
    *,
    pure: bool = False,
    mutates: tuple[str, ...] = (),
    ends: bool = False,
) -> Opcode:
    """Declare an opcode. In `effect`, `before -- after`, a name ending in `...` is a run.

    `mutates` is the object that it changes and, if it changes one item of many, that item's key.
    """
    name, *kinds = signature.split()
    before, after = (side.split() for side in effect.split("--"))
    counted = "..." in effect
    operands = tuple(Operand[kind.upper()] for kind in kinds)
    pops, pushes = len(before) - counted, len(after)
    touch = touching(*mutates) if mutates else ""
    OPCODES[number] = Opcode(
        number, name, operands, pops, pushes, counted, effect, meaning, python, pure, touch, ends
    )
    return OPCODES[number]


def _pure(number: int, signature: str, effect: str, meaning: str, python: str) -> Opcode:
    return _op(number, signature, effect, meaning, python, pure=True)


# fmt: off
# The stack and variables
CONST = _pure(0, "CONST constant", "-- value", "push a constant", "{x}")
LOAD = _pure(1, "LOAD slot", "-- value", "push a variable", "{x}")
STORE = _op(2, "STORE slot", "value --", "set a variable", "{x} = {a}")
POP = _op(3, "POP", "a --", "drop the top value")
DUP = _op(4, "DUP", "a -- a a", "repeat the top value")
DUP2 = _op(5, "DUP2", "a b -- a b a b", "repeat the top two values")
SWAP = _op(6, "SWAP", "a b -- b a", "exchange the top two values")
CELL = _op(7, "CELL", "value -- cell", "box a variable that closures share", "Cell({a})")
LOAD_CELL = _pure(8, "LOAD_CELL slot", "-- value", "push a shared variable", "{x}.value")
STORE_CELL = _op(9, "STORE_CELL slot", "value --", "set a shared variable",
                 "{x}.value = {a}", mutates=("{x}",))

# Control
JUMP = _op(10, "JUMP target", "--", "go forward", ends=True)
JUMP_IF = _op(11, "JUMP_IF target", "bool --", "go forward if true")
JUMP_UNLESS = _op(12, "JUMP_UNLESS target", "bool --", "go forward if false")
LOOP = _op(13, "LOOP target", "--", "go back to the head of a loop", ends=True)
# State: (array or string, index of the next item).
NEXT_ITEM = _op(14, "NEXT_ITEM slot target", "-- item", "take the next item, or leave the loop")
NEXT_PAIR = _op(15, "NEXT_PAIR slot target", "-- index item",
                "take the next index and item, or leave the loop")
# State: (next, end), and for NEXT_STRIDE (next, end, stride), where the stride is not zero.
NEXT_BELOW = _op(16, "NEXT_BELOW slot target", "-- int", "count up to an end that is left out")
NEXT_THROUGH = _op(17, "NEXT_THROUGH slot target", "-- int", "count up to an end that is included")
NEXT_STRIDE = _op(18, "NEXT_STRIDE slot target", "-- int",
                  "count up or down by a stride, to an end that is included")
RETURN = _op(19, "RETURN", "value --", "give a value to the caller", ends=True)
RETHROW = _op(20, "RETHROW", "failure --", "pass a failure on, after its cleanup",
              "rethrow({a})", ends=True)
UNREACHABLE = _op(21, "UNREACHABLE", "--", "mark a place that the checker proved is never reached",
                  "unreachable()", ends=True)

# Calls and suspensions. A method's receiver is its first argument, and is counted.
CALL = _op(22, "CALL function", "arguments... -- result", "call a function")
CALL_VALUE = _op(23, "CALL_VALUE count", "closure arguments... -- result", "call a function value")
CALL_METHOD = _op(24, "CALL_METHOD name count", "arguments... -- result",
                  "call a trait method, chosen by the receiver's type")
CALL_NATIVE = _op(25, "CALL_NATIVE name count", "arguments... -- result", "call into the library")
STEP = _op(26, "STEP name count", "arguments... -- result", "suspend until a step has answered")
WAIT = _op(27, "WAIT count", "waitables... -- pair",
           "suspend until the first of them happens, giving (index, value)")
STAGE = _op(28, "STAGE name", "--", "pass a point where an instance may change versions")

# Int
ADD_INT = _op(30, "ADD_INT", "a b -- int", "add, failing on overflow", "add({a}, {b})")
SUBTRACT_INT = _op(31, "SUBTRACT_INT", "a b -- int", "subtract, failing on overflow",
                   "subtract({a}, {b})")
MULTIPLY_INT = _op(32, "MULTIPLY_INT", "a b -- int", "multiply, failing on overflow",
                   "multiply({a}, {b})")
DIVIDE_INT = _op(33, "DIVIDE_INT", "a b -- int", "divide toward zero", "divide({a}, {b})")
REMAINDER_INT = _op(34, "REMAINDER_INT", "a b -- int", "remainder, with the dividend's sign",
                    "remainder({a}, {b})")
NEGATE_INT = _op(35, "NEGATE_INT", "a -- int", "negate, failing on overflow", "subtract(0, {a})")
BIT_AND = _pure(36, "BIT_AND", "a b -- int", "bitwise and", "{a} & {b}")
BIT_OR = _pure(37, "BIT_OR", "a b -- int", "bitwise or", "{a} | {b}")
BIT_XOR = _pure(38, "BIT_XOR", "a b -- int", "bitwise exclusive or", "{a} ^ {b}")
BIT_NOT = _pure(39, "BIT_NOT", "a -- int", "flip every bit", "~{a}")
SHIFT_LEFT = _op(40, "SHIFT_LEFT", "a b -- int", "shift left, failing on overflow",
                 "shift_left({a}, {b})")
SHIFT_RIGHT = _op(41, "SHIFT_RIGHT", "a b -- int", "shift right, keeping the sign",
                  "shift_right({a}, {b})")

# Float
TO_FLOAT = _pure(42, "TO_FLOAT", "int -- float", "convert an Int", "{a} + 0.0")
ADD_FLOAT = _pure(43, "ADD_FLOAT", "a b -- float", "add", "{a} + {b}")
SUBTRACT_FLOAT = _pure(44, "SUBTRACT_FLOAT", "a b -- float", "subtract", "{a} - {b}")
MULTIPLY_FLOAT = _pure(45, "MULTIPLY_FLOAT", "a b -- float", "multiply", "{a} * {b}")
DIVIDE_FLOAT = _op(46, "DIVIDE_FLOAT", "a b -- float", "divide, failing for zero",
                   "{a} / divisor({b})")
REMAINDER_FLOAT = _op(47, "REMAINDER_FLOAT", "a b -- float", "remainder, with the dividend's sign",
                      "float_remainder({a}, {b})")
NEGATE_FLOAT = _pure(48, "NEGATE_FLOAT", "a -- float", "negate", "-{a}")

# Tests. The first six take two Ints, Floats or Strings; SAME and DIFFERENT also Bools and nulls.
SAME = _pure(50, "SAME", "a b -- bool", "test two plain values for equality", "{a} == {b}")
DIFFERENT = _pure(51, "DIFFERENT", "a b -- bool", "test two plain values for inequality",
                  "{a} != {b}")
LESS = _pure(52, "LESS", "a b -- bool", "test a < b", "{a} < {b}")
LESS_OR_SAME = _pure(53, "LESS_OR_SAME", "a b -- bool", "test a <= b", "{a} <= {b}")
GREATER = _pure(54, "GREATER", "a b -- bool", "test a > b", "{a} > {b}")
GREATER_OR_SAME = _pure(55, "GREATER_OR_SAME", "a b -- bool", "test a >= b", "{a} >= {b}")
EQUAL = _op(56, "EQUAL", "a b -- bool", "compare by content, using `equals` methods",
            "equal({a}, {b}, m)")
NOT = _pure(57, "NOT", "bool -- bool", "negate a test", "not {a}")
IS_NULL = _pure(58, "IS_NULL", "value -- bool", "test for null", "{a} is None")
IS_VARIANT = _pure(59, "IS_VARIANT shape", "variant -- bool", "test which variant an enum value is",
                   "{a}.shape is {x}")
IS_TYPE = _op(60, "IS_TYPE type", "value -- bool", "test a value's type",
              "conforms({a}, {x}, m.image.program)")
CAST = _op(61, "CAST type", "value -- value", "fail unless the value has the type",
           "cast({a}, {x}, m.image.program)")
UNWRAP = _op(62, "UNWRAP", "optional -- value", "fail on null", "unwrap({a})")
UNWRAP_OK = _op(63, "UNWRAP_OK", "result -- value", "open an Ok, failing on an Err",
                "unwrap_ok({a}, m)")

# Making values
ARRAY = _op(70, "ARRAY count", "items... -- array", "make an array", "[{items}]")
TUPLE = _op(71, "TUPLE count", "parts... -- tuple", "make a tuple", "({items})")
DICT = _op(72, "DICT count", "entries... -- dict", "make a Dict from key, value, key, value...",
           "make_dict({items})")
MAP = _op(73, "MAP count", "entries... -- map", "make a Map from key, value, key, value...",
          "make_map({items})")
STRUCT = _op(74, "STRUCT shape", "fields... -- struct", "make a struct", "Struct({x}, [{items}])")
VARIANT = _op(75, "VARIANT shape", "fields... -- variant", "make an enum value",
              "Variant({x}, ({items}))")
CLOSURE = _op(76, "CLOSURE function count", "captured... -- closure", "make a function value",
              "Closure({x}, ({items}))")

# Reading and changing them
GET_FIELD = _pure(80, "GET_FIELD index", "owner -- value", "read a field of a struct or variant",
                  "{a}.fields[{x}]")
SET_FIELD = _op(81, "SET_FIELD index", "struct value --", "set a struct's field",
                "{a}.fields[{x}] = {b}", mutates=("{a}",))
GET_PART = _pure(82, "GET_PART index", "tuple -- value", "read a part of a tuple", "{a}[{x}]")
GET_ITEM = _op(83, "GET_ITEM", "sequence index -- item", "read an array's item or a character",
               "{a}[in_bounds({a}, {b})]")
SET_ITEM = _op(84, "SET_ITEM", "array index item --", "set an array's item",
               "{a}[in_bounds({a}, {b})] = {c}", mutates=("{a}", "{b}"))
GET_KEY = _pure(85, "GET_KEY", "dict key -- optional", "look a key up in a Dict", "{a}.get({b})")
SET_KEY = _op(86, "SET_KEY", "dict key value --", "set a key of a Dict",
              "{a}[{b}] = {c}", mutates=("{a}", "{b}"))
GET_ENTRY = _op(87, "GET_ENTRY", "map key -- optional", "look a key up in a Map",
                "get_entry({a}, {b})")
SET_ENTRY = _op(88, "SET_ENTRY", "map key value --", "set a key of a Map",
                "set_entry({a}, {b}, {c})", mutates=("{a}", "freeze({b})"))
SLICE = _op(89, "SLICE", "sequence start end -- copy",
            "copy part of an array or string, clamping; a null end is open", "cut({a}, {b}, {c})")
SLICE_THROUGH = _op(90, "SLICE_THROUGH", "sequence start last -- copy",
                    "the same, with the end included", "cut({a}, {b}, {c} + 1)")
KEYS = _op(91, "KEYS", "collection -- array", "list the keys of a Dict or Map, or a Set's items",
           "keys({a})")

# Text
CONCAT = _op(100, "CONCAT", "a b -- string", "join two strings", "join(m, {a}, {b})")
INTERPOLATE = _op(101, "INTERPOLATE count", "strings... -- string", "join several strings",
                  "join(m, {items})")
SHOW = _op(102, "SHOW", "value -- string", "write any value as text, using `show` methods",
           "show({a}, m)")
SHOW_INT = _pure(103, "SHOW_INT", "int -- string", "write an Int as text", "str({a})")
# fmt: on

# How many slots of state each loop head has.
LOOP_STATE = {NEXT_ITEM: 2, NEXT_PAIR: 2, NEXT_BELOW: 2, NEXT_THROUGH: 2, NEXT_STRIDE: 3}
