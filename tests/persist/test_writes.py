"""The one write, and what a holder reads back."""

import asyncio

import pytest

from qoqivm.persist.records import Cancel, Message, Move, Refused, StepState, Write, Written
from qoqivm.persist.store import StoreError
from tests.persist.rig import (
    START_MS,
    VERSION,
    Rig,
    answer,
    birth,
    due_names,
    hints,
    letter,
    opened,
    sleeper,
    start,
    step,
    take_up,
)

LARGE = b"x" * 5000
ODD_TEXT = "a\0b \ud800 \U0001f600"


async def test_an_instance_from_birth_to_its_end(location):
    async with opened(location) as store:
        held = await start(store, "a", steps=[step(1)], history=b"h1", history_entries=2)
        await held.write(snapshot=b"two", finished=[1], steps=[step(2)], history=b"h2")
        claim = await store.inspect(held.key)
        assert (claim.parts, claim.steps, claim.fields) == ([b"two"], [step(2)], b"fields")
        assert (claim.revision, claim.seed, claim.row.created_ms) == (2, b"s" * 16, START_MS)
        assert await store.step(held.key, 2) == (claim.row, claim.seed, step(2))
        assert await store.step(held.key, 1) == (claim.row, claim.seed, None)
        await hints(store)
        assert await held.write("done", result=b"ok") == Written(held.key, START_MS)
        assert await hints(store) == [("changed", "a")]
        claim = await store.inspect(held.key)
        assert (claim.row.status, claim.row.result) == ("done", b"ok")
        assert not claim.parts and not claim.steps
        assert await store.history(held.key) == [(3, b"h1h2")]
        assert await held.write("done") == Refused()
        assert await store.claim(held.key) is None


async def test_a_name_is_born_once(location):
    async with opened(location) as store:
        write = Write(0, 0, 0, "done", birth=birth("a"), result=LARGE)
        first, *others = await asyncio.gather(*(store.write(write) for _ in range(3)))
        row = (await store.find(["a", "b", ODD_TEXT]))["a"]
        assert (row.key, row.result) == (first.key, LARGE)
        assert [*others, await store.write(write)] == [Refused([row])] * 3
        assert (await store.find(["a"], results=False))["a"].result is None


async def test_parts_are_appended_or_replaced_and_large_values_come_back(location):
    async with opened(location) as store:
        held = await start(store, "a", born=birth("a", fields=LARGE), snapshot=None)
        assert (await store.claim(held.key)).fields == LARGE
        parts = []
        for part, whole in [(b"a", 1), (b"b", 0), (LARGE, 0), (LARGE * 2, 1), (b"c", 0), (b"d", 1)]:
            parts = [part] if whole else [*parts, part]
            await held.write(snapshot=part, whole=whole, result=part)
            claim = await store.inspect(held.key)
            assert (claim.parts, claim.row.result, claim.fields) == (parts, part, LARGE)


async def test_a_write_is_fenced_by_its_revision(location):
    async with opened(location) as store:
        held = await start(store, "a")
        for key, revision in (held.key, 0), (held.key, 2), (99, 1):
            assert await store.write(Write(key, revision, 0, "done")) == Refused()
            assert await store.news(key, revision, 0) is None
        await held.write("waiting", release=True)
        assert await held.write("done") == Refused()


async def test_a_write_is_overtaken_only_by_news_that_concerns_it(location):
    async with opened(location) as store:
        held = await start(store, "a", steps=[step(1), step(2)])
        assert await store.answer(held.key, answer(1), by_hand=False)
        assert ("behind", held.key) in await hints(store)
        assert await held.write(finished=[1]) == Refused()
        assert await held.write(steps=[step(1, attempt=2)]) == Refused()
        assert await held.write(move=Move(VERSION)) == Refused()
        assert (await held.write("waiting", release=True, finished=[2])).behind
        assert (await held.row()).status == "running"
        [answered] = (await held.news()).answered
        assert (answered.detail, answered.due_ms) == (b"42", START_MS)
        assert await store.cancel(held.key, ODD_TEXT, now=False)
        assert await held.write("done") == Refused()
        assert await store.cancel(held.key, "again", now=True)
        news = await held.news()
        assert (news.cancel, news.answered) == (Cancel(ODD_TEXT, START_MS, True), [])
        await held.write("failed", cancelled=ODD_TEXT)
        assert (await held.row()).cancelled == ODD_TEXT
        assert not await store.cancel(held.key, "late", now=False)


async def test_an_attempt_is_closed_once_and_in_time(location):
    async with opened(location) as store:
        steps = [step(1), step(2, due_ms=START_MS - 1), step(3, StepState.DUE, attempt=0)]
        held = await sleeper(store, "a", steps=steps)
        assert not await store.answer(held.key, answer(1, attempt=2), by_hand=False)
        assert not await store.answer(held.key, answer(2), by_hand=False)
        assert not await store.answer(held.key, answer(1), by_hand=True, version="another")
        assert not await store.answer(held.key, answer(3), by_hand=True)
        assert await due_names(store) == []
        both = [store.answer(held.key, answer(1, detail), False) for detail in (b"x", b"y")]
        assert await asyncio.gather(*both) == [True, False]
        assert not await store.answer(held.key, answer(1), by_hand=True)
        assert await store.answer(held.key, answer(2), by_hand=True)
        [claim] = (await store.claim_due(9, ())).claims
        assert [row.detail for row in claim.steps] == [b"x", b"42", None]


