"""Instructions for statements, and for the expressions that choose what runs next.

`keep` says whether the value is wanted, so that a statement pushes no null only to drop it.
"""

from qoqivm.compiler import typed as t
from qoqivm.compiler.emit import expressions, patterns
from qoqivm.compiler.emit.assembler import Label
from qoqivm.compiler.emit.writer import Deferred, Loop, Route, Writer
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import ANY, ARRAY, INT, TUPLE, Type
from qoqivm.vm import opcodes as op
from qoqivm.vm.program import Handler
from qoqivm.vm.values import INT_MIN

_COMPOUND = (t.Block, t.If, t.Match, t.WaitMatch)


def expression(out: Writer, node: t.Expr, keep: bool) -> None:
    if isinstance(node, _COMPOUND):
        compound(out, node, keep)
    elif keep or not isinstance(node, t.Constant):
        expressions.value(out, node)
        if not keep:
            out.emit(node.span, op.POP)


def compound(out: Writer, node: t.Block | t.If | t.Match | t.WaitMatch, keep: bool) -> None:
    scope = out.open_scope()
    match node:
        case t.Block():
            _block(out, node, keep)
        case t.If():
            _if(out, node, keep)
            if node.leaks:
                return
        case t.Match():
            done = Label()
            _arms(out, node.arms, patterns.evaluate(out, node.subject), done, keep)
            out.place(done)
        case t.WaitMatch():
            _wait_match(out, node, keep)
    out.close_scope(scope)


def branch(out: Writer, node: t.Expr, when: bool, target: Label) -> None:
    """Go to `target` if the condition's value is `when`, and otherwise go on."""
    match node:
        case t.Constant():
            if node.value is when:
                out.jump(node.span, op.JUMP, target)
        case t.Unary(operator="!"):
            branch(out, node.operand, not when, target)
        case t.Logical(operator="&&" | "||"):
            deciding = node.operator == "||"
            decided = target if deciding is when else Label()
            for operand in node.operands[:-1]:
                branch(out, operand, deciding, decided)
            branch(out, node.operands[-1], when, target)
            if decided is not target:
                out.place(decided)
        case t.Is():
            subject = patterns.evaluate(out, node.subject)
            missed = Label() if when else target
            patterns.test(out, node.pattern, subject, missed)
            subject.release(out)
            if when:
                out.jump(node.span, op.JUMP, target)
                out.place(missed)
        case _:
            expressions.value(out, node)
            out.jump(node.span, op.JUMP_IF if when else op.JUMP_UNLESS, target)


def truth(out: Writer, node: t.Logical | t.Is) -> None:
    """Leave a condition's value on the stack."""
    false, done = Label(), Label()
    branch(out, node, False, false)
    out.push(node.span, True)
    out.jump(node.span, op.JUMP, done)
    out.place(false)
    out.push(node.span, False)
    out.place(done)


def _if(out: Writer, node: t.If, keep: bool) -> None:
    done = Label()
    for condition, body in node.branches:
        following = Label()
        branch(out, condition, False, following)
        expression(out, body, keep)
        if keep or node.otherwise or body is not node.branches[-1][1]:
            out.jump(node.span, op.JUMP, done)
        out.place(following)
    if node.otherwise is not None:
        expression(out, node.otherwise, keep)
    elif keep:
        out.push(node.span, None)
    out.place(done)


def _arms(
    out: Writer, arms: list[t.Arm], subject: patterns.Subject, done: Label, keep: bool
) -> None:
    for arm in arms:
        scope, following, last = out.open_scope(), Label(), arm is arms[-1]
        patterns.test(out, arm.pattern, subject, None if last else following)
        if arm.guard is not None:
            branch(out, arm.guard, False, following)
        subject.release(out)
        expression(out, arm.body, keep)
        out.close_scope(scope)
        if not last:
            out.jump(arm.body.span, op.JUMP, done)
            out.place(following)


def _wait_match(out: Writer, node: t.WaitMatch, keep: bool) -> None:
    expressions.wait(out, node, [case.waitable for case in node.cases])
    pair, done = patterns.hold(out, node.span, Type(TUPLE, (INT, ANY))), Label()
    for index, case in enumerate(node.cases):
        following, last = Label(), case is node.cases[-1]
        if not last:
            pair.part(op.GET_PART, 0).load(out, node.span)
            out.push(node.span, index)
            out.emit(node.span, op.SAME)
            out.jump(node.span, op.JUMP_UNLESS, following)
        _arms(out, case.arms, pair.part(op.GET_PART, 1), done, keep)
        if not last:
            out.jump(node.span, op.JUMP, done)
            out.place(following)
    out.place(done)


def _block(out: Writer, node: t.Block, keep: bool) -> None:
    outer = len(out.around)
    for statement in node.statements:
        if not out.reachable:
            break
        scope = out.open_scope()
        _statement(out, statement)
        if not isinstance(statement, t.Let | t.If):
            out.close_scope(scope)
    if node.value is not None:
        expression(out, node.value, keep)
    elif keep:
        out.push(_closing(node), None)
    while len(out.around) > outer:
        _run_deferred(out, _closing(node), keep)


def _closing(node: t.Block) -> Span:
    return Span(node.span.source, max(node.span.start, node.span.end - 1), node.span.end)


