"""The rules on what may be done where, each checked over all the code that can run there."""

from collections.abc import Iterable, Iterator

from qoqivm.compiler import typed as t
from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic, Severity
from qoqivm.compiler.effects.chain import diagnose, spoken
from qoqivm.compiler.effects.findings import Findings, called_by_vm
from qoqivm.compiler.effects.graph import Graph, Unit, Use, applied, defaults_within, taken
from qoqivm.compiler.effects.reach import Reach
from qoqivm.compiler.effects.store import check_store
from qoqivm.compiler.effects.table import OUTSIDE, Effect
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import function_type

_PLACES = {
    "std.http": "the network",
    "std.sql": "a database",
    "std.io": "the file system",
    "std.os": "the operating system",
}


def check_effects(checked: t.Checked) -> Findings:
    """Raises CompileError if any rule is broken."""
    graph = Graph(checked)
    steps = [function for function in checked.functions if function.step is not None]
    settled_steps = [step for step in steps if step.step and step.step.settled]
    plain_steps = [step for step in steps if step.step and not step.step.settled]
    entries = [
        function
        for name, function in checked.exports.items()
        if function.step is None and (name == "main" or name.startswith("test"))
    ]
    flows = Reach(graph, [flow.run for flow in checked.flows])
    plain = Reach(graph, plain_steps, into_steps=True)
    settled = Reach(graph, settled_steps, into_steps=True)
    setup = Reach(graph, _run_by_the_engine(checked))
    methods = [f for f in checked.functions if called_by_vm(f) and f.has_body]
    inline = Reach(graph, methods, foreign=_stored_values(graph) if methods else ())

    found = [
        *_no_world(flows),
        *_no_world(setup),
        *_no_suspending(setup, "a default, a time limit or a migration"),
        *_no_world_inline(inline),
        *_no_suspending(inline, "show, equals or compare"),
        *(d for reach in (flows, setup, Reach(graph, entries)) for d in _outside_steps(reach)),
        *(d for reach in (plain, settled) for d in (*_inside_steps(reach), *check_store(reach))),
        *_no_retry(settled),
        *_settled_calls(plain),
    ]
    first_at = {(d.span, d.code): d for d in reversed(found)}
    found = sorted(first_at.values(), key=lambda d: (d.span.source.name, d.span.start, d.code))
    if any(diagnostic.severity is Severity.ERROR for diagnostic in found):
        raise CompileError(found)

    def steps_with(effect: Effect) -> set[t.Function]:
        groups = ((plain, plain_steps), (settled, settled_steps))
        return {step for reach, group in groups for step in group if reach.effects[step] & effect}

    listening = {flow.run for flow in checked.flows if flows.effects[flow.run] & Effect.LISTEN}
    return Findings(found, listening, steps_with(Effect.ATTEMPT), steps_with(Effect.UNDO))


def _run_by_the_engine(checked: t.Checked) -> Iterator[t.Function]:
    """Functions that run to their end outside any task."""
    from_outside = [flow.struct.type for flow in checked.flows]
    for flow in checked.flows:
        yield from flow.migrations.values()
    for function in checked.functions:
        if function.step is not None and function.step.within is not None:
            yield function.step.within
        if function.step is not None and function.step.queue is not None:
            from_outside.append(function.result)
    yield from defaults_within(from_outside)


def _stored_values(graph: Graph) -> Iterator[Use]:
    """Whatever any of the users' code may leave in a struct, for its `show` to find and call."""
    pending: list[Unit] = list(graph.checked.functions)
    while pending:
        for use in graph.summary(pending.pop()).uses:
            target = use.target
            if isinstance(target, t.Lambda):
                pending.append(target)
                type = target.type
            else:
                type = function_type([p.type for p in target.parameters], target.result)
            if use.key is not None and not use.lent:
                key = taken(type) if use.key == applied(type) else use.key
                yield Use(target, use.span, key)


def _calls(reach: Reach, effect: Effect) -> Iterable[tuple[Unit, Span, t.Function]]:
    return ((unit, span, callee) for unit, span, callee in reach.causes(effect) if callee)


def _no_world(reach: Reach) -> Iterator[Diagnostic]:
    for unit, span, callee in _calls(reach, OUTSIDE):
        movable = isinstance(unit, t.Function) and not unit.has_self and reach.came_from[unit]
        suggestion = "move the call into a step fn"
        if movable:
            suggestion = (
                f"make '{reach.graph.owner(unit).name}' a step fn, or move the call into one"
            )
        message = f"a flow reaches {_PLACES.get(callee.module, 'the world')} outside a step"
        yield diagnose(reach, unit, span, Code.WORLD_OUTSIDE_STEP, message, suggestion)


def _no_world_inline(reach: Reach) -> Iterator[Diagnostic]:
    for unit, span, callee in _calls(reach, OUTSIDE):
        yield diagnose(
            reach,
            unit,
            span,
            Code.WORLD_OUTSIDE_STEP,
            f"show, equals or compare reaches {_PLACES.get(callee.module, 'the world')}",
            "fetch the value in a step, and keep it in a field",
            "these methods run wherever a value is printed or compared, in a flow too",
        )


def _no_suspending(reach: Reach, where: str) -> Iterator[Diagnostic]:
    for unit, span, callee in reach.causes(Effect.WAIT | Effect.STEP):
        what = "wait" if callee is None else f"call '{spoken(callee)}'"
        yield diagnose(
            reach,
            unit,
            span,
            Code.CANNOT_SUSPEND,
            f"{where} cannot {what}",
            "do this beforehand, and hand the result in",
            "it runs to its end at once, so it can neither wait nor call a step",
        )


def _outside_steps(reach: Reach) -> Iterator[Diagnostic]:
    for unit, span, callee in _calls(reach, Effect.STEP_ONLY):
        message = f"{spoken(callee)}() is used outside a step"
        yield diagnose(reach, unit, span, Code.ONLY_IN_STEP, message, "move it into a step fn")


def _inside_steps(reach: Reach) -> Iterator[Diagnostic]:
    for unit, span, callee in _calls(reach, Effect.FLOW_ONLY):
        yield diagnose(
            reach,
            unit,
            span,
            Code.ONLY_IN_FLOW,
            f"{spoken(callee)}() is used inside a step",
            "return what it needs from the step, and call it in the flow",
            "a step's body is not durable, and may run more than once",
        )
    for unit, span, callee in _calls(reach, Effect.STEP):
        if callee.step is not None and callee.step.queue is not None:
            yield diagnose(
                reach,
                unit,
                span,
                Code.ONLY_IN_FLOW,
                f"step '{callee.name}' is called from a step, but has no body to run",
                "call it from the flow",
                f"only a flow can hand a step to the queue '{callee.step.queue}'",
            )


def _no_retry(settled: Reach) -> Iterator[Diagnostic]:
    for unit, span, _ in _calls(settled, Effect.RETRY):
        yield diagnose(
            settled,
            unit,
            span,
            Code.RETRY_IN_SETTLED,
            "a Settled step asks to be run again",
            "return an answer that says what went wrong, and let the flow decide",
            "a step that returns Settled never runs twice",
        )


def _settled_calls(plain: Reach) -> Iterator[Diagnostic]:
    for unit, span, callee in _calls(plain, Effect.STEP):
        if callee.step is not None and callee.step.settled:
            yield diagnose(
                plain,
                unit,
                span,
                Code.SETTLED_IN_PLAIN_STEP,
                f"Settled step '{callee.name}' loses its promise here: it may run twice",
                "call it from the flow, or make the calling step Settled too",
                "a step called from a step is a plain call, and a plain step can run again",
            )
