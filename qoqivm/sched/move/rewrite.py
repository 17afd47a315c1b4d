"""Carries out a plan on restored values, in place, so that aliases and cycles stay as they are.

If it raises Stays, the values are half rewritten and must be thrown away.
"""

from collections.abc import Iterable

from msgspec import Struct

from qoqivm.sched.move import frames, shapes
from qoqivm.sched.move.heap import holders
from qoqivm.sched.move.planner import ClosurePlan
from qoqivm.sched.move.stages import Argument, Migration
from qoqivm.sched.move.stay import Stays
from qoqivm.vm import values
from qoqivm.vm.compare import freeze
from qoqivm.vm.failure import Failure
from qoqivm.vm.fiber import Frame
from qoqivm.vm.machine import Machine
from qoqivm.vm.program import Function, Program
from qoqivm.vm.snapshot import SnapshotError, clone
from qoqivm.vm.types import Field
from qoqivm.vm.values import INBOX, Cell, Closure, Map, Set, Shape, Value, Variant, shape

# What a move puts in a new variable that nothing ahead reads. A later move must not trust it.
UNSET = shape("(unset)", "unset")


class Plan(Struct):
    frames: dict[tuple[int, int], frames.FramePlan] = {}
    closures: dict[int, ClosurePlan | Stays] = {}
    migration: Migration | None = None


class Rewriter:
    def __init__(
        self,
        old: Program,
        machine: Machine,
        plan: Plan,
        *,
        renamed: dict[str, str] | None = None,
        capacities: dict[str, int] | None = None,
    ) -> None:
        """The machine is of the new version. It works out defaults, and runs the migration."""
        self.old, self.new = old, machine.image.program
        self.machine = machine
        self.plan = plan
        self.renamed = renamed
        self.capacities = capacities or {}
        self._reshapings: dict[Shape, shapes.Reshaping | None] = {}
        self._made: dict[int, Value] = {}  # of the new version already, by id
        self._migrating: list[tuple[Frame, Migration, list[Value]]] = []

    def rewrite(self, roots: Iterable[Value]) -> None:
        keyed = []
        for thing in holders(roots, self._kept):
            kind = type(thing)
            if id(thing) in self._made:
                continue
            if kind is values.Struct or kind is Variant:
                self._reshape(thing)
            elif kind is Frame:
                self._frame(thing)
            elif kind is Closure:
                self._closure(thing)
            elif kind is Map or kind is Set:
                keyed.append(thing)
        if any(self._reshapings.values()):
            for holder in reversed(keyed):  # a key is frozen with its shape
                entries = holder.entries.values()
                holder.entries = {freeze(e[0] if type(holder) is Map else e): e for e in entries}
        for frame, migration, arguments in self._migrating:
            result = self._call(migration.function, arguments)
            for name, value in zip(result.shape.fields, result.fields, strict=True):
                slot = migration.results[name]
                frame.slots[slot.slot] = Cell(value) if slot.boxed else value

    def _kept(self, frame: Frame) -> list[Value]:
        handed = [arguments for each, _, arguments in self._migrating if each is frame]
        return [*frame.slots, *frame.stack, *handed]

    def _reshape(self, record: Value) -> None:
        held = record.shape
        if held not in self._reshapings:
            self._reshapings[held] = shapes.reshaping(held, self.old, self.new, self.renamed)
        if change := self._reshapings[held]:
            old = record.fields
            fields = [old[s] if isinstance(s, int) else self._fill(s) for s in change.sources]
            record.shape, record.fields = change.shape, type(old)(fields)

    def _fill(self, field: Field) -> Value:
        if field.default is None or field.type.name == INBOX.type_name:
            return values.Struct(INBOX, [field.name, self.capacities.get(field.name, 0)])
        return self._fresh(self._call(self.new.functions[field.default], []))

    def _fresh(self, value: Value) -> Value:
        self._made |= {id(thing): thing for thing in holders([value], self._kept)}
        return value

    def _call(self, function: Function, arguments: list[Value]) -> Value:
        try:
            return self.machine.call(function, arguments)
        except Failure as failure:
            reason = f"'{function.name}' failed: {failure.message}"
            raise Stays(function.file, function.line, reason) from None

    def _closure(self, closure: Closure) -> None:
        plan = self.plan.closures[closure.function.index]
        if isinstance(plan, Stays):
            raise plan
        sources = zip(plan.captured, plan.boxed, strict=True)
        closure.function = plan.function
        closure.captured = tuple(_boxed(closure.captured[index], boxed) for index, boxed in sources)

    def _frame(self, frame: Frame) -> None:
        plan = self.plan.frames[frame.function.index, frame.pc]
        function, slots = plan.function, [None] * plan.function.slots
        line = function.places[max(plan.pc - 1, 0)][0]
        if len(frame.stack) != plan.old_depth:
            raise Stays(function.file, line, "it stands in the middle of an instruction")
        for each in plan.slots:
            value = Variant(UNSET) if each.source is None else frame.slots[each.source]
            if each.used and _is_unset(value):
                reason = f"variable '{each.name}' is new, so the instance has nothing to put in it"
                raise Stays(function.file, line, reason)
            slots[each.slot] = _boxed(value, each.boxed)
        if migration := self.plan.migration:
            arguments = [self._argument(frame, each, migration) for each in migration.arguments]
            self._migrating.append((frame, migration, arguments))
        frame.stack = [self._operand(source, frame, slots) for source in plan.operands]
        frame.function, frame.pc, frame.slots = function, plan.pc, slots

    def _argument(self, frame: Frame, argument: Argument, migration: Migration) -> Value:
        value, renamed = _boxed(frame.slots[argument.slot], False), argument.renamed
        function = migration.function
        if _is_unset(value):
            reason = "it takes a variable that the instance was never given a value for"
            raise Stays(function.file, function.line, f"'{function.name}' cannot run: {reason}")
        if all(was == now for was, now in renamed.items()):
            return value
        try:
            copy = clone(value)  # elsewhere, the same object keeps its type's name
        except SnapshotError as error:
            raise Stays(function.file, function.line, f"a type was renamed, but {error}") from None
        Rewriter(self.old, self.machine, Plan(), renamed=renamed).rewrite([copy])
        return self._fresh(copy)

    def _operand(self, source: frames.Operand, frame: Frame, slots: list[Value]) -> Value:
        match source:
            case frames.Kept():
                return frame.stack[source.index]
            case frames.Constant():
                return source.value
            case frames.Copied():
                return slots[source.slot]
        return self._fresh(self._call(source.function, []))


def _is_unset(slot: Value) -> bool:
    value = _boxed(slot, False)
    return type(value) is Variant and value.shape is UNSET


def _boxed(slot: Value, boxed: bool) -> Value:
    if (type(slot) is Cell) == boxed:
        return slot
    return Cell(slot) if boxed else slot.value
