"""Run an async test on a clock that leaps whenever everything is asleep."""

import asyncio
from functools import cache, wraps

import qoqivm
from qoqivm.engine.deploying import deploy_program
from qoqivm.testing.loop import VirtualLoop

_YEAR_MS = 366 * 86_400_000


def on_virtual_clock(test):
    @wraps(test)
    def run(**fixtures):
        loop = VirtualLoop()
        task = loop.create_task(test(**fixtures))
        task.add_done_callback(lambda _: loop.stop_clock())
        loop.advance(3 * _YEAR_MS)
        finished = task.done()
        for left in asyncio.all_tasks(loop):
            left.cancel()
        loop.advance()
        loop.close()
        assert finished, "the test waits for something that never happens"
        task.result()

    return run


def now_ms():
    return asyncio.get_running_loop().now_ms()


@cache
def compiled(source):
    return qoqivm.compile(source)


async def deploy(engine, source):
    """Without the thread that a deploy compiles on, for which a virtual clock would not wait."""
    return await deploy_program(engine.core, compiled(source).bytecode)
