"""Answers that come by themselves, after a 202 or after their time."""

import asyncio

import pytest

from qoqivm import AnswerLater, Limits, current_step, errors
from tests.queues.rig import (
    App,
    Clock,
    answer,
    credentials,
    doubled,
    outcome,
    queue_of,
    running,
    step_in,
)
from tests.support.polling import until


def later(_):
    return answer(b"", 202)


async def late_notes(engine, name):
    return [entry["text"] for entry in await engine.history(name) if entry["kind"] == "late"]


async def test_a_later_answer_outlives_a_restart(store_location):
    async with App(later) as app:
        async with running(app.queue(concurrency=1), store_location) as engine:
            for name in "ab":
                await engine.start("Wire", name)
                await step_in(engine, name, "later")  # so it has given its place back
            await until(lambda: not engine.stats()["held"])
            await engine.answer_attempt(*credentials(app.calls[0]), 1)
            assert await engine.result("a", timeout=60) == {"Done": 1}
        async with running(app.queue(), store_location) as engine:
            await engine.answer_attempt(*credentials(app.calls[1]), 2)
            assert await engine.result("b", timeout=60) == {"Done": 2}
    assert len(app.calls) == 2


@pytest.mark.parametrize("then", [later, doubled, lambda _: None], ids=["202", "200", "cut"])
async def test_an_answer_may_overtake_the_response(store_location, then):
    async def reply(call):
        await engine.answer_attempt(*credentials(call), 7)
        return then(call)

    async with App(reply) as app, running(app.queue(concurrency=4), store_location) as engine:
        results = await asyncio.gather(*(outcome(engine, "Wire") for _ in range(12)))
        assert results == [{"Done": 7}] * 12
        await until(lambda: not engine.stats()["queues"]["app"]["running"])
    assert len(app.calls) == 12


async def test_an_answer_is_taken_though_the_202_was_never_seen(store_location):
    async with App(lambda _: asyncio.Future()) as app:
        async with running(app.queue(), store_location) as engine:
            await engine.start("Double", "a")
            call = await app.call(1)
        async with running(app.queue(), store_location) as engine:
            await engine.answer_attempt(*credentials(call), 7)
            assert await engine.result("a", timeout=60) == 7
    assert len(app.calls) == 1


async def test_a_forged_or_wrong_answer_leaves_the_attempt_open():
    async with App(later) as app, running(app.queue()) as engine:
        await engine.start("Double", "a")
        key, attempt, token = credentials(await app.call(1))
        await engine.start("Double", "b")
        other_key, _, other_token = credentials(await app.call(2))
        borrowed = token[:-32] + other_token[-32:]
        for forged in (
            *((key, attempt, each) for each in ("", "é", None, borrowed, other_token)),
            *((key, each, token) for each in (0, 2, True, "1", 2**70)),
            *((each, attempt, token) for each in (other_key, None)),
        ):
            with pytest.raises(errors.Forbidden):
                await engine.answer_attempt(*forged, 1)
        with pytest.raises(errors.WrongAnswer, match='expected Int, got "1"'):
            await engine.answer_attempt(key, attempt, token, "1")
        await engine.answer_attempt(key, attempt, token, 7)
        with pytest.raises(errors.TooLate):
            await engine.answer_attempt(key, attempt, token, 8)
        assert await engine.result("a", timeout=60) == 7
        assert (await engine.get("b"))["status"] == "running"


async def test_a_stale_answer_is_shown_and_never_given_to_the_flow():
    clock = Clock()
    async with App(later) as app, running(app.queue(), clock=clock) as engine:
        await engine.start("Double", "a")
        await step_in(engine, "a", "later")
        clock.skipped_s = 61
        with pytest.raises(errors.TooLate):
            await engine.answer_attempt(*credentials(app.calls[0]), 1111)
        second = await app.call(2)
        with pytest.raises(errors.TooLate):
            await engine.answer_attempt(*credentials(app.calls[0]), 2222)
        await engine.answer_attempt(*credentials(second), 7)
        assert await engine.result("a", timeout=60) == 7
        assert await late_notes(engine, "a") == [
            "double, attempt 1, answered late: 1111",
            "double, attempt 1, answered late: 2222",
        ]


async def test_a_settled_step_that_is_never_answered_gives_unknown():
    clock = Clock()
    async with App(later) as app, running(app.queue(), clock=clock) as engine:
        await engine.start("Wire", "a")
        await step_in(engine, "a", "later")
        clock.skipped_s = 61
        assert await engine.result("a", timeout=60) == "Unknown"
        with pytest.raises(errors.TooLate):
            await engine.answer_attempt(*credentials(app.calls[0]), 1111)
        [note] = await late_notes(engine, "a")
        assert app.calls[0]["key"] in note and "1111" in note
    assert len(app.calls) == 1


async def test_a_response_past_the_deadline_is_shown_and_not_used():
    stopped = asyncio.Event()

    async def reply(call):
        await stopped.wait()
        return doubled(call)

    async with App(reply) as app, running(app.queue(), limits=Limits(unanswered=1)) as engine:
        assert (await outcome(engine, "Hurry", "a")).startswith("R0013")
        stopped.set()
        notes = await until(lambda: late_notes(engine, "a"))
        assert notes == ["hurry, attempt 1, answered late: 42"]
        assert (await engine.get("a"))["status"] == "stopped"


async def test_a_python_handler_may_answer_later():
    kept = asyncio.Queue()

    async def anything(n):
        kept.put_nowait(current_step())
        raise AnswerLater

    async with running(queue_of(anything)) as engine:
        await engine.start("Double", "a")
        step = await kept.get()
        await engine.answer_attempt(step.key, step.attempt, step.token, 7)
        assert await engine.result("a", timeout=60) == 7
    assert step.token not in repr(step)
