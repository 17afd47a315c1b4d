"""What the engine sends to an application, and what it makes of each answer."""

import time

import pytest
from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

from qoqivm import CompileError, Limits, RemoteQueue, errors
from tests.queues.rig import SECRET, App, Clock, answer, doubled, outcome, running, step_in
from tests.support.polling import until


async def test_a_request_says_what_to_do_and_the_stock_library_verifies_it():
    async with App() as app, running(app.queue()) as engine:
        instance = await engine.start("Double", "ünï/1", {"n": 2**53 + 1}, wait=60)
    assert instance["result"] == 2**54 + 2
    [(headers, body)] = app.requests
    call = Webhook(SECRET).verify(body, headers)
    assert 0 < call.pop("deadline") - time.time() * 1000 <= 60_000
    assert len(call.pop("key")) == 36 and call.pop("token")
    about = {"attempt": 1, "instance": "ünï/1", "version": instance["version"]}
    assert call == {"step": "double", "args": {"n": 2**53 + 1}, **about}
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"double", b"treble"), headers)


async def test_a_settled_step_is_answered_with_its_bare_value():
    async with App() as app, running(app.queue()) as engine:
        assert await outcome(engine, "Wire") == {"Done": 42}


async def test_retry_comes_back_after_its_delay_under_the_same_key():
    clock = Clock()
    busy = {"retry": {"reason": "the bank is busy", "after": 3_600_000}}
    async with App(lambda _: answer(busy)) as app, running(app.queue(), clock=clock) as engine:
        assert await outcome(engine, "Wire") == "Unknown"
        await engine.start("Double", "a")
        step = await step_in(engine, "a", "retrying")
        assert step["problem"] == "the bank is busy"
        assert 3_500_000 < step["dueAt"] - clock() <= 3_600_000
        assert (await engine.get("a"))["status"] == "waiting"
        app.reply, clock.skipped_s = doubled, 3_600
        assert await engine.result("a", timeout=60) == 42
    _, first, second = app.calls
    assert (second["key"], second["attempt"]) == (first["key"], 2)
    assert len({headers["webhook-id"] for headers, _ in app.requests}) == 3


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ({"failed": "no such account"}, "R0016: .*no such account"),
        ({"value": None, "retry": None, "failed": "no such account"}, "R0016: .*no such account"),
        ({"value": "42"}, 'R0016: .*expected Int, got "42"'),
        ({"value": 2**63}, "R0016: .*9223372036854775808"),
        ({"result": 42}, 'R0016: .*no "value", "retry" or "failed"'),
        ([42], 'R0016: .*no "value", "retry" or "failed"'),
        ({"retry": {"after": "5s"}}, "R0016: .*number of milliseconds"),
        ({"retry": "soon"}, "R0016: .*not an object"),
        (b"<html>OK</html>", "R0016: .*not valid JSON"),
        (b"", "R0016: .*not valid JSON"),
        (b'{"failed": "\xff"}', "R0016: "),
        (b'{"value": ' + b"[" * 1000, "R0016: .*its answer cannot be read: "),
        ({"value": "x" * 100_000}, r"R0006: .*limit of [\d,]+ bytes"),
    ],
    ids=lambda given: repr(given)[:30],
)
async def test_a_bad_answer_stops_only_its_instance(body, why):
    def reply(call):
        return answer(body) if call["instance"] == "bad" else doubled(call)

    async with App(reply) as app, running(app.queue(), limits=Limits(value_bytes=1000)) as engine:
        await engine.start("Double", "bad")
        with pytest.raises(errors.Stopped, match=why):
            await engine.result("bad", timeout=60)
        assert await outcome(engine, "Double") == 42
        assert len(app.calls) == 2
        app.reply = doubled
        await engine.resume("bad")
        assert await engine.result("bad", timeout=60) == 42


async def test_fields_that_an_encoder_leaves_empty_are_ignored():
    bodies = iter(
        [
            {"value": None, "retry": {"reason": "", "after": 0}, "failed": ""},
            {"value": 42, "retry": None, "failed": ""},
        ]
    )
    async with App(lambda _: answer(next(bodies))) as app, running(app.queue()) as engine:
        assert await outcome(engine, "Double") == 42


