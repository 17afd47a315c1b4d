"""Writes whole functions: those with a body, and the few that the compiler makes up."""

from qoqivm.compiler import typed as t
from qoqivm.compiler.emit import expressions
from qoqivm.compiler.emit.outline import outline_of
from qoqivm.compiler.emit.writer import Writer
from qoqivm.vm import opcodes as op
from qoqivm.vm.program import Handler, Variable
from qoqivm.vm.values import ERR, OK


def write_declared(out: Writer, function: t.Function) -> None:
    if function.has_body:
        write(out, out.linker.checked.body(function), [])
    elif expressions.is_python(function):
        write_forwarding(out, function)
    else:
        _write_attempt(out, function)


def write(out: Writer, body: t.Body, captures: list[t.Local]) -> None:
    out.linker.guards.place(body)
    _enter(out, body.parameters, captures)
    expressions.value(out, body.value)
    out.emit(out.spans[-1], op.RETURN)
    _finish(out, body, captures)


def write_forwarding(out: Writer, function: t.Function) -> None:
    """A function that hands its arguments to a step or a native."""
    span, parameters = function.span, _locals(function)
    arguments: list[t.Expr] = [t.Read(span, local.type, local) for local in parameters]
    write(out, t.Body(parameters, t.Call(span, function.result, function, arguments, span)), [])


def _write_attempt(out: Writer, function: t.Function) -> None:
    """`result.attempt(f)`, the one function that catches a failure."""
    span, (work,) = function.span, _locals(function)
    call = t.CallValue(span, work.type.args[-1], t.Read(span, work.type, work), [])
    _enter(out, [work], [])
    expressions.value(out, call)
    out.handlers.append(Handler(0, out.pc, out.pc + 2, 0, catches=True))
    for outcome in (OK, ERR):
        out.reachable = True
        out.named(span, op.VARIANT, outcome)
        out.emit(span, op.RETURN)
    _finish(out, t.Body([work], call), [])


def _locals(function: t.Function) -> list[t.Local]:
    return [t.Local(p.name, p.type, p.span) for p in function.parameters]


def _enter(out: Writer, parameters: list[t.Local], captures: list[t.Local]) -> None:
    for local in (*parameters, *captures):
        out.allot(local)
        out.begin(local)
    for local in parameters:
        if local.boxed:
            out.emit(local.span, op.LOAD, out.slots[local])
            out.declare(local)


def _finish(out: Writer, body: t.Body, captures: list[t.Local]) -> None:
    out.close_scope(0)
    out.ranges.sort(key=lambda entry: entry[1:3])
    function = out.function
    function.slots = out.slot_count
    function.code = out.code
    function.places = [span.source.position(span.start) for span in out.spans]
    function.handlers = out.handlers
    function.variables = [
        Variable(local.name, slot, start, end, out.stored_type(local.type))
        for local, slot, start, end in out.ranges
    ]
    function.outline = outline_of(out, body, captures)
