"""Fast forms of opcodes and of the commonest natives.

A shortcut gives just what the real thing gives, or else raises before it has changed anything, and
so leaves the instruction to the interpreter. It leaves only failures and rarities: a way out costs
as much as a hundred instructions. {key} is the frozen form of {b}, {copy} the key to keep, and
{native} a call of the native itself, which must change nothing.
"""

from msgspec import Struct

from qoqivm.vm import opcodes as op
from qoqivm.vm.snapshot.changes import LAST_TURN
from qoqivm.vm.translate.state import ANY_INT, Span
from qoqivm.vm.translate.typed import ANY, STRING
from qoqivm.vm.types import Type
from qoqivm.vm.values import INT_MAX

LENGTH: Span = (0, 2**48)  # no memory holds more
FEW_TEXTS = 16  # may be joined first and measured afterwards
_CODE_POINT: Span = (0, 0x10FFFF)


class Shortcut(Struct, frozen=True):
    gives: str = ""  # an expression
    does: str = ""  # a statement, carried out after that
    unless: str = ""  # a test of the operands that gives up
    overflows: str = ""  # a test of the result, {r}, that gives up
    indexes: str = ""  # the operands that give up if they are negative
    raises: bool = False  # `gives` may, so it cannot be put off
    changes: bool = False
    touch: str = ""  # notes a native's change; with none, a run that keeps track calls the native
    span: Span | None = None  # of the result, if that is an Int
    zero_with: str = ""  # a cheaper expression that is zero just when the result is
    type: Type = ANY  # of the result, if it has no span


_TOO_MANY = "len({a}) >= ARRAY_ITEMS"
_TEXTS = Type("Array", (STRING,))
_LEN = Shortcut("len({a})", span=LENGTH)
_FITS = "not -9e18 < {a} < 9e18"


def _padding(method: str) -> Shortcut:
    usual = "len({c}) == 1 and 0 <= {b} <= TEXT_LENGTH"
    return Shortcut(
        f"{{a}}.{method}({{b}}, {{c}}) if {usual} else {{native}}", raises=True, type=STRING
    )


