"""Schedules in running engines: clock changes, several daemons, outages and crashes."""

import asyncio
from collections import Counter

import pytest

from qoqivm import Engine, errors
from qoqivm.engine.environment import Environment
from qoqivm.persist import open_store
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.testing.stage import kill
from tests.queues.rig import Clock
from tests.schedules.test_calendar import ms
from tests.support.polling import until
from tests.support.virtual import deploy, now_ms, on_virtual_clock

HOUR_S, DAY_S = 3600, 86_400
NEW_YORK = "America/New_York"
SOURCE = """
pub struct Report { minutes: Int = 0; }
impl Flow<(Int, Int)> for Report {
    fn run() -> (Int, Int) {
        let began = time.now();
        work();
        wait time.after(self.minutes.minutes());
        return (flow.scheduledAt(), began);
    }
}
step fn work() { println("worked"); }
"""


class Site:
    """The daemons of one store. Its clock starts at 2025-01-01T00:00Z."""

    def __init__(self, shared=False):
        self.database = MemoryDatabase(now_ms, lease_ms=1000 * DAY_S * 1000, shared=shared)
        self.worked = Counter()

    async def daemon(self, store=None):
        engine = Engine(
            store or self.database.store(),
            environment=Environment(poll_s=HOUR_S if self.database.shared else None),
            output=lambda name, _: self.worked.update([name]),
            keep="1000 days",
        )
        await engine.open()
        await deploy(engine, SOURCE)
        return engine


async def sleep_until(moment):
    await asyncio.sleep((ms(moment) - now_ms()) / 1000)


async def started(engine, schedule):
    """The instants, without their year, oldest first."""
    page = await engine.ls(prefix=f"{schedule}:")
    return [each["id"].removeprefix(f"{schedule}:2025-") for each in reversed(page["instances"])]


async def hours(engine):
    return [int(instant[6:8]) for instant in await started(engine, "s")]


CHANGES = {
    "spring": (
        "2025-03-08T00:00Z",
        ["03-08T06:30:00Z", "03-09T06:30:00Z", "03-10T05:30:00Z"],
        ["03-08T07:30:00Z", "03-09T07:00:00Z", "03-10T06:30:00Z"],
    ),
    "autumn": (
        "2025-11-01T00:00Z",
        ["11-01T05:30:00Z", "11-02T05:30:00Z", "11-03T06:30:00Z"],
        ["11-01T06:30:00Z", "11-02T07:30:00Z", "11-03T07:30:00Z"],
    ),
}


async def add_dailies(engine, **options):
    await engine.add_schedule("early", "Report", cron="30 1 * * *", zone=NEW_YORK, **options)
    await engine.add_schedule("late", "Report", cron="30 2 * * *", zone=NEW_YORK, **options)


@pytest.mark.parametrize(("since", "early", "late"), CHANGES.values(), ids=CHANGES)
@on_virtual_clock
async def test_two_daemons_start_one_run_a_local_day_across_a_clock_change(since, early, late):
    await sleep_until(since)
    site = Site(shared=True)
    one, two = await site.daemon(), await site.daemon()
    await add_dailies(one)
    await asyncio.sleep(3 * DAY_S)
    assert (await started(two, "early"), await started(two, "late")) == (early, late)
    assert list(site.worked.values()) == [1] * 6
    for name in site.worked:
        assert await one.result(name) == [ms(name.partition(":")[2])] * 2


@pytest.mark.parametrize("catch_up", [False, True])
@pytest.mark.parametrize(("since", "early", "late"), CHANGES.values(), ids=CHANGES)
@on_virtual_clock
async def test_three_days_down_across_a_clock_change(since, early, late, catch_up):
    await sleep_until(since)
    site = Site()
    engine = await site.daemon()
    await add_dailies(engine, catch_up=catch_up)
    await kill(engine)
    await asyncio.sleep(3 * DAY_S)
    engine, back_ms = await site.daemon(), now_ms()
    await add_dailies(engine, catch_up=catch_up)
    await asyncio.sleep(60)
    first = 0 if catch_up else 2
    assert await started(engine, "early") == early[first:]
    assert await started(engine, "late") == late[first:]
    scheduled_ms, began_ms = await engine.result(f"late:2025-{late[2]}")
    assert scheduled_ms == ms(f"2025-{late[2]}") and 0 <= began_ms - back_ms < 1000


