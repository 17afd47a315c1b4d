"""Durable workflows as plain programs.

Each name is imported when it is first used, so that a command pays only for what it needs.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qoqivm import errors as errors
    from qoqivm import testing as testing
    from qoqivm.client import AsyncClient as AsyncClient
    from qoqivm.client import Client as Client
    from qoqivm.compiler.diagnostic import CompileError as CompileError
    from qoqivm.engine.embedded import Program as Program
    from qoqivm.engine.embedded import compile as compile
    from qoqivm.engine.embedded import compile_file as compile_file
    from qoqivm.engine.engine import Engine as Engine
    from qoqivm.errors import Error as Error
    from qoqivm.queues.current import AnswerLater as AnswerLater
    from qoqivm.queues.current import Fail as Fail
    from qoqivm.queues.current import Retry as Retry
    from qoqivm.queues.current import current_step as current_step
    from qoqivm.queues.queue import Queue as Queue
    from qoqivm.queues.remote import RemoteQueue as RemoteQueue
    from qoqivm.vm.limits import Limits as Limits
    from qoqivm.vm.outcomes import Err as Err
    from qoqivm.vm.outcomes import Ok as Ok

_HOMES = {
    "client": ["AsyncClient", "Client"],
    "compiler.diagnostic": ["CompileError"],
    "engine.embedded": ["Program", "compile", "compile_file"],
    "engine.engine": ["Engine"],
    "errors": ["Error"],
    "queues.current": ["AnswerLater", "Fail", "Retry", "current_step"],
    "queues.queue": ["Queue"],
    "queues.remote": ["RemoteQueue"],
    "vm.limits": ["Limits"],
    "vm.outcomes": ["Err", "Ok"],
}


def __getattr__(name: str) -> Any:
    if name in ("errors", "testing"):
        return import_module(f"qoqivm.{name}")
    for home, names in _HOMES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"qoqivm.{home}"), name)
            return value
    raise AttributeError(f"module 'qoqivm' has no attribute {name!r}")
