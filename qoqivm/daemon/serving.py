"""The life of one serving process: open the engine, deploy, serve, and drain when told to stop."""

import asyncio
import gc
import logging
import multiprocessing
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from qoqivm.daemon.address import BACKLOG, Hosts, Listener
from qoqivm.daemon.assembly import make_engine
from qoqivm.daemon.config import Settings
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.gateway import Gateway, Server
from qoqivm.daemon.logs import start_logging
from qoqivm.engine.views import View
from qoqivm.errors import Unavailable
from qoqivm.home import Home
from qoqivm.persist.store import StoreError

log = logging.getLogger("qoqivm")

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

Ready = Callable[[list[View]], None]  # given the report of each deploy

_LAST_ANSWERS_S = 2.0  # after the engine has closed, for responses to be written


def serve_here(
    settings: Settings, listener: Listener, files: Sequence[str], ready: Ready, worker: int = 0
) -> None:
    """Returns once it has drained."""
    start_logging()
    if sys.platform == "win32":
        run = asyncio.run
    else:
        import resource

        from uvloop import run

        with suppress(ValueError, OSError):
            _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    run(_live(settings, listener, files, ready, worker))


async def _live(
    settings: Settings, listener: Listener, files: Sequence[str], ready: Ready, worker: int
) -> None:
    loop, engine = asyncio.get_running_loop(), make_engine(settings)
    daemon = Daemon(engine, Home().make_token(), listener.url, worker)
    server = Server(Gateway(daemon, Hosts(listener, settings.http.hosts), settings.http))
    await engine.open()
    stop = _on_stop(loop)
    in_step = loop.create_task(daemon.keep_in_step())
    try:
        reports = [await engine.deploy(file) for file in files]
        await daemon.tokens.refresh()
        _settle_heap()
        listener.listen()
        if worker == 0:  # before it answers, so that whoever hears from it can find it too
            Home().announce(listener.url)
        ready(reports)
        accepting = await loop.create_server(server, sock=listener.socket, backlog=BACKLOG)
        log.info("serving", extra={"url": listener.url, "worker": worker})
        await stop.wait()
        log.info("draining", extra={"held": engine.stats()["held"], "grace": settings.grace})
        daemon.draining = True
        accepting.close()
    except StoreError as error:  # it went away just after it was opened
        raise Unavailable(str(error)) from None
    finally:
        hear_only_ctrl_c()
        in_step.cancel()
        await engine.close(settings.grace)
        server.pre_shutdown()
        await server.shutdown(_LAST_ANSWERS_S)
    log.info("stopped")


def _on_stop(loop: asyncio.AbstractEventLoop) -> asyncio.Event:
    """Set by a signal, or by the death of a worker's parent."""
    stop, parent = asyncio.Event(), multiprocessing.parent_process()

    def signalled(*_: object) -> None:
        loop.call_soon_threadsafe(stop.set)
        hear_only_ctrl_c()

    def orphaned(sentinel: int) -> None:
        loop.remove_reader(sentinel)
        stop.set()

    for number in STOP_SIGNALS:
        signal.signal(number, signalled)
    if parent:
        loop.add_reader(parent.sentinel, orphaned, parent.sentinel)
    return stop


def hear_only_ctrl_c() -> None:
    """Once it is stopping, a further Ctrl-C ends it at once, whatever holds its loop."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _settle_heap() -> None:
    """What is loaded by now stays, so no collection need look at it again."""
    gc.collect()
    gc.freeze()
