"""`if`, `match`, `wait` and `wait match`, as statements and as values."""

from collections.abc import Sequence

from qoqivm.compiler import typed
from qoqivm.compiler.check import known, narrowing, patterns, subjects
from qoqivm.compiler.check.calls import not_constant
from qoqivm.compiler.check.completeness import TooComplex, missed_value
from qoqivm.compiler.check.conditions import condition
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.convert import dropped, require_present, unify_branches
from qoqivm.compiler.check.facts import Facts, Variable
from qoqivm.compiler.check.intrinsics import flow_result
from qoqivm.compiler.check.relations import DROPPED, LAST, expected_after, is_spoiled
from qoqivm.compiler.check.values import binding, discard
from qoqivm.compiler.check.writes import WAIT
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ARRAY,
    BOOL,
    NEVER,
    TUPLE,
    UNKNOWN,
    VOID,
    Kind,
    Type,
    present,
)


class _Branches:
    """The bodies of one choice, and what is known after any of them."""

    def __init__(self, ctx: Context, expected: Type) -> None:
        self._ctx = ctx
        self._expected = expected
        self.bodies: list[typed.Expr] = []
        self.after = ctx.facts.unreachable()

    def add(self, node: nodes.Expr, facts: Facts, names: Sequence[Variable] = ()) -> None:
        ctx, expected = self._ctx, self._expected
        ctx.facts = facts
        mark = ctx.enter(names)
        if expected is DROPPED:
            body = dropped(discard(ctx, node))
        else:
            first = self.bodies[0].type if self.bodies else NEVER
            body = ctx.infer(node, expected_after(first, expected))
        ctx.leave(mark)
        self.bodies.append(body)
        self.after = self.after.join(ctx.facts)

    def finish(self) -> tuple[Type, list[typed.Expr]]:
        self._ctx.facts = self.after
        if all(body.type == NEVER for body in self.bodies):
            return NEVER, self.bodies
        if self._expected is DROPPED:
            return VOID, self.bodies
        return unify_branches(self._ctx, self.bodies, self._expected, "branch")


def if_(ctx: Context, node: nodes.If, expected: Type) -> typed.Expr:
    return if_statement(ctx, node, expected)[0]


def if_statement(ctx: Context, node: nodes.If, expected: Type) -> tuple[typed.If, list[Variable]]:
    """Also gives the names that `if !(e is P) { leave }` binds for the statements after it."""
    branches = _Branches(ctx, expected if node.otherwise else DROPPED)
    tests, surviving = [], []
    mark = ctx.enter()
    for branch in node.branches:
        tested = condition(ctx, branch.condition)
        tests.append(tested.expr)
        branches.add(branch.body, tested.true.facts, tested.true.names)
        ctx.facts = tested.false.facts
        ctx.enter(tested.false.names)
        if not branches.after.reachable:
            surviving += tested.false.names
    if node.otherwise is not None:
        branches.add(node.otherwise, ctx.facts)
    else:
        branches.after = branches.after.join(ctx.facts)
    ctx.leave(mark)
    type, bodies = branches.finish()
    otherwise = bodies.pop() if node.otherwise else None
    if otherwise is None:
        type = VOID
        if expected not in (DROPPED, LAST, VOID) and ctx.facts.reachable and _gives_value(node):
            advice = "add an 'else' that gives the other value"
            message = "an 'if' with no 'else' gives no value"
            type = ctx.report(Code.TYPE_MISMATCH, node.span, message, suggestion=advice)
    return typed.If(node.span, type, list(zip(tests, bodies, strict=True)), otherwise), surviving


def _gives_value(node: nodes.If) -> bool:
    last = node.branches[0].body.value
    return last is not None and not isinstance(last, nodes.If | nodes.Match | nodes.Block)


