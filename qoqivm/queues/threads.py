"""Run blocking handlers off the event loop.

No call waits for a thread, so a handler that hangs holds up no other; and none keeps the process
from exiting. The standard pool can promise neither. A thread is used again, so that what a handler
keeps in it, such as a database connection, is too.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

_IDLE_S = 60.0  # after which a thread ends

_Mailbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]
_idle: list[_Mailbox] = []  # whoever removes a mailbox decides what becomes of its thread
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def run(work: Callable[[], Any]) -> asyncio.Future[Any]:
    try:
        mailbox = _idle.pop()
    except IndexError:
        mailbox = _Mailbox()
        threading.Thread(target=_serve, args=(mailbox,), name="qoqivm handler", daemon=True).start()
    done: Future[Any] = Future()
    done.set_running_or_notify_cancel()
    mailbox.put((partial(contextvars.copy_context().run, work), done))
    return asyncio.wrap_future(done)


def _serve(mailbox: _Mailbox) -> None:
    while True:
        try:
            _do(mailbox, *mailbox.get(timeout=_IDLE_S))
        except Empty:
            with suppress(ValueError):  # it has just been taken, so work is on its way
                _idle.remove(mailbox)
                return


def _do(mailbox: _Mailbox, work: Callable[[], Any], done: Future[Any]) -> None:
    try:
        finish = partial(done.set_result, work())
    except (StopIteration, KeyboardInterrupt, GeneratorExit) as error:  # which upset a task
        finish = partial(done.set_exception, RuntimeError(repr(error)))
    except BaseException as error:
        finish = partial(done.set_exception, error)
    _idle.append(mailbox)
    finish()
