"""Make the engine that some settings describe, with its queues."""

import os
import sys
import traceback
from collections.abc import Callable
from importlib import import_module

from qoqivm.daemon.config import Remote, Settings
from qoqivm.engine.engine import Engine
from qoqivm.errors import Invalid
from qoqivm.home import Home
from qoqivm.queues.contract import QueueSpec
lazy from qoqivm.queues.queue import Queue
lazy from qoqivm.queues.remote import RemoteQueue


def make_engine(settings: Settings, output: Callable[[str, str], None] | None = None) -> Engine:
    queues = [_remote(name, queue) for name, queue in settings.queues.items()]
    # One Queue may be imported by several of the modules.
    queues += {id(q): q for module in settings.steps for q in _queues_of(module)}.values()
    store = settings.store or Home().path / "flows.db"
    return Engine(store, queues=queues, limits=settings.limits, keep=settings.keep, output=output)


def _remote(name: str, queue: Remote) -> QueueSpec:
    return RemoteQueue(name, queue.url, queue.secret, queue.concurrency, queue.rate)


def _queues_of(name: str) -> list[QueueSpec]:
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    dotted = name.removesuffix(".py").removeprefix("./").replace("/", ".")
    try:
        module = import_module(dotted)
    except Exception as error:
        raise Invalid(f"the steps {name} cannot be imported: {_located(error)}") from None
    queues: list[QueueSpec] = [it for it in vars(module).values() if isinstance(it, Queue)]
    if not queues:
        raise Invalid(f"the module {name} holds no qoqivm.Queue (a lazy import does not count)")
    return queues


def _located(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if frame.name == "<module>"]
    place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
