"""Drive an engine on any store, on a clock that moves only when told.

A Site has the engine's verbs as plain calls. Each returns once the engine has done all that it can
without time passing. Steps show what they did by printing, which `said` gives back.
"""

import asyncio
import math
import sqlite3
from contextlib import closing, contextmanager

from qoqivm import Engine, Limits
from qoqivm.engine.environment import Environment
from qoqivm.persist import open_store
from qoqivm.persist.drivers.memory import MemoryDatabase
from qoqivm.testing.loop import VirtualLoop
from qoqivm.testing.stage import kill
from qoqivm.vm.durations import parse_duration
from tests.support.postgres import sql

# So that days pass without a renewal. `Site.crash` ends the lease itself.
_LEASE_MS = 40 * 86_400_000

STEPS = """
step fn say(text: String) { println(text); }
step fn echo(n: Int) -> Int { return n; }
step fn slow(name: String, seconds: Int) -> String within 1.days() {
    println(name, "began");
    wait time.after(seconds.seconds());
    println(name, "ended");
    return name;
}
step fn book(what: String, seconds: Int = 0) -> Result<String, String> undo unbook {
    if seconds > 0 { wait time.after(seconds.seconds()); }
    if what == "nothing" { return Err("sold out"); }
    println("book", what);
    return Ok(what);
}
step fn unbook(what: String) { println("unbook", what); }
"""


def flow(body, gives="Void", fields="", name="F"):
    """The text of a flow whose `run` is `body`. It has an inbox of texts, `mail`."""
    return (
        f"pub struct {name} {{ mail: Inbox<String> = flow.inbox<String>(200); {fields} }}\n"
        f"impl Flow<{gives}> for {name} {{ fn run() -> {gives} {{\n{body}\n}} }}\n"
    )


class Site:
    def __init__(self, location):
        self.location = location
        self.is_postgres = location.startswith("postgres")
        self.loop = VirtualLoop()
        self.loop.frozen_s = math.inf
        if self.is_postgres:
            self.loop.busy = lambda: any(map(_asks_postgres, asyncio.all_tasks(self.loop)))
        self.options = {}  # for the next engine
        self.poll_s = None
        self.engine = None
        self.source = ""
        self.writes = []
        self.before_write = self.after_write = None  # awaited with each write
        self._memory = location == ":memory:" and MemoryDatabase(self.loop.now_ms, shared=False)
        self._lines = []
        self._dying = False

    def __getattr__(self, verb):
        if self.engine is None:
            self._open()
        method = getattr(self.engine, verb)
        return lambda *given, **named: self.finish(self.begin(method(*given, **named)))

    def begin(self, work):
        """A task for a verb that may need time to pass."""
        task = self.loop.create_task(work)
        self.advance()
        return task

    def finish(self, task):
        assert task.done(), "it is still waiting"
        return task.result()

    # Programs.

    def deploy(self, source):
        self.source = source + STEPS
        return self.deploy_sources("f.qi", {"f.qi": self.source})

    def run(self, body, gives="Void", fields="", also="", given=None):
        """Deploy the flow F, beside the declarations `also`, and start it as "a"."""
        self.deploy(flow(body, gives, fields) + also)
        return self.start("F", "a", given)

    def line_of(self, text):
        (number,) = (n for n, line in enumerate(self.source.split("\n"), 1) if text in line)
        return number

    # Reading.

    def said(self):
        """The lines printed since the last call."""
        lines, self._lines = self._lines, []
        return lines

    def status(self, name="a"):
        return self.get(name)["status"]

    def result(self, name="a"):
        return self.finish(self.begin(self.engine.result(name, timeout=0)))

    def stopped(self, name="a"):
        """The code and the message."""
        return "{code}: {message}".format(**self.get(name)["stopped"])

    def sql(self, statement):
        """Run a statement as another program would. `store.x` is a table of the engine's."""
        if self.is_postgres:
            return sql(self.location, statement.replace("store.", "qoqivm_store."))
        with closing(sqlite3.connect(self.location, isolation_level=None)) as connection:
            return connection.execute(statement.replace("store.", "qoqivm_")).fetchall()

    # Time and trouble.

    @property
    def now(self):
        return self.loop.now_ms()

    def advance(self, length="0s"):
        until_ms = self.now + parse_duration(length)
        self.loop.advance(until_ms - self.now)
        while self._dying:
            self.crash()
            self.loop.advance(until_ms - self.now)

    def crash(self):
        """Kill the engine, and open another that knows it to be dead."""
        self._kill()
        self._open()

    def crash_at(self, write, after):
        """Crash just before, or just after, the write of this number, counted from now."""
        number = len(self.writes) + write

        async def die(_):
            if len(self.writes) >= number:
                self.before_write = self.after_write = None
                self._dying = True
                self.loop.stop_clock()
                await asyncio.Future()

        self.before_write, self.after_write = (None, die) if after else (die, None)

    def restart(self, **limits):
        """Close the engine in good order, and open another, with these limits if any are given."""
        if self.engine:
            self.loop.complete(self.engine.close(grace=0))
        if limits:
            self.options["limits"] = Limits(**limits)
        self._open()

    @contextmanager
    def outage(self):
        """The engine dies. Until the end of the block, the store only takes what is sent to it."""
        self._kill()
        self._open(held_instances=0)
        yield
        self.restart()

    def close(self):
        if self.engine and not self.engine.core.closed:
            self.loop.complete(kill(self.engine))
        for task in asyncio.all_tasks(self.loop):
            task.cancel()
        self.loop.advance()
        self.loop.close()

    def _kill(self):
        self.loop.complete(kill(self.engine))
        self._dying = False
        if self.is_postgres:
            self.sql("UPDATE store.daemons SET expires_ms = 1 WHERE expires_ms > 0")

    def _open(self, **environment):
        if self._memory:
            store = self._memory.store()
        else:
            store = open_store(self.location, now_ms=self.loop.now_ms, lease_ms=_LEASE_MS)
        commit = store.write

        async def write(each):
            if self._dying:
                await asyncio.Future()
            self.writes.append(each)
            if self.before_write:
                await self.before_write(each)
            outcome = await commit(each)
            if self.after_write:
                await self.after_write(each)
            return outcome

        store.write = write
        self.engine = Engine(
            store,
            output=lambda _, text: self._lines.append(text.removesuffix("\n")),
            environment=Environment(poll_s=self.poll_s, **environment),
            **self.options,
        )
        self.loop.complete(self.engine.open())


def _asks_postgres(task):
    step = task.get_coro()
    while hasattr(step, "cr_code"):
        if "asyncpg" in step.cr_code.co_filename:
            return True
        step = step.cr_await
    return False
