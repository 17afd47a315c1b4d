"""A program's translations, each compiled when it is first needed.

A function is translated whole, to be called; a loop is translated alone, to be entered by a call
that is under way. Either may be translated again for the small closures that it is given, with
their code copied in, which makes `items.map(x -> x + 1)` one plain loop.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from msgspec import Struct

from qoqivm.vm.conformance import may_be_misled
from qoqivm.vm.fiber import Frame
from qoqivm.vm.image import Image
from qoqivm.vm.program import Function
from qoqivm.vm.translate.layout import lay_out
from qoqivm.vm.translate.listing import Site
from qoqivm.vm.translate.names import Names
from qoqivm.vm.translate.nodes import Graph, Known, copy_of
from qoqivm.vm.translate.queues import QUEUE_SHORTCUTS
from qoqivm.vm.translate.shortcuts import SHORTCUTS
from qoqivm.vm.translate.state import ANY_INT, Span, State, hull, local, widened
from qoqivm.vm.translate.typed import Equality
from qoqivm.vm.values import INT_MAX, Closure, Value
from qoqivm.vm.verify import captures

if TYPE_CHECKING:
    from qoqivm.vm.machine import Machine

_LARGEST_REGION = 2000  # nodes; a larger one would hold up the event loop while it is translated
_NESTED_LOOPS = 10  # Python allows 20, and each one more may take one more pass
_GRAPHS = 2000  # past these, no more are made for particular closures

Entry = Callable[..., Value]


class Untranslated(Exception):
    """Raised in the place of a call that has no translation, with its frame and its Known."""


class _LoopEntry(Struct):
    entry: Entry | None
    spans: dict[int, Span]  # by slot: what it takes for granted of the frame that it is given

    def fits(self, slots: list[Value]) -> bool:
        for slot, (low, high) in self.spans.items():
            if type(value := slots[slot]) is not int or not low <= value <= high:
                return False
        return True


class Library:
    def __init__(self, image: Image, tracking: bool, queueing: bool) -> None:
        self.image = image
        self.tracking = tracking  # notes what it changes in `machine.touched`
        self.queueing = queueing
        self.shortcuts = QUEUE_SHORTCUTS if queueing else SHORTCUTS
        # After `v as [Any]` an `[Int]` may hold anything, so no declaration says what a value is.
        self.trusts_types = not may_be_misled(image.program)
        self.names = Names(image)
        self.equality = Equality(image, self.names.namespace)
        self.sites: dict[str, tuple[Function, list[Site | None]]] = {}  # by a code's file name
        self._captures = captures(image.program)
        self._graphs: dict[tuple[int, Known], Graph] = {}
        self._functions: dict[tuple[int, Known], Entry | None] = {}  # None: cannot be translated
        self._loops: dict[tuple[int, int, Known], _LoopEntry] = {}
        self._laps: Counter[tuple[int, int, Known]] = Counter()
        self._may_copy = cache(lambda index: copy_of(index, image) is not None)
        self._stored = cache(Graph.stored)
        self._entries = [_stand_in(function, ()) for function in image.program.functions]
        self.names.namespace["entries"] = self._entries

    def start(self, frame: Frame) -> tuple[Entry, list[Value]] | None:
        """The translation that goes on from a frame, and its arguments after `m` and `d`."""
        index, slots = frame.function.index, frame.slots
        graph = self.graph(index, ())
        head = graph.node_at[frame.pc]
        closures = [(at, v.function.index) for at, v in enumerate(slots) if type(v) is Closure]
        if head in graph.loops:
            known = self._known(graph, range(head, graph.loops[head]), closures)
            entry = self._loop_entry(frame, known)
            return (entry, [slots, frame.stack]) if entry else None
        if entry := self.function_entry(index, self._known(graph, graph.whole, closures)):
            count = len(frame.function.parameters)
            return entry, [slots[count : count + self._captures.get(index, 0)], *slots[:count]]
        return None

    def callee(self, index: int, closures: list[tuple[int, int]]) -> tuple[str, Graph]:
        """The global that calls a function, given the closures that are known of its arguments."""
        graph = self.graph(index, ())
        known = self._known(graph, graph.whole, closures)
        self.names.namespace.setdefault(_name(index, known), _stand_in(graph.function, known))
        return _name(index, known), self.graph(index, known)

    def graph(self, index: int, known: Known) -> Graph:
        if (index, known) not in self._graphs:
            function = self.image.program.functions[index]
            self._graphs[index, known] = Graph(function, self.image, known)
        return self._graphs[index, known]

    def function_entry(self, index: int, known: Known) -> Entry | None:
        if (index, known) not in self._functions:
            graph = self.graph(index, known)
            count = len(graph.function.parameters)
            opening = [f"def f(m, d, captured, {_slots(range(count))}):"]
            if captured := self._captures.get(index):
                opening.append(f"{_slots(range(count, count + captured))} = captured")
            entry = self._compile(graph, graph.whole, State([], {}), opening)
            self._functions[index, known] = entry
            if entry:
                self.names.namespace[_name(index, known)] = entry
            if entry and not known:
                self._entries[index] = entry
                if self._is_harmless(graph, entry):
                    self.image.harmless[graph.function] = entry
        return self._functions[index, known]

    def _is_harmless(self, graph: Graph, entry: Entry) -> bool:
        """Whether it ends soon, and can give up at any line without having done anything."""
        _, sites = self.sites[entry.__code__.co_filename]
        acts = any(node.changes for node in graph.nodes) or any(s and not s.retries for s in sites)
        return not (acts or graph.loops or self.queueing)

    def _known(self, graph: Graph, region: range, closures: list[tuple[int, int]]) -> Known:
        if not closures or len(self._graphs) >= _GRAPHS:
            return ()
        small = (pair for pair in closures if self._may_copy(pair[1]))
        return tuple(pair for pair in small if pair[0] not in self._stored(graph, region))

    def _loop_entry(self, frame: Frame, known: Known) -> Entry | None:
        """The loop that a frame stands at, translated for Ints of the sizes that it has."""
        key, slots = (frame.function.index, frame.pc, known), frame.slots
        if last := self._loops.get(key):
            if last.fits(slots):
                return last.entry
            seen = {slot: hull([span, _span_of(slots[slot])]) for slot, span in last.spans.items()}
        else:
            self._laps[key] += 1
            if self._laps[key] <= self.image.warm_up_laps:
                return None  # an outer loop of a few passes is not worth its own translation
            # What is left in a slot that is out of scope would only call for new translations.
            live = (v.slot for v in frame.function.variables if v.start <= frame.pc < v.end)
            seen = {slot: _span_of(slots[slot]) for slot in live}
        spans = {slot: widened(span) for slot, span in seen.items() if span != ANY_INT}
        stack = [local(f"t{position}") for position in range(len(frame.stack))]
        opening = [
            "def f(m, d, slots, stack):",
            f"[{_slots(range(len(slots)))}] = slots",
            f"[{', '.join(term.python for term in stack)}] = stack",
            "slots[:] = [None] * len(slots)",  # a text that only one variable holds grows in place
        ]
        graph = self.graph(frame.function.index, known)
        head = graph.node_at[frame.pc]
        state = State(stack, {f"v{slot}": span for slot, span in spans.items()})
        entry = self._compile(graph, range(head, graph.loops[head] + 1), state, opening)
        self._loops[key] = _LoopEntry(entry, spans if entry else {})
        return entry

    def _compile(
        self, graph: Graph, nodes: range, state: State, opening: list[str]
    ) -> Entry | None:
        if len(nodes) > _LARGEST_REGION or graph.loop_depth(nodes) > _NESTED_LOOPS:
            return None
        source, sites = lay_out(graph, nodes, state, opening, self).finish()
        name = f"<translation {id(sites)}>"
        self.sites[name] = graph.function, sites
        made: dict[str, Entry] = {}
        exec(compile(source, name, "exec"), self.names.namespace, made)
        return made["f"]


def _name(index: int, known: Known) -> str:
    return f"f{index}" + "".join(f"_{slot}_{function}" for slot, function in known)


def _slots(slots: range) -> str:
    return "".join(f"v{slot}, " for slot in slots)


def _span_of(value: Value) -> Span:
    return (value, value) if type(value) is int and value <= INT_MAX else ANY_INT


def _stand_in(function: Function, known: Known) -> Entry:
    def call(machine: Machine, _: int, captured: tuple[Value, ...], *arguments: Value) -> NoReturn:
        raise Untranslated(machine.enter(Closure(function, captured), arguments), known)

    return call
