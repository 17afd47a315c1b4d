"""`Range`, by way of Python's range, which is exact at the ends of an Int and beyond them."""

from qoqivm.stdlib.checks import fit_int, require_array_room
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.values import Struct


def _numbers(span: Struct) -> range:
    start, end, stride, inclusive = span.fields
    if inclusive:
        end += 1 if stride > 0 else -1
    return range(start, end, stride)


def _count(numbers: range) -> int:
    # len() refuses a range of more than 2**63 - 1 numbers.
    return numbers.index(numbers[-1]) + 1 if numbers else 0


@native("range.step")
def step(span: Struct, size: int) -> Struct:
    if size == 0:
        raise Failure("argument", "a range cannot step by 0")
    start, end, stride, inclusive = span.fields
    return Struct(span.shape, [start, end, fit_int(stride * size, "the step"), inclusive])


@native("range.reversed")
def backwards(span: Struct) -> Struct:
    numbers = _numbers(span)
    if not numbers:
        return Struct(span.shape, span.fields.copy())
    return Struct(span.shape, [numbers[-1], numbers[0], fit_int(-numbers.step, "the step"), True])


@native("range.contains")
def contains(span: Struct, number: int) -> bool:
    return number in _numbers(span)


@native("range.len")
def size(span: Struct) -> int:
    return fit_int(_count(_numbers(span)), "the length of the range")


@native("range.isEmpty")
def is_empty(span: Struct) -> bool:
    return not _numbers(span)


@native("range.toArray", takes_machine=True)
def to_array(machine: Machine, span: Struct) -> list[int]:
    numbers = _numbers(span)
    require_array_room(machine, _count(numbers))
    return list(numbers)
