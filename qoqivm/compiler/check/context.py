"""The state of checking one function: its variables, its lambdas and what is known so far.

The rules for each kind of node live in their own modules, and recur through `Context.infer`.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from qoqivm.compiler import typed
from qoqivm.compiler.check.facts import Facts, Variable
from qoqivm.compiler.check.relations import (
    MAX_TYPE_DEPTH,
    MAX_TYPE_PARTS,
    OPEN,
    is_oversized,
    is_spoiled,
)
from qoqivm.compiler.check.symbols import Routine
from qoqivm.compiler.check.writes import Writers, Writes
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import BOOL, FLOAT, INT, NEVER, NULL, STRING, UNKNOWN, Type

# What checks one kind of node, given the type that is expected of it.
Rule = Callable[["Context", Any, Type], typed.Expr]

Argument = nodes.Expr | typed.Expr  # one that is checked already is passed through


class Frame(Struct):
    """The function being checked, or a lambda inside it."""

    result: Type  # if `inferred`, only what is expected of it
    inferred: bool = False
    returns: list[typed.Return] = []
    passed_on: list[typed.Expr] = []  # what each `?` could return
    captures: dict[typed.Local, None] = {}
    loops: list[Facts] = []  # for each around this point, what holds at every `break` so far
    defers: list[nodes.Defer] = []  # all so far
    deferring: bool = False


class Context:
    def __init__(self, routine: Routine, rules: Mapping[type, Rule]) -> None:
        self.routine = routine
        self.rules = rules
        self.scope = routine.scope
        self.module = routine.scope.module
        self.universe = self.module.universe
        self.report = self.universe.report
        self.frames = [Frame(routine.result)]
        self.facts = Facts()
        self.variables: dict[str, Variable] = {}  # those in scope
        self.declared: list[Variable] = []
        self.loop_starts: list[int] = []  # of the loops around this point, across lambdas
        self.constant = False  # this is the value of a `const`
        self.wider: dict[typed.Expr, Type] = {}  # the declared type of each narrowed read
        self.narrower: dict[typed.Expr, Type] = {}  # what an assignment implies of a read
        # For `a?.b?.c`, the places `a`, `a.b` and `a.b.c`: none is null unless the whole is.
        self.places: dict[typed.Expr, list[typed.Expr]] = {}
        self._hidden: list[tuple[str, Variable | None]] = []

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @cached_property
    def writes(self) -> Writes:
        return Writes(self.routine.node or self.routine.value)

    @property
    def writers(self) -> Writers:
        if self.universe.writers is None:
            self.universe.writers = Writers(self.universe)
        return self.universe.writers

    def infer(self, node: Argument, expected: Type = OPEN) -> typed.Expr:
        """Check an expression. `expected` guides it, and is not enforced."""
        if isinstance(node, typed.Expr):
            return node
        rule = self.rules[type(node)]
        return self.evaluated(rule(self, node, expected))

    def evaluated(self, expr: typed.Expr) -> typed.Expr:
        """Take note that `expr` has been evaluated."""
        if expr.type.decl is NEVER.decl:
            self.facts = self.facts.unreachable()
        elif expr.type.args and is_oversized(expr.type):
            if is_spoiled(expr.type):
                return spoiled(expr.span)
            return self.fail(
                Code.TYPE_TOO_LARGE,
                expr.span,
                "the type of this value is too large",
                note=f"a type may have {MAX_TYPE_PARTS} parts, nested {MAX_TYPE_DEPTH} deep",
                suggestion="give a part of it a name, as a struct",
            )
        return expr

    def fail(
        self,
        code: Code,
        span: Span,
        message: str,
        *,
        note: str | None = None,
        suggestion: str | None = None,
    ) -> typed.Expr:
        """Report an error, and give an expression that stands in for the wrong one."""
        self.report(code, span, message, note=note, suggestion=suggestion)
        return spoiled(span)

    def skim(self, unchecked: Iterable[Argument], span: Span) -> typed.Expr:
        """After an error, look at the parts that remain for mistakes of their own."""
        for node in unchecked:
            self.infer(node, UNKNOWN)
        return spoiled(span)

    # Variables

    def temporary(self, name: str, type: Type, span: Span) -> Variable:
        return Variable(f"({name})", type, span, level=len(self.frames), used=True)

    def hold(self, value: typed.Expr, lets: list[typed.Statement | typed.Expr]) -> typed.Expr:
        """Evaluate `value` now, among `lets`, and give what reads it later."""
        if isinstance(value, typed.Constant):
            return value
        held = self.temporary("held", value.type, value.span)
        lets.append(typed.Let(value.span, value, typed.Bind(value.span, held)))
        return typed.Read(value.span, value.type, held)

    def variable(self, name: nodes.Name, type: Type, *, fixed: bool = False) -> Variable:
        """A new variable, not yet in scope."""
        made = Variable(name.text, type, name.span, fixed=fixed, level=len(self.frames))
        self.declared.append(made)
        return made

    def enter(self, variables: Iterable[Variable] = ()) -> int:
        """Bring variables into scope, and give the mark that `leave` goes back to."""
        mark = len(self._hidden)
        for variable in variables:
            self._hidden.append((variable.name, self.variables.get(variable.name)))
            self.variables[variable.name] = variable
        return mark

    def leave(self, mark: int) -> None:
        while len(self._hidden) > mark:
            name, hidden = self._hidden.pop()
            if hidden is None:
                del self.variables[name]
            else:
                self.variables[name] = hidden

    def capture(self, variable: Variable) -> None:
        """Note a use of `variable`, which every lambda between here and its own must hold."""
        for frame in self.frames[variable.level :]:
            variable.captured = True
            frame.captures[variable] = None

    def as_declared(self, expr: typed.Expr) -> typed.Expr:
        """`expr` with the type it has when no test has narrowed it."""
        return replace(expr, type=self.wider[expr]) if expr in self.wider else expr

    def as_implied(self, expr: typed.Expr) -> typed.Expr:
        """`expr` with the type of what was last assigned to it, if that is known."""
        return replace(expr, type=self.narrower[expr]) if expr in self.narrower else expr


_TYPES: dict[type, Type] = {int: INT, float: FLOAT, bool: BOOL, str: STRING, type(None): NULL}


def constant(span: Span, value: int | float | bool | str | None) -> typed.Constant:
    return typed.Constant(span, _TYPES[type(value)], value)


def spoiled(span: Span) -> typed.Expr:
    return typed.Constant(span, UNKNOWN, None)


def after(lets: list[typed.Statement | typed.Expr], value: typed.Expr) -> typed.Expr:
    """`value`, evaluated after `lets`."""
    return typed.Block(value.span, value.type, lets, value) if lets else value


class Chain:
    """Keeps a long left-leaning chain shallow, by putting every dozenth link in a variable."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._lets: list[typed.Statement | typed.Expr] = []
        self._links = 0

    def extend(self, link: typed.Expr) -> typed.Expr:
        self._links += 1
        return link if self._links % 12 else self.hold(link)

    def hold(self, link: typed.Expr) -> typed.Expr:
        return self._ctx.hold(link, self._lets)

    def finish(self, last: typed.Expr) -> typed.Expr:
        return after(self._lets, last)
