"""What the emitter knows while it writes one function, and the ways out of a block.

A `defer`'s code is written once. Whatever leaves its block jumps there with two values on the
stack, what it carries and its Route, and the code ends by taking that route further.
"""

from enum import IntEnum
from typing import TYPE_CHECKING

from msgspec import Struct

from qoqivm.compiler import typed as t
from qoqivm.compiler.copies import Copy, Reference
from qoqivm.compiler.emit.assembler import Assembler, Label
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import Type
from qoqivm.vm import opcodes as op
from qoqivm.vm import types as stored
from qoqivm.vm.program import Function
from qoqivm.vm.values import Value

if TYPE_CHECKING:
    from qoqivm.compiler.emit.linker import Linker


class Route(IntEnum):
    """How a block is being left. Snapshots hold these numbers, so they never change."""

    END = 0
    FAILURE = 1
    RETURN = 2
    BREAK = 3
    CONTINUE = 4


class Loop(Struct):
    depth: int
    head: int
    out: Label


class Deferred(Struct):
    """The rest of a block after a `defer`."""

    depth: int
    defer: t.Defer
    start: int
    scope: int
    handler: Label
    cleanup: Label
    routes: set[Route]


class Writer(Assembler):
    def __init__(self, linker: Linker, function: Function, copy: Copy) -> None:
        super().__init__()
        self.linker = linker
        self.function = function
        self.copy = copy  # that this is, or that this closure is written in
        self.depth = 0  # of the operands that lie under the expression being written
        self.around: list[Loop | Deferred] = []
        self.positions: dict[t.Expr | t.Stage, int] = {}  # of each call, wait, closure and stage
        self.closures: dict[t.Lambda, Function] = {}

    def stored_type(self, type: Type) -> stored.Type:
        copy = self.copy
        concrete = type.substitute(copy.bindings()) if copy.types else type
        return self.linker.types.convert(concrete, copy.function.generics)

    def meant(self, node: Reference) -> Copy:
        return self.linker.checked.copy(node, self.copy)

    def named(self, span: Span, opcode: op.Opcode, constant: Value, *operands: int) -> None:
        """Emit an instruction whose first operand is a constant."""
        self.emit(span, opcode, self.linker.constant(constant), *operands)

    def push(self, span: Span, constant: Value) -> None:
        self.emit(span, op.CONST, self.linker.constant(constant))

    def mark(self, node: t.Expr | t.Stage) -> None:
        """Note that the next instruction is the one that a frame standing at `node` stands at."""
        if self.reachable:
            self.positions[node] = self.pc

    def load(self, span: Span, local: t.Local) -> None:
        if self.reachable:
            self.emit(span, op.LOAD_CELL if local.boxed else op.LOAD, self.slots[local])

    def declare(self, local: t.Local, *, conditional: bool = False) -> None:
        """Make the value on the stack a new variable."""
        if local.boxed:
            self.emit(local.span, op.CELL)
        self.emit(local.span, op.STORE, self.allot(local))
        self.begin(local, conditional=conditional)

    def leave(self, span: Span, route: Route) -> None:
        """Return the value on the stack, break or continue, by way of the innermost `defer`."""
        for outer in reversed(self.around):
            if route is Route.RETURN and isinstance(outer, Loop):
                continue
            for _ in range(self.depth - outer.depth):
                if route is Route.RETURN:
                    self.emit(span, op.SWAP)
                self.emit(span, op.POP)
            if isinstance(outer, Deferred):
                if route is not Route.RETURN:
                    self.push(span, None)
                self.enter_cleanup(span, outer, route)
            elif route is Route.BREAK:
                self.jump(span, op.JUMP, outer.out)
            else:
                self.emit(span, op.LOOP, outer.head)
            return
        self.emit(span, op.RETURN)

    def enter_cleanup(self, span: Span, deferred: Deferred, route: Route) -> None:
        if self.reachable:
            deferred.routes.add(route)
            self.push(span, route.value)
            self.jump(span, op.JUMP, deferred.cleanup)
