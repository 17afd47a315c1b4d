"""The rules for what is kept across restarts: steps, flows and migrations."""

from qoqivm.compiler import typed
from qoqivm.compiler.check import known, names
from qoqivm.compiler.check.bodies import RULES
from qoqivm.compiler.check.context import Context
from qoqivm.compiler.check.data import require_data
from qoqivm.compiler.check.hints import listed
from qoqivm.compiler.check.impls import same
from qoqivm.compiler.check.intrinsics import named_step, undone_type
from qoqivm.compiler.check.relations import fits
from qoqivm.compiler.check.symbols import Impl, Routine, Scope, Universe
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import UNKNOWN, Field, Kind, Type, TypeDecl


def check_step(universe: Universe, routine: Routine) -> None:
    node, step, name = routine.node, routine.step, routine.short_name
    assert node is not None and step is not None
    spans = [routine.span] * routine.has_self + [(p.type or p).span for p in node.parameters]
    for parameter, span in zip(routine.parameters, spans, strict=True):
        require_data(
            universe, parameter.type, span, f"step '{name}' takes a value that cannot be kept"
        )
    result_span = (node.result or node.name).span
    require_data(
        universe, routine.result, result_span, f"step '{name}' returns a value that cannot be kept"
    )
    if node.within is not None:
        duration = universe.std_decl("time", "Duration").type
        step.within = universe.add_value(
            f"{routine.name}.(within)", duration, node.within, routine.scope
        )
    elif step.settled:
        universe.report(
            Code.SETTLED_NEEDS_WITHIN,
            routine.span,
            f"step '{name}' returns Settled, so it must say its time limit",
            note="past its limit it gives Unknown, and no default should decide that",
            suggestion="add 'within 2.minutes()', or what suits it, after the result type",
        )
    if node.queue is not None:
        step.queue = node.queue.text
    if node.undo is not None:
        step.undo = _undo(Context(routine, RULES), routine, node.undo)


def _undo(ctx: Context, routine: Routine, path: list[nodes.Name]) -> Routine | None:
    span = path[0].span.to(path[-1].span)
    undo = named_step(ctx, path, span)
    if undo is None:
        return None
    noted = routine.result
    while noted.decl.name in (known.SETTLED, known.RESULT):
        noted = noted.args[0]
    wanted = undone_type(ctx, undo, span)
    if not fits(ctx.universe, noted, wanted):
        ctx.report(
            Code.BAD_UNDO,
            span,
            f"'{undo.short_name}' takes {wanted}, but would be given {noted}",
            note=f"an undo is given what '{routine.short_name}' returns, out of its Ok and Done",
            suggestion="to pass it something else, call 'flow.undo(step, argument)'",
        )
    return undo


def declare_flow(universe: Universe, impl: Impl) -> typed.Flow | None:
    """The flow that this impl makes, if it is one of `Flow<T>`."""
    if impl.trait is None or impl.trait.decl.name != known.FLOW:
        return None
    decl, result, run = impl.target.decl, impl.trait.args[0], impl.methods.get("run")
    if decl.kind is not Kind.STRUCT or decl.parameters or decl.module.startswith("std."):
        message = "a flow must be a struct of your own, with no type parameters"
        code = Code.NOT_DATA if decl.kind is Kind.STRUCT and decl.parameters else Code.BAD_IMPL
        universe.report(code, impl.node.target.span, message)
        return None
    name = decl.short_name
    for field in decl.fields.values():
        if field.type.decl.name != known.INBOX:
            require_data(
                universe, field.type, field.span, f"flow '{name}' has a field that cannot be kept"
            )
            continue
        message_type = field.type.args[0]
        for type in (
            message_type.args if message_type.decl.name == known.REQUEST else [message_type]
        ):
            require_data(
                universe,
                type,
                field.span,
                f"inbox '{field.name}' carries a value that cannot be kept",
            )
    assert impl.node.trait is not None
    require_data(
        universe, result, impl.node.trait.span, f"flow '{name}' returns a value that cannot be kept"
    )
    if run is None:
        return None
    run.flow = typed.Flow(decl, run, result)
    return run.flow


def _struct_name(stage: str) -> str:
    return stage[0].upper() + stage[1:]


def declare_migration(
    universe: Universe, routine: Routine, flows: dict[TypeDecl, typed.Flow]
) -> None:
    """Attach a `migrate fn` to its flow, and make the struct of its stage's variables.

    That struct has the stage's name with a capital. Its fields are known only once `run` has been
    checked. A struct that the program declares may stand in for it.
    """
    scope, stage = routine.scope, routine.short_name
    flow = flows.get(scope.types["Self"].decl) if "Self" in scope.types else None
    if flow is not None:
        flow.migrations[stage] = routine
    else:
        message = "a 'migrate fn' belongs in the impl of a flow"
        universe.report(Code.MIGRATION_DOES_NOT_FIT, routine.span, message)
    assert routine.node is not None
    written, name = routine.node.result, _struct_name(stage)
    if written and written.span.text == name and not (flow and _stands_in(routine, name)):
        owner = flow.struct.name if flow else routine.name
        decl = TypeDecl(Kind.STRUCT, f"{owner}.{name}", routine.module)
        universe.types.append(decl)
        routine.scope = Scope(scope.module, scope.types | {name: decl.type})


def _stands_in(routine: Routine, name: str) -> bool:
    """Whether the program has a struct of this name. The flow itself does not count."""
    found = names.declared(routine.scope.module, name)
    flow = routine.scope.types["Self"].decl
    return isinstance(found, TypeDecl) and found.kind is Kind.STRUCT and found is not flow


def check_migration(universe: Universe, flow: typed.Flow, name: str) -> bool:
    """Check a `migrate fn` against its stage, once `run` has been checked."""
    routine, run = flow.migrations[name], flow.run
    assert isinstance(routine, Routine) and isinstance(run, Routine)
    stage, decl = run.stages.get(name), routine.result.decl
    if stage is None:
        advice = did_you_mean(name, run.stages) or f"add 'stage {name};' to it"
        message = f"'{run.name}' has no stage '{name}'"
        universe.report(Code.MIGRATION_DOES_NOT_FIT, routine.span, message, suggestion=advice)
        return False
    if decl.kind is Kind.STRUCT and decl.span is None:
        decl.fields = {v.name: Field(v.name, v.type, v.span) for v in stage.variables}
    elif routine.result != UNKNOWN and not _holds(routine.result, stage):
        held = [f"{variable.name}: {variable.type}" for variable in stage.variables]
        universe.report(
            Code.MIGRATION_DOES_NOT_FIT,
            routine.span,
            f"'{name}' must return the variables of its stage, not {routine.result}",
            note=f"they are {listed(held)}" if held else "it has none",
            suggestion=f"return '{_struct_name(name)}', a struct that needs no declaration",
        )
    return True


def _holds(struct: Type, stage: typed.Stage) -> bool:
    fields = struct.decl.fields
    return (
        struct.decl.kind is Kind.STRUCT
        and fields.keys() == {variable.name for variable in stage.variables}
        and all(same(fields[v.name].type, v.type) for v in stage.variables)
    )
