"""The types of values on the stack, and the cheaper `==` and keys that they allow.

Types come from the declarations of variables, fields and results. One that cannot be worked out
is Any, for which the general functions of `compare` are called. So is every one in a program that
may give a holder a second type.
"""

from collections.abc import Sequence

from qoqivm.vm import opcodes as op
from qoqivm.vm.image import Image
from qoqivm.vm.opcodes import Opcode
from qoqivm.vm.program import Function, Program
from qoqivm.vm.types import Type
from qoqivm.vm.values import Value

ANY, BOOL, FLOAT, INT, STRING = map(Type, ("Any", "Bool", "Float", "Int", "String"))
SCALARS = (INT, STRING)

_BY_EFFECT = {"bool": BOOL, "float": FLOAT, "int": INT, "string": STRING}
# Past these, a form is not written out. That also ends the walk of a type that holds itself.
_DEEPEST, _KEY_DEPTH, _MOST_PARTS = 5, 2, 40


def present(type_: Type) -> Type:
    return type_.args[0] if type_.name == "Optional" else type_


def result_of(opcode: Opcode, x: int, operands: Sequence[Type], program: Program) -> Type:
    """The type of what an instruction gives."""
    if opcode is op.TUPLE:
        return Type("Tuple", tuple(operands))
    if opcode is op.STRUCT or opcode is op.VARIANT:
        return Type(program.constants[x].type_name)
    holder = present(operands[0]) if operands else ANY
    if opcode is op.GET_FIELD or opcode is op.GET_PART:
        parts = _parts(holder, program)
        return parts[x][1] if x < len(parts) else ANY
    if opcode is op.GET_ITEM:
        return holder.args[0] if holder.name == "Array" else STRING if holder == STRING else ANY
    if opcode in (op.GET_KEY, op.GET_ENTRY) and holder.args:
        return Type("Optional", (present(holder.args[-1]),))
    if opcode is op.SLICE or opcode is op.SLICE_THROUGH:
        return holder
    return _BY_EFFECT.get(opcode.effect.rpartition(" ")[2], ANY)


def returned(callee: Function, operands: Sequence[Type]) -> Type:
    """A holder that can be changed has just one type, so it settles its methods' parameters."""
    if operands and operands[0].name in ("Array", "Dict", "Map", "Set"):
        generic = tuple(Type(f"${at}") for at in range(len(operands[0].args)))
        if callee.parameters[0].type == Type(operands[0].name, generic):
            return callee.result.bind(operands[0].args)
    return callee.result


def _parts(type_: Type, program: Program) -> list[tuple[str, Type]]:
    """How to read each part of a tuple or a struct, and its type."""
    if type_.name == "Tuple":
        return [(f"[{at}]", part) for at, part in enumerate(type_.args)]
    declared = program.types.get(type_.name)
    fields = declared.fields if declared and declared.kind == "struct" else ()
    return [(f".fields[{at}]", field.type.bind(type_.args)) for at, field in enumerate(fields)]


def _payloads(type_: Type, program: Program) -> list[Type] | None:
    """The types of all that an enum's variants hold."""
    declared = program.types.get(type_.name)
    if not declared or declared.kind != "enum":
        return None
    return [field.type.bind(type_.args) for case in declared.cases for field in case.fields]


def is_plain(type_: Type) -> bool:
    """Whether it is built in, cannot change and holds nothing that could."""
    if type_.name == "Tuple":
        return all(map(is_plain, type_.args))
    return type_ in (INT, STRING, FLOAT, BOOL)


def holds_nothing(type_: Type, program: Program) -> bool:
    """Whether it is an enum whose variants are only names."""
    return _payloads(type_, program) == []


def is_flat(type_: Type) -> bool:
    """Whether its values are their own frozen forms, and Python orders them rightly."""
    return type_ in SCALARS or (type_.name == "Tuple" and all(p in SCALARS for p in type_.args))


def key_forms(type_: Type, program: Program) -> tuple[str, str] | None:
    """The Python for what `freeze` and `key_copy` give of {b}."""
    if is_flat(type_):
        return "{b}", "{b}"
    if type_ == FLOAT:
        return "{b} if {b} == {b} else freeze({b})", "{b}"
    tokens = _tokens(type_, "{b}", program, _KEY_DEPTH)
    if tokens is None or len(tokens) > _MOST_PARTS:
        return None
    frozen = f"({', '.join(tokens[:-1])},)" if len(tokens) > 1 else tokens[0]
    parts = [part for _, part in _parts(type_, program)]
    if type_.name == "Array":
        return frozen, "{b}.copy()"
    if not all(is_plain(part) or holds_nothing(part, program) for part in parts):
        return frozen, "key_copy({b})"
    return frozen, "Struct({b}.shape, [*{b}.fields])" if parts and type_.name != "Tuple" else "{b}"


