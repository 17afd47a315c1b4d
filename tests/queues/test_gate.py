"""Concurrency, rate, fairness and back-off, on one daemon and over two."""

import asyncio
from collections import Counter
from itertools import pairwise

import pytest

from qoqivm import Engine, Limits, Queue, current_step, errors
from qoqivm.engine.environment import Environment
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.queues.contract import NotSent
from qoqivm.queues.pace import Pace
from qoqivm.testing.stage import kill
from tests.queues.rig import SOURCE, outcome, queue_of, running
from tests.support.virtual import deploy, now_ms, on_virtual_clock


class Watched:
    """Handlers that take `seconds`, and what was seen of them."""

    def __init__(self, seconds):
        self.seconds = seconds
        self.began_s, self.by_daemon = [], Counter()
        self.under_way = self.most = 0

    def queue(self, daemon="one", **options):
        async def handle(n):
            self.began_s.append(asyncio.get_running_loop().time())
            self.by_daemon[daemon] += 1
            self.under_way += 1
            self.most = max(self.most, self.under_way)
            try:
                await asyncio.sleep(self.seconds)
            finally:
                self.under_way -= 1
            return 2 * n

        return queue_of(handle, **options)

    def most_within(self, seconds):
        return max(sum(at <= t < at + seconds for t in self.began_s) for at in self.began_s)


async def opened(database, *queues, **options):
    environment = Environment(poll_s=1 if database.shared else None)
    engine = Engine(database.store(), queues=queues, environment=environment, **options)
    await engine.open()
    return engine


async def alone(queue, **options):
    engine = await opened(
        MemoryDatabase(asyncio.get_running_loop().now_ms, shared=False), queue, **options
    )
    await deploy(engine, SOURCE)
    return engine


async def pair(watched, **options):
    database = MemoryDatabase(asyncio.get_running_loop().now_ms)
    engines = [await opened(database, watched.queue(name, **options)) for name in ("one", "two")]
    await deploy(engines[0], SOURCE)
    return engines


def batches(engines, count):
    return asyncio.gather(*(outcome(engine, "Batch", count=count) for engine in engines))


@on_virtual_clock
async def test_concurrency_is_used_and_not_passed():
    watched = Watched(1)
    engine, began_ms = await alone(watched.queue(concurrency=3)), now_ms()
    assert await batches([engine] * 3, 10) == [90] * 3
    assert (watched.most, now_ms() - began_ms) == (3, 10_000)


@on_virtual_clock
async def test_a_step_that_is_held_back_has_made_no_attempt():
    engine = await alone(Watched(50).queue(concurrency=1))
    for name in "abc":
        await engine.start("Wire", name)
    await asyncio.sleep(90)
    [step] = (await engine.show("c"))["steps"]
    assert (step["state"], step["attempt"]) == ("held", 0)
    assert await engine.result("c") == {"Done": 42}


@on_virtual_clock
async def test_a_cancelled_instance_gives_up_its_place_in_line():
    watched = Watched(1)
    engine = await alone(watched.queue(concurrency=2))
    await engine.start("Batch", "wide", {"count": 100})
    await asyncio.sleep(1.5)
    await engine.cancel("wide")
    assert (await engine.get("wide", wait=None))["status"] == "failed"
    health = engine.stats()["queues"]["app"]
    assert (len(watched.began_s), health["running"], health["heldBack"]) == (4, 0, 0)


@on_virtual_clock
async def test_a_small_flow_is_not_kept_behind_a_batch_of_ten_thousand():
    watched = Watched(10)
    engine = await alone(watched.queue(concurrency=4))
    await engine.start("Batch", "wide", {"count": 10_000})
    await asyncio.sleep(25)
    began_ms = now_ms()
    assert await outcome(engine, "Double") == 42
    assert now_ms() - began_ms == 5_000 + 10_000  # until a place is free, and its own step
    assert len(watched.began_s) <= 20


@pytest.mark.parametrize(("rate", "per_second"), [("2/s", 2), ("50/s", 50), ("400/s", 400)])
@on_virtual_clock
async def test_a_rate_is_reached_and_not_passed(rate, per_second):
    watched = Watched(0)
    engine = await alone(watched.queue(rate=rate))
    await asyncio.sleep(60)  # which saves nothing up
    await batches([engine] * 2, per_second)
    assert watched.most_within(0.999) <= per_second * 1.02
    assert watched.began_s[-1] - watched.began_s[0] <= 2


@on_virtual_clock
async def test_waiting_for_a_place_saves_up_no_burst():
    watched = Watched(30)
    engine = await alone(watched.queue(concurrency=1, rate="6/m"))
    await engine.start("Batch", "a", {"count": 4})
    await asyncio.sleep(1)
    watched.seconds = 0
    await engine.result("a")
    assert [round(b - a) for a, b in pairwise(watched.began_s)] == [30, 10, 10]


@pytest.mark.parametrize(
    ("rate", "per_second"),
    [("50/s", 50), ("120/min", 2), ("30/5m", 0.1), ("1.5/s", 1.5), ("36 per hour", 0.01)],
)
def test_spellings_of_a_rate(rate, per_second):
    assert Pace.of("q", None, rate).per_second == pytest.approx(per_second)


