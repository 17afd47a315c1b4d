"""Hands a log line to the host, with fields that are fixed as they were at the call."""

from qoqivm.stdlib.registry import native
from qoqivm.vm.machine import Machine
from qoqivm.vm.show import show
from qoqivm.vm.values import Struct, Value

_SCALARS = (int, float, bool, str, type(None))
_FIELD_LENGTH = 10_000


@native("log.write", takes_machine=True)
def write(machine: Machine, level: str, message: str, fields: Value) -> None:
    if isinstance(fields, Struct):
        fields = dict(zip(fields.shape.fields, fields.fields, strict=True))
    elif not isinstance(fields, dict):
        fields = {"value": fields}
    fixed = {
        name: value if isinstance(value, _SCALARS) else show(value, machine, _FIELD_LENGTH)
        for name, value in list(fields.items())
    }
    machine.host.log(level, message, fixed)