async def test_two_daemons_on_postgres(postgres_url):
    since, early, late = CHANGES["spring"]
    clock, worked = Clock(), Counter()
    clock.skipped_s = (ms(since) - clock()) / 1000

    def daemon():
        store = open_store(postgres_url, now_ms=clock, lease_ms=30 * DAY_S * 1000)
        environment = Environment(poll_s=0.02)
        return Engine(store, environment=environment, output=lambda name, _: worked.update([name]))

    async def done(engine, count):
        return (await engine.counts()).get("Report") == {"done": count}

    async with daemon() as one, daemon() as two:
        await deploy(one, SOURCE)
        await add_dailies(two)
        for day in (1, 2, 3):
            clock.skipped_s += DAY_S
            await until(lambda day=day: done(one, 2 * day))
    clock.skipped_s += 3 * DAY_S
    async with daemon() as one, daemon() as two:
        await until(lambda: done(one, 8))
        assert await started(one, "early") == [*early, "03-13T05:30:00Z"]
        assert await started(one, "late") == [*late, "03-13T06:30:00Z"]
    assert list(worked.values()) == [1] * 8


async def hourly(engine, minutes=0, **options):
    fields = {"minutes": minutes}
    return await engine.add_schedule("s", "Report", cron="@hourly", fields=fields, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [1, 3, 5]), ({"catch_up": True}, [1, 3, 5]), ({"overlap": True}, [1, 2, 3, 4, 5])],
)
@on_virtual_clock
async def test_an_instant_is_skipped_while_the_last_run_is_alive(options, expected):
    engine = await Site().daemon()
    await hourly(engine, 90, **options)
    await asyncio.sleep(5.5 * HOUR_S)
    assert await hours(engine) == expected


@on_virtual_clock
async def test_catching_up_waits_for_a_run_that_the_outage_cut_short():
    site = Site()
    engine = await site.daemon()
    await hourly(engine, 10, catch_up=True)
    await asyncio.sleep(HOUR_S + 60)
    await kill(engine)
    await asyncio.sleep(3 * HOUR_S)
    engine = await site.daemon()
    await asyncio.sleep(40 * 60)
    assert await hours(engine) == [1, 2, 3, 4]
    began = [(await engine.result(name))[1] for name in site.worked]
    assert began[3] - began[2] >= 600_000 and began[2] - began[1] >= 600_000


@pytest.mark.parametrize("down_s", [0, 1.5 * HOUR_S])
@pytest.mark.parametrize("commits", [0, 1, 2, 3])
@on_virtual_clock
async def test_a_crash_at_any_commit_neither_loses_a_run_nor_lets_two_overlap(commits, down_s):
    site, crashed = Site(), asyncio.Event()
    store, left = site.database.store(), iter(range(commits))

    def mortal(verb):
        async def commit(*given):
            if next(left, None) is None:
                crashed.set()
                await asyncio.Future()
            return await verb(*given)

        return commit

    store.write, store.advance_schedule = mortal(store.write), mortal(store.advance_schedule)
    engine = await site.daemon(store)
    await hourly(engine, 600)
    await crashed.wait()
    await kill(engine)
    await asyncio.sleep(down_s)
    engine = await site.daemon()
    await asyncio.sleep(2 * HOUR_S)
    [hour] = await hours(engine)
    assert hour == (2 if down_s and commits < 2 else 1)


