"""A function's instructions as the translator reads them, with small callees copied in.

A copied callee has no frame. Its arguments stay on the caller's stack while it runs, with the
variables that it sets above them. If it gives up, the interpreter makes the whole call again; so
it may change something only as it returns. A trait's small methods are copied in one after another,
ahead of the call that any other receiver gets.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from msgspec import Struct
from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.image import Image
from qoqivm.vm.opcodes import OPCODES, Opcode
from qoqivm.vm.program import Function, Program
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.translate.typed import ANY, is_plain
from qoqivm.vm.types import Type
from qoqivm.vm.values import BUILT_IN_NAMES, Shape
from qoqivm.vm.verify import loops, stack_depths, target

CALLS = (op.CALL, op.CALL_VALUE, op.CALL_METHOD)
CALLS_BACK = (op.EQUAL, op.SHOW)
COPIED_DEPTH = 3  # a callee, the callees that it has copied in turn, and theirs
_COPIED_NODES, _BASE_CASE_NODES = 48, 16
_COPIED_METHODS = 4  # past these, testing for each costs what looking one up does
_NEVER_COPIED = (op.SHOW, op.CALL_METHOD, *op.LOOP_STATE, op.LOOP, op.STAGE)
_CANNOT_GIVE_UP = (op.CONST, op.LOAD, op.LOAD_CELL, op.POP)

# Pairs of a slot that does not change, and the function of the closure that it holds.
Known = tuple[tuple[int, int], ...]


class Copy(Struct, frozen=True):
    """Where a copied call's values lie on the stack."""

    operands: range  # the closure, if it is one, and the arguments
    parameters: int
    stored: tuple[int, ...]  # the slots that it sets
    only_calls_last: bool  # it does nothing with its last argument but call it

    def place_of(self, slot: int) -> int:
        return self.operands.stop + self.stored.index(slot)


class Node(Struct):
    opcode: Opcode
    x: int  # its first operand, if it has one; for a copied CALL_VALUE, the function
    taken: int
    pc: int
    jump: int | None  # a node
    interpreted: bool  # always left to the interpreter
    changes: bool  # an object, and not merely a variable
    type: Type  # as declared, of the variable that it reads
    copied: Copy | None = None  # of a call whose callee follows it
    within: Copy | None = None  # the callee that it is from
    height: int | None = None  # of the stack, before the call at `pc` that it was copied into
    decides: bool = False  # a copied RETURN that goes where its result would lead, and drops it

    @property
    def falls_through(self) -> bool:
        return not (self.opcode.ends or self.interpreted)


