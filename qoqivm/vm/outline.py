"""A function's outline: its structure, stored beside its bytecode for moves between versions.

An outline says what a function does without saying how it is spelled: variables are numbers,
and comments, layout and sugar are gone. Each place where a frame can stand has its position in
the code. Execution never reads it. Kinds are stored, so their numbers never change.
"""

from enum import IntEnum

from msgspec import Struct, msgpack

from qoqivm.vm.types import Type

FORMAT = 1

Label = str | int | float | bool | None


class Kind(IntEnum):
    """What a node is, with its label and [its children], which are in the order they run."""

    CONSTANT = 0  # the value
    READ = 1  # a local's number
    FIELD = 2  # name [owner]
    OPERATOR = 3  # which one [operands]: computes or builds a value, and does nothing else
    DEFAULT = 4  # the function that gives a field which a literal leaves out
    FUNCTION = 5  # the name of a function used as a value
    CLOSURE = 6  # its function's name [a READ of each variable that it captures]
    CALL = 7  # function [arguments]
    NATIVE = 8  # native [arguments]
    METHOD = 9  # a trait method's name [arguments]
    APPLY = 10  # [function value, arguments]
    STEP = 11  # step [arguments]
    WAIT = 12  # [waitables]
    STAGE = 13  # name
    BLOCK = 14  # [statements]
    LET = 15  # [value, pattern]
    ASSIGN = 16  # a local's number [value]
    SET = 17  # field [owner, value], or null [collection, key, value]
    CHOICE = 18  # [subject, arms]: a `match`, a `wait match`, or an `if`, whose subject is null
    ARM = 19  # in a `wait match`, the waitable's position [pattern, condition, body]
    LOGIC = 20  # &&, || or ?? [operands]
    IS = 21  # [subject, pattern]
    TRY = 22  # [operand]
    WHILE = 23  # [condition, body]
    FOR = 24  # [items, pattern, body]
    DEFER = 25  # [body]
    RETURN = 26  # [value]
    BREAK = 27
    CONTINUE = 28
    BIND = 29  # a local's number
    VARIANT = 30  # "Enum.Variant" [patterns]
    PATTERN = 31  # any other pattern: which [patterns or constants]


class Node(Struct, array_like=True, omit_defaults=True, eq=False, gc=False):
    kind: Kind
    label: Label
    line: int
    children: list[Node] = []
    type: Type | None = None  # where the children's types do not settle it
    pc: int | None = None  # of its call, step, wait, stage or closure instruction


class Local(Struct, array_like=True, gc=False):
    name: str
    type: Type
    line: int
    boxed: bool  # its slot holds a Cell


class Outline(Struct, array_like=True):
    format: int
    locals: list[Local]  # the parameters, then the captured variables, then the rest
    captures: int
    ranges: list[int]  # for each of Function.variables, the local that it describes
    body: Node


def encode(outline: Outline) -> bytes:
    return msgpack.encode(outline)


def decode(data: bytes) -> Outline:
    return msgpack.decode(data, type=Outline)
