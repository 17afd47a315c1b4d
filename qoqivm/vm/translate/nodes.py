"""A function's instructions as the translator reads them, with small callees copied in.

A copied callee has no frame. Its arguments stay on the caller's stack while it runs, and if it
gives up, the interpreter makes the whole call again; so it may change something only as it returns.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct

from qoqivm.vm import opcodes as op
from qoqivm.vm.image import Image
from qoqivm.vm.opcodes import OPCODES, Opcode
from qoqivm.vm.program import Function, Variable
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.verify import loops, stack_depths, target

CALLS = (op.CALL, op.CALL_VALUE, op.CALL_METHOD)
CALLS_BACK = (op.EQUAL, op.SHOW)
_COPIED_INSTRUCTIONS = 24
_NEVER_COPIED = (*CALLS, *CALLS_BACK, *op.LOOP_STATE, op.LOOP, op.STORE, op.STAGE)


class Node(Struct):
    opcode: Opcode
    x: int  # its first operand, if it has one
    taken: int
    pc: int
    jump: int | None  # a node
    interpreted: bool  # always left to the interpreter
    arguments: range | None = None  # in a copied callee and its CALL: their places on the stack

    @property
    def falls_through(self) -> bool:
        return not (self.opcode.ends or self.interpreted)


class Graph:
    def __init__(self, function: Function, image: Image) -> None:
        self.function = function
        self.nodes: list[Node] = []
        self.node_at: list[int] = []  # by pc
        depths = stack_depths(function, image.program)
        own = list(_nodes(function, image))
        for node in own:
            if node.opcode is op.JUMP and node.jump and own[node.jump].opcode is op.RETURN:
                node.opcode, node.jump = op.RETURN, None
            self.node_at.append(len(self.nodes))
            self.nodes.append(node)
            if node.opcode is op.CALL and node.pc in depths:
                self._copy_callee(node, depths[node.pc], image)
        ends = loops(function)
        for node in own:
            node.jump = None if node.jump is None else self.node_at[node.jump]
            node.interpreted |= node.opcode in op.LOOP_STATE and node.pc not in ends
        self.loops = {self.node_at[head]: self.node_at[end] for head, end in ends.items()}
        self.labels = {node.jump for node in self.nodes}
        self.variables: defaultdict[int, list[Variable]] = defaultdict(list)  # by slot
        for variable in function.variables:
            self.variables[variable.slot].append(variable)

    def _copy_callee(self, call: Node, depth: int, image: Image) -> None:
        callee = image.program.functions[call.x]
        if len(callee.code) > _COPIED_INSTRUCTIONS or callee.handlers:
            return
        body = list(_nodes(callee, image))
        if not all(_may_copy(body, index, call.taken, image) for index in range(len(body))):
            return
        start = len(self.nodes)
        call.arguments = range(depth - call.taken, depth)
        for node in body:
            node.pc, node.arguments = call.pc, call.arguments
            jump = len(body) if node.opcode is op.RETURN else node.jump
            node.jump = None if jump is None else start + jump
        self.nodes += body

    def loop_depth(self, region: range) -> int:
        heads = [head for head in self.loops if head in region]
        return max((sum(h <= head <= self.loops[h] for h in heads) for head in heads), default=0)

    def ways_in(self, region: range) -> Counter[int]:
        """How many forward edges lead to each node, when the region is entered at its start."""
        ways = Counter([region.start])
        for index in region:
            node = self.nodes[index]
            if ways[index] and node.falls_through:
                ways[index + 1] += 1
            if ways[index] and not node.interpreted and node.jump and node.jump > index:
                ways[node.jump] += 1
        return ways


def _nodes(function: Function, image: Image) -> Iterator[Node]:
    program = image.program
    for pc, instruction in enumerate(function.code):
        opcode = OPCODES[instruction[0]]
        x = instruction[1] if opcode.operands else 0
        interpreted = opcode in (op.STEP, op.WAIT, op.RETHROW, op.UNREACHABLE) or (
            opcode is op.CALL_NATIVE and image.natives(program.constants[x]).awaited
        )
        taken = opcode.taken(instruction, program)
        yield Node(opcode, x, taken, pc, target(instruction), interpreted)


def _may_copy(body: list[Node], index: int, parameters: int, image: Image) -> bool:
    node = body[index]
    if node.opcode is op.CALL_NATIVE:
        shortcut = SHORTCUTS.get(image.program.constants[node.x])
        return shortcut is not None and not shortcut.changes
    if node.opcode in (op.LOAD, op.LOAD_CELL, op.STORE_CELL):
        return node.opcode is op.LOAD and node.x < parameters
    if node.opcode.touch:
        return [later.opcode for later in body[index + 1 : index + 3]] == [op.CONST, op.RETURN]
    return node.opcode not in _NEVER_COPIED and not node.interpreted
