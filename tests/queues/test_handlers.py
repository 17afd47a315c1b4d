"""Python handlers in an embedded engine, on a plain asyncio loop."""

import asyncio
import functools
import threading

import pytest

from qoqivm import Engine, Err, Fail, Limits, Ok, Queue, Retry, current_step, errors
from tests.queues.rig import outcome, queue_of, running, step_in
from tests.support.polling import until
from tests.support.virtual import deploy

ONCE = Limits(unanswered=1)


def plain(n):
    return 2 * n


async def awaited(n: int) -> NotImportedHere:  # noqa: F821
    return 2 * n


@functools.wraps(awaited)
def wrapped(**named):
    return awaited(**named)


class Service:
    def method(self, n: int):
        return 2 * n

    async def __call__(self, n: int):
        return 2 * n


@pytest.mark.parametrize(
    "handler",
    [
        *(plain, awaited, wrapped, Service(), Service().method),
        functools.partial(lambda factor, n: factor * n, 2),
        lambda **named: 2 * named["n"],
        lambda n, factor=2: factor * n,
    ],
)
async def test_any_callable_is_a_handler(handler):
    async with running(queue_of(handler)) as engine:
        assert await outcome(engine, "Double") == 42


async def test_the_engine_as_a_library(store_location, tmp_path):
    payments, keys = Queue("payments", concurrency=2), []

    @payments.step
    async def charge_card(customer_id: str, cents: int):
        keys.append(current_step().key)
        return Ok(f"{customer_id}/{cents}") if cents < 100 else Err("too much")

    (tmp_path / "tab.qi").write_text("""
        step fn chargeCard(customerId: String, cents: Int) -> Result<String, String> by payments;
        pub struct Tab { orders: Inbox<flow.Request<Int, Result<String, String>>>; }
        impl Flow<Int> for Tab {
            fn run() -> Int {
                for _ in 0..2 {
                    let order = wait self.orders.receive();
                    order.reply(chargeCard("ada", order.value));
                }
                return (wait self.orders.receive()).value;
            }
        }""")
    async with Engine(store_location, queues=[payments]) as engine:
        await engine.deploy(tmp_path / "tab.qi")
        await engine.start("Tab", "tab")
        assert await engine.ask("tab", "orders", 5, key="tea") == Ok("ada/5")
    async with Engine(store_location, queues=[payments]) as engine:
        assert await engine.ask("tab", "orders", 5, key="tea") == Ok("ada/5")
        assert (await engine.ask("tab", "orders", 500)).reason == "too much"
        with pytest.raises(errors.Ended, match="without replying"):
            await engine.ask("tab", "orders", 3)
        assert await engine.result("tab") == 3
    assert len(set(keys)) == len(keys) == 2
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_blocked_handlers_stall_neither_the_loop_nor_each_other():
    free, seen = threading.Event(), []

    def handle(n):
        seen.append((n, current_step().instance))
        assert n < 0 or free.wait(60)
        return n

    async with running(queue_of(handle)) as engine:
        await engine.start("Batch", "wide", {"count": 100})
        await until(lambda: len(seen) == 100)
        assert await outcome(engine, "Double", "small", n=-1) == -1
        free.set()
        assert await engine.result("wide", timeout=60) == 4950
    assert sorted(seen) == [(-1, "small"), *((n, "wide") for n in range(100))]


async def test_a_thread_is_used_again():
    async with running(queue_of(lambda n: threading.get_native_id())) as engine:
        assert await outcome(engine, "Double") == await outcome(engine, "Double")


async def test_an_async_handler_goes_no_further_than_its_deadline():
    ended = asyncio.Event()

    async def handle(n):
        try:
            await asyncio.Future()
        finally:
            ended.set()

    async with running(queue_of(handle), limits=ONCE) as engine:
        assert "time limit" in await outcome(engine, "Hurry")
        await asyncio.wait_for(ended.wait(), 10)


def look_up(n):
    return {}[f"account {n}"]


