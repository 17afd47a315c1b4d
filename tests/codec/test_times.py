"""Durations and dates, as people spell them."""

import pytest

from qoqivm.vm.dates import format_date, parse_date
from qoqivm.vm.durations import format_duration, parse_duration


@pytest.mark.parametrize(
    "text",
    [
        *("1h30m", "90m", "1.5h", " 1H 30M ", "1 hour, 30 minutes", "1 hr and 30 mins"),
        *("PT1H30M", "PT5400S", "1:30:00", "5400000ms", "+90 min", "0d1h30m"),
    ],
)
def test_ninety_minutes(text):
    assert parse_duration(text) == 5_400_000


@pytest.mark.parametrize("ms", [0, 1, -1_500, 172_800_000, 90_061_001, 2**63 - 1, -(2**63)])
def test_a_formatted_duration_parses_back(ms):
    assert parse_duration(format_duration(ms)) == ms


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("90", "needs a unit"),
        ("1 month", "count days"),
        ("P1M", "count days"),
        ("1M", "minutes or months"),
        ("0.5ms", "whole number of milliseconds"),
        ("3 fortnights", "not one of the units"),
        ("9223372036854775808ms", "too long"),
        *((text, "write it like") for text in ("", "P", "1,5h", "1h30", "1:30", "1s" * 10_000)),
    ],
    ids=lambda each: each[:30],
)
def test_not_a_duration(text, why):
    with pytest.raises(ValueError, match=why):
        parse_duration(text)


@pytest.mark.parametrize(
    ("iso", "texts"),
    [
        ("2031-03-04T00:00:00Z", ["2031-03-04", "2031/3/4", "20310304", "4 March 2031"]),
        ("2031-03-04T00:00:00Z", ["Mar 4th, 2031", "04-Mar-2031", "2031-03-04 12:00 am"]),
        ("2031-03-04T21:30:00Z", ["2031-03-04 21:30", "2031-03-04t21:30:00z", "20310304T2130Z"]),
        ("2031-03-04T21:30:00Z", ["Tue, 04 Mar 2031 21:30:00 GMT", "March 4, 2031 at 9:30 PM"]),
        ("2031-03-04T21:30:00.123Z", ["2031-03-04T21:30:00.123456789Z"]),
        ("2031-03-04T21:30:00+01:00", ["2031-03-04 21:30:00 +0100", "2031-03-04T21:30+01"]),
        ("2031-03-04T21:30:00+01:00", ["2031-03-04T21:30[Europe/Paris]"]),
        ("2031-03-04T21:30:00+01:00", ["2031-03-04T20:30Z[Europe/Paris]"]),
        ("1969-12-31T23:59:59.999-00:30", ["1969-12-31T23:59:59.999-00:30"]),
    ],
)
def test_dates(iso, texts):
    assert [format_date(*parse_date(text)) for text in texts] == [iso] * len(texts)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("03/04/2031", "either way round"),
        ("2031-02-30", "day .* range"),
        ("0001-01-01T00:00+01:00", "outside the years"),
        ("2031-03-04T00:00[Mars/Olympus]", "not a time zone"),
        *((text, "write it like") for text in ("soon", "4 Smarch 2031", "2031-03-04+01:00", "")),
    ],
)
def test_not_a_date(text, why):
    with pytest.raises(ValueError, match=why):
        parse_date(text)
