"""Compile a program's translations as they are needed, enter them, and unwind them into frames.

Whichever way translated code is left, the task is whole again as plain frames. It is never let
near the host's recursion limit: past its ceiling it unwinds, and goes on from a shallow stack.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, compress, repeat
from time import perf_counter
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from msgspec import Struct

from qoqivm.vm import runtime
from qoqivm.vm.failure import Escape
from qoqivm.vm.fiber import Frame, Returned
from qoqivm.vm.image import Image
from qoqivm.vm.natives import Native
from qoqivm.vm.program import Function
from qoqivm.vm.translate import heads, queues
from qoqivm.vm.translate.layout import lay_out
from qoqivm.vm.translate.listing import Retry, Site
from qoqivm.vm.translate.nodes import CALLS, Graph
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.translate.state import ANY_INT, Span, State, hull, local, widened
from qoqivm.vm.values import BUILT_IN_NAMES, Closure, Value
from qoqivm.vm.verify import captures

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

_LARGEST_REGION = 4000  # nodes; a larger one would hold up the event loop while it is translated
_NESTED_LOOPS = 18  # Python allows 20 nested blocks
_HOST_FRAMES_SPARED = 200  # for natives, and for translating
_UNCHECKED_CALLS = 2  # a leaf, and a callee copied into it
# The clock is read once in so many ticks: more while they pass quickly, fewer when they do not.
_FIRST_TICKS, _MOST_TICKS, _QUICK_S = 8, 256, 0.0005

_Entry = Callable[..., Value]


class _Untranslated(Exception):
    """Raised by the stand-in for a function that has no translation, with the frame of its call."""


class _LoopEntry(Struct):
    entry: _Entry | None
    spans: dict[int, Span]  # by slot: what it takes for granted of the frame that it is given


class Translations:
    def __init__(self, image: Image, tracking: bool, queueing: bool) -> None:
        self.image = image
        self.tracking = tracking  # notes what it changes in `machine.touched`
        self.queueing = queueing
        self.shortcuts = queues.QUEUE_SHORTCUTS if queueing else SHORTCUTS
        self._captures = captures(image.program)
        self._graphs: dict[int, Graph] = {}
        self._functions: dict[int, _Entry | None] = {}  # None: it cannot be translated
        self._loops: dict[tuple[int, int], _LoopEntry] = {}
        self._laps: Counter[tuple[int, int]] = Counter()
        self._sites: dict[str, tuple[Function, list[Site | None]]] = {}  # by a code's file name
        self._entries: list[_Entry] = [_stand_in(function) for function in image.program.functions]
        self._globals: dict[str, Any] = runtime.namespace() | {
            "Retry": Retry,
            "compress": compress,
            "taken": heads.taken,
            "begin_queueing": queues.begin_queueing,
            "LONG_QUEUE": queues.LONG_QUEUE,
            "ARRAY_ITEMS": image.limits.array_items,
            "TEXT_LENGTH": image.limits.text_length,
            "functions": image.program.functions,
            "entries": self._entries,
            **{f"f{index}": entry for index, entry in enumerate(self._entries)},
        }

    # Running

    def run(self, machine: Machine, frames: list[Frame], until_s: float) -> Returned | None:
        """Run the last frame, which is at its start or a loop's head, for as long as that pays.

        None means that the interpreter goes on from the frames. A Failure leaves them whole too.
        """
        room = min(machine.limits.call_depth - len(frames) - _UNCHECKED_CALLS, _host_room())
        start = self._start(frames[-1]) if room > 0 else None
        if start is None:
            return None
        outer = machine.ceiling, machine.ticks, machine.queues
        machine.ceiling, machine.ticks = room, chain.from_iterable(_ticks(until_s))
        gaps = machine.queues = queues.Queues() if self.queueing else None
        try:
            result = start[0](machine, 0, *start[1])
        except Escape:
            raise
        except Exception as error:
            machine.queueing = gaps.needed if gaps else type(error) is queues.BeginQueueing
            self._unwind(error, frames)
            return None
        finally:
            if gaps:
                gaps.close_all()
            machine.ceiling, machine.ticks, machine.queues = outer
        frames.pop()
        if not frames:
            return Returned(result)
        frames[-1].stack.append(result)
        return None

    def _start(self, frame: Frame) -> tuple[_Entry, list[Value]] | None:
        function, slots = frame.function, frame.slots
        graph = self._graph(function)
        if graph.node_at[frame.pc] in graph.loops:
            entry = self._loop_entry(graph, frame)
            return (entry, [slots, frame.stack]) if entry else None
        if entry := self._function_entry(function):
            count = len(function.parameters)
            captured = slots[count : count + self._captures.get(function.index, 0)]
            return entry, [captured, *slots[:count]]
        return None

    def _unwind(self, error: Exception, frames: list[Frame]) -> None:
        """Put the translated calls that the error came through in the place of the last frame."""
        calls, retries = [], False
        trace = error.__traceback__
        error.__traceback__ = None  # or it would keep their variables alive, in a cycle
        while trace and (trace := trace.tb_next) and trace.tb_frame.f_globals is self._globals:
            function, sites = self._sites[trace.tb_frame.f_code.co_filename]
            if (site := sites[trace.tb_lineno - 1]) is None:
                raise error
            calls.append(site.frame(function, trace.tb_frame.f_locals, self._globals))
            retries = site.retries
        frames[-1:] = calls or frames[-1:]
        if type(error) is _Untranslated:
            frames.append(error.args[0])
            self._function_entry(frames[-1].function)
        elif not retries:
            raise error

    # Translating

    def _graph(self, function: Function) -> Graph:
        if function.index not in self._graphs:
            self._graphs[function.index] = Graph(function, self.image)
        return self._graphs[function.index]

    def _function_entry(self, function: Function) -> _Entry | None:
        index = function.index
        if index not in self._functions:
            graph, count = self._graph(function), len(function.parameters)
            opening = [f"def f(m, d, captured, {_slots(range(count))}):"]
            if captured := self._captures.get(index):
                opening.append(f"{_slots(range(count, count + captured))} = captured")
            entry = self._compile(graph, range(len(graph.nodes)), State([], {}), opening)
            self._functions[index] = entry
            if entry:
                self._entries[index] = self._globals[f"f{index}"] = entry
        return self._functions[index]

    def _loop_entry(self, graph: Graph, frame: Frame) -> _Entry | None:
        """One loop of a call that is under way, translated for Ints of the sizes that it has."""
        key, slots = (frame.function.index, frame.pc), frame.slots
        known = self._loops.get(key)
        self._laps[key] += 1
        if self._laps[key] <= self.image.warm_up_laps:
            return None  # an outer loop of a few passes is not worth its own translation
        seen = {
            slot: _span_of(slots[slot]) for slot in (known.spans if known else range(len(slots)))
        }
        if known:
            seen = {slot: hull([span, known.spans[slot]]) for slot, span in seen.items()}
            if seen == known.spans:
                return known.entry
        spans = {slot: widened(span) for slot, span in seen.items() if span != ANY_INT}
        stack = [local(f"t{position}") for position in range(len(frame.stack))]
        opening = [
            "def f(m, d, slots, stack):",
            f"[{_slots(range(len(slots)))}] = slots",
            f"[{', '.join(term.python for term in stack)}] = stack",
            "slots[:] = [None] * len(slots)",  # a text that only one variable holds grows in place
        ]
        head = graph.node_at[frame.pc]
        state = State(stack, {f"v{slot}": span for slot, span in spans.items()})
        entry = self._compile(graph, range(head, graph.loops[head] + 1), state, opening)
        self._loops[key] = _LoopEntry(entry, spans if entry else {})
        return entry

    def _compile(
        self, graph: Graph, region: range, state: State, opening: list[str]
    ) -> _Entry | None:
        if len(region) > _LARGEST_REGION or graph.loop_depth(region) > _NESTED_LOOPS:
            return None
        source, sites = lay_out(graph, region, state, opening, self).finish()
        name = f"<translation {len(self._sites)}.{id(sites)}>"
        self._sites[name] = graph.function, sites
        made: dict[str, _Entry] = {}
        exec(compile(source, name, "exec"), self._globals, made)
        return made["f"]

    # What translated code may name

    def constant(self, index: int) -> str:
        self._globals[f"k{index}"] = self.image.program.constants[index]
        return f"k{index}"

    def only_value(self, shape_index: int) -> str:
        shape = self.image.program.constants[shape_index]
        self._globals[f"only{shape_index}"] = runtime.only_value(shape)
        return f"only{shape_index}"

    def native(self, name_index: int) -> tuple[str, Native]:
        native = self.image.natives(self.image.program.constants[name_index])
        self._globals[f"n{name_index}"] = native.function
        return f"n{name_index}", native

    def method(self, name_index: int, receiver: str) -> str:
        """The Python for the index of the function that is the receiver's method."""
        program = self.image.program
        name = program.constants[name_index]
        table = {type_: own[name] for type_, own in program.methods.items() if name in own}
        self._globals[f"methods{name_index}"] = table
        if table.keys().isdisjoint(BUILT_IN_NAMES.values()):
            return f"methods{name_index}[{receiver}.shape.type_name]"
        return f"methods{name_index}[type_name({receiver})]"

    def is_leaf(self, index: int) -> bool:
        nodes = self._graph(self.image.program.functions[index]).nodes
        return not any(node.opcode in CALLS and node.arguments is None for node in nodes)


def _slots(slots: range) -> str:
    return "".join(f"v{slot}, " for slot in slots)


def _span_of(value: Value) -> Span:
    return (value, value) if type(value) is int and value <= ANY_INT[1] else ANY_INT


def _stand_in(function: Function) -> _Entry:
    def call(machine: Machine, _: int, captured: tuple[Value, ...], *arguments: Value) -> NoReturn:
        raise _Untranslated(machine.enter(Closure(function, captured), arguments))

    return call


def _host_room() -> int:
    """How many more calls Python's stack can safely take."""
    room = sys.getrecursionlimit() - _HOST_FRAMES_SPARED
    frame: FrameType | None = sys._getframe()
    while frame:
        frame = frame.f_back
        room -= 1
    return room


def _ticks(until_s: float) -> Iterator[Iterator[bool]]:
    """Batches of ticks, until the time is up. A tick costs no more than a step of a C iterator."""
    count, last_s = _FIRST_TICKS, perf_counter()
    while True:
        yield repeat(True, count)
        now_s = perf_counter()
        if now_s >= until_s:
            raise Retry
        count = min(count * 2, _MOST_TICKS) if now_s - last_s < _QUICK_S else max(count // 4, 1)
        last_s = now_s