async def test_an_exception_is_shown_with_its_traceback():
    async with running(queue_of(lambda n: look_up(n))) as engine:
        await engine.start("Double", "a")
        step = await step_in(engine, "a", "retrying")
        assert await outcome(engine, "Wire") == "Unknown"
    assert step["problem"] == "the handler raised KeyError: 'account 21'"
    assert 'in look_up\n    return {}[f"account {n}"]' in step["details"]
    assert "queues/handler.py" not in step["details"]


class Unprintable(Exception):
    def __str__(self):
        raise ValueError


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    "error",
    [SystemExit(3), asyncio.CancelledError(), StopIteration(), Unprintable(), OSError("\0\ud800")],
    ids=lambda error: type(error).__name__,
)
async def test_no_exception_escapes_or_is_waited_out(error, is_async):
    def fail(n):
        raise error

    async def fail_async(n):
        raise error

    async with running(queue_of(fail_async if is_async else fail), limits=ONCE) as engine:
        said = await outcome(engine, "Double")
    assert said.startswith("R0013") and type(error).__name__ in said


async def test_retry_and_fail():
    def handle(n):
        if n < 0:
            raise Fail("no such account")
        if current_step().attempt < 3:
            raise Retry("busy", after="1ms")
        return current_step().attempt if n else object()

    async with running(queue_of(handle)) as engine:
        assert await outcome(engine, "Double") == 3
        assert await outcome(engine, "Wire") == "Unknown"
        assert (await outcome(engine, "Double", n=-1)).endswith("no such account")
        assert "does not fit the declared type" in await outcome(engine, "Double", n=0)
    with pytest.raises(errors.Error, match="only inside the handler"):
        current_step()


MAIL = """
step fn mail(to: String) -> Settled<String> within 1.minutes() by post;
pub struct Mail {}
impl Flow<Settled<String>> for Mail { fn run() -> Settled<String> { return mail("ada"); } }
"""


def post(handler):
    queue = Queue("post")
    queue.step(handler, name="mail")
    return queue


async def test_a_mismatch_is_reported_at_start_up_and_the_fix_can_be_deployed(tmp_path, caplog):
    async with Engine(tmp_path / "flows.db", queues=[post(lambda to: to)]) as engine:
        old = (await deploy(engine, MAIL))["version"]
    assert caplog.messages == []
    async with Engine(tmp_path / "flows.db", queues=[post(lambda address: address)]) as engine:
        [problem] = caplog.messages
        assert old in problem and "step 'mail'" in problem and "must take (to)" in problem
        assert await engine.problems() == [problem]
        await deploy(engine, MAIL.replace("to: ", "address: "))
        assert await engine.problems() == []
        assert await outcome(engine, "Mail") == {"Done": "ada"}


@pytest.mark.parametrize("unfit", [Queue("post"), post(lambda address: address)])
async def test_a_step_waits_for_a_handler_that_fits(tmp_path, unfit):
    async with running(post(lambda to: to), tmp_path / "flows.db", source=MAIL):
        pass
    async with Engine(tmp_path / "flows.db", queues=[unfit]) as engine:
        await engine.start("Mail", "a")
        assert "step 'mail'" in (await step_in(engine, "a", "retrying"))["problem"]
    async with Engine(tmp_path / "flows.db", queues=[post(lambda to: to)]) as engine:
        assert await engine.result("a", timeout=60) == {"Done": "ada"}


async def test_steps_of_two_modules_never_share_a_handler_unasked():
    module = "pub step fn send() -> String by post;"
    entry = """import sms; import email;
        pub struct Both {}
        impl Flow<String> for Both { fn run() -> String { return sms.send() + email.send(); } }"""
    sources = {"both.qi": entry, "sms.qi": module, "email.qi": module}
    queue = Queue("post")
    queue.step(lambda: "s", name="send")
    async with Engine(":memory:", queues=[queue]) as engine:
        with pytest.raises(errors.Invalid, match="would share the handler"):
            await engine.deploy_sources("both.qi", sources)
        queue.step(lambda: "e", name="email.send")
        await engine.deploy_sources("both.qi", sources)
        assert await outcome(engine, "Both") == "se"
    with pytest.raises(errors.Invalid, match="two handlers for 'send'"):
        queue.step(lambda: "again", name="send")