@on_virtual_clock
async def test_pause_resume_replace_and_remove():
    engine = await Site().daemon()
    assert (await hourly(engine))["nextAt"] == now_ms() + HOUR_S * 1000
    await asyncio.sleep(1.5 * HOUR_S)
    await engine.pause_schedule("s")
    await hourly(engine, 1)
    await asyncio.sleep(2 * HOUR_S)
    [view] = await engine.schedules()
    assert view == {
        "id": "s",
        "flow": "Report",
        "cron": "@hourly",
        "zone": "UTC",
        "fields": {"minutes": 1},
        "overlap": False,
        "catchUp": False,
        "paused": True,
        "nextAt": None,
        "last": "s:2025-01-01T01:00:00Z",
    }
    await engine.resume_schedule("s")
    await asyncio.sleep(HOUR_S)
    await engine.add_schedule("s", "Report", cron="0 */3 * * *")
    await asyncio.sleep(2 * HOUR_S)
    await engine.remove_schedule("s")
    await asyncio.sleep(DAY_S)
    assert await hours(engine) == [1, 4, 6]
    for verb in (engine.pause_schedule, engine.resume_schedule, engine.remove_schedule):
        with pytest.raises(errors.NotFound, match="no schedule 's'"):
            await verb("s")


@on_virtual_clock
async def test_a_schedule_that_a_deploy_breaks_says_so_and_holds_up_no_other(caplog):
    engine = await Site().daemon()
    await engine.add_schedule("s", "Report", cron="@hourly", fields={"minutes": 1})
    await engine.add_schedule("t", "Report", cron="@hourly")
    await asyncio.sleep(HOUR_S - 5)
    await deploy(engine, SOURCE.replace("minutes: ", "length: ").replace("self.minutes", "0"))
    await asyncio.sleep(60)
    broken, well = await engine.schedules()
    assert "minutes" in broken["problem"] and broken["last"] is None and well["last"]
    assert caplog.messages == ["schedule 's' cannot start its flow: invalid"]
    await deploy(engine, SOURCE)
    await asyncio.sleep(2)
    assert await hours(engine) == [1]


@on_virtual_clock
async def test_an_instance_that_no_schedule_started_was_scheduled_when_it_began():
    engine = await Site().daemon()
    await asyncio.sleep(5)
    assert (await engine.start("Report", "by hand", wait=1))["result"] == [now_ms()] * 2


@on_virtual_clock
async def test_bad_plans_are_refused_by_the_name_of_the_field():
    engine = await Site().daemon()
    for wrong, said in [
        ({"cron": "61 * * * *"}, "cron: bad minute"),
        ({"cron": "* 24 * * *"}, "cron: bad hour"),
        ({"cron": "0 0 30 2 *"}, "cron: bad day-of-month"),
        ({"cron": "0 0 * 13 *"}, "cron: bad month"),
        ({"cron": "0 0 * * fun"}, "cron: bad day-of-week"),
        ({"cron": "60 * * * * *"}, "cron: bad second"),
        ({"cron": "*/0 * * * *"}, "cron: bad minute"),
        ({"cron": "\ud800 * * * *"}, "cron: bad minute"),
        ({"cron": "0 0 */31 * 1#2"}, "cron: .* never falls due"),
        ({"cron": "daily"}, "cron: expected five fields"),
        ({"cron": ""}, "cron: expected five fields"),
        ({"cron": "1," * 1000}, "cron: longer than the limit"),
        ({"cron": None}, "cron: expected a text"),
        ({"zone": "Mars/Olympus"}, "zone: 'Mars/Olympus' is not a time zone"),
        ({"zone": "America"}, "zone: "),
        ({"zone": 2}, "zone: expected a text"),
        ({"overlap": "no"}, "overlap: expected true or false"),
        ({"fields": {"minutes": "1"}}, "minutes: expected Int"),
        ({"flow": "Reprot"}, "did you mean 'Report'"),
        ({"id": ""}, "id"),
        ({"id": 7}, "id"),
        ({"id": "x" * 235}, "limit of 255"),
    ]:
        with pytest.raises(errors.Error, match=said):
            await engine.add_schedule(**{"id": "s", "flow": "Report", "cron": "@daily"} | wrong)
    assert await engine.schedules() == []
