"""Int arithmetic with only those checks that the operands' spans leave in doubt."""

from collections.abc import Callable

from msgspec.structs import replace

from qoqivm.vm import opcodes as op
from qoqivm.vm.opcodes import Opcode
from qoqivm.vm.translate.shortcuts import Shortcut
from qoqivm.vm.translate.state import ANY_INT, Span
from qoqivm.vm.values import INT_MAX, INT_MIN

# CPython compares two ints of one 30-bit digit faster than any others.
_SMALL = 2**30 - 1


def _checked(python: str, low: int, high: int, unless: str = "") -> Shortcut:
    """An operation whose true result lies from `low` to `high`."""
    overflows = ""
    if low < INT_MIN and high > INT_MAX:
        overflows = f"({{r}} > {_SMALL} or {{r}} < {-_SMALL}) and {{r}}.bit_length() > 63"
    elif high > INT_MAX:
        overflows = f"{{r}} > {_SMALL} and {{r}} > {INT_MAX}"
    elif low < INT_MIN:
        overflows = f"{{r}} < {-_SMALL} and {{r}} < {INT_MIN}"
    span = max(low, INT_MIN), min(high, INT_MAX)
    return Shortcut(python, unless=unless, overflows=overflows, span=span)


def _add(a: Span, b: Span) -> Shortcut:
    return _checked("{a} + {b}", a[0] + b[0], a[1] + b[1])


def _subtract(a: Span, b: Span) -> Shortcut:
    return _checked("{a} - {b}", a[0] - b[1], a[1] - b[0])


def _negate(a: Span) -> Shortcut:
    return _checked("-{a}", -a[1], -a[0])


def _multiply(a: Span, b: Span) -> Shortcut:
    corners = [x * y for x in a for y in b]
    return _checked("{a} * {b}", min(corners), max(corners))


def _dividing(operator: str, exact: str, a: Span, b: Span, span: Span) -> Shortcut:
    """Python rounds down and the language toward zero: they agree when nothing is negative."""
    python = f"{{a}} {operator} {{b}}"
    if b[0] < 0:
        test = "{b} > 0" if a[0] >= 0 else "{a} >= 0 and {b} > 0"
        python = f"{python} if {test} else {exact}({{a}}, {{b}})"
    elif a[0] < 0:
        python = f"{python} if {{a}} >= 0 else -(-{python})"
    return Shortcut(python, raises=b[0] < 1, span=span)


def _divide(a: Span, b: Span) -> Shortcut:
    least = max(b[0], 1)
    span = ANY_INT if b[0] < 0 else (min(a[0], 0) // least, max(a[1], 0) // least)
    return _dividing("//", "divide", a, b, span)


def _remainder(a: Span, b: Span) -> Shortcut:
    most = max(-b[0], b[1], 1) - 1
    exact = _dividing("%", "remainder", a, b, (-most if a[0] < 0 else 0, most))
    return replace(exact, zero_with="{a} % {b}")


def _and(a: Span, b: Span) -> Shortcut:
    masks = [high for low, high in (a, b) if low >= 0]
    return Shortcut(op.BIT_AND.python, span=(0, min(masks)) if masks else ANY_INT)


def _mixing(opcode: Opcode) -> Callable[[Span, Span], Shortcut]:
    def mix(a: Span, b: Span) -> Shortcut:
        all_set = 2 ** max(a[1], b[1]).bit_length() - 1
        return Shortcut(opcode.python, span=(0, all_set) if min(a[0], b[0]) >= 0 else ANY_INT)

    return mix


def _shift_left(a: Span, b: Span) -> Shortcut:
    known = b[0] >= 0 and 0 <= b[1] < 64
    most = b[1] if known else 63
    unless = "" if known else "not 0 <= {b} < 64"
    return _checked("{a} << {b}", min(a[0], 0) << most, max(a[1], 0) << most, unless)


def _shift_right(a: Span, b: Span) -> Shortcut:
    least = max(b[0], 0)
    return Shortcut("{a} >> {b}", indexes="b", span=(min(a[0], 0) >> least, max(a[1], 0) >> least))


# Each takes the span of every operand.
ARITHMETIC: dict[Opcode, Callable[..., Shortcut]] = {
    op.ADD_INT: _add,
    op.SUBTRACT_INT: _subtract,
    op.NEGATE_INT: _negate,
    op.MULTIPLY_INT: _multiply,
    op.DIVIDE_INT: _divide,
    op.REMAINDER_INT: _remainder,
    op.BIT_AND: _and,
    op.BIT_OR: _mixing(op.BIT_OR),
    op.BIT_XOR: _mixing(op.BIT_XOR),
    op.SHIFT_LEFT: _shift_left,
    op.SHIFT_RIGHT: _shift_right,
}
