"""All the code that can run from some roots, and the effects that each piece of it can have.

Every use is followed once and every effect passed up a use once, so the time is linear.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from qoqivm.compiler import typed as t
from qoqivm.compiler.effects.graph import Graph, Unit, Use
from qoqivm.compiler.effects.table import Effect, own_effect
from qoqivm.compiler.source import Span


class Reach:
    def __init__(
        self,
        graph: Graph,
        roots: Iterable[t.Function],
        *,
        into_steps: bool = False,
        foreign: Iterable[Use] = (),
    ) -> None:
        """`foreign` are latent uses from elsewhere, whose values may be found lying in fields."""
        self.graph = graph
        self.into_steps = into_steps
        # How each unit was first come to, which is by a shortest chain. None for a root.
        self.came_from: dict[Unit, tuple[Unit, Use] | None] = dict.fromkeys(roots)
        self.uses: list[tuple[Unit, Use]] = []
        self._pending: deque[Unit] = deque(self.came_from)
        self._opened: set[Hashable] = {None}
        self._latent: defaultdict[Hashable, list[tuple[Unit | None, Use]]] = defaultdict(list)
        for use in foreign:
            self._latent[use.key].append((None, use))
        while self._pending:
            self._visit(self._pending.popleft())

    def _visit(self, unit: Unit) -> None:
        summary = self.graph.summary(unit)
        for key, span in summary.opens.items():
            self._opened.add(key)
            for supplier, use in self._latent.pop(key, ()):
                if supplier is None:
                    self._follow(unit, Use(use.target, span))
                else:
                    self._follow(supplier, use)
        for use in summary.uses:
            if use.key in self._opened:
                self._follow(unit, use)
            else:
                self._latent[use.key].append((unit, use))

    def _follow(self, unit: Unit, use: Use) -> None:
        self.uses.append((unit, use))
        target = use.target
        is_step = isinstance(target, t.Function) and target.step is not None
        if target not in self.came_from and (self.into_steps or not is_step):
            self.came_from[target] = (unit, use)
            self._pending.append(target)

    def in_library(self, unit: Unit) -> bool:
        return self.graph.owner(unit).in_library

    @cached_property
    def effects(self) -> dict[Unit, Effect]:
        """What each unit can do, by any chain of calls."""
        return self._spread(self.uses)

    def causes(self, effect: Effect) -> Iterator[tuple[Unit, Span, t.Function | None]]:
        """Each place in the users' code that itself has the effect: a call, or (None) a wait."""
        for unit, use in self.uses:
            target = use.target
            if isinstance(target, t.Function) and not self.in_library(unit):
                library = target.in_library
                if effect & (self._library_effects[target] if library else own_effect(target)):
                    yield unit, use.span, target
        if effect & Effect.WAIT:
            for unit in self.came_from:
                if not self.in_library(unit):
                    yield from ((unit, span, None) for span in self.graph.summary(unit).waits)

    @cached_property
    def _library_effects(self) -> dict[Unit, Effect]:
        return self._spread([(unit, use) for unit, use in self.uses if self.in_library(unit)])

    def _spread(self, uses: list[tuple[Unit, Use]]) -> dict[Unit, Effect]:
        users: defaultdict[Unit, list[Unit]] = defaultdict(list)
        for unit, use in uses:
            users[use.target].append(unit)
        effects: defaultdict[Unit, Effect] = defaultdict(lambda: Effect.NONE)
        for unit in (*self.came_from, *(use.target for _, use in self.uses)):
            if isinstance(unit, t.Function) and (own := own_effect(unit)):
                effects[unit] |= own
        for unit in self.came_from:
            if self.graph.summary(unit).waits:
                effects[unit] |= Effect.WAIT
        pending = list(effects)
        while pending:
            used = pending.pop()
            for unit in users[used]:
                if effects[used] not in effects[unit]:
                    effects[unit] |= effects[used]
                    pending.append(unit)
        return effects