async def test_due_work_comes_oldest_first_in_bounded_batches(location):
    async with opened(location) as store:
        await store.deploy("other", "b.qi", b"")
        for name, delay_ms in ("late", 900), ("second", 20), ("first", 10), ("third", 30):
            await sleeper(store, name, wake_ms=START_MS + delay_ms)
        await sleeper(store, "skipped", born=birth("skipped", version="other"), wake_ms=START_MS)
        assert ("due", START_MS + 10) in await hints(store)
        assert (await store.claim_due(2, ["other"])).next_wake_ms == START_MS + 10
        store.rig.now_ms += 30
        assert await due_names(store, 2, ["other"]) == ["first", "second"]
        due = await store.claim_due(2, ["other"])
        assert [(claim.row.name, claim.row.status) for claim in due.claims] == [
            ("third", "running")
        ]
        assert due.next_wake_ms == START_MS + 900


async def test_a_stopped_instance_stays_so_until_a_person_acts(location):
    async with opened(location) as store:
        stop = {"release": True, "stop": b"why", "stop_kind": "step", "suspicion": (3, 1)}
        for name in "abc":
            held = await start(store, name, "stopped", steps=[step(1, StepState.STUCK)], **stop)
            assert await store.send(await held.row(), letter(), True) == ("delivered", None)
        assert await due_names(store) == []
        assert await store.resume(1) and not await store.resume(1)
        assert await store.answer(2, answer(1), by_hand=True)
        assert await store.cancel(3, "enough", now=False)
        claims = sorted((await store.claim_due(9, ())).claims, key=lambda claim: claim.row.key)
        assert [claim.resumed for claim in claims] == ["step", "step", None]
        assert {(c.revision, c.crashes, c.strikes, c.row.stop) for c in claims} == {(2, 0, 0, None)}
        assert claims[2].news.cancel.now
        await (await take_up(store, "a")).write(snapshot=b"on")
        assert (await store.inspect(1)).resumed is None


async def test_ending_by_hand_fences_the_holder(location):
    async with opened(location) as store:
        held = await start(store, "a", snapshot=LARGE, steps=[step(1)])
        await hints(store)
        assert await store.end(held.key, ODD_TEXT) and not await store.end(held.key, "twice")
        assert sorted(await hints(store)) == [("behind", held.key), ("changed", "a")]
        assert await held.write("done") == Refused()
        assert not await store.answer(held.key, answer(1), by_hand=True)
        row = await held.row()
        assert (row.status, row.cancelled) == ("failed", ODD_TEXT)


async def test_a_move_changes_the_version_and_unread_messages_together(location):
    async with opened(location) as store:
        held = await start(store, "a", born=birth("a", letter=letter(b"old")))
        await held.news()
        move = Move("new", [Message("in", 1, 0, None, b"new")])
        assert await held.write(move=move) == Refused()
        await store.deploy("new", "shop.qi", b"")
        old = await held.row()
        await held.write("waiting", release=True, move=move, place=b"p")
        assert [message.body for message in await store.messages(held.key, "in", 0, 9)] == [b"new"]
        assert await store.places() == [("new", "Order", b"p", 1)]
        assert await store.send(old, letter(), False) == ("changed", None)


async def test_history_keeps_the_latest_entries(location):
    async with opened(location, history_entries=4) as store:
        held = await start(store, "a")
        for number in range(5):
            await held.write(history=b"%d" % number * 300, history_entries=2)
        await store.note(held.key, b"note")
        assert await store.history(held.key) == [(8, b"3" * 300), (10, b"4" * 300), (11, b"note")]


async def test_one_bad_write_does_not_fail_its_neighbours(location):
    async with opened(location) as store:
        held = await asyncio.gather(*(start(store, f"n{number}") for number in range(9)))
        writes = [each.write(steps=[step(1 << 70 if each.key == 5 else 1)]) for each in held]
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        assert list(map(type, outcomes)) == [Written] * 4 + [StoreError] + [Written] * 4
        assert isinstance(await held[4].write("stopped", stop=b"why"), Written)


@pytest.mark.parametrize("crashes", [0, 1])
async def test_what_was_held_is_due_at_once_after_a_restart(tmp_path, crashes):
    async with Rig(str(tmp_path / "flows.db")) as rig:
        first = await rig.daemon()
        await start(first, "a")
        await start(first, "b", "stopped", stop=b"why")
        await (first.kill() if crashes else first.close())
        with pytest.raises(StoreError, match="closed"):
            await start(first, "c")
        [claim] = (await (await rig.daemon()).claim_due(9, ())).claims
        assert (claim.row.name, claim.crashes, claim.revision) == ("a", crashes, 2)
