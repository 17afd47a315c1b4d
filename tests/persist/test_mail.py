"""Messages, their keys and their replies."""

import asyncio

from msgspec.structs import replace

from qoqivm.persist.records import Message, Sender
from qoqivm.persist.verbs import claims
from tests.persist.rig import (
    START_MS,
    birth,
    due_names,
    hints,
    letter,
    opened,
    sleeper,
    start,
    step,
)


async def sent(store, held, *letters):
    row = await held.row()
    return [sent for sent, _ in await asyncio.gather(*(store.send(row, x, False) for x in letters))]


async def test_keys_and_capacity(location):
    async with opened(location) as store:
        held = await start(store, "a")
        a, b, c = (letter(key.encode(), key, capacity=2) for key in "abc")
        assert await sent(store, held, a, a, b, c) == ["delivered", "already", "delivered", "full"]
        assert await sent(store, held, b, c, letter(inbox="x")) == ["already", "full", "delivered"]
        await held.write(taken=[("in", 1)])
        assert await sent(store, held, a, c, letter(capacity=2)) == ["already", "delivered", "full"]
        await held.write("done")
        assert await sent(store, held, a, letter()) == ["already", "ended"]
        assert await store.messages(held.key, None, 0, 9) == [
            Message("in", 2, START_MS, "b", b"b"),
            Message("x", 3, START_MS, None, b"hi"),
            Message("in", 4, START_MS, "c", b"c"),
        ]
        assert [message.seq for message in await store.messages(held.key, "in", 2, 9)] == [4]


async def test_an_attempt_that_was_closed_sends_nothing(location):
    async with opened(location) as store:
        sender, held = await start(store, "sender", steps=[step(1)]), await start(store, "a")
        first, second = (replace(letter(), sender=Sender(sender.key, 1, n)) for n in (1, 2))
        assert await sent(store, held, first, second) == ["delivered", "late"]
        await sender.write(steps=[step(1, attempt=2)])
        assert await sent(store, held, first, second) == ["late", "delivered"]
        await sender.write(finished=[1])
        assert await sent(store, held, first, second) == ["late", "late"]
        assert len(await store.messages(held.key, "in", 0, 9)) == 2


async def test_a_message_wakes_a_sleeper_and_may_take_it_up(location):
    async with opened(location) as store:
        one, two = await sleeper(store, "one"), await sleeper(store, "two")
        await hints(store)
        await sent(store, one, letter())
        assert await hints(store) == [("due", START_MS)]
        row = await two.row()
        (_, claim), (_, other) = await asyncio.gather(
            *(store.send(row, letter(), True) for _ in "12")
        )
        assert (claim.news.seen, claim.row.status, other) == (2, "running", None)
        assert await hints(store) == []


async def test_messages_take_up_only_so_many_large_sleepers_at_once(location, monkeypatch):
    monkeypatch.setattr(claims, "CLAIM_BYTES", 15_000)
    async with opened(location) as store:
        rows = [await (await sleeper(store, name, snapshot=bytes(10_000))).row() for name in "abcd"]
        posted = await asyncio.gather(*(store.send(row, letter(), True) for row in rows))
        assert [claim and claim.row.name for _, claim in posted] == ["a", "b", None, None]
        assert sorted(await due_names(store)) == ["c", "d"]


async def test_those_that_have_not_begun_are_as_large_as_their_fields(location, monkeypatch):
    monkeypatch.setattr(claims, "CLAIM_BYTES", 15_000)
    async with opened(location) as store:
        due, rows = {"snapshot": None, "release": True, "wake_ms": START_MS}, []
        for name in "abcdef":
            held = await start(store, name, born=birth(name, fields=bytes(10_000)), **due)
            rows.append(await held.row())
        posted = await asyncio.gather(*(store.send(row, letter(), True) for row in rows))
        assert [claim.row.name for _, claim in posted if claim] == ["a", "b"]
        assert len(await due_names(store)) == 2


async def test_a_message_just_before_the_sleep_keeps_the_instance_awake(location):
    async with opened(location) as store:
        held = await start(store, "a")
        await sent(store, held, letter())
        assert (await held.write("waiting", release=True)).behind
        assert (await held.news()).seen == 1
        assert not (await held.write("waiting", release=True)).behind


async def test_a_first_message_may_be_taken_and_answered_by_the_birth_itself(location):
    async with opened(location) as store:
        question = letter(key="k\0")
        replies = [("in", "k\0", b"first"), ("in", "k\0", b"second")]
        held = await start(
            store, "a", born=birth("a", letter=question), taken=[("in", 1)], replies=replies
        )
        assert ("changed", "a") in await hints(store)
        await held.write(replies=replies[1:])
        assert await store.reply(held.key, "in", "k\0") == b"first"
        assert await store.reply(held.key, "in", "other") is None
        assert await store.messages(held.key, None, 0, 9) == []
        assert await sent(store, held, question) == ["already"]


async def test_large_messages_make_a_page_shorter_but_never_empty(location):
    async with opened(location) as store:
        held = await start(store, "a")
        bodies = [b"a" * (9 << 20), b"b" * 9000, b"c"]
        await sent(store, held, *map(letter, bodies))
        assert [m.body for m in await store.messages(held.key, "in", 0, 9)] == bodies[:1]
        assert [m.body for m in await store.messages(held.key, "in", 1, 9)] == bodies[1:]
