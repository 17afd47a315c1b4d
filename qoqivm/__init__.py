"""Durable workflows as plain programs.

Each name is imported when it is first used, so that a command pays only for what it needs.
"""

lazy from qoqivm import errors as errors
lazy from qoqivm import testing as testing
lazy from qoqivm.client import AsyncClient as AsyncClient
lazy from qoqivm.client import Client as Client
lazy from qoqivm.compiler.diagnostic import CompileError as CompileError
lazy from qoqivm.engine.embedded import Program as Program
lazy from qoqivm.engine.embedded import compile as compile
lazy from qoqivm.engine.embedded import compile_file as compile_file
lazy from qoqivm.engine.engine import Engine as Engine
lazy from qoqivm.errors import Error as Error
lazy from qoqivm.queues.current import AnswerLater as AnswerLater
lazy from qoqivm.queues.current import Fail as Fail
lazy from qoqivm.queues.current import Retry as Retry
lazy from qoqivm.queues.current import current_step as current_step
lazy from qoqivm.queues.queue import Queue as Queue
lazy from qoqivm.queues.remote import RemoteQueue as RemoteQueue
lazy from qoqivm.vm.limits import Limits as Limits
lazy from qoqivm.vm.outcomes import Err as Err
lazy from qoqivm.vm.outcomes import Ok as Ok
