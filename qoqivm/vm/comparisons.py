"""Recognise a comparison such as `(a, b) -> a.price > b.price`, which is a sort by a key.

Python sorts by keys many times faster than any code that calls a function for each pair.
"""

from qoqivm.vm import opcodes as op
from qoqivm.vm.program import Function
from qoqivm.vm.values import Value

_READS = (op.GET_FIELD.number, op.GET_PART.number)
_LOADS = {(op.LOAD.number, 0), (op.LOAD.number, 1)}
_TESTS = ((op.LESS.number,), (op.GREATER.number,))


def compared_keys(before: Function, items: list[Value]) -> tuple[list[Value], bool] | None:
    """The part of each item that the function compares, and whether the largest comes first."""
    code = before.code
    length = next((pc for pc in range(1, len(code)) if code[pc][0] not in _READS), 0)
    left, right, rest = code[:length], code[length : 2 * length], code[2 * length :]
    if len(rest) < 2 or {*left[:1], *right[:1]} != _LOADS or left[1:] != right[1:]:
        return None
    if rest[0] not in _TESTS or rest[1] != (op.RETURN.number,):
        return None
    for number, index in left[1:]:
        if number == op.GET_FIELD.number:
            items = [item.fields[index] for item in items]
        else:
            items = [item[index] for item in items]
    return items, _TESTS.index(rest[0]) != left[0][1]
