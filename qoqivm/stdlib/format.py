"""Numbers as text. A Float is rounded as it prints, so 2.675 to two decimals is 2.68."""

import math
from decimal import ROUND_HALF_UP, Context, Decimal

from qoqivm.stdlib.checks import fit_text
from qoqivm.stdlib.registry import native
from qoqivm.stdlib.string import pad_left, replace
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.show import show_float

_MOST_DIGITS = 100
# Room for the 309 digits of the largest Float, and for the decimals.
_CONTEXT = Context(prec=309 + _MOST_DIGITS, rounding=ROUND_HALF_UP)


@native("format.fixed", takes_machine=True)
def fixed(machine: Machine, number: float, digits: int) -> str:
    if not 0 <= digits <= _MOST_DIGITS:
        raise Failure("argument", f"the decimals must be from 0 to {_MOST_DIGITS}, not {digits}")
    if not math.isfinite(number):
        return show_float(number)
    scaled = abs(number) * 10.0**digits
    if scaled < 1e12 and abs(scaled % 1 - 0.5) > 0.001:  # far from a tie, any rounding is right
        return fit_text(machine, f"{number:z.{digits}f}")
    rounded = _CONTEXT.quantize(Decimal(repr(number)), Decimal(f"1e-{digits}"))
    return fit_text(machine, f"{rounded:zf}")


@native("format.grouped", takes_machine=True)
def grouped(machine: Machine, number: float, separator: str) -> str:
    if not math.isfinite(number):
        return show_float(number)
    return replace(machine, f"{Decimal(repr(number)):z,f}".removesuffix(".0"), ",", separator)


@native("format.padded", takes_machine=True)
def padded(machine: Machine, number: int, width: int, fill: str) -> str:
    if number < 0 and fill == "0":
        return fit_text(machine, "-" + pad_left(machine, str(-number), width - 1, fill))
    return pad_left(machine, str(number), width, fill)
