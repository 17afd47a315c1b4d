"""Run a daemon: as this one process, or as several that accept from one socket.

Each worker is a whole daemon of the store. Their parent only starts them, replaces one that
dies, and passes on the signal to stop; they drain by themselves if it is killed.
"""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from qoqivm import errors
from qoqivm.compiler.diagnostic import CompileError
from qoqivm.daemon.address import Listener
from qoqivm.daemon.config import Settings
from qoqivm.daemon.logs import start_logging
from qoqivm.daemon.serving import STOP_SIGNALS, Ready, hear_only_ctrl_c, serve_here
from qoqivm.engine.views import View
from qoqivm.home import Home
from qoqivm.persist.database import is_postgres

log = logging.getLogger("qoqivm")

_REPLACE_AFTER_S = 1.0


def serve(
    settings: Settings, files: Sequence[str], announce: Callable[[str, list[View]], None]
) -> None:
    """Deploy the files and serve until a signal. `announce` gets the URL and their reports."""
    if settings.workers > 1 and not is_postgres(settings.store or ""):
        raise errors.Invalid(
            "several workers need Postgres, since one daemon holds a SQLite store: "
            "pass --store postgres://..., or leave out --workers"
        )
    listener = Listener(settings.listen)
    ready = partial(announce, listener.url)
    with listener.socket:
        (serve_here if settings.workers == 1 else _supervise)(settings, listener, files, ready)
    Home().withdraw(listener.url)


class _Stopping(Exception):
    pass


def _supervise(settings: Settings, listener: Listener, files: Sequence[str], ready: Ready) -> None:
    start_logging()
    context = multiprocessing.get_context("spawn")
    workers: dict[int, BaseProcess] = {}

    def start(number: int, files: Sequence[str] = ()) -> Connection:
        heard, told = context.Pipe(duplex=False)
        arguments = (settings, listener, files, number, told)
        process = context.Process(target=_work, args=arguments)
        process.start()
        workers[number] = process
        told.close()
        return heard

    def stop(*_: object) -> None:
        raise _Stopping

    for kind in STOP_SIGNALS:
        signal.signal(kind, stop)
    try:
        reports = _outcome(start(0, files))
        for starting in [start(number) for number in range(1, settings.workers)]:
            _outcome(starting)
        ready(reports)
        while True:
            wait([process.sentinel for process in workers.values()])
            time.sleep(_REPLACE_AFTER_S)
            for number, process in list(workers.items()):
                if not process.is_alive():
                    log.error("a worker died", extra={"worker": number, "exit": process.exitcode})
                    try:
                        _outcome(start(number))
                    except errors.Error as error:
                        log.error("a worker cannot start", extra={"reason": str(error)})
    except _Stopping:
        pass
    finally:
        hear_only_ctrl_c()
        listener.socket.close()
        for process in workers.values():
            process.terminate()
        for process in workers.values():
            process.join()


def _outcome(starting: Connection) -> list[View]:
    with starting:
        try:
            outcome: list[View] | Exception = starting.recv()
        except EOFError:
            raise errors.Error("a worker died as it started") from None
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _work(
    settings: Settings, listener: Listener, files: Sequence[str], number: int, parent: Connection
) -> None:
    with suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            serve_here(settings, listener, files, parent.send, number)
        except (errors.Error, CompileError) as error:
            parent.send(error)