# By an opcode's name, or a native's.
SHORTCUTS: dict[str, Shortcut] = {
    op.DIVIDE_FLOAT.name: Shortcut("{a} / {b}", raises=True),
    op.REMAINDER_FLOAT.name: Shortcut("math.fmod({a}, {b})", unless="not {b}", raises=True),
    op.UNWRAP.name: Shortcut("{a}", unless="{a} is None"),
    op.UNWRAP_OK.name: Shortcut("{a}.fields[0]", unless="{a}.shape is not OK"),
    op.GET_ITEM.name: Shortcut("{a}[{b}]", indexes="b", raises=True),
    op.SET_ITEM.name: Shortcut(does="{a}[{b}] = {c}", indexes="b", changes=True),
    op.GET_ENTRY.name: Shortcut("{a}.entries.get({key}, (None, None))[1]"),
    op.SET_ENTRY.name: Shortcut(does="{a}.entries[{key}] = {copy}, {c}", changes=True),
    op.SLICE.name: Shortcut(
        "{a}[{b}:{c}] if ({b} or 0) >= 0 <= ({c} or 0) else cut({a}, {b}, {c})"
    ),
    "arrays.len": _LEN,
    "arrays.isEmpty": Shortcut("not {a}"),
    "arrays.first": Shortcut("{a}[0] if {a} else None"),
    "arrays.last": Shortcut("{a}[-1] if {a} else None"),
    "arrays.at": Shortcut("{a}[{b}] if 0 <= {b} < len({a}) else None"),
    "arrays.push": Shortcut(
        "None",
        does="{a}.append({b})",
        unless=_TOO_MANY,
        changes=True,
        touch=op.touching("{a}", "-1"),
    ),
    "arrays.pop": Shortcut("{a}.pop() if {a} else None", changes=True),
    "arrays.swap": Shortcut(
        "None", does="{a}[{b}], {a}[{c}] = {a}[{c}], {a}[{b}]", indexes="bc", changes=True
    ),
    "arrays.insertAt": Shortcut(
        "None",
        does="{a}.insert({b}, {c}) if {b} or len({a}) < LONG_QUEUE else begin_queueing()",
        unless=f"{{b}} > len({{a}}) or {_TOO_MANY}",
        indexes="b",
        changes=True,
        touch=op.touching("{a}"),
    ),
    "arrays.removeAt": Shortcut(
        "{a}.pop({b}) if {b} or len({a}) < LONG_QUEUE else begin_queueing()",
        indexes="b",
        changes=True,
        touch=op.touching("{a}", f"(min(len(m.touched), {LAST_TURN}), {{b}})"),
    ),
    "arrays.reversed": Shortcut("{a}[::-1]"),
    "arrays.copy": Shortcut("{a}.copy()"),
    "arrays.take": Shortcut("{a}[:{b}]", indexes="b"),
    "arrays.drop": Shortcut("{a}[{b}:]", indexes="b"),
    "arrays.concat": Shortcut("{a} + {b}", unless="len({a}) + len({b}) > ARRAY_ITEMS"),
    "arrays.fill": Shortcut("[{b}] * {a}", unless="not 0 <= {a} <= ARRAY_ITEMS"),
    "dict.len": _LEN,
    "dict.held": Shortcut("{a}[{b}]", raises=True),
    "dict.values": Shortcut("[*{a}.values()]"),
    "dict.entries": Shortcut("[*{a}.items()]"),
    "dict.has": Shortcut("{b} in {a}"),
    "dict.getOr": Shortcut("{a}.get({b}, {c})"),
    "dict.remove": Shortcut("{a}.pop({b}, None)", changes=True),
    "map.len": Shortcut("len({a}.entries)", span=LENGTH),
    "map.has": Shortcut("{key} in {a}.entries"),
    "map.held": Shortcut("{a}.entries[{key}][1]", raises=True),
    "map.getOr": Shortcut("{c} if (at := {a}.entries.get({key})) is None else at[1]"),
    "map.remove": Shortcut("{a}.entries.pop({key}, (None, None))[1]", changes=True),
    "range.reversed": Shortcut(
        "Struct({a}.shape, [at[1] - 1, at[0], -1, True]) "
        "if (at := {a}.fields)[0] < at[1] and at[2] == 1 and not at[3] else {native}",
        raises=True,
    ),
    "range.step": Shortcut(
        "Struct({a}.shape, [at[0], at[1], {b}, at[3]]) "
        "if {b} and (at := {a}.fields)[2] == 1 else {native}",
        raises=True,
    ),
    "set.add": Shortcut(
        "{key} not in {a}.entries",
        does="if {r}: {a}.entries[{key}] = {copy}",
        unless="len({a}.entries) >= ARRAY_ITEMS",
        changes=True,
    ),
    "set.remove": Shortcut(
        "{key} in {a}.entries", does="if {r}: del {a}.entries[{key}]", changes=True
    ),
    "string.len": _LEN,
    "string.fromCode": Shortcut(
        "chr({a}) if 0 <= {a} < 0xD800 else {native}", raises=True, type=STRING
    ),
    "string.count": Shortcut("{a}.count({b})", span=LENGTH),
    "string.repeat": Shortcut(
        "{a} * {b}", unless="len({a}) * {b} > TEXT_LENGTH", indexes="b", type=STRING
    ),
    "string.contains": Shortcut("{b} in {a}"),
    "string.startsWith": Shortcut("{a}.startswith({b})"),
    "string.endsWith": Shortcut("{a}.endswith({b})"),
    "string.isDigits": Shortcut("{a}.isascii() and {a}.isdigit()"),
    "string.indexOf": Shortcut("None if (at := {a}.find({b}, {c})) < 0 else at", indexes="c"),
    "string.split": Shortcut("{a}.split({b}) if {b} else list({a})", unless=_TOO_MANY, type=_TEXTS),
    "string.words": Shortcut("{a}.split()", unless=_TOO_MANY, type=_TEXTS),
    "string.replace": Shortcut(
        "{a}.replace({b}, {c})", unless="(len({a}) + 1) * (len({c}) + 1) > TEXT_LENGTH", type=STRING
    ),
    "string.padLeft": _padding("rjust"),
    "string.padRight": _padding("ljust"),
    "string.parseInt": Shortcut(
        "int({a}) if {b} == 10 and len({a}) < 19 and {a}.isascii() and {a}.isdigit() else {native}",
        raises=True,
    ),
    "string.trim": Shortcut("{a}.strip()", type=STRING),
    "string.trimStart": Shortcut("{a}.lstrip()", type=STRING),
    "string.trimEnd": Shortcut("{a}.rstrip()", type=STRING),
    "string.isBlank": Shortcut("not {a} or {a}.isspace()"),
    "string.last": Shortcut('{a}[-{b}:] if {b} else ""', indexes="b", type=STRING),
    "string.upper": Shortcut("{a}.upper()", overflows="len({r}) > TEXT_LENGTH", type=STRING),
    "string.lower": Shortcut("{a}.lower()", overflows="len({r}) > TEXT_LENGTH", type=STRING),
    "string.capitalize": Shortcut(
        "{a}[:1].title() + {a}[1:]", overflows="len({r}) > TEXT_LENGTH", type=STRING
    ),
    "string.code": Shortcut("ord({a}[{b}])", indexes="b", raises=True, span=_CODE_POINT),
    "math.abs": Shortcut("math.fabs({a})"),
    "math.sqrt": Shortcut("math.sqrt({a}) if {a} >= 0.0 else math.nan"),
    "math.min": Shortcut("{a} if {a} <= {b} else {b} if {b} < {a} else {native}"),
    "math.max": Shortcut("{a} if {a} >= {b} else {b} if {b} > {a} else {native}"),
    "math.clamp": Shortcut(
        "{b} if {a} < {b} else {c} if {a} > {c} else {a}", unless="not {b} <= {c}"
    ),
    "math.sign": Shortcut("1 if {a} > 0 else -1 if {a} < 0 else 0", span=(-1, 1)),
    "math.gcd": Shortcut("math.gcd({a}, {b})", overflows=f"{{r}} > {INT_MAX}", span=(0, INT_MAX)),
    "math.intPow": Shortcut(
        "{a} ** {b}", unless="not 0 <= {b} < 64", overflows="{r}.bit_length() > 63", span=ANY_INT
    ),
    "math.pow": Shortcut("math.pow({a}, {b})", raises=True),
    # From 1 up, the rounding of this sum cannot carry it to the next whole number.
    "math.round": Shortcut(
        "math.floor({a} + 0.5) if 1.0 <= {a} < 1e15 else {native}", raises=True, span=ANY_INT
    ),
    **{
        f"math.{name}": Shortcut(f"math.{name}({{a}})", raises=True)
        for name in ("sin", "cos", "exp", "log")
    },
    **{
        f"math.{name}": Shortcut(f"math.{name}({{a}})", unless=_FITS, span=ANY_INT)
        for name in ("floor", "ceil", "trunc")
    },
}