def match(ctx: Context, node: nodes.Match, expected: Type) -> typed.Expr:
    subject = subjects.subject(ctx, ctx.infer(node.subject), (case.pattern for case in node.cases))
    branches, cases = _Branches(ctx, expected), _Cases(ctx, subject.type)
    for case in node.cases:
        pattern, names = cases.pattern(case.pattern, case.guard is not None)
        proved = subjects.proves(pattern, subject.type)
        known_type = cases.remaining if proved == subject.type else proved
        facts = cases.untaken
        if cases.is_unchanged(subject):
            facts = narrowing.learn(ctx, facts, subject, known_type)
        cases.add(branches, pattern, names, case, facts)
        patterns.refuse_idle_name(ctx, pattern, subject.type)
    missed = cases.missed(node.subject.span)
    types = {body.type for body in branches.bodies}
    gives_nothing = VOID in types or types <= {NEVER}
    is_statement = expected is DROPPED or (expected is LAST and gives_nothing)
    if missed is not None and is_statement and not _must_be_complete(subject.type):
        cases.heads.append((typed.Anything(node.span), None))
        branches.bodies.append(typed.Constant(node.span, VOID, None))
        branches.after = branches.after.join(cases.untaken)
    elif missed is not None:
        header = Span(node.span.source, node.span.start, node.subject.span.end)
        cases.refuse(header, "this match", missed)
    type, bodies = branches.finish()
    return typed.Match(node.span, type, subject, cases.arms(bodies))


def _must_be_complete(type: Type) -> bool:
    inner = present(type)
    return inner == BOOL or inner.decl is TUPLE or inner.decl.kind is Kind.ENUM


class _Cases:
    """The patterns and guards that one value meets, in turn."""

    def __init__(self, ctx: Context, type: Type) -> None:
        self._ctx = ctx
        self._type = type
        self._sound = not is_spoiled(type)
        self._guards: list[nodes.Expr] = []  # those not yet found harmless
        self._with_null: list[typed.Pattern] = []  # of the unguarded cases so far
        self.heads: list[tuple[typed.Pattern, typed.Expr | None]] = []
        self.remaining = type  # after `case null:`, the value is not null
        self.untaken = ctx.facts  # what holds when no case so far was taken

    def pattern(self, node: nodes.Pattern, guarded: bool) -> tuple[typed.Pattern, list[Variable]]:
        errors = self._ctx.universe.errors
        checked = patterns.check(self._ctx, node, self._type, guarded=guarded)
        self._sound = self._sound and self._ctx.universe.errors == errors
        return checked

    def is_unchanged(self, subject: typed.Expr) -> bool:
        """Whether no guard so far could have assigned the place that the value was read from."""
        while self._guards and not narrowing.could_change(self._ctx, self._guards[-1], subject):
            self._guards.pop()
        return not self._guards

    def add(
        self,
        branches: _Branches,
        pattern: typed.Pattern,
        names: list[Variable],
        case: nodes.Case | nodes.WaitCase,
        facts: Facts,
    ) -> None:
        ctx, guard = self._ctx, None
        before, guarded = self.heads[-1] if self.heads else (None, None)
        if self._sound and guarded is None and isinstance(before, typed.Anything | typed.Bind):
            ctx.report(Code.UNREACHABLE, pattern.span, "the case before this one takes every value")
        if isinstance(pattern, typed.Bind) and self._sound:
            pattern.local.type = self.remaining
        elif case.guard is None and subjects.takes_null(pattern):
            self.remaining = present(self.remaining)
        for local in subjects.never_null(pattern, self._with_null):
            read = typed.Read(local.span, local.type, local)
            facts = narrowing.learn(ctx, facts, read, present(local.type))
        mark = ctx.enter(names)
        names = []
        if case.guard is not None:
            ctx.facts = facts
            tested = condition(ctx, case.guard)
            guard, facts, names = tested.expr, tested.true.facts, tested.true.names
            self.untaken = self.untaken.join(tested.false.facts)
            self._guards.append(case.guard)
        branches.add(case.body, facts, names)
        ctx.leave(mark)
        self.heads.append((pattern, guard))
        if guard is None and subjects.mentions_null(pattern):
            self._with_null.append(pattern)

    def missed(self, span: Span) -> str | None:
        if not self._sound:
            return None
        try:
            return missed_value([p for p, guard in self.heads if guard is None], self._type)
        except TooComplex:
            message = "this match has too many combinations to check"
            self._ctx.report(Code.INCOMPLETE_MATCH, span, message, suggestion="add 'default:'")
            return None

    def refuse(self, span: Span, what: str, missed: str) -> None:
        vague, guarded = missed == "_", any(guard for _, guard in self.heads)
        note = f"its cases must take every {self._type}"
        self._ctx.report(
            Code.INCOMPLETE_MATCH,
            span,
            f"{what} does not take {f'every {present(self._type)}' if vague else repr(missed)}",
            note="a case with an 'if' does not count" if guarded else None if vague else note,
            suggestion="add a case that takes the rest" if vague else f"add a case for '{missed}'",
        )

    def arms(self, bodies: Sequence[typed.Expr]) -> list[typed.Arm]:
        arms = [typed.Arm(*head, body) for head, body in zip(self.heads, bodies, strict=True)]
        while arms and arms[-1].guard is not None:
            arms.pop()  # the cases before it take every value
        return arms