@pytest.mark.parametrize("limit", [1, 5])
@on_virtual_clock
async def test_two_daemons_share_the_places(limit):
    watched = Watched(0.3)
    both = batches(await pair(watched, concurrency=limit), 10 * limit)
    await asyncio.sleep(3)
    assert min(watched.by_daemon["one"], watched.by_daemon["two"]) >= 2 * limit
    await both
    assert watched.most == limit


@on_virtual_clock
async def test_two_daemons_share_a_rate():
    watched = Watched(0)
    await batches(await pair(watched, rate="10/s"), 20)
    assert watched.most_within(0.999) == 10


@on_virtual_clock
async def test_an_idle_daemon_keeps_no_places_and_a_dead_one_loses_its_own():
    watched = Watched(1)
    one, two = await pair(watched, concurrency=4)
    await batches([two], 8)
    began_ms = now_ms()
    await one.start("Batch", "a", {"count": 40})
    await asyncio.sleep(0.5)
    assert watched.under_way == 4
    await kill(one)
    assert await two.result("a") == 40 * 39
    assert watched.most == 4 and now_ms() - began_ms < 15_000 + 11_000


async def test_both_limits_hold_over_two_daemons_on_postgres(postgres_url):
    watched = Watched(0.03)
    async with (
        running(watched.queue("one", concurrency=3), postgres_url) as one,
        running(watched.queue("two", concurrency=3), postgres_url) as two,
    ):
        assert await batches([one, two], 20) == [380, 380]
    assert watched.most <= 3
    watched = Watched(0)
    async with (
        running(watched.queue("one", rate="40/s"), postgres_url) as one,
        running(watched.queue("two", rate="40/s"), postgres_url) as two,
    ):
        began_s = asyncio.get_running_loop().time()
        assert await batches([one, two], 20) == [380, 380]
    assert watched.began_s[-1] - began_s >= 38 / 40


class Flaky(Queue):
    """Turns attempts away as an application that is down does, while `refusal` gives a reason."""

    def __init__(self, seconds=0):
        super().__init__("app")
        self.handlers = Watched(seconds).queue().handlers
        self.refusal = lambda step: NotSent("nobody is listening")
        self.tried_ms = []

    async def carry_out(self, arguments, current):
        self.tried_ms.append(now_ms())
        return self.refusal(current.name) or await super().carry_out(arguments, current)


@on_virtual_clock
async def test_a_queue_that_is_down_backs_off_and_recovers(caplog):
    queue = Flaky()
    engine = await alone(queue, limits=Limits(unanswered=2))
    names = [(await engine.start("Wire"))["id"] for _ in range(30)]
    await asyncio.sleep(600)
    gaps_ms = [b - a for a, b in pairwise(queue.tried_ms) if b > a]
    assert gaps_ms[:6] == [250, 500, 1000, 2000, 4000, 5000] and len(queue.tried_ms) < 130
    assert engine.stats()["queues"]["app"]["down"] == "nobody is listening"
    assert caplog.messages == ["queue 'app' is down: nobody is listening"]
    queue.refusal = lambda step: None
    await engine.join(names, timeout=5)
    assert [await engine.result(name) for name in names] == [{"Done": 42}] * 30


@on_virtual_clock
async def test_a_slow_attempt_does_not_keep_a_queue_down():
    queue = Flaky(seconds=50)
    engine = await alone(queue)
    names = [(await engine.start("Wire"))["id"] for _ in range(8)]
    await asyncio.sleep(60)
    queue.refusal = lambda step: None
    await asyncio.sleep(15)
    assert engine.stats()["queues"]["app"]["running"] == len(names)


@on_virtual_clock
async def test_one_unknown_step_does_not_hold_up_the_others():
    queue = Flaky()
    queue.refusal = lambda step: step == "wire" and NotSent("unknown", only_this_step=True)
    engine = await alone(queue)
    names = [(await engine.start("Wire"))["id"] for _ in range(30)]
    await asyncio.sleep(60)
    began_ms, tried = now_ms(), len(queue.tried_ms)
    assert await outcome(engine, "Batch", count=20) == 380
    assert now_ms() == began_ms and tried < 30
    assert engine.stats()["queues"]["app"]["heldBack"] == 30
    queue.refusal = lambda step: None
    await engine.join(names, timeout=5)


@on_virtual_clock
async def test_an_engine_leaves_alone_the_instances_whose_queue_it_lacks():
    database, attempts = MemoryDatabase(asyncio.get_running_loop().now_ms), []

    async def handle(n):
        attempts.append(current_step().attempt)
        return n

    able, unable = await opened(database, queue_of(handle)), await opened(database)
    version = (await deploy(able, SOURCE))["version"]
    await able.close()
    await unable.start("Double", "a")
    with pytest.raises(errors.NotSettled):
        await unable.result("a", timeout=600)
    assert unable.stats()["writes"] == 0
    [problem] = await unable.problems()
    assert version in problem and "want of queue 'app'" in problem
    await opened(database, queue_of(handle))
    assert (await unable.result("a", timeout=5), attempts) == (21, [1])
