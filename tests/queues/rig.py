"""A program whose steps all go to the queue `app`, and an application on loopback for it."""

import base64
import inspect
import json
import time
from contextlib import asynccontextmanager

from aiohttp import web

from qoqivm import Engine, Queue, RemoteQueue
from qoqivm.engine.environment import Environment
from qoqivm.persist import open_store
from tests.support.polling import until
from tests.support.ports import free_port
from tests.support.virtual import deploy

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes of test secret!").decode()

SOURCE = """
step fn double(n: Int) -> Int by app;
step fn wire(n: Int) -> Settled<Int> within 1.minutes() by app;
step fn hurry(n: Int) -> Int within 300.milliseconds() by app;
step fn hold(n: Int) -> Int by app undo release;
step fn release(n: Int) by app;

pub struct Double { n: Int = 21; }
impl Flow<Int> for Double { fn run() -> Int { return double(self.n); } }

pub struct Wire { n: Int = 21; }
impl Flow<Settled<Int>> for Wire { fn run() -> Settled<Int> { return wire(self.n); } }

pub struct Hurry { n: Int = 21; }
impl Flow<Int> for Hurry { fn run() -> Int { return hurry(self.n); } }

pub struct Hold { n: Int = 21; }
impl Flow<Int> for Hold { fn run() -> Int { return hold(self.n); } }

pub struct Batch { count: Int; }
impl Flow<Int> for Batch {
    fn run() -> Int {
        return (wait task.map((0..self.count).toArray(), n -> double(n)))!.sum();
    }
}
"""


def answer(body, status=200):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return web.Response(status=status, body=data, content_type="application/json")


def doubled(call):
    return answer({"value": 2 * call["args"]["n"]})


class App:
    """`reply` gets a request's body, and gives a response; or None, to cut the connection."""

    def __init__(self, reply=doubled):
        self.reply = reply
        self.calls, self.requests = [], []
        self.port = free_port()

    def queue(self, **options):
        return RemoteQueue("app", f"http://127.0.0.1:{self.port}/steps", SECRET, **options)

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._serve), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _serve(self, request):
        body = await request.read()
        self.requests.append((dict(request.headers), body))
        self.calls.append(json.loads(body))
        response = self.reply(self.calls[-1])
        response = await response if inspect.isawaitable(response) else response
        if response is None:
            request.transport.abort()
        return web.Response() if response is None else response

    async def call(self, number):
        """The request of this number, counted from 1, once it has come."""
        await until(lambda: len(self.calls) >= number)
        return self.calls[number - 1]


def queue_of(handler, **options):
    """A queue on which one function carries out every step."""
    queue = Queue("app", **options)
    for name in ("double", "wire", "hurry", "hold", "release"):
        queue.step(handler, name=name)
    return queue


class Clock:
    """The real time, and whatever has been skipped."""

    skipped_s = 0

    def __call__(self):
        return int((time.time() + self.skipped_s) * 1000)


@asynccontextmanager
async def running(queue, location=":memory:", *, source=SOURCE, clock=None, **options):
    store = open_store(location, now_ms=clock) if clock else location
    environment = Environment(poll_s=0.02 if clock else 1)
    async with Engine(store, queues=[queue], environment=environment, **options) as engine:
        await deploy(engine, source)
        yield engine
        await engine.close(grace=0)


async def step_in(engine, name, state):
    """The instance's step, once it is in this state."""

    async def look():
        steps = (await engine.show(name))["steps"]
        return next((step for step in steps if step["state"] == state), None)

    return await until(look)


async def outcome(engine, flow, name=None, **fields):
    """The result of a new instance, or its code and message if it stops."""
    instance = await engine.start(flow, name, fields, wait=60)
    if instance["status"] == "stopped":
        return "{code}: {message}".format(**instance["stopped"])
    return instance["result"]


def credentials(call):
    return call["key"], call["attempt"], call["token"]
