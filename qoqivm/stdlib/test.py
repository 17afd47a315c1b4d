"""The two things that std.test cannot say in the language: they depend on a value's type."""

from qoqivm.stdlib.arrays import index_of
from qoqivm.stdlib.checks import excerpt
from qoqivm.stdlib.map import has
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.show import quote, show
from qoqivm.vm.values import Map, Set, Value

_SHOWN_LENGTH = 2000


@native("test.quoted", takes_machine=True)
def quoted(machine: Machine, value: Value) -> str:
    return show(quote(value) if type(value) is str else value, machine, _SHOWN_LENGTH)


@native("test.holds", takes_machine=True)
def holds(machine: Machine, whole: Value, part: Value) -> bool:
    if isinstance(whole, list):
        return index_of(machine, whole, part) is not None
    if isinstance(whole, Map | Set):
        return has(whole, part)
    if isinstance(whole, str | dict) and isinstance(part, str):
        return part in whole
    raise Failure("argument", f"{excerpt(whole)} cannot contain {excerpt(part)}")
