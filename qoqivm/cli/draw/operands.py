"""An instruction's operands by what they mean: names for slots and fields, values for constants."""

from collections import defaultdict

from qoqivm.cli.draw import words
from qoqivm.vm import opcodes as op
from qoqivm.vm.conformance import spell
from qoqivm.vm.opcodes import OPCODES, Operand
from qoqivm.vm.program import Function, Program, Variable
from qoqivm.vm.show import quote, show
from qoqivm.vm.types import Field, Type
from qoqivm.vm.values import Shape, Value
from qoqivm.vm.verify import target

POOLED = (Operand.CONSTANT, Operand.NAME, Operand.SHAPE, Operand.TYPE)

_COUNTED = {op.WAIT: "case", op.ARRAY: "item", op.TUPLE: "part", op.INTERPOLATE: "part"}
_CALLS = (op.CALL_VALUE, op.CALL_METHOD, op.CALL_NATIVE, op.STEP)


def constant(value: Value, characters: int) -> tuple[str, str]:
    if isinstance(value, Type):
        return "cyan", spell(value)
    if isinstance(value, Shape):
        return "cyan", ".".join(filter(None, [value.type_name.rpartition(".")[2], value.variant]))
    if isinstance(value, str):
        return "green", words.cut(quote(value[:characters]), characters)
    return "yellow", repr(value) if isinstance(value, float) else show(value, None)


class Operands:
    def __init__(self, function: Function, program: Program, characters: int) -> None:
        self._function, self._program, self._characters = function, program, characters
        self._by_slot = defaultdict[int, list[Variable]](list)
        for variable in function.variables:
            self._by_slot[variable.slot].append(variable)
        self._fields = self._fields_read()

    def at(self, pc: int) -> list[tuple[str, str]]:
        number, *operands = self._function.code[pc]
        pairs = zip(OPCODES[number].operands, operands, strict=True)
        return [piece for pair in pairs for piece in (("", " "), self._one(pc, *pair))][1:]

    def _one(self, pc: int, kind: Operand, operand: int) -> tuple[str, str]:
        program, opcode = self._program, OPCODES[self._function.code[pc][0]]
        match kind:
            case Operand.NAME:
                return "blue", program.constants[operand]
            case Operand.FUNCTION:
                return "blue", program.functions[operand].name
            case Operand.SLOT:
                variable = self._variable(pc, operand)
                return "", variable.name if variable else f"slot {operand}"
            case Operand.TARGET:
                return "magenta", f"→ {operand}"
            case Operand.INDEX:
                return "", f".{self._fields[pc].name if pc in self._fields else operand}"
            case Operand.COUNT:
                noun = "arg" if opcode in _CALLS else _COUNTED.get(opcode, "value")
                return "dim", f"({words.counted(operand, noun)})"
        return constant(program.constants[operand], self._characters)

    def _variable(self, pc: int, slot: int) -> Variable | None:
        """A variable's first store comes just before its scope, so the next to begin will do."""
        ahead = (variable for variable in self._by_slot[slot] if pc < variable.end)
        return min(ahead, key=lambda variable: variable.start, default=None)

    def _fields_read(self) -> dict[int, Field]:
        """Bytecode has only a field's index. Its name is known on a path from a variable."""
        code, fields = self._function.code, {}
        joins = set(map(target, code))
        on_top: Type | None = None
        for pc, (number, *operands) in enumerate(code):
            owner, on_top = None if pc in joins else on_top, None
            if number in (op.LOAD.number, op.LOAD_CELL.number):
                variable = self._variable(pc, operands[0])
                on_top = variable.type if variable else None
            elif number == op.DUP.number:
                on_top = owner
            elif number == op.GET_FIELD.number and owner:
                owner = owner.args[0] if owner.name == "Optional" else owner
                declared = self._program.types.get(owner.name)
                if declared and operands[0] < len(declared.fields):
                    fields[pc] = declared.fields[operands[0]]
                    on_top = fields[pc].type.bind(owner.args)
        return fields