class Graph:
    def __init__(
        self, function: Function, image: Image, known: Known = (), depth: int = COPIED_DEPTH
    ) -> None:
        self.function = function
        self.known = dict(known)
        self.nodes: list[Node] = []
        self.node_at: list[int] = []  # by pc
        heights = stack_depths(function, image.program)
        own = list(_nodes(function, image))
        base_case = _base_case(function, own, image)
        for node in own:
            self.node_at.append(len(self.nodes))
            self.nodes.append(node)
            if not depth or node.pc not in heights:
                continue
            if node.opcode is op.CALL_METHOD and (methods := _small_methods(node, image, depth)):
                drops = [_made_up(op.POP) for _ in _stored(methods)]
                self._copy_in(node, node.x, methods, heights[node.pc], [*drops, replace(node)])
            if (callee := self._callee(own, node, heights)) is None:
                continue
            if body := copy_of(callee, image, depth, _given_closure(own, node)):
                self._copy_in(node, callee, body, heights[node.pc])
            elif node.opcode is op.CALL and callee == function.index and base_case:
                body = [replace(part) for part in base_case]
                self._copy_in(node, callee, body, heights[node.pc], otherwise=[replace(node)])
        ends = loops(function)
        for node in own:
            if node.opcode in (op.JUMP_IF, op.JUMP_UNLESS) and node.jump:
                node.jump = _past_loop_end(node.pc, own[node.jump], ends)
            node.jump = None if node.jump is None else self.node_at[node.jump]
            node.interpreted |= node.opcode in op.LOOP_STATE and node.pc not in ends
        self.loops = {self.node_at[head]: self.node_at[end] for head, end in ends.items()}
        self.whole = range(len(self.nodes))
        self._decide_branches(image.program)
        self.labels = {node.jump for node in self.nodes}
        calling = (*CALLS, *(opcode for opcode in CALLS_BACK if image.own_methods[opcode]))
        self.is_leaf = all(node.copied for node in self.nodes if node.opcode in calling)

    def _callee(self, own: list[Node], call: Node, heights: dict[int, int]) -> int | None:
        """The function that is called. For a closure it is a guess, which is checked where used."""
        if call.opcode is not op.CALL_VALUE:
            return call.x if call.opcode is op.CALL else None
        place = heights[call.pc] - call.taken
        # The last to reach down to that place: in `f(1)(2)` the second call is of what `f` gave.
        earlier = (node for node in reversed(own[: call.pc]) if node.pc in heights)
        pusher = next((node for node in earlier if heights[node.pc] - node.taken <= place), call)
        return self.known.get(pusher.x) if pusher.opcode is op.LOAD else None

    def _copy_in(
        self, call: Node, callee: int, body: list[Node], height: int, otherwise: Sequence[Node] = ()
    ) -> None:
        """A jump to the end of the body leads to `otherwise`, and a return leads past that."""
        start, end = len(self.nodes), len(body) + len(otherwise)
        stored = _stored(body)
        parameters = call.taken - (call.opcode is op.CALL_VALUE)
        only_calls = _only_calls(body, parameters - 1)
        copy = Copy(range(height - call.taken, height), parameters, tuple(stored), only_calls)
        call.x, call.copied = callee, copy
        for node in body:
            node.pc, node.height = call.pc, height
            if node.within:
                inner, under = node.within.operands, height + len(stored)
                operands = range(inner.start + under, inner.stop + under)
                node.within = replace(node.within, operands=operands)
            else:
                node.within = copy
                node.jump = end if node.opcode is op.RETURN else node.jump
            node.jump = None if node.jump is None else start + node.jump
        self.nodes += (*body, *otherwise)

    def _decide_branches(self, program: Program) -> None:
        """A copied `return a && b` ends in constants, which the caller's `if` need not test."""
        labels = {node.jump for node in self.nodes}
        for index, (result, node) in enumerate(pairwise(self.nodes), 1):
            if node.opcode is not op.RETURN or node.jump is None or node.decides or index in labels:
                continue
            branch = self.nodes[node.jump]
            if result.opcode is op.CONST and branch.opcode in (op.JUMP_IF, op.JUMP_UNLESS):
                jumps = bool(program.constants[result.x]) == (branch.opcode is op.JUMP_IF)
                node.jump, node.decides = branch.jump if jumps else node.jump + 1, True

    def stored(self, region: range) -> set[int]:
        return _stored(self.nodes[region.start : region.stop])

    def loop_depth(self, region: range) -> int:
        ends = {end: -1 for head, end in self.loops.items() if head in region}
        return max(accumulate((at in self.loops) + ends.get(at - 1, 0) for at in region))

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


def copy_of(
    index: int, image: Image, depth: int = COPIED_DEPTH, known: Known = ()
) -> list[Node] | None:
    """The nodes of a function, if it is fit to be copied into its callers."""
    callee = image.program.functions[index]
    if (
        len(callee.code) > _COPIED_NODES
        or callee.handlers
        or (op.CALL.number, index) in callee.code
    ):
        return None
    if any(OPCODES[instruction[0]] in _NEVER_COPIED for instruction in callee.code):
        return None
    if any((op.STORE.number, slot) in callee.code for slot, _ in known):
        return None
    body = Graph(callee, image, known, depth - 1).nodes
    fit = len(body) <= _COPIED_NODES and all(_may_copy(body, at, image) for at in range(len(body)))
    return body if fit else None


def _small_methods(call: Node, image: Image, depth: int) -> list[Node]:
    """The methods that a call may mean and that can be copied, each after a test of its struct."""
    name, program = image.program.constants[call.x], image.program
    methods = {type_: own[name] for type_, own in program.methods.items() if name in own}
    if len(methods) > _COPIED_METHODS or not methods.keys().isdisjoint(BUILT_IN_NAMES.values()):
        return []
    nodes: list[Node] = []
    for index, shape in enumerate(program.constants):
        if type(shape) is not Shape or shape.variant is not None or shape.type_name not in methods:
            continue
        body = copy_of(methods[shape.type_name], image, depth)
        if body and len(nodes) + len(body) <= _COPIED_NODES:
            start = len(nodes) + 3
            for node in body:
                node.jump = None if node.jump is None else start + node.jump
            nodes += _made_up(op.LOAD, 0), _made_up(op.IS_VARIANT, index)
            nodes += _made_up(op.JUMP_UNLESS, jump=start + len(body)), *body
    return nodes


