"""Durations and dates. A Date is only a moment and a zone's name: its parts are worked out here."""

import calendar
import math
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from fractions import Fraction
from functools import wraps

from qoqivm.stdlib.checks import excerpt, fit_int, fit_text
from qoqivm.stdlib.registry import native
from qoqivm.vm.dates import find_zone, format_date, from_datetime, parse_date, to_datetime
from qoqivm.vm.durations import format_duration
from qoqivm.vm.failure import Failure
from qoqivm.vm.machine import Machine
from qoqivm.vm.values import DATE, DURATION, Struct


def _on_the_calendar[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Turn Python's refusal of a date, such as 30 February or the year 10,000, into R0007."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except ValueError as refusal:
            raise Failure("argument", f"there is no such date: {refusal}") from None
        except OverflowError:
            raise Failure("argument", "the date is outside the years 1 to 9999") from None

    return guarded


def _local(date: Struct) -> datetime:
    return to_datetime(*date.fields)


def _date_at(local: datetime, zone: str) -> Struct:
    return in_zone(from_datetime(local)[0], zone)


@native("time.now", takes_machine=True)
def now(machine: Machine) -> int:
    return machine.host.now_ms()


@native("time.spell")
def spell(length: Struct) -> str:
    return format_duration(length.fields[0])


@native("time.times")
def times(length: Struct, factor: float) -> Struct:
    if not math.isfinite(factor):
        raise Failure("arithmetic", f"a Duration cannot be multiplied by {excerpt(factor)}")
    return Struct(DURATION, [fit_int(round(length.fields[0] * Fraction(factor)), "the Duration")])


@native("time.inZone")
@_on_the_calendar
def in_zone(moment: int, zone: str) -> Struct:
    date = Struct(DATE, [moment, zone])
    _local(date)  # refused here, once, so that reading a Date cannot fail
    return date


@native("time.date")
@_on_the_calendar
def from_parts(
    year: int, month: int, day: int, hour: int, minute: int, second: int, zone: str
) -> Struct:
    return _date_at(datetime(year, month, day, hour, minute, second, tzinfo=find_zone(zone)), zone)


@native("time.parse")
def parse(text: str) -> Struct | None:
    try:
        return Struct(DATE, list(parse_date(text)))
    except ValueError:
        return None


@native("time.part")
def part(date: Struct, name: str) -> int:
    return int(getattr(_local(date), name))


@native("time.weekday")
def weekday(date: Struct) -> int:
    return _local(date).isoweekday()


@native("time.isoTime")
def iso_time(date: Struct) -> str:
    return format_date(*date.fields)


@native("time.plusDays")
@_on_the_calendar
def plus_days(date: Struct, count: int) -> Struct:
    # Python's addition forgets which of two repeated hours this is, which matters for 0 days.
    local = _local(date)
    return _date_at(local + timedelta(days=count) if count else local, date.fields[1])


@native("time.plusMonths")
@_on_the_calendar
def plus_months(date: Struct, count: int) -> Struct:
    local = _local(date)
    year, month_index = divmod(local.year * 12 + local.month - 1 + count, 12)
    day = min(local.day, calendar.monthrange(year, month_index + 1)[1])
    fold = 0 if count else local.fold
    return _date_at(local.replace(year, month_index + 1, day, fold=fold), date.fields[1])


@native("time.startOfDay")
def start_of_day(date: Struct) -> Struct:
    midnight = _local(date).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    return _date_at(midnight, date.fields[1])


def _offset(local: datetime) -> str:
    digits = local.strftime("%z")
    return f"{digits[:3]}:{digits[3:5]}"


# Not strftime, whose answers depend on the platform and the locale.
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_FIELDS: dict[str, Callable[[datetime], object]] = {
    "%Y YYYY yyyy": lambda t: f"{t.year:04}",
    "%y YY yy": lambda t: f"{t.year % 100:02}",
    "%B MMMM": lambda t: _MONTHS.split()[t.month - 1],
    "%b MMM": lambda t: _MONTHS.split()[t.month - 1][:3],
    "%m MM": lambda t: f"{t.month:02}",
    "%-m M": lambda t: t.month,
    "%A dddd EEEE": lambda t: _DAYS.split()[t.weekday()],
    "%a ddd EEE": lambda t: _DAYS.split()[t.weekday()][:3],
    "%d DD dd": lambda t: f"{t.day:02}",
    "%-d D d": lambda t: t.day,
    "%j": lambda t: f"{t.timetuple().tm_yday:03}",
    "%u": lambda t: t.isoweekday(),
    "%H HH": lambda t: f"{t.hour:02}",
    "%I hh": lambda t: f"{(t.hour - 1) % 12 + 1:02}",
    "%p": lambda t: "AM" if t.hour < 12 else "PM",
    "%M mm": lambda t: f"{t.minute:02}",
    "%S ss": lambda t: f"{t.second:02}",
    "%f SSS": lambda t: f"{t.microsecond // 1000:03}",
    "%F": lambda t: t.date().isoformat(),
    "%T": lambda t: t.time().isoformat("seconds"),
    "%z": lambda t: _offset(t).replace(":", ""),
    "%:z": _offset,
    "%Z": lambda t: t.tzname(),
    "%%": lambda t: "%",
}
_FIELD_BY_SPELLING = {name: field for names, field in _FIELDS.items() for name in names.split()}
_DIRECTIVE = re.compile(r"%[-:]?.?", re.DOTALL)
_LETTERS = re.compile(
    "|".join(sorted((name for name in _FIELD_BY_SPELLING if name[0] != "%"), key=len, reverse=True))
)
# A word is laid out only if all of it is fields, so that "Due" and "Monday" stay as they are.
_WORD_OF_FIELDS = re.compile(rf"(?<![^\W\d_])(?:{_LETTERS.pattern}|[TZ])++(?![^\W\d_])")
_PATTERN_LENGTH = 1000


@native("time.format", takes_machine=True)
def lay_out(machine: Machine, date: Struct, pattern: str) -> str:
    if len(pattern) > _PATTERN_LENGTH:
        raise Failure("argument", f"a date's pattern may have {_PATTERN_LENGTH:,} characters")
    local = _local(date)

    def fill(written: re.Match[str]) -> str:
        if written[0] not in _FIELD_BY_SPELLING:
            raise Failure("argument", f"{excerpt(written[0])} means nothing in a date's pattern")
        return str(_FIELD_BY_SPELLING[written[0]](local))

    if "%" in pattern:
        return fit_text(machine, _DIRECTIVE.sub(fill, pattern))
    laid_out = _WORD_OF_FIELDS.sub(lambda word: _LETTERS.sub(fill, word[0]), pattern)
    return fit_text(machine, laid_out)
