"""Refuse bytecode that the VM could misread.

What passes has operands in range, one stack depth at each place, and loops of the shape that
`opcodes` describes. The types of values are the checker's work, and are not proved again.
"""

from collections.abc import Iterator

from qoqivm.vm import opcodes as op
from qoqivm.vm.opcodes import OPCODES, Operand
from qoqivm.vm.program import Function, Program
from qoqivm.vm.types import Type
from qoqivm.vm.values import INT_MAX, INT_MIN, Shape

_CONSTANT_KINDS = {
    Operand.CONSTANT: (type(None), bool, int, float, str, Type),
    Operand.NAME: (str,),
    Operand.SHAPE: (Shape,),
    Operand.TYPE: (Type,),
}


class BytecodeError(Exception):
    """The bytes or the program are not ones that this release can run."""


def verify(program: Program) -> None:
    if any(type(c) is int and not INT_MIN <= c <= INT_MAX for c in program.constants):
        raise BytecodeError("a constant does not fit an Int")
    for index in _named_functions(program):
        if index is not None and not 0 <= index < len(program.functions):
            raise BytecodeError(f"the program names function {index}, which it does not hold")
    for index, function in enumerate(program.functions):
        _require(function.index == index, function, 0, "its index is not its position")
        _check_tables(function)
        for pc in range(len(function.code)):
            _check_operands(function, pc, program)
        _check_loops(function)
        stack_depths(function, program)
    captures(program)


def target(instruction: tuple[int, ...]) -> int | None:
    """Where the instruction may jump."""
    return instruction[-1] if OPCODES[instruction[0]].operands[-1:] == (Operand.TARGET,) else None


def loops(function: Function) -> dict[int, int]:
    """The position of each loop's head, and that of its last LOOP.

    A NEXT_ instruction whose body always leaves has no LOOP, and so is no loop.
    """
    return {ins[1]: pc for pc, ins in enumerate(function.code) if ins[0] == op.LOOP.number}


def captures(program: Program) -> dict[int, int]:
    """How many variables each function that is made a closure captures."""
    counts: dict[int, int] = {}
    for function in program.functions:
        for pc, instruction in enumerate(function.code):
            if instruction[0] == op.CLOSURE.number:
                _, index, count = instruction
                made = program.functions[index]
                fits = len(made.parameters) + count <= made.slots
                agrees = counts.setdefault(index, count) == count
                _require(fits and agrees, function, pc, "it captures the wrong number of variables")
    return counts


def stack_depths(function: Function, program: Program) -> dict[int, int]:
    """The depth of the operand stack before each instruction that can be reached."""
    depths: dict[int, int] = {}
    pending = [(handler.target, handler.depth + 1) for handler in function.handlers] + [(0, 0)]
    while pending:
        pc, depth = pending.pop()
        if pc in depths:
            _require(depths[pc] == depth, function, pc, "it is reached with two stack depths")
            continue
        _require(pc < len(function.code), function, pc, "the code runs off its end")
        depths[pc] = depth
        instruction = function.code[pc]
        opcode = OPCODES[instruction[0]]
        depth -= opcode.taken(instruction, program)
        _require(depth >= 0, function, pc, "it takes more than the stack holds")
        if (jump := target(instruction)) is not None:
            pending.append((jump, depth))
        if not opcode.ends:
            pending.append((pc + 1, depth + opcode.pushes))
    return depths


def _require(holds: bool, function: Function, pc: int, otherwise: str) -> None:
    if not holds:
        raise BytecodeError(f"bad bytecode in '{function.name}' at {pc}: {otherwise}")


def _named_functions(program: Program) -> Iterator[int | None]:
    yield from program.exports.values()
    for methods in program.methods.values():
        yield from methods.values()
    for flow in program.flows.values():
        yield from (flow.run, *flow.migrations.values())
    for step in program.steps.values():
        yield from (step.body, step.within)
    for declaration in program.types.values():
        yield from (field.default for field in declaration.fields)
        yield from (field.default for case in declaration.cases for field in case.fields)
    for function in program.functions:
        yield from (parameter.default for parameter in function.parameters)


def _check_tables(function: Function) -> None:
    size = len(function.code)
    _require(len(function.places) == size, function, 0, "not every instruction has a place")
    _require(len(function.parameters) <= function.slots, function, 0, "it has too few slots")
    for variable in function.variables:
        fits = 0 <= variable.slot < function.slots and 0 <= variable.start <= variable.end
        _require(fits, function, variable.start, f"variable '{variable.name}' is out of range")
    for handler in function.handlers:
        fits = 0 <= handler.start <= handler.end <= size and 0 <= handler.target < size
        _require(fits and handler.depth >= 0, function, handler.start, "a handler is out of range")


def _check_operands(function: Function, pc: int, program: Program) -> None:
    instruction = function.code[pc]
    opcode = OPCODES.get(instruction[0]) if instruction else None
    if opcode is None or len(instruction) != 1 + len(opcode.operands):
        raise BytecodeError(f"bad bytecode in '{function.name}' at {pc}: no such instruction")
    for kind, operand in zip(opcode.operands, instruction[1:], strict=True):
        if type(operand) is not int or operand < 0:
            fits = False
        elif kinds := _CONSTANT_KINDS.get(kind):
            fits = operand < len(program.constants) and type(program.constants[operand]) in kinds
        elif kind is Operand.FUNCTION:
            fits = operand < len(program.functions)
        elif kind is Operand.SLOT:
            fits = operand + op.LOOP_STATE.get(opcode, 1) <= function.slots
        elif kind is Operand.TARGET:
            fits = operand < len(function.code) and (operand <= pc) == (opcode is op.LOOP)
        else:
            fits = True
        if not fits:
            _require(False, function, pc, f"{operand} is no {kind.name.lower()} for {opcode.name}")
    if opcode is op.STEP:
        step = program.steps.get(program.constants[instruction[1]])
        fits = step is not None and len(step.parameters) == instruction[2]
        _require(fits, function, pc, "the program has no such step")


def _check_loops(function: Function) -> None:
    ends = loops(function)
    innermost: list[int] = []  # for each instruction, the head of the loop around it, or -1
    open_heads: list[int] = []
    state: dict[int, int] = {}  # the slots of loop state: the end of the loop that owns each
    for pc, instruction in enumerate(function.code):
        while open_heads and ends[open_heads[-1]] < pc:
            open_heads.pop()
        innermost.append(open_heads[-1] if open_heads else -1)
        if pc in ends:
            nests = not open_heads or ends[pc] <= ends[open_heads[-1]]
            _require(nests, function, pc, "two loops overlap")
            open_heads.append(pc)
        opcode = OPCODES[instruction[0]]
        if opcode.operands[:1] == (Operand.SLOT,):
            slots = range(instruction[1], instruction[1] + op.LOOP_STATE.get(opcode, 1))
            free = all(state.get(slot, -1) < pc for slot in slots)
            _require(free, function, pc, "it uses the state of a loop around it")
            if opcode in op.LOOP_STATE and pc in ends:
                _require(instruction[2] > ends[pc], function, pc, "it does not leave its loop")
                state |= dict.fromkeys(slots, ends[pc])
    for pc, instruction in enumerate(function.code):
        jump = target(instruction)
        enters = jump is not None and pc < innermost[jump]
        _require(not enters, function, pc, "it jumps into the middle of a loop")