def _made_up(opcode: Opcode, x: int = 0, jump: int | None = None) -> Node:
    return Node(opcode, x, opcode.pops, 0, jump, interpreted=False, changes=False, type=ANY)


def _stored(nodes: list[Node]) -> set[int]:
    return {node.x for node in nodes if node.opcode is op.STORE and not node.within}


def _only_calls(body: list[Node], slot: int) -> bool:
    """Each closure that a copied body calls comes from its own LOAD of this slot: see `_callee`."""
    own = [node for node in body if not node.within]
    loads = sum(node.opcode is op.LOAD and node.x == slot for node in own)
    return 0 < loads == sum(node.opcode is op.CALL_VALUE for node in own)


def _base_case(function: Function, own: list[Node], image: Image) -> list[Node]:
    """The early return of a function that calls itself twice or more, as half its calls take."""
    if function.code.count((op.CALL.number, function.index)) < 2 or function.handlers:
        return []
    end = next((node.pc + 1 for node in own[:_BASE_CASE_NODES] if node.opcode is op.RETURN), 0)
    for node in own[:end]:
        acts = node.changes or node.opcode in (op.STORE, *_NEVER_COPIED)
        if acts or (node.jump or 0) > end or not _may_copy(own, node.pc, image):
            return []
    at_rest = stack_depths(function, image.program).get(end) == 0
    return [replace(node) for node in own[:end]] if at_rest else []


def _past_loop_end(pc: int, landing: Node, ends: dict[int, int]) -> int | None:
    """A branch to the end of its own loop may as well go to the head, which is `continue`."""
    if landing.opcode is op.LOOP and not any(
        h <= pc <= end < landing.pc for h, end in ends.items()
    ):
        return landing.jump
    return landing.pc


def _given_closure(own: list[Node], call: Node) -> Known:
    """The last argument of a call, if that is a closure written in place."""
    last = own[call.pc - 1]
    if call.opcode is not op.CALL or not call.taken or last.opcode is not op.CLOSURE:
        return ()
    return () if any(node.jump == call.pc for node in own) else ((call.taken - 1, last.x),)


def _nodes(function: Function, image: Image) -> Iterator[Node]:
    program = image.program
    variables = defaultdict(list)
    for variable in function.variables:
        variables[variable.slot].append(variable)
    for pc, instruction in enumerate(function.code):
        opcode = OPCODES[instruction[0]]
        if opcode is op.JUMP and function.code[instruction[1]][0] == op.RETURN.number:
            opcode, instruction = op.RETURN, function.code[instruction[1]]
        x = instruction[1] if opcode.operands else 0
        interpreted = opcode in (op.STEP, op.WAIT, op.RETHROW, op.UNREACHABLE)
        changes, type_ = bool(opcode.touch), ANY
        if opcode is op.LOAD or opcode is op.LOAD_CELL:
            type_ = next((v.type for v in variables[x] if v.start <= pc < v.end), ANY)
        elif opcode is op.CALL_NATIVE:
            name = program.constants[x]
            interpreted = image.natives(name).awaited
            changes = name in SHORTCUTS and SHORTCUTS[name].changes
        taken = opcode.taken(instruction, program)
        yield Node(opcode, x, taken, pc, target(instruction), interpreted, changes, type_)


def _may_copy(body: list[Node], index: int, image: Image) -> bool:
    node = body[index]
    if node.opcode is op.CALL_NATIVE:
        name = image.program.constants[node.x]
        if name == "core.compare":  # as in the `compare` of Int, which can call nothing back
            return all(o.opcode is op.LOAD and is_plain(o.type) for o in body[index - 2 : index])
        shortcut = SHORTCUTS.get(name)
        if not shortcut or (shortcut.changes and not shortcut.touch):
            return False
    if node.opcode in CALLS:
        return bool(node.copied)
    if node.changes:
        after = next(later for later in body[index + 1 :] if later.opcode not in _CANNOT_GIVE_UP)
        return not node.within and after.opcode is op.RETURN
    return not (node.interpreted or (node.opcode is op.EQUAL and image.equalities))
