"""Crossing to a new version at a `stage`, where the author vouches for all that lies behind.

Only the variables matter there. They go over by name, or through the `migrate fn` if they differ.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from qoqivm.sched.move.frames import FramePlan, Slot, plan_slots
from qoqivm.sched.move.pairing import pair
from qoqivm.sched.move.routine import Code, Routine
from qoqivm.sched.move.shapes import declared_within, renamings, reshaping, reshapings, shapes_of
from qoqivm.sched.move.stay import Stay, Stays
from qoqivm.vm.conformance import spell
from qoqivm.vm.outline import Kind, Node
from qoqivm.vm.program import Function, Program
from qoqivm.vm.types import Type

_SELF = 0


class Argument(Struct):
    slot: int
    renamed: dict[str, str]  # the old types that the migration declares under other names


class Migration(Struct):
    function: Function
    arguments: list[Argument]
    results: dict[str, Slot]  # by the field of what it returns


class Stage:
    """One stage of one version."""

    def __init__(self, code: Code, flow: str, node: Node) -> None:
        assert node.pc is not None
        self.program, self.name, self.node, self.pc = code.program, str(node.label), node, node.pc
        self.run = code.at(code.program.flows[flow].run)
        self.slots = self.run.slots_at(node.pc)
        by_name = {self.run.locals[local].name: local for local in self.slots if local != _SELF}
        self.named = {name: local for name, local in by_name.items() if not name.startswith("(")}
        index = code.program.flows[flow].migrations.get(self.name)
        self.migrate = None if index is None else code.program.functions[index]

    @property
    def types(self) -> dict[str, Type]:
        return {name: self.run.locals[local].type for name, local in self.named.items()}


def _nodes(code: Code, flow: str) -> dict[str, Node]:
    if flow not in code.program.flows:
        return {}
    sites = code.at(code.program.flows[flow].run).sites.values()
    return {str(node.label): node for node in sites if node.kind is Kind.STAGE}


def names(code: Code, flow: str) -> frozenset[str]:
    return frozenset(_nodes(code, flow))


def find_stage(code: Code, flow: str, name: object) -> Stage | None:
    node = _nodes(code, flow).get(str(name))
    return None if node is None else Stage(code, flow, node)


def migration(old: Stage, new: Stage) -> Migration | None:
    """None if the new version has none, or the variables need none. Raises Stays for a misfit."""
    if new.migrate is None or _have_one_shape(old, new):
        return None
    results = {
        name: Slot(new.slots[local], None, new.run.locals[local].boxed, name)
        for name, local in new.named.items()
    }
    return Migration(new.migrate, _arguments(old, new.migrate, new.program), results)


def _have_one_shape(old: Stage, new: Stage) -> bool:
    try:
        reshapings(old.types.values(), old.program, new.program)
    except Stays:
        return False
    return old.types == new.types


def _arguments(old: Stage, migrate: Function, program: Program) -> list[Argument]:
    def misfit(problem: str) -> Stays:
        return Stays(migrate.file, migrate.line, f"migrate fn {old.name} {problem}")

    arguments = []
    for parameter in migrate.parameters:
        name, was = parameter.name, old.types.get(parameter.name)
        if was is None:
            there = ", ".join(f"{name}: {spell(type)}" for name, type in old.types.items())
            raise misfit(f"takes '{name}', but the old stage has {there or 'no variables'}")
        renamed = renamings(was, parameter.type, old.program, program)
        if renamed is None:
            raise misfit(f"takes '{name}' as {spell(parameter.type)}, but it was {spell(was)}")
        try:
            for declared in declared_within([was], old.program):
                for held in shapes_of(*declared):
                    reshaping(held, old.program, program, renamed)
        except Stays as stays:
            raise misfit(f"cannot take '{name}': {stays.stay.reason}") from None
        arguments.append(Argument(old.slots[old.named[name]], renamed))
    return arguments


def plan_crossing(old: Stage, new: Stage, migrated: bool) -> FramePlan:
    """What a migration gives is left for it to fill in."""

    def keys(stage: Stage) -> dict[int, Sequence[tuple[str, Type]]]:
        locals = stage.run.locals
        return {n: [(locals[n].name, locals[n].type)] for n in wanted(stage)}

    def wanted(stage: Stage) -> dict[int, int]:
        skipped = set(stage.named.values()) if migrated else set()
        return {local: slot for local, slot in stage.slots.items() if local not in skipped}

    pairs = pair(dict(keys(old)), dict(keys(new)))
    try:
        slots = plan_slots(old.run, new.run, pairs, wanted(old), wanted(new), new.node)
    except Stays as stays:
        stay = stays.stay
        advice = "" if migrated else f"; a migrate fn {new.name} could supply it"
        raise Stays(stay.file, stay.line, stay.reason + advice) from None
    return FramePlan(new.run.function, new.pc + 1, slots)


def misfits(program: Program, earlier: Sequence[Program]) -> Iterator[Stay]:
    """Each `migrate fn` that fits the stage of none of the earlier versions that have that stage.

    One that an earlier version has too is left over from then, and harms nothing.
    """
    earlier_codes = [Code(each) for each in earlier]
    for flow in program.flows.values():
        for name, index in flow.migrations.items():
            migrate, problems = program.functions[index], []
            stages = [s for each in earlier_codes if (s := find_stage(each, flow.name, name))]
            for stage in stages:
                if stage.migrate and _parameters(stage.migrate) == _parameters(migrate):
                    break
                try:
                    _arguments(stage, migrate, program)
                    break
                except Stays as stays:
                    problems.append(stays.stay)
            else:
                yield from problems[-1:]


def _parameters(function: Function) -> list[tuple[str, Type]]:
    return [(parameter.name, parameter.type) for parameter in function.parameters]


def ahead(run: Routine, pc: int) -> list[Node]:
    """The stages that a frame at this position has still to pass, nearest first."""
    here = run.sites.get(pc - 1)
    loops = [n for n in run.ancestors(here) if n.kind in (Kind.WHILE, Kind.FOR)] if here else []
    start = run.order[loops[-1] if loops else here] if here else -1
    return [n for n in run.sites.values() if n.kind is Kind.STAGE and run.order[n] > start]
