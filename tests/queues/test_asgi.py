"""A Queue as an application of its own, under a real ASGI server."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
import uvicorn
from standardwebhooks import Webhook

from qoqivm import AnswerLater, Fail, Queue, RemoteQueue, Retry, current_step, errors
from tests.queues.rig import SECRET, SOURCE, outcome, queue_of, running, step_in
from tests.support.virtual import compiled


@asynccontextmanager
async def listening(app):
    """Gives its port."""
    config = uvicorn.Config(app, interface="asgi3", lifespan="on", log_config=None, ws="none")
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def served(queue):
    """Gives the queue as a daemon would be told of it."""
    async with listening(queue) as port:
        yield RemoteQueue("app", f"http://127.0.0.1:{port}/any", SECRET)


async def test_each_way_in_which_a_handler_ends_reaches_the_engine():
    kept = []

    def handle(n: int):
        kept.append(step := current_step())
        match step.instance:
            case "retries" if step.attempt == 1:
                raise Retry("busy", after=0)
            case "fails":
                raise Fail("no such account")
            case "raises":
                return n // 0
            case "later":
                raise AnswerLater
            case "junk":
                return object()
        return n * step.attempt

    async with served(queue_of(handle, secret=SECRET)) as queue, running(queue) as engine:
        assert await outcome(engine, "Wire") == {"Done": 21}
        assert await outcome(engine, "Double", "retries") == 42
        assert (await outcome(engine, "Double", "fails")).endswith("no such account")
        assert "no JSON form" in await outcome(engine, "Double", "junk")
        await engine.start("Double", "later")
        await step_in(engine, "later", "later")
        await engine.answer_attempt(kept[-1].key, kept[-1].attempt, kept[-1].token, 7)
        assert await engine.result("later", timeout=60) == 7
        await engine.start("Double", "raises")
        step = await step_in(engine, "raises", "retrying")
    assert "ZeroDivisionError" in step["problem"] and "return n // 0" in step["details"]


async def test_only_a_fresh_request_signed_with_the_secret_is_obeyed():
    ran = []
    call = {"step": "double", "args": {"n": 1}, "key": "k", "attempt": 1, "instance": "a"}
    call |= {"version": "v", "deadline": 0, "token": "t"}

    def signed(body, secret=SECRET, age_s=0):
        at = datetime.now(UTC) - timedelta(seconds=age_s)
        signature = Webhook(secret).sign("id", at, body)
        stamp = str(int(at.timestamp()))
        return {"webhook-id": "id", "webhook-timestamp": stamp, "webhook-signature": signature}

    async def post(body, headers):
        async with session.post(queue.url, data=body, headers=headers) as response:
            reply = await response.json()
            return response.status, reply.get("error", reply)

    body = json.dumps(call)
    handlers = queue_of(lambda n: ran.append(n), secret=SECRET)
    async with served(handlers) as queue, aiohttp.ClientSession() as session:
        for headers in (
            {},
            signed(body, "whsec_" + "A" * 32),
            signed(body + " "),
            signed(body, age_s=400),
            signed(body, age_s=-400),
            signed(body) | {"webhook-id": "other"},
            signed(body) | {"webhook-timestamp": "soon"},
            signed(body) | {"webhook-signature": "v1,é"},
        ):
            assert await post(body, headers) == (401, "signature")
        for wrong in ("{", "[]", "{}", json.dumps(call | {"args": 3})):
            assert await post(wrong, signed(wrong)) == (400, "request")
        for unknown in ({"step": "treble"}, {"args": {"m": 1}}):
            other = json.dumps(call | unknown)
            assert await post(other, signed(other)) == (404, "step")
        assert ran == []
        rotating = signed(body)
        rotating["webhook-signature"] = "v1,b2xk " + rotating["webhook-signature"]
        assert await post(body, rotating) == (200, {"value": None})
    assert ran == [1]


def test_given_its_program_an_application_checks_its_handlers_at_start_up():
    with pytest.raises(errors.Invalid, match="no handler for step 'double'"):
        Queue("app").asgi(SECRET, compiled(SOURCE))
