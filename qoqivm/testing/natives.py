"""The natives of flow.test: a Trial, driven from a .qi test."""

from collections.abc import Awaitable, Callable, Iterator
from functools import wraps
from time import perf_counter

from qoqivm import errors
from qoqivm.engine.attempt import Attempt
from qoqivm.queues.contract import Outcome
from qoqivm.stdlib.registry import native
from qoqivm.testing.trial import Trial
from qoqivm.vm.failure import Failure
from qoqivm.vm.json import Mismatch, to_plain
from qoqivm.vm.machine import Machine
from qoqivm.vm.snapshot import unpack
from qoqivm.vm.values import Closure, Struct, Value, shape

_TRIAL = shape("std.flow.Trial", None, ("handle",))


def _trial_native[**P](name: str, machine: bool = False) -> Callable[[Callable[P, Value]], object]:
    """What the engine refuses is a mistake in the test's call."""

    def register(function: Callable[P, Value]) -> object:
        @wraps(function)
        def guarded(*arguments: P.args, **options: P.kwargs) -> Value:
            try:
                return function(*arguments, **options)
            except (errors.Error, Mismatch) as error:
                raise Failure("argument", str(error)) from None

        return native(f"trial.{name}", takes_machine=machine, world=True)(guarded)

    return register


def _trial(handle: Struct) -> Trial:
    trial: Trial = handle.fields[0]
    return trial


@_trial_native("new", machine=True)
def new(machine: Machine, flow: Struct) -> Struct:
    program, write = machine.image.program, machine.host.write
    return Struct(_TRIAL, [Trial(program, flow.shape.type_name, to_plain(flow), output=write)])


@_trial_native("advance")
def advance(handle: Struct, length: Struct) -> Struct:
    _trial(handle).advance(length.fields[0] / 1000)
    return handle


@_trial_native("send")
def send(handle: Struct, inbox: str, message: Value) -> Struct:
    _trial(handle).send(inbox, to_plain(message))
    return handle


@_trial_native("ask")
def ask(handle: Struct, inbox: str, question: Value) -> Value:
    return unpack(_trial(handle).packed_reply(inbox, to_plain(question)))


@_trial_native("cancel")
def cancel(handle: Struct, reason: str) -> Struct:
    _trial(handle).cancel(reason)
    return handle


@_trial_native("resume")
def resume(handle: Struct) -> Struct:
    _trial(handle).resume()
    return handle


@_trial_native("replace")
def replace(handle: Struct, step: str, function: Closure) -> Struct:
    async def replacement(attempt: Attempt) -> Outcome:
        until_s = perf_counter() + attempt.holder.core.environment.slice_s
        started = attempt.start_body(attempt.release, function, until_s)
        return await started if isinstance(started, Awaitable) else started

    _trial(handle).replace_with(step, replacement)
    return handle


@_trial_native("status")
def status(handle: Struct) -> str:
    return _trial(handle).status()


@_trial_native("result")
def result(handle: Struct) -> Value:
    data = _trial(handle).packed_result()
    return data and unpack(data)


@_trial_native("stopped")
def stopped(handle: Struct) -> str | None:
    return _trial(handle).stopped()


@_trial_native("calls")
def calls(handle: Struct, step: str) -> int:
    return _trial(handle).calls(step)


@_trial_native("reruns")
def reruns(handle: Struct) -> Struct:
    return Struct(_TRIAL, [_trial(handle).reruns()])


@_trial_native("next")
def next_rerun(handle: Struct) -> Struct | None:
    remaining: Iterator[Trial] = handle.fields[0]
    rerun = next(remaining, None)
    return None if rerun is None else Struct(_TRIAL, [rerun])


@_trial_native("verdict")
def verdict(handle: Struct, rerun: Struct, failure: str | None) -> str | None:
    return _trial(handle).verdict_on(_trial(rerun), failure)
