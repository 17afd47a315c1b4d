"""Enter translated code from a plain frame, and unwind it into plain frames again.

Whichever way it is left, the task is whole. It is never let near the host's recursion limit: at
its ceiling it unwinds, and goes on from a shallow stack.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, repeat
from time import perf_counter
from typing import TYPE_CHECKING

from qoqivm.vm.collector import SlowedCollector
from qoqivm.vm.failure import Escape
from qoqivm.vm.fiber import Frame, Returned
from qoqivm.vm.image import Image
from qoqivm.vm.program import Function
from qoqivm.vm.translate.library import Entry, Library, Untranslated
from qoqivm.vm.translate.listing import Retry
from qoqivm.vm.translate.nodes import COPIED_DEPTH
from qoqivm.vm.translate.queues import BeginQueueing, Queues

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

_UNCHECKED_CALLS = 1 + COPIED_DEPTH  # a leaf, and the callees copied into it
# The clock is read once in so many ticks: more while they pass quickly, fewer when they do not.
_FIRST_TICKS, _MOST_TICKS, _QUICK_S = 2, 256, 0.0005


class Translator:
    def __init__(self, image: Image) -> None:
        self._image = image
        # Each mode has code of its own, so that what a machine does not need costs it nothing.
        self._library = cache(partial(Library, image))

    def harmless(self, function: Function) -> Entry | None:
        """For a function that is about to be called many times: see `Image.harmless`."""
        if self._image.translates:
            self._library(False, False).function_entry(function.index, ())
        return self._image.harmless.get(function)

    def run(
        self, machine: Machine, frames: list[Frame], until_s: float, host_room: int
    ) -> Returned | None:
        """Run the last frame, which is at its start or a loop's head, for as long as that pays.

        None means that the interpreter goes on from the frames. A Failure leaves them whole too.
        """
        library = self._library(machine.touched is not None, machine.queueing)
        room = min(machine.limits.call_depth - len(frames) - _UNCHECKED_CALLS, host_room)
        if room <= 0 or not (start := library.start(frames[-1])):
            return None
        outer = machine.ticks, machine.queues
        machine.ticks = chain.from_iterable(_ticks(until_s))
        queues = machine.queues = Queues() if machine.queueing else None
        try:
            with SlowedCollector():
                result = start[0](machine, room, *start[1])
        except Escape:
            raise
        except Exception as error:
            if type(error) is BeginQueueing:
                machine.queueing = True
            elif queues and not queues.needed and perf_counter() >= until_s:
                machine.queueing = False
            with SlowedCollector():
                _unwind(error, frames, library)
            return None
        finally:
            if queues:
                queues.close_all()
            machine.ticks, machine.queues = outer
        frames.pop()
        if not frames:
            return Returned(result)
        frames[-1].stack.append(result)
        return None


def _unwind(error: Exception, frames: list[Frame], library: Library) -> None:
    """Put the translated calls that the error came through in the place of the last frame."""
    calls, retries = [], False
    trace, namespace = error.__traceback__, library.names.namespace
    error.__traceback__ = None  # or it would keep their variables alive, in a cycle
    while trace and (trace := trace.tb_next) and trace.tb_frame.f_globals is namespace:
        function, sites = library.sites[trace.tb_frame.f_code.co_filename]
        if (site := sites[trace.tb_lineno - 1]) is None:
            raise error
        calls.append(site.frame(function, trace.tb_frame.f_locals, namespace))
        retries = site.retries
    frames[-1:] = calls or frames[-1:]
    if type(error) is Untranslated:
        frame, known = error.args
        frames.append(frame)
        library.function_entry(frame.function.index, known)
    elif not retries:
        raise error


def _ticks(until_s: float) -> Iterator[Iterator[bool]]:
    """Batches of ticks, until the time is up. A tick costs no more than a step of a C iterator."""
    count, last_s = _FIRST_TICKS, perf_counter()
    while True:
        yield repeat(True, count)
        now_s = perf_counter()
        if now_s >= until_s:
            raise Retry
        count = min(count * 4, _MOST_TICKS) if now_s - last_s < _QUICK_S else max(count // 4, 1)
        last_s = now_s
