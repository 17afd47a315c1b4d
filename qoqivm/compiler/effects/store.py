"""Once a step holds the store, it may not wait or reach the world: other writers are kept out.

Unlike the other rules this one depends on order, so it walks each function that can take the store.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from qoqivm.compiler import typed as t
from qoqivm.compiler.diagnostic import Code, Diagnostic
from qoqivm.compiler.effects.chain import diagnose
from qoqivm.compiler.effects.graph import Unit
from qoqivm.compiler.effects.reach import Reach
from qoqivm.compiler.effects.table import Effect
from qoqivm.compiler.effects.tree import Node, parts
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import NEVER

_SLOW = Effect.WORLD | Effect.WAIT


def check_store(reach: Reach) -> Iterator[Diagnostic]:
    by_method: defaultdict[Hashable, Effect] = defaultdict(lambda: Effect.NONE)
    for _, use in reach.uses:
        if isinstance(use.key, t.Function):
            by_method[use.key] |= reach.effects[use.target]
    walks = {
        unit: _Walk(reach, unit, by_method)
        for unit in reach.came_from
        if reach.effects[unit] & Effect.STORE and not reach.in_library(unit)
    }
    for unit, walk in walks.items():
        for callee, span in walk.handed:
            if callee in walks and walks[callee].applies_since is not None:
                walk.faults.setdefault(span, walks[callee].applies_since or span)
        for span, since in walk.faults.items():
            yield diagnose(
                reach,
                unit,
                span,
                Code.STORE_IS_HELD,
                "a step waits or reaches the world while it holds the store",
                "do this before flow.store(), or in a step of its own",
                f"the store is taken at {since}, and is held until the step ends",
            )


class _Walk:
    """Each method takes, and gives back, where the store was taken, or None if it is not held."""

    def __init__(self, reach: Reach, unit: Unit, by_method: dict[Hashable, Effect]) -> None:
        self.effects = reach.effects
        self.by_method = by_method
        self.faults: dict[Span, Span] = {}
        self.values: dict[t.Local, Effect] = {}  # of the function values that variables hold
        self.connections: set[t.Local] = set()  # to a database other than the store
        self.handed: list[tuple[t.Function, Span]] = []  # slow function values, and to whom
        self.applies_since: Span | None = None  # it calls a function value under the store
        self.last_taken: Span | None = None
        body = reach.graph.body(unit)
        if body is not None:
            self.walk(body, None)

    def walk(self, node: Node, since: Span | None) -> Span | None:
        match node:
            case t.If():
                ends = []
                for condition, body in node.branches:
                    since = self.walk(condition, since)
                    ends.append(self.walk(body, since))
                ends.append(self.walk(node.otherwise, since) if node.otherwise else since)
                return next(filter(None, ends), None)
            case t.Match():
                since = self.walk(node.subject, since)
                return next(filter(None, [self.walk(arm, since) for arm in node.arms]), None)
            case t.Block():
                return self.block(node, since)
            case t.Defer():
                return since
        before, since = since, self.each(parts(node), since)
        match node:
            case t.While() | t.For() if since and not before:
                self.each(parts(node)[isinstance(node, t.For) :], since)
            case t.Return():
                return None
            case t.Let(pattern=t.Bind(local=local)):
                self.values[local] = self.latent(node.value)
                if self.connects(node.value):
                    self.connections.add(local)
            case t.Wait() | t.WaitMatch() if since:
                self.faults.setdefault(node.span, since)
            case t.Call() | t.Dispatch() | t.CallValue():
                return self.call(node, since)
        return since

    def each(self, nodes: Sequence[Node], since: Span | None) -> Span | None:
        for node in nodes:
            since = self.walk(node, since)
        return since

    def block(self, node: t.Block, since: Span | None) -> Span | None:
        taken_before = self.last_taken
        at_end = self.each(parts(node), since)
        # A `return` forgets the store, but the deferred code runs with it still held.
        held = since or (self.last_taken if self.last_taken is not taken_before else None)
        for statement in reversed(node.statements):
            if isinstance(statement, t.Defer):
                held = self.walk(statement.body, held)
        return at_end

    def call(self, node: t.Call | t.Dispatch | t.CallValue, since: Span | None) -> Span | None:
        if isinstance(node, t.CallValue):
            effect, span = self.latent(node.callee), node.span
            self.applies_since = self.applies_since or since
        else:
            known = self.effects if isinstance(node, t.Call) else self.by_method
            effect, span = known[node.function], node.callee_span
        slow = _SLOW
        for argument in node.arguments:
            latent = self.latent(argument)
            if latent & _SLOW and isinstance(node, t.Call):
                self.handed.append((node.function, argument.span))
            if isinstance(argument, t.Read) and argument.local in self.connections:
                slow |= Effect.SQL
            effect |= latent
        if since and effect & slow:
            self.faults.setdefault(span, since)
        if node.type == NEVER:
            return None
        if since is None and effect & Effect.STORE:
            since = self.last_taken = span
        return since

    def latent(self, node: t.Expr) -> Effect:
        """What calling the expression's value may do."""
        match node:
            case t.Lambda():
                return self.effects[node]
            case t.FunctionValue():
                return self.effects[node.function]
            case t.Read():
                return self.values.get(node.local, Effect.NONE)
        return Effect.NONE

    def connects(self, node: t.Expr) -> bool:
        while isinstance(node, t.Unwrap):
            node = node.operand
        return (
            isinstance(node, t.Call)
            and self.effects[node.function] & (Effect.CONNECT | Effect.STORE) == Effect.CONNECT
            and any(part.decl.name == "std.sql.Connection" for part in node.type.parts())
        )