async def test_a_step_whose_answer_was_unusable_is_still_undone():
    async with App(lambda _: answer({"value": "junk"})) as app, running(app.queue()) as engine:
        assert (await outcome(engine, "Hold", "a")).startswith("R0016")
        app.reply = lambda call: answer({"value": 7 if call["step"] == "hold" else None})
        await engine.cancel("a")
        assert (await engine.get("a", wait=60))["status"] == "failed"
    assert [(call["step"], call["args"]["n"]) for call in app.calls[1:]] == [
        ("hold", 21),
        ("release", 7),
    ]


UNCERTAIN = {
    "500": lambda _: answer(b"oops", 500),
    "503": lambda _: answer({"value": 42}, 503),
    "201": lambda _: answer({"value": 42}, 201),
    "a proxy's 401": lambda _: answer({"error": "login"}, 401),
    "a proxy's 404": lambda _: answer(b"<h1>Not found</h1>", 404),
    "a redirect": lambda _: web.Response(status=307, headers={"location": "/steps"}),
    "a cut connection": lambda _: None,
}


@pytest.mark.parametrize("reply", UNCERTAIN.values(), ids=UNCERTAIN)
async def test_anything_else_is_uncertain(reply):
    clock = Clock()
    async with App(reply) as app, running(app.queue(), clock=clock) as engine:
        assert await outcome(engine, "Wire") == "Unknown"
        app.reply = lambda call: (reply if call["attempt"] == 1 else doubled)(call)
        await engine.start("Double", "a")
        await until(lambda: len(app.calls) > 1 and not engine.stats()["held"])
        clock.skipped_s = 2
        assert await engine.result("a", timeout=60) == 42
    assert [(call["step"], call["attempt"]) for call in app.calls] == [
        ("wire", 1),
        ("double", 1),
        ("double", 2),
    ]


@pytest.mark.parametrize(
    ("status", "word", "why"),
    [(401, "signature", "refused our signature"), (404, "step", "does not know 'wire'")],
)
async def test_a_refusal_counts_for_nothing_and_the_queue_says_so(status, word, why):
    refusing = App(lambda _: answer({"error": word}, status))
    async with refusing as app, running(app.queue(), limits=Limits(unanswered=1)) as engine:
        await engine.start("Wire", "a")
        await app.call(2)
        assert why in engine.stats()["queues"]["app"]["down"]
        assert why in (await step_in(engine, "a", "retrying"))["problem"]
        app.reply = doubled
        assert await engine.result("a", timeout=60) == {"Done": 42}
        assert engine.stats()["queues"]["app"]["down"] is None


async def test_an_application_that_is_not_there_yet_gets_every_step_once():
    app = App()
    async with running(app.queue(), limits=Limits(unanswered=1)) as engine:
        await engine.start("Wire", "first")
        await until(lambda: engine.stats()["attempts"] > 1)
        await engine.start("Wire", "second")
        held = (await engine.show("second"))["steps"][0]
        assert "no connection to the application" in held["problem"]
        async with app:
            assert await engine.result("first", timeout=60) == {"Done": 42}
            assert await engine.result("second", timeout=60) == {"Done": 42}
    assert len(app.calls) == 2


async def test_a_step_that_calls_for_an_unknown_queue_is_refused_at_deploy():
    source = "step fn mail(to: String) by post;\n"
    async with running(App().queue()) as engine:
        with pytest.raises(CompileError) as refusal:
            await engine.deploy_sources("mail.qi", {"mail.qi": source})
        assert len(await engine.versions()) == 1
    [diagnostic] = refusal.value.diagnostics
    assert diagnostic.code == "F0012" and "'post'" in diagnostic.message


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ({"url": "127.0.0.1:8090"}, "url"),
        ({"url": "ftp://user:hunter2@127.0.0.1/"}, "url"),
        ({"url": "http://user:hunter2@127.0.0.1:port/"}, "url"),
        ({"url": "http://a..b/"}, "url"),
        ({"secret": "hunter2"}, "secret"),
        ({"secret": "whsec_hunter2 is not base64, though it is long"}, "secret"),
        ({"secret": None}, "secret"),
        ({"concurrency": 0}, "concurrency"),
        ({"concurrency": True}, "concurrency"),
        *(({"rate": rate}, "rate") for rate in ("50", "0/s", "nan/s", "5/0s", "1e-99/s", "a/s")),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_shown(wrong, named):
    with pytest.raises(errors.Invalid, match=f"queue 'app': .*{named}") as refusal:
        RemoteQueue("app", **{"url": "http://127.0.0.1/", "secret": SECRET} | wrong)
    assert "hunter2" not in str(refusal.value)