def _statement(out: Writer, node: t.Statement | t.Expr) -> None:
    span = node.span
    match node:
        case t.Expr():
            expression(out, node, keep=False)
        case t.Let():
            scope = out.open_scope()
            expressions.value(out, node.value)
            out.close_scope(scope)
            patterns.bind(out, node.pattern, node.value.type)
        case t.Return():
            expressions.value(out, node.value)
            out.leave(span, Route.RETURN)
        case t.Assign():
            expressions.value(out, expressions.as_append(node.value))
            out.emit(span, op.STORE_CELL if node.local.boxed else op.STORE, out.slots[node.local])
        case t.SetField():
            expressions.values(out, [node.target, expressions.as_append(node.value)])
            out.emit(span, op.SET_FIELD, node.index)
        case t.SetIndex():
            expressions.set_index(out, node)
        case t.While():
            loop = Loop(out.depth, out.pc, Label())
            branch(out, node.condition, False, loop.out)
            _loop_body(out, node, loop, out.open_scope())
        case t.For():
            _for(out, node)
        case t.Break() | t.Continue():
            out.leave(span, Route.BREAK if isinstance(node, t.Break) else Route.CONTINUE)
        case t.Defer():
            deferred = Deferred(out.depth, node, out.pc, out.open_scope(), Label(), Label(), set())
            out.lead_to(deferred.handler)
            out.around.append(deferred)
        case t.Stage():
            out.mark(node)
            out.named(span, op.STAGE, node.name)


def _for(out: Writer, node: t.For) -> None:
    span, over = node.span, node.over
    of_array = over.type.decl is ARRAY
    if node.index is not None and not of_array:
        passes = t.Local("(passes)", INT, span)
        out.push(span, 0)
        out.declare(passes)
    if isinstance(over, t.MakeRange):
        expressions.values(out, [over.start, over.end])
        step = op.NEXT_THROUGH if over.inclusive else op.NEXT_BELOW
        state = [("(next)", INT), ("(end)", INT)]
    elif of_array:
        expressions.value(out, over)
        out.push(span, 0)
        step = op.NEXT_ITEM if node.index is None else op.NEXT_PAIR
        state = [("(items)", over.type), ("(index)", INT)]
    else:
        _range_bounds(out, over)
        step = op.NEXT_STRIDE
        state = [("(next)", INT), ("(last)", INT), ("(stride)", INT)]
    hidden = [t.Local(name, type, span) for name, type in state]
    first_slot = min(out.allot(local) for local in hidden)
    for local in reversed(hidden):
        out.declare(local)

    loop, scope = Loop(out.depth, out.pc, Label()), out.open_scope()
    out.jump(span, step, loop.out, first_slot)
    patterns.bind(out, node.pattern, over.type.args[0] if of_array else INT)
    if node.index is not None:
        if not of_array:
            out.load(span, passes)
            out.emit(span, op.DUP)
            out.push(span, 1)
            out.emit(span, op.ADD_INT)
            out.emit(span, op.STORE, out.slots[passes])
        out.declare(node.index)
    _loop_body(out, node, loop, scope)


def _range_bounds(out: Writer, over: t.Expr) -> None:
    """Push a Range's first number, the last that it may reach, and its stride."""
    span, whole = over.span, patterns.evaluate(out, over)
    start, end, stride, inclusive = (whole.part(op.GET_FIELD, index) for index in range(4))

    def by_direction(mix: op.Opcode, bits: int) -> None:
        """Push these bits, mixed with 0 for a range that goes up and -1 for one that goes down."""
        stride.load(out, span)
        out.push(span, 63)
        out.emit(span, op.SHIFT_RIGHT)
        out.push(span, bits)
        out.emit(span, mix)

    included, usual = Label(), Label()
    start.load(out, span)
    end.load(out, span)
    inclusive.load(out, span)
    out.jump(span, op.JUMP_IF, included)
    # An end with no Int before it makes an empty range, for which `stride..stride` stands in.
    out.emit(span, op.DUP)
    by_direction(op.BIT_XOR, INT_MIN)
    out.emit(span, op.DIFFERENT)
    out.jump(span, op.JUMP_IF, usual)
    out.emit(span, op.POP)
    out.emit(span, op.POP)
    stride.load(out, span)
    out.emit(span, op.DUP)
    out.place(usual)
    by_direction(op.BIT_OR, 1)  # the stride's sign
    out.emit(span, op.SUBTRACT_INT)
    out.place(included)
    stride.load(out, span)
    whole.release(out)


def _loop_body(out: Writer, node: t.For | t.While, loop: Loop, scope: int) -> None:
    out.around.append(loop)
    compound(out, node.body, keep=False)
    out.around.pop()
    out.close_scope(scope)
    out.close_loop(node.span, loop.head)
    out.place(loop.out)


def _run_deferred(out: Writer, end: Span, keep: bool) -> None:
    """Write the innermost `defer`'s code, which every way out of its block goes through."""
    deferred = out.around.pop()
    assert isinstance(deferred, Deferred)
    span = deferred.defer.span
    if not keep:
        out.push(end, None)
    out.enter_cleanup(end, deferred, Route.END)
    out.close_scope(deferred.scope)
    out.handlers.append(Handler(deferred.start, out.pc, out.pc, deferred.depth, catches=False))
    out.place(deferred.handler)
    out.push(span, Route.FAILURE.value)
    out.place(deferred.cleanup)
    out.depth += 2
    compound(out, deferred.defer.body, keep=False)
    out.depth -= 2

    routes = sorted(deferred.routes | {Route.FAILURE}, reverse=True)
    for route in routes:
        following = Label()
        if route is not routes[-1]:
            out.emit(span, op.DUP)
            out.push(span, route.value)
            out.emit(span, op.SAME)
            out.jump(span, op.JUMP_UNLESS, following)
        out.emit(span, op.POP)
        if route is Route.FAILURE:
            out.emit(span, op.RETHROW)
        elif route is not Route.RETURN and not (route is Route.END and keep):
            out.emit(span, op.POP)
        if route not in (Route.END, Route.FAILURE):
            out.leave(span, route)
        out.place(following)
