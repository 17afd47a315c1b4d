"""Run tasks: the one way into the VM.

A task is a list of frames, and nothing else. Between two runs the machine knows nothing of it, so
whoever holds the frames may store them, or give them to another machine.
"""

import math
from collections.abc import Container, Iterator, Sequence
from time import perf_counter, thread_time
from typing import TYPE_CHECKING, Any

from qoqivm.vm.conformance import may_be_misled
from qoqivm.vm.failure import Escape, Failure
from qoqivm.vm.fiber import Failed, Frame, Paused, Returned, Stop
from qoqivm.vm.image import Image
from qoqivm.vm.interpreter import interpret
from qoqivm.vm.natives import Host
from qoqivm.vm.program import Function
from qoqivm.vm.unwind import locate, unwind
from qoqivm.vm.values import Closure, Value

if TYPE_CHECKING:
    from qoqivm.vm.translate.queues import Queues

__all__ = ["Image", "Machine"]

_SLICE_S = 0.05
_METHODS_IN_A_TURN = 60
_MISLED = (
    "a value is not of the type that it should be: an array or the like was probably given "
    "another type by `is` or `as`, and then changed"
)


class Machine:
    """What one instance, or one attempt of a step, runs on. Cheap to make."""

    __slots__ = (
        "cold_laps",
        "give_up_s",
        "host",
        "image",
        "in_world",
        "limits",
        "queueing",
        "queues",
        "stages",
        "ticks",
        "touched",
    )

    def __init__(self, image: Image, host: Host, in_world: bool = False) -> None:
        self.image = image
        self.host = host
        self.limits = image.limits
        self.in_world = in_world  # in a step or `main`, where natives may reach the world
        # If set, it gets all that changes: by its id, or by (id, key) when one item did.
        self.touched: dict[Any, object] | None = None
        self.stages: Container[str] = ()  # the stages to stop at
        self.give_up_s = math.inf  # on perf_counter(), for a `call`, which cannot be paused
        self.cold_laps = image.warm_up_laps
        # For translated code: its poll of the clock, and its arrays with gaps.
        self.ticks: Iterator[bool] | None = None
        self.queueing = False
        self.queues: Queues | None = None

    def enter(self, function: Function | Closure, arguments: Sequence[Value]) -> Frame:
        """A frame that is about to begin this call."""
        if isinstance(function, Closure):
            slots = [*arguments, *function.captured]
            function = function.function
        else:
            slots = [*arguments]
        slots += [None] * (function.slots - len(slots))
        return Frame(function, 0, slots, [])

    def run(self, frames: list[Frame], until_s: float, cleanup: bool = True) -> Stop:
        """Run a task until it stops, or is paused soon after `until_s` on perf_counter().

        To resume a suspended task, first push what it was waiting for on its last frame's stack.
        Without `cleanup`, a failure that nothing will catch runs no `defer`. An Escape passes
        through, and any other exception becomes an "internal" failure.
        """
        stop = self._run(frames, until_s, cleanup)
        if type(stop) is not Paused:
            self.cold_laps = self.image.warm_up_laps
        return stop

    def throw(self, frames: list[Frame], failure: Failure, cleanup: bool = True) -> Failed | None:
        """Fail a task where it stands. None means that a handler took the failure: run it again."""
        if not failure.unwinding:
            locate(failure, frames, self.image.program)
        return None if unwind(failure, frames, cleanup) else Failed(failure)

    def call(self, function: Function | Closure, arguments: Sequence[Value]) -> Value:
        """Run a function that cannot suspend to its end, or raise its Failure."""
        if harmless := self.image.harmless.get(function):
            try:
                return harmless(self, 0, (), *arguments)
            except Exception:
                pass  # it gave up: the whole way finds out why
        frames = [self.enter(function, arguments)]
        if (now_s := perf_counter()) >= self.give_up_s:
            stop: Stop = Paused()
        elif self.give_up_s < math.inf and function in self.image.inline_methods:
            stop = self._run(frames, now_s + _SLICE_S, cleanup=True)
            if type(stop) is Paused:
                stop = self._finish_soon(frames)
        else:
            stop = self._run(frames, self.give_up_s, cleanup=True)
        if type(stop) is Returned:
            return stop.value
        if type(stop) is Failed:
            stop.failure.unwinding = False  # the caller's frames are still to be added
            raise stop.failure
        name = frames[0].function.name
        if type(stop) is Paused:
            raise Failure("budget", f"'{name}' was still running when the turn's time was up")
        raise Failure("argument", f"'{name}' cannot wait, call a step or reach the world here")

    def _finish_soon(self, frames: list[Frame]) -> Stop:
        """A `show`, `equals` or `compare` holds up every other instance, so it gets little time."""
        most_s = max(self.limits.turn_ms / 1000 / _METHODS_IN_A_TURN, 1)
        until_s, name = thread_time() + most_s, frames[0].function.name
        stop: Stop = Paused()
        while type(stop) is Paused and perf_counter() < self.give_up_s:
            if thread_time() >= until_s:
                reason = f"'{name}' cannot be paused here, and has used its {most_s:g} s"
                raise Failure("budget", f"{reason} of processor time")
            stop = self._run(frames, perf_counter() + _SLICE_S, cleanup=True)
        return stop

    def _run(self, frames: list[Frame], until_s: float, cleanup: bool) -> Stop:
        while True:
            try:
                return interpret(self, frames, until_s)
            except Failure as raised:
                failure = raised.with_traceback(None)
            except Escape:
                raise
            except RecursionError:
                # Only a native that calls back uses the host's stack.
                failure = Failure("depth", "`show`, `equals` or `compare` is nested too deeply")
            except Exception as error:
                failure = Failure("internal", f"{type(error).__name__}: {error}")
                if type(error) in (TypeError, AttributeError) and may_be_misled(self.image.program):
                    failure = Failure("cast", f"{_MISLED} ({error})")
                failure.__cause__ = error
            if failed := self.throw(frames, failure, cleanup):
                return failed
            if perf_counter() >= until_s:
                return Paused()
