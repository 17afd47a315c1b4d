"""What a piece of source could assign, judged from its names alone.

Narrowing asks this about code that has no types yet: the rest of a loop, or a function further
down. Things of one name count as one, so the answer may be a needless yes but never a wrong no.
"""

import sys
from collections.abc import Iterable
from typing import Any

from msgspec.structs import astuple

from qoqivm.compiler.check.known import IMPLICIT_METHODS
from qoqivm.compiler.check.symbols import Universe
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes

# What can run without being named. Each stands where the name of a function does.
FUNCTION_VALUE = "(a function value)"
WAIT = "(a wait)"  # after which nothing that can be assigned is trusted
OTHER_TASKS = "(other tasks)"  # which run during a step, if the program starts any
OPERATORS = "(operators)"

# What can be assigned, besides a field by its name.
BY_CLOSURE = "(a variable that a closure assigns)"
BY_OWNER = "(a captured variable that its own function assigns)"
BY_LIBRARY = "(a field of the library's)"

_LEAVES = {Span, str, bool, type(None), nodes.Literal, nodes.LiteralPattern, nodes.NamedType}


class Writes:
    """What one tree assigns and calls, its lambdas included."""

    def __init__(self, root: object) -> None:
        self.variables: dict[str, int] = {}  # where each is last assigned
        self.by_closures: set[str] = set()
        self.fields: set[str] = set()
        self.calls = {OPERATORS}
        self.mentions: set[str] = set()  # names used in any way but to call them
        self.lambdas: list[nodes.Lambda] = []  # the outermost ones
        self._walk(root, in_lambda=False, deferred=False)

    def _walk(self, root: object, *, in_lambda: bool, deferred: bool) -> None:
        pending: list[Any] = [root]
        for item in pending:
            kind = type(item)
            if kind is nodes.Name:
                self.mentions.add(item.text)
            elif kind is list or kind is tuple:
                pending += item
            elif kind is nodes.Call:
                pending += self._callee(item.target), item.arguments
            elif kind is nodes.Function:
                pending += item.parameters, item.body
            elif kind is nodes.Lambda:
                self.lambdas += [] if in_lambda else [item]
                self._walk((item.parameters, item.body), in_lambda=True, deferred=True)
            elif kind is nodes.Defer:
                self._walk(item.body, in_lambda=in_lambda, deferred=True)
            elif kind not in _LEAVES:
                pending += astuple(item)
                if kind is nodes.Assign:
                    self._assignment(item, in_lambda, deferred)
                elif kind is nodes.Wait or kind is nodes.WaitMatch:
                    self.calls.add(WAIT)
                elif kind is nodes.Binary and item.operator == "|>":
                    self.calls.add(FUNCTION_VALUE)

    def _assignment(self, node: nodes.Assign, in_lambda: bool, deferred: bool) -> None:
        target = node.target
        if isinstance(target, nodes.Member):
            self.fields.add(target.name.text)
        elif isinstance(target, nodes.Name):
            at = sys.maxsize if deferred else node.span.end
            self.variables[target.text] = max(at, self.variables.get(target.text, 0))
            if in_lambda:
                self.by_closures.add(target.text)

    def _callee(self, target: nodes.Expr) -> nodes.Expr | None:
        """Note a call, and give what is left of its target to walk."""
        if isinstance(target, nodes.Specialized):
            target = target.target
        if isinstance(target, nodes.Name):
            self.calls.add(target.text)
            return None
        self.calls.add(FUNCTION_VALUE)
        if isinstance(target, nodes.Member):
            self.calls.add(target.name.text)
            return target.target
        return target


class Writers:
    """For a whole program: which calls could end up assigning what."""

    def __init__(self, universe: Universe) -> None:
        self._assigners: dict[str, set[str]] = {
            BY_CLOSURE: {FUNCTION_VALUE},
            BY_OWNER: set(),
        }
        self._callers: dict[str, set[str]] = {name: {OPERATORS} for name in IMPLICIT_METHODS}
        self._reach: dict[str, set[str]] = {}
        self._functions: set[str] = set()
        self._mentions: set[str] = set()
        self._unseen = universe is universe.library  # any program may be calling it
        for module in () if self._unseen else universe.modules.values():
            self._mentions |= Writes(module.tree.imports).mentions
            for declaration in module.tree.declarations:
                self._declaration(declaration)
        for name in self._functions & self._mentions:
            self._calls(FUNCTION_VALUE, [name])
        for name in [name for name in self._callers if self._may_be_a_value(name)]:
            self._callers.setdefault(FUNCTION_VALUE, set()).update(self._callers[name])
        # The library may wait, and it is called as function values are.
        self._calls(FUNCTION_VALUE, [OTHER_TASKS, OPERATORS])

    def _declaration(self, node: nodes.Declaration) -> None:
        if isinstance(node, nodes.Impl | nodes.TraitDecl):
            for method in node.methods:
                self._declaration(method)
            return
        writes = Writes(node)
        self._mentions |= writes.mentions
        if isinstance(node, nodes.Function):
            self._functions.add(node.name.text)
            self._record(node.name.text, writes)
            if node.step:
                self._calls(node.name.text, [OTHER_TASKS])
        if writes.lambdas:
            self._record(FUNCTION_VALUE, Writes(writes.lambdas))

    def _record(self, name: str, writes: Writes) -> None:
        self._calls(name, writes.calls)
        for field in writes.fields:
            self._assigners.setdefault(field, set()).add(name)

    def _calls(self, caller: str, callees: Iterable[str]) -> None:
        for callee in callees:
            self._callers.setdefault(callee, set()).add(caller)

    def _may_be_a_value(self, name: str) -> bool:
        """Whether calling this name might run something other than a function of that name."""
        if name.startswith("(") or name in IMPLICIT_METHODS:
            return False
        return name in self._mentions and (name in self._functions or not name[0].isupper())

    def is_constant(self, place: str) -> bool:
        """Whether nothing in the program assigns it."""
        return not self._unseen and place != BY_LIBRARY and place not in self._assigners

    def could_assign(self, calls: Iterable[str], place: str) -> bool:
        if self._unseen or place == BY_LIBRARY:
            return True
        if place not in self._assigners:
            return False
        if place not in self._reach:
            self._reach[place] = self._reaching(place)
        reach = self._reach[place]
        return any(
            call in reach or (FUNCTION_VALUE in reach and self._may_be_a_value(call))
            for call in calls
        )

    def _reaching(self, place: str) -> set[str]:
        found = {WAIT, *self._assigners[place]}
        if "task" in self._mentions:  # the only source of other tasks
            found.add(OTHER_TASKS)
        pending = list(found)
        while pending:
            fresh = self._callers.get(pending.pop(), set()) - found
            found |= fresh
            pending += fresh
        return found
