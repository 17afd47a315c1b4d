"""The instants of a plan."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from qoqivm.engine.calendar import Plan


def ms(text):
    return int(datetime.fromisoformat(text).timestamp() * 1000)


def plan(cron, zone="UTC"):
    return Plan("Report", cron, zone, None, False, False)


def instants(cron, zone, after, count):
    moments = islice(plan(cron, zone).instants_after(ms(after)), count)
    return [f"{datetime.fromtimestamp(each / 1000, UTC):%d %H:%M:%S}" for each in moments]


@pytest.mark.parametrize(
    ("cron", "zone", "after", "expected"),
    [
        ("@daily", "+05:30", "2025-01-01T00:00Z", ["01 18:30:00", "02 18:30:00"]),
        (" 0 9 * * mon-fri\n", "UTC", "2025-01-03T09:00Z", ["06 09:00:00", "07 09:00:00"]),
        ("0 0 L * *", "UTC", "2028-02-01T00:00Z", ["29 00:00:00", "31 00:00:00"]),
        ("*/20 * * * * *", "UTC", "2025-01-01T00:00:20.5Z", ["01 00:00:40", "01 00:01:00"]),
        # An hourly plan goes on by the hour, through the hour that comes twice.
        ("0 * * * *", "America/New_York", "2025-11-02T04:30Z", ["02 05:00:00", "02 06:00:00"]),
        ("30 1 * * *", "America/New_York", "2025-11-02T06:10Z", ["03 06:30:00"]),
    ],
)
def test_instants(cron, zone, after, expected):
    assert instants(cron, zone, after, len(expected)) == expected


@pytest.mark.parametrize(
    "cron", ["30 1 * * *", "30 2 * * *", "0 0 * * *", "15 30 1 * * *", "0 15 2 * * *"]
)
@pytest.mark.parametrize("zone", ["America/New_York", "America/Havana", "Australia/Lord_Howe"])
def test_a_daily_time_comes_once_on_every_local_day(cron, zone):
    first = datetime(2025, 1, 1, tzinfo=ZoneInfo(zone))
    moment, days = int(first.timestamp() * 1000) - 1, []
    for _ in range(365):
        moment = plan(cron, zone).next_after(moment)
        days.append(datetime.fromtimestamp(moment / 1000, first.tzinfo).date())
    assert days == [first.date() + timedelta(n) for n in range(365)]


@pytest.mark.parametrize("cron", ["30 1 * * *", "5 0,30 2 * * *", "*/25 * * * *"])
@pytest.mark.parametrize("change", ["2025-03-09T07:00Z", "2025-11-02T06:00Z"])
def test_the_latest_missed_is_the_last_of_those_that_were_due(cron, change):
    daily, draw = plan(cron, "America/New_York"), random.Random(7)
    due = list(islice(daily.instants_after(ms(change) - 2 * 86_400_000), 200))
    for _ in range(40):
        now_ms = ms(change) + draw.randint(-7200, 7200) * 1000
        assert daily.latest(due[0], now_ms) == max(each for each in due if each <= now_ms)


def test_the_latest_is_found_without_a_walk_through_the_outage():
    now_ms = ms("2525-01-01T00:00:07.5Z")
    assert plan("* * * * * *").latest(ms("2025-01-01T00:00Z"), now_ms) == now_ms - 500
