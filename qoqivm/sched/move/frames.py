"""How a frame is rebuilt at its counterpart: where each variable and operand comes from."""

from msgspec import Struct

from qoqivm.sched.move.comparison import Comparison
from qoqivm.sched.move.pairing import Pairs
from qoqivm.sched.move.routine import Routine, descend, number
from qoqivm.vm.conformance import spell
from qoqivm.vm.outline import Kind, Label, Node
from qoqivm.vm.program import Function

# While one child of these runs, the values of those before it lie on the operand stack.
_STACKING = {
    *(Kind.OPERATOR, Kind.SET, Kind.CALL, Kind.NATIVE, Kind.METHOD),
    *(Kind.APPLY, Kind.STEP, Kind.WAIT),
}


class Slot(Struct):
    """A variable of the new frame."""

    slot: int
    source: int | None  # the old slot; None for a new variable that nothing ahead reads
    boxed: bool
    name: str
    used: bool = True  # by the code ahead


class Kept(Struct):
    index: int  # in the old operand stack


class Constant(Struct):
    value: Label


class Copied(Struct):
    slot: int  # of the new frame


class Computed(Struct):
    function: Function  # a field's default


Operand = Kept | Constant | Copied | Computed


class FramePlan(Struct):
    function: Function
    pc: int
    slots: list[Slot]
    operands: list[Operand] = []
    old_depth: int = 0


def plan_frame(comparison: Comparison, old: Node, new: Node) -> FramePlan:
    """For a frame at `old`, whose way the comparison has found to be the way to `new`."""
    assert old.pc is not None and new.pc is not None
    old_slots, new_slots = comparison.old.slots_at(old.pc), comparison.new.slots_at(new.pc)
    slots = plan_slots(comparison.old, comparison.new, comparison.pairs, old_slots, new_slots, new)
    held = _operands(comparison.old, old)
    unused = dict(enumerate(held))
    operands = [
        _operand(comparison, wanted, unused, new_slots) for wanted in _operands(comparison.new, new)
    ]
    return FramePlan(comparison.new.function, new.pc + 1, slots, operands, len(held))


def plan_slots(
    old: Routine,
    new: Routine,
    pairs: Pairs,
    old_slots: dict[int, int],
    new_slots: dict[int, int],
    point: Node | None,
) -> list[Slot]:
    """With no point, the frame has not begun, and its parameters are not boxed yet."""
    sources = {pairs[local]: slot for local, slot in old_slots.items() if local in pairs}
    dropped = {
        old.locals[n].name: old.locals[n] for n in old_slots if pairs.get(n) not in new_slots
    }
    slots = []
    for local, slot in new_slots.items():
        variable = new.locals[local]
        name, used = variable.name, point is None or is_used_ahead(new, local, point)
        if local not in sources and name in dropped and dropped[name].type != variable.type:
            change = f"was {spell(dropped[name].type)} and is now {spell(variable.type)}"
            raise new.stays(variable.line, f"variable '{name}' {change}")
        if local not in sources and used:
            what = "a value" if name.startswith("(") else f"variable '{name}'"
            how = "now comes from another step or wait" if name in dropped else "is new"
            raise new.stays(
                variable.line, f"{what} {how}, so the instance has nothing to put in it"
            )
        boxed = variable.boxed and (point is not None or local not in new.parameters)
        slots.append(Slot(slot, sources.get(local), boxed, name, used))
    return slots


def is_used_ahead(routine: Routine, local: int, point: Node) -> bool:
    if routine.locals[local].name.startswith("("):
        return True
    declared = routine.order[routine.binder[local]] if local in routine.binder else -1
    horizon = max(routine.order[node] for node in descend(point))
    for outer, index in routine.descent(point):
        # The next pass of a loop runs again what came before the point in this one.
        repeats = outer.kind is Kind.WHILE or (outer.kind is Kind.FOR and index > 0)
        if repeats and routine.order[outer] > declared:
            horizon = min(horizon, routine.order[outer])
        if outer.kind is Kind.DEFER:
            return True
    reads = [read for read in routine.mentions[local] if read.kind is Kind.READ]
    return any(
        routine.order[read] > horizon
        or any(outer.kind is Kind.DEFER for outer in routine.ancestors(read))
        for read in reads
    )


class _Held(Struct):
    node: Node
    shown: bool  # as the text that it makes in a string, not as its value


def _operands(routine: Routine, point: Node) -> list[_Held]:
    held = []
    for outer, index in routine.descent(point):
        if outer.kind is Kind.DEFER:  # what the way out of its block carries, and which way that is
            held += [_Held(outer, False)] * 2
        elif outer.kind in _STACKING:
            shown = outer.kind is Kind.OPERATOR and outer.label == "text"
            held += [_Held(child, shown) for child in outer.children[:index]]
    return held


def _operand(
    comparison: Comparison, wanted: _Held, unused: dict[int, _Held], slots: dict[int, int]
) -> Operand:
    node, new = wanted.node, comparison.new
    for index, held in unused.items():
        if held.shown == wanted.shown and (
            held.node.kind is node.kind is Kind.DEFER
            or comparison.same(held.node, node, decides=False)
        ):
            del unused[index]
            return Kept(index)
    if node.kind is Kind.CONSTANT and (not wanted.shown or isinstance(node.label, str)):
        return Constant(node.label)
    if node.kind is Kind.DEFAULT:
        return Computed(comparison.context.new[node.label].function)
    if node.kind is Kind.READ and not new.is_assigned(local := number(node)):
        showable = not wanted.shown or new.locals[local].type.name == "String"
        if showable and local in slots and local in comparison.pairs.values():
            return Copied(slots[local])
    reason = "it stands in the middle of an expression, whose first part has changed"
    raise new.stays(node.line, reason)
