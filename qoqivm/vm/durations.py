"""Lengths of time as text: "90s", "1h30m", "2 days", "PT1H30M", "1:30:00".

A text gives an exact number of milliseconds or is refused, and what is formatted parses back.
"""

import re

from qoqivm.vm.values import INT_MAX, INT_MIN

_SPELLINGS = {
    1: "ms msec msecs milli millis millisecond milliseconds",
    1_000: "s sec secs second seconds",
    60_000: "m min mins minute minutes",
    3_600_000: "h hr hrs hour hours",
    86_400_000: "d day days",
    604_800_000: "w wk wks week weeks",
}
_UNIT_MS = {word: ms for ms, words in _SPELLINGS.items() for word in words.split()}
_CALENDAR_UNITS = {"mo", "mos", "month", "months", "y", "yr", "yrs", "year", "years"}
_LONGEST_TEXT = 200
_ADVICE = 'write it like "90s", "1h30m" or "2 days"'

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_TERM = rf"({_NUMBER})\s*([a-z]+)(?:\s*,\s+|\s*,(?=[0-9])|\s*)(?:and\s+)?"
_ISO = rf"p((?:{_NUMBER}[ymwd])*)(?:t((?:{_NUMBER}[hms])+))?"
_CLOCK = r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)"


def parse_duration(text: str) -> int:
    """The milliseconds that `text` spells. Raises a ValueError that says what is wrong."""
    try:
        return _milliseconds(text.strip())
    except ValueError as error:
        shown = text if len(text) <= 40 else text[:40] + "..."
        raise ValueError(f"{shown!r} is not a duration: {error}") from None


def format_duration(ms: int) -> str:
    """The usual short form: "1h30m", "2d", "250ms", "0s"."""
    terms, left = [], abs(ms)
    for unit in ("d", "h", "m", "s", "ms"):
        count, left = divmod(left, _UNIT_MS[unit])
        if count:
            terms.append(f"{count}{unit}")
    return ("-" if ms < 0 else "") + ("".join(terms) or "0s")


def _milliseconds(text: str) -> int:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(_ADVICE)
    if re.fullmatch(rf"{_NUMBER}\s*M", text):
        raise ValueError('"M" could be minutes or months; write "m" for minutes')
    unsigned = text[1:].lstrip() if text.startswith(("-", "+")) else text
    total = sum(_term_ms(number, unit) for number, unit in _terms(unsigned.lower()))
    if text.startswith("-"):
        total = -total
    if not INT_MIN <= total <= INT_MAX:
        raise ValueError("it is too long for 64 bits of milliseconds")
    return total


def _terms(text: str) -> list[tuple[str, str]]:
    """Each number with its unit, whichever notation the text is in."""
    if text == "0":
        return []
    if re.fullmatch(_NUMBER, text):
        raise ValueError(f'it needs a unit, as in "{text}s" or "{text}ms"')
    if clock := re.fullmatch(_CLOCK, text):
        return list(zip(clock.groups(), "hms", strict=True))
    if text != "p" and (iso := re.fullmatch(_ISO, text)):
        text = iso[1].replace("m", "mo") + (iso[2] or "")
    if not re.fullmatch(f"(?>{_TERM})+", text):
        raise ValueError(_ADVICE)
    return re.findall(_TERM, text)


def _term_ms(number: str, unit: str) -> int:
    if unit in _CALENDAR_UNITS:
        raise ValueError('months and years differ in length; count days, as in "30 days"')
    if unit not in _UNIT_MS:
        raise ValueError(f"{unit!r} is not one of the units ms, s, m, h, d and w")
    whole, _, fraction = number.partition(".")
    ms, rest = divmod(int(whole + fraction) * _UNIT_MS[unit], int("1" + "0" * len(fraction)))
    if rest:
        raise ValueError("it is not a whole number of milliseconds")
    return ms
