"""A compiled program: its functions, and what the engine must know of its steps and flows."""

from msgspec import Struct

from qoqivm.vm.types import Declaration, Field, Impl, Type
from qoqivm.vm.values import Value


class Variable(Struct, frozen=True, array_like=True):
    """A slot, and the instructions over which it is in scope. Out of scope, it is not kept."""

    name: str  # in parentheses if the compiler made it up: "(index)"
    slot: int
    start: int
    end: int
    type: Type


class Handler(Struct, frozen=True, array_like=True):
    """Where a failure between `start` and `end` goes. Inner handlers are listed first."""

    start: int
    end: int
    target: int
    depth: int  # the operand stack is cut to this, and then the Failure is pushed
    catches: bool  # False for the cleanup of a `defer`, which passes the failure on


class Function(Struct, eq=False, array_like=True):
    index: int  # in Program.functions
    name: str  # qualified: "charge", "Order.run", "std.arrays.Array.map"
    file: str  # a key of Program.sources, or "std/arrays.qi"
    line: int
    parameters: tuple[Field, ...]  # `self` first, in a method
    result: Type
    slots: int
    code: list[tuple[int, ...]]  # (opcode, operands...); a position is an index into this
    places: list[tuple[int, int]]  # the line and column of each instruction, from 1
    variables: list[Variable]
    handlers: list[Handler]
    outline: bytes = b""  # see `outline`; read only when an instance changes versions


class Step(Struct, eq=False, array_like=True):
    name: str
    file: str
    line: int
    parameters: tuple[Field, ...]
    result: Type  # as declared, Settled included
    body: int | None  # its function, or None if a queue carries it out
    within: int | None  # a function of no parameters that gives its Duration
    queue: str | None
    undo: str | None  # a step's name
    settled: bool
    reads_attempt: bool  # its body can reach flow.attempt()
    notes_undo: bool  # it has an `undo` clause, or its body can reach flow.undo


class Flow(Struct, eq=False, array_like=True):
    name: str  # of its struct, in Program.types
    run: int
    result: Type
    listens: bool  # `run` can reach flow.cancelled()
    migrations: dict[str, int] = {}  # by stage: its `migrate fn`


class Program(Struct, eq=False, array_like=True):
    entry: str  # the file that was compiled
    sources: dict[str, str]  # the users' files, by their path from the entry file's folder
    functions: list[Function]
    constants: list[Value]
    types: dict[str, Declaration]  # every declared type that the rest of the program names
    methods: dict[str, dict[str, int]]  # by type, then by name: the functions behind traits
    exports: dict[str, int]  # the entry file's functions, `main` and `test...` among them
    steps: dict[str, Step]
    flows: dict[str, Flow]
    implementers: dict[str, tuple[str, ...]] = {}  # by trait: the types that have it
    generic_impls: dict[str, dict[str, Impl]] = {}  # by trait, then by type