def _tokens(type_: Type, value: str, program: Program, depth: int) -> list[str] | None:
    """The Python for each item of a value's flat form."""
    if type_ in SCALARS:
        return [value]
    if type_ == BOOL:
        return [f"(TRUE if {value} else FALSE)"]
    if holds_nothing(type_, program):
        return [f"{value}.shape"]
    if type_.name == "Array" and type_.args[0] in SCALARS:
        return ["list", f"*{value}", "END"]
    if not depth or not (parts := _parts(type_, program)):
        return None
    tokens = ["tuple" if type_.name == "Tuple" else f"{value}.shape"]
    for path, part in parts:
        if (inner := _tokens(part, value + path, program, depth - 1)) is None:
            return None
        tokens += inner
    return [*tokens, "END"]


def is_exact(type_: Type) -> bool:
    """Whether Python's `==` is right. Inside a holder, it takes a NaN to equal itself."""
    if type_.name in ("Optional", "Tuple", "Array", "Dict"):
        return all(map(is_exact, type_.args))
    return type_ in (INT, STRING, BOOL)


class _TooGeneral(Exception):
    pass


class Equality:
    """Writes `==` for one type, if nothing in it is of unknown type or has its own `equals`."""

    def __init__(self, image: Image, namespace: dict[str, Value]) -> None:
        self._image = image
        self._namespace = namespace
        self._written: dict[Type, str | None] = {}
        self._helpers: dict[tuple[str, ...], str] = {}
        self._parts_left = 0

    def between(self, left: Type, right: Type) -> str | None:
        """The Python for whether {a} equals {b}."""
        if present(left) != present(right):
            return None
        type_ = left if left.name == "Optional" else right
        if type_ not in self._written:
            self._parts_left = _MOST_PARTS
            try:
                self._written[type_] = self._write(type_, "{a}", "{b}", _DEEPEST)
            except _TooGeneral:
                self._written[type_] = None
        return self._written[type_]

    def search(self, items: Type, wanted: Type) -> str | None:
        """The Python for the index of {b} in the array {a}, or None if it is not there."""
        test = self.between(present(items).args[0], wanted) if present(items).args else None
        if test is None:
            return None
        found = f" if {test.format(a='item', b='b')}: return index"
        return self._helper("for index, item in enumerate(a):", found) + "({a}, {b})"

    def _write(self, type_: Type, a: str, b: str, depth: int) -> str:
        self._parts_left -= 1
        if is_exact(type_) or present(type_) == FLOAT:
            return f"{a} == {b}"
        if not depth or self._parts_left < 0 or type_.name in self._image.equalities:
            raise _TooGeneral
        if type_.name == "Optional":
            both = self._write(present(type_), a, b, depth)
            return f"({a} is {b} if {a} is None or {b} is None else {both})"
        if type_.name == "Array":
            return f"{self._for_arrays(type_.args[0], depth - 1)}({a}, {b})"
        program = self._image.program
        if parts := _parts(type_, program):
            tests = (self._write(part, a + path, b + path, depth - 1) for path, part in parts)
            return " and ".join(tests)
        payloads = _payloads(type_, program)
        if payloads is None or not all(map(is_exact, payloads)):
            raise _TooGeneral
        return f"{a}.shape is {b}.shape" + f" and {a}.fields == {b}.fields" * bool(payloads)

    def _for_arrays(self, item: Type, depth: int) -> str:
        return self._helper(
            "if len(a) != len(b): return False",
            "for x, y in zip(a, b):",
            f" if not ({self._write(item, 'x', 'y', depth)}): return False",
            "return True",
        )

    def _helper(self, *lines: str) -> str:
        """The name of a function of `a` and `b`."""
        if lines not in self._helpers:
            name = self._helpers[lines] = f"helper{len(self._helpers)}"
            # Globals of its own, so that it is not taken for a translated call.
            source = "\n ".join((f"def {name}(a, b):", *lines))
            exec(source, self._namespace.copy(), self._namespace)
        return self._helpers[lines]
