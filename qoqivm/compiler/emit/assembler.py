"""One function's instructions while they are written: jumps, slots and variables' scopes.

Invariant: a variable is listed over exactly the instructions at which every way there has given
it a value and its scope is still open. A snapshot keeps no other slot.
"""

from qoqivm.compiler.source import Span
from qoqivm.compiler.typed import Local
from qoqivm.vm import opcodes as op
from qoqivm.vm.program import Handler


class Label:
    """A place that jumps go forward to."""

    __slots__ = ("bound", "jumps")

    def __init__(self) -> None:
        self.jumps: list[int] = []
        # The patterns' variables that have a value on every way here; None until there is a way.
        self.bound: dict[Local, None] | None = None


class Assembler:
    """Instructions that nothing can reach are left out as they come."""

    def __init__(self) -> None:
        self.code: list[tuple[int, ...]] = []
        self.spans: list[Span] = []
        self.handlers: list[Handler] = []
        self.ranges: list[tuple[Local, int, int, int]] = []  # with its slot, start and end
        self.reachable = True
        self.slots: dict[Local, int] = {}  # oldest first
        self.slot_count = 0
        self._since: dict[Local, int] = {}
        self._bound: dict[Local, None] = {}  # those of `_since` that a pattern may fail to bind

    @property
    def pc(self) -> int:
        return len(self.code)

    def emit(self, span: Span, opcode: op.Opcode, *operands: int) -> None:
        if self.reachable:
            self.code.append((opcode.number, *operands))
            self.spans.append(span)
            self.reachable = not opcode.ends

    def jump(self, span: Span, opcode: op.Opcode, label: Label, *operands: int) -> None:
        """Emit an instruction whose last operand is the label's position."""
        if self.reachable:
            label.jumps.append(self.pc)
            self.lead_to(label)
            self.emit(span, opcode, *operands)

    def lead_to(self, label: Label) -> None:
        """Note that control can pass from here to the label."""
        if not self.reachable:
            return
        if label.bound is None:
            label.bound = self._bound.copy()
        else:
            label.bound = {local: None for local in label.bound if local in self._bound}

    def place(self, label: Label) -> None:
        self.lead_to(label)
        if label.bound is None:
            return
        self.reachable = True
        for jump in label.jumps:
            self.code[jump] += (self.pc,)
        for local in [local for local in self._bound if local not in label.bound]:
            self.forget(local)
        for local in label.bound:
            if local in self.slots:
                self.begin(local, conditional=True)

    def close_loop(self, span: Span, head: int) -> None:
        """End a loop with a LOOP even where none is reached, since that marks its extent."""
        self.reachable = head < self.pc or self.reachable
        self.emit(span, op.LOOP, head)

    def allot(self, local: Local) -> int:
        slot = self.slots.setdefault(local, len(self.slots))
        self.slot_count = max(self.slot_count, slot + 1)
        return slot

    def begin(self, local: Local, *, conditional: bool = False) -> None:
        """The variable has its value from here on."""
        self._since.setdefault(local, self.pc)
        if conditional:
            self._bound[local] = None

    def forget(self, local: Local) -> None:
        """The variable has no value from here on, though its slot stays taken."""
        self._bound.pop(local, None)
        start = self._since.pop(local, self.pc)
        if start < self.pc:
            self.ranges.append((local, self.slots[local], start, self.pc))

    def open_scope(self) -> int:
        return len(self.slots)

    def close_scope(self, scope: int) -> None:
        while len(self.slots) > scope:
            self.forget(next(reversed(self.slots)))
            self.slots.popitem()
