"""A length of time as Python callers give it, to the engine and to the clients alike."""

import math
from datetime import timedelta

from qoqivm.errors import Invalid
from qoqivm.vm.durations import parse_duration

Length = float | timedelta | str  # a number is seconds


def seconds_of(length: Length | None) -> float | None:
    """None stands for no limit, both ways."""
    if isinstance(length, str):
        try:
            return parse_duration(length) / 1000
        except ValueError as error:
            raise Invalid(str(error)) from None
    seconds = length.total_seconds() if isinstance(length, timedelta) else length
    return None if seconds is None or not math.isfinite(seconds) else seconds


def seconds_in(text: str) -> float:
    """A time to wait, as typed in a command or a query: "30s", or just "30". Raises ValueError."""
    ms = parse_duration(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)
    if ms < 0:
        raise ValueError(f"{text!r} is negative")
    return ms / 1000