def _waitable(ctx: Context, node: nodes.Expr) -> tuple[typed.Expr, Type]:
    """Check what is waited for, and find what waiting gives."""
    if ctx.constant:
        not_constant(ctx, node.span)
    waitable = require_present(ctx, ctx.infer(node))
    type, std = waitable.type, ctx.universe.std_decl
    if type.decl.name == known.WAITABLE:
        return waitable, type.args[0]
    if type.decl.name == known.TASK:
        return waitable, Type(
            std("result", "Result"), (type.args[0], std("result", "Failure").type)
        )
    if type.decl.name == known.INSTANCE:
        result = flow_result(ctx, type.args[0], node.span)
        return waitable, Type(std("result", "Result"), (result, std("flow", "Cancelled").type))
    if type != UNKNOWN:
        note = "'wait' takes a timer, a receive, a send, a task or an instance"
        message = f"{type} cannot be waited for"
        ctx.report(
            Code.NOT_WAITABLE, node.span, message, note=note, suggestion=_how_to_wait(waitable)
        )
    return waitable, UNKNOWN


def _how_to_wait(expr: typed.Expr) -> str | None:
    decl = expr.type.decl
    if decl.name in (known.INBOX, "std.task.Channel"):
        return "wait for its next message: '.receive()'"
    if decl.name == "std.time.Duration":
        return "write 'wait time.after(length)'"
    if decl is ARRAY:
        return "write 'wait task.all(tasks)'"
    if isinstance(expr, typed.Call | typed.CallValue):
        return "leave out 'wait': a step or a function that waits is called like any other"
    return None


def wait(ctx: Context, node: nodes.Wait, _: Type) -> typed.Expr:
    waitable, gives = _waitable(ctx, node.waitable)
    narrowing.called(ctx, WAIT)
    return typed.Wait(node.span, gives, waitable)


def wait_match(ctx: Context, node: nodes.WaitMatch, expected: Type) -> typed.Expr:
    # Cases that write their waitable alike wait for it once, and share out what it gives.
    groups: dict[str, list[nodes.WaitCase]] = {}
    for case in node.cases:
        groups.setdefault(case.waitable.span.text, []).append(case)
    if not groups:
        return ctx.fail(Code.INCOMPLETE_MATCH, node.span, "a 'wait match' needs at least one case")
    waitables = [_waitable(ctx, group[0].waitable) for group in groups.values()]
    narrowing.called(ctx, WAIT)
    branches = _Branches(ctx, expected)
    checked = [_Cases(ctx, gives) for _, gives in waitables]
    for group, cases, (waitable, gives) in zip(groups.values(), checked, waitables, strict=True):
        for case in group:
            if case.binding is not None:
                pattern, names = binding(ctx, case.binding, gives)
            else:
                written = case.pattern or nodes.WildcardPattern(case.span)
                pattern, names = cases.pattern(written, case.guard is not None)
            cases.add(branches, pattern, names, case, cases.untaken)
            if case.binding is None:
                patterns.refuse_idle_name(ctx, pattern, gives)
        missed = cases.missed(waitable.span)
        if missed is not None:
            cases.refuse(waitable.span, "this 'wait match'", missed)
    type, bodies = branches.finish()
    rest = iter(bodies)
    made = [
        typed.WaitCase(waitable, gives, cases.arms([next(rest) for _ in cases.heads]))
        for cases, (waitable, gives) in zip(checked, waitables, strict=True)
    ]
    return typed.WaitMatch(node.span, type, made)
