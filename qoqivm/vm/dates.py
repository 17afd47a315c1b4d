"""Dates as text and as Python's datetime.

A date is a moment, in milliseconds since 1970, and the zone in which it is read: "UTC", an offset
such as "+02:00", or a name such as "Europe/Paris". A date that names no zone is in UTC, never in
this machine's zone, and what is finer than a millisecond is dropped.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
lazy from zoneinfo import ZoneInfo

MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_TEXT = 100
_ADVICE = 'write it like "2031-03-14" or "2031-03-14T09:30:00Z"'
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)

_DAY = r"(?P<day>\d\d?)"
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAYS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.]{_DAY}",
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th)?[ -]{_NAMED_MONTH},?[ -](?P<year>\d{{4}})",
    rf"{_WEEKDAY}{_NAMED_MONTH} {_DAY}(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
)
_TIME = (
    r"(?:(?:t|,? (?:at )?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?)?"
    r" ?(?:z|utc|gmt)?(?P<offset>(?(hour)[+-]\d\d(?::?\d\d)?|(?!)))?"
)


def find_zone(zone: str) -> tzinfo:
    """Raises a ValueError for a zone that does not exist."""
    if zone == "UTC":
        return UTC
    if re.fullmatch(r"[+-]([01]\d|2[0-3])(:[0-5]\d){1,2}", zone, re.ASCII):
        return timezone(time.fromisoformat(f"00:00{zone}").utcoffset() or timedelta())
    # ZoneInfo takes the name for a path, and then for a module: let it see only likely ones.
    if re.fullmatch(r"([A-Za-z][\w+-]{0,40}/){0,2}[A-Za-z][\w+-]{0,40}", zone, re.ASCII):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(zone)
    raise ValueError(f'{zone[:60]!r} is not a time zone, as "Europe/Paris" is')


def to_datetime(moment: int, zone: str) -> datetime:
    """Raises a ValueError outside the years 1 to 9999."""
    try:
        return (_EPOCH + moment * MILLISECOND).astimezone(find_zone(zone))
    except OverflowError:
        raise ValueError(f"the moment {moment} is outside the years 1 to 9999") from None


def from_datetime(when: date) -> tuple[int, str]:
    """The moment and the zone of a datetime, or of the start of a day."""
    if not isinstance(when, datetime):
        when = datetime.combine(when, time())
    if when.utcoffset() is None:
        when = when.replace(tzinfo=UTC)
    offset = when.timetz().replace(tzinfo=timezone(when.utcoffset() or timedelta()))
    zone = getattr(when.tzinfo, "key", None) or offset.isoformat("hours")[2:]
    return (when - _EPOCH) // MILLISECOND, "UTC" if zone == "+00:00" else zone


def format_date(moment: int, zone: str) -> str:
    """ISO 8601, with milliseconds only if there are any: "2031-03-14T09:30:00+01:00"."""
    when = to_datetime(moment, zone)
    if (when.utcoffset() or timedelta()).seconds % 60:
        when = when.astimezone(UTC)  # local mean time, which ISO 8601 has no way to write
    text = when.isoformat(timespec="milliseconds" if when.microsecond else "seconds")
    return text.replace("+00:00", "Z")


def parse_date(text: str) -> tuple[int, str]:
    """The moment and the zone that `text` spells. Raises a ValueError that says what is wrong."""
    try:
        if len(text) > _LONGEST_TEXT:
            raise ValueError(_ADVICE)
        named = re.fullmatch(r"(.*)\[(.+)\]", text.strip())
        when = _read(" ".join((named[1] if named else text).lower().split()))
        if named:
            zone = find_zone(named[2])
            when = when.astimezone(zone) if when.tzinfo else when.replace(tzinfo=zone)
        moment, zone_name = from_datetime(when)
        to_datetime(moment, zone_name)  # so that whatever is let in can be written out again
    except (ValueError, OverflowError) as error:
        shown = text if len(text) <= 40 else text[:40] + "..."
        raise ValueError(f"{shown!r} is not a date: {error}") from None
    return moment, zone_name


def _read(text: str) -> datetime:
    for day in _DAYS:
        if found := re.fullmatch(day + _TIME, text, re.ASCII):
            return datetime.fromisoformat(_as_iso(found))
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        raise ValueError(f"the day and the month could be either way round; {_ADVICE}")
    # The rarer forms of ISO 8601: without separators, by week, or with the hour alone.
    if re.fullmatch(r"(\d{8}|\d{4}-\d\d-\d\d|\d{4}-?w\d\d-?\d)(t[\d:.,]+(z|[+-][\d:]+)?)?", text):
        return datetime.fromisoformat(text.upper())
    raise ValueError(_ADVICE)


def _as_iso(found: re.Match[str]) -> str:
    month, hour = found["month"], int(found["hour"] or 0)
    if not month.isdigit():
        month = next((n for n, name in enumerate(_MONTHS, 1) if name.startswith(month)), None)
    if month is None or (found["half"] and not 1 <= hour <= 12):
        raise ValueError(_ADVICE)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "pm" else 0)
    offset = found["offset"] or ("Z" if found[0].endswith(("z", "utc", "gmt")) else "")
    day = f"{found['year']}-{int(month):02}-{int(found['day']):02}"
    return f"{day}T{hour:02}{found['rest'] or ':00'}{offset}"
