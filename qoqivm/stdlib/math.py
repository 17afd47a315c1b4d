"""Numbers. An Int never wraps, and a Float follows IEEE 754 where Python would raise."""

import math
from collections.abc import Callable

from qoqivm.stdlib.checks import excerpt, fit_int, require_at_least
from qoqivm.stdlib.registry import native
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import INT_MAX, INT_MIN

native("math.abs")(math.fabs)
native("math.isNaN")(math.isnan)
native("math.isFinite")(math.isfinite)


@native("math.min")
def smaller(left: float, right: float) -> float:
    return left if left <= right or math.isnan(left) else right


@native("math.max")
def larger(left: float, right: float) -> float:
    return left if left >= right or math.isnan(left) else right


@native("math.clamp")
def clamp(number: float, low: float, high: float) -> float:
    if not low <= high:
        raise Failure("argument", f"nothing lies from {excerpt(low)} to {excerpt(high)}")
    return low if number < low else high if number > high else number


@native("math.sign")
def sign(number: float) -> int:
    return (number > 0) - (number < 0)


@native("math.gcd")
def gcd(left: int, right: int) -> int:
    return fit_int(math.gcd(left, right), "the greatest common divisor")


@native("math.intPow")
def int_power(base: int, exponent: int) -> int:
    require_at_least(0, exponent, "the exponent of an Int")
    # From the 64th power on only 0, 1 and -1 fit, and for them only the parity counts.
    small_exponent = min(exponent, 64 + exponent % 2)
    return fit_int(base**small_exponent, f"{base} to the power of {exponent}")


@native("math.pow")
def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError, ValueError:
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@native("math.sqrt")
def square_root(number: float) -> float:
    return math.sqrt(number) if number >= 0 else math.nan


@native("math.exp")
def exponential(number: float) -> float:
    try:
        return math.exp(number)
    except OverflowError:
        return math.inf


@native("math.log")
def logarithm(number: float) -> float:
    if number > 0:
        return math.log(number)
    return -math.inf if number == 0 else math.nan


@native("math.sin")
def sine(radians: float) -> float:
    return math.sin(radians) if math.isfinite(radians) else math.nan


@native("math.cos")
def cosine(radians: float) -> float:
    return math.cos(radians) if math.isfinite(radians) else math.nan


def _round_half_away(number: float) -> int:
    # Not floor(number + 0.5): that sum is itself rounded, and takes 0.49999999999999994 to 1.
    whole = math.trunc(number)
    return whole + sign(number) if abs(number - whole) >= 0.5 else whole


def _to_int(rounding: Callable[[float], int]) -> Callable[[float], int]:
    def convert(number: float) -> int:
        if not INT_MIN <= number <= INT_MAX:
            raise Failure("arithmetic", f"{excerpt(number)} does not fit in an Int")
        return rounding(number)

    return convert


native("math.floor")(_to_int(math.floor))
native("math.ceil")(_to_int(math.ceil))
native("math.trunc")(_to_int(math.trunc))
native("math.round")(_to_int(_round_half_away))
