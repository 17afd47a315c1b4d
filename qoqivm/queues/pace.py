"""How many of a queue's attempts may be under way, and how fast they may leave."""

from contextlib import suppress

from msgspec import Struct

from qoqivm import errors
from qoqivm.vm.durations import parse_duration

_PER_SECOND = 1e-8, 1e9  # the least is under one a year


class Pace(Struct, frozen=True):
    concurrency: int | None
    per_second: float | None

    @staticmethod
    def of(queue: str, concurrency: int | None, rate: str | None) -> Pace:
        whole = type(concurrency) is int and 0 < concurrency < 2**31
        if not (concurrency is None or whole):
            raise errors.Invalid(f"queue '{queue}': concurrency must be a whole number above 0")
        if rate is None:
            return Pace(concurrency, None)
        count, _, period = str(rate).replace(" per ", "/").partition("/")
        with suppress(ValueError, ZeroDivisionError):
            period_ms = parse_duration(period if period.strip()[:1].isdecimal() else f"1 {period}")
            if _PER_SECOND[0] <= (per_second := 1000 * float(count) / period_ms) <= _PER_SECOND[1]:
                return Pace(concurrency, per_second)
        like = '"50/s" or "100/5m"'
        raise errors.Invalid(f"queue '{queue}': rate must be like {like}, not {rate!r}")
