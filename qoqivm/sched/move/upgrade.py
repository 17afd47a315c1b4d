"""The way from one version to another: who can take it, and taking it."""

from collections.abc import Iterator

from qoqivm.sched.move import shapes, stages
from qoqivm.sched.move.comparison import Context
from qoqivm.sched.move.conduct import Conducts
from qoqivm.sched.move.pairing import Counterparts
from qoqivm.sched.move.place import Place
from qoqivm.sched.move.planner import Planner
from qoqivm.sched.move.rewrite import Plan, Rewriter
from qoqivm.sched.move.routine import Code
from qoqivm.sched.move.stay import Stay, Stays
from qoqivm.vm.conformance import spell
from qoqivm.vm.machine import Machine
from qoqivm.vm.outline import Kind, Node
from qoqivm.vm.program import Program
from qoqivm.vm.snapshot import Roots
from qoqivm.vm.snapshot.layout import FIRST_SHAPE, catalog_of
from qoqivm.vm.types import Type
from qoqivm.vm.values import INBOX, Value


class Upgrade:
    """Keep one for each pair of versions: it remembers what it has decided."""

    def __init__(self, old: Program, new: Program) -> None:
        self.old, self.new = old, new
        self._codes = Code(old), Code(new)
        self._counterparts = Counterparts(*self._codes)
        self._conducts = Conducts(self._codes[0]), Conducts(self._codes[1])
        self._plans: dict[tuple[str, Place], Plan | Stay] = {}
        self._shared_stages: dict[str, frozenset[str]] = {}

    def verdict(self, flow: str, place: Place) -> Stay | None:
        """None if the instances of this flow that are at this place can move."""
        plan = self._plan(flow, place)
        return plan if isinstance(plan, Stay) else None

    def after_migration(self, flow: str, place: Place) -> Place | None:
        """Roughly where a migration leaves an instance; None if it would run none."""
        plan = self._plan(flow, place)
        if isinstance(plan, Stay) or plan.migration is None:
            return None
        (frame,) = plan.frames.values()
        return Place(((frame.function.index, frame.pc),), steps=place.steps)

    def move(
        self, flow: str, place: Place, roots: Roots, machine: Machine, capacities: dict[str, int]
    ) -> None:
        """Rewrite restored roots for the new version, whose machine and inboxes are given.

        Raises Stays, and then the roots are spoilt.
        """
        plan = self._plan(flow, place)
        if isinstance(plan, Stay):
            raise Stays(plan.file, plan.line, plan.reason)
        Rewriter(self.old, machine, plan, capacities=capacities).rewrite(roots.values())

    def convert(self, value: Value, machine: Machine) -> Value:
        """The same for data kept outside the snapshot: fields, a message, a step's answer."""
        Rewriter(self.old, machine, Plan()).rewrite([value])
        return value

    def changes_messages(self, flow: str) -> bool:
        return bool(shapes.reshapings(self._inboxes(flow), self.old, self.new))

    def changes_answers(self, step: str) -> bool:
        return bool(shapes.reshapings([self.old.steps[step].result], self.old, self.new))

    def lends_body(self, step: str) -> bool:
        """Whether an instance of the old version can run this step's body from the new one."""
        if not shapes.same_step(self.old, self.new, step) or self.new.steps[step].body is None:
            return False
        undos = self._codes[1].undos_noted_by(self.new.steps[step])
        # The instance runs those undos itself, and must know that the step may note them.
        return (not undos or self.old.steps[step].notes_undo) and all(
            undo in self.old.steps and shapes.same_step(self.old, self.new, undo) for undo in undos
        )

    def shared_stages(self, flow: str) -> frozenset[str]:
        if flow not in self._shared_stages:
            old, new = (stages.names(code, flow) for code in self._codes)
            self._shared_stages[flow] = old & new
        return self._shared_stages[flow]

    def stages_ahead(self, flow: str, place: Place) -> Iterator[tuple[str, Place]]:
        """The stages that an instance has still to pass, and roughly its place at each."""
        index = self.old.flows[flow].run
        for pc in (pc for function, pc in place.frames if function == index):
            for node in stages.ahead(self._codes[0].at(index), pc):
                if node.pc is not None and node.label in self.shared_stages(flow):
                    yield str(node.label), Place(((index, node.pc + 1),))

    def _plan(self, flow: str, place: Place) -> Plan | Stay:
        if (flow, place) not in self._plans:
            try:
                self._plans[flow, place] = self._make_plan(flow, place)
            except Stays as stays:
                self._plans[flow, place] = stays.stay
            except RecursionError:
                run = self.old.functions[self.old.flows[flow].run]
                reason = "its code is nested too deeply to be compared"
                self._plans[flow, place] = Stay(run.file, run.line, reason)
        return self._plans[flow, place]

    def _make_plan(self, flow: str, place: Place) -> Plan:
        self._check_flow(flow)
        planner = Planner(Context(self._counterparts, self._conducts, place))
        plan = self._plan_at_stage(flow, place, planner)
        if plan is None:
            plan = Plan({frame: planner.frame(*frame) for frame in place.frames})
            planner.follow_needs()
        for name in place.steps:
            self.check_step(name)
        for index in place.closures:
            try:
                plan.closures[index] = planner.closure(index)
            except Stays as stays:
                if plan.migration is None:
                    raise
                plan.closures[index] = stays  # it matters only if the migration keeps one
        if plan.migration is None:
            held = catalog_of(self.old).shapes
            for kind in place.shapes:
                shapes.reshaping(held[kind - FIRST_SHAPE], self.old, self.new)
        return plan

    def stage_at(self, place: Place) -> Node | None:
        """The stage of the old version at which these instances stand, if they do."""
        if len(place.frames) != 1:
            return None
        ((function, pc),) = place.frames
        node = self._codes[0].at(function).sites.get(pc - 1)
        return node if node is not None and node.kind is Kind.STAGE else None

    def _plan_at_stage(self, flow: str, place: Place, planner: Planner) -> Plan | None:
        old_code, new_code = self._codes
        if (node := self.stage_at(place)) is None:
            return None
        (frame,) = place.frames
        old, new = stages.Stage(old_code, flow, node), stages.find_stage(new_code, flow, node.label)
        if new is None:
            return None
        if migration := stages.migration(old, new):
            return Plan({frame: stages.plan_crossing(old, new, migrated=True)}, {}, migration)
        try:
            return Plan({frame: planner.frame(*frame)})  # this follows renamed variables
        except Stays:
            return Plan({frame: stages.plan_crossing(old, new, migrated=False)})

    def _check_flow(self, name: str) -> None:
        old, new = self.old.flows[name], self.new.flows.get(name)
        if new is None:
            at = shapes.declared_at(self.old, name)
            raise Stays(*at, f"the flow '{name}' is no longer in the program")
        if old.result != new.result:
            run = self.new.functions[new.run]
            change = f"was {spell(old.result)} and is now {spell(new.result)}"
            raise Stays(run.file, run.line, f"the flow's result {change}")
        for held in shapes.shapes_of(name, self.old.types[name]):
            shapes.reshaping(held, self.old, self.new)
        shapes.reshapings(self._inboxes(name), self.old, self.new)

    def _inboxes(self, flow: str) -> list[Type]:
        return [f.type for f in self.old.types[flow].fields if f.type.name == INBOX.type_name]

    def check_step(self, name: str) -> None:
        """Raises Stays unless a step that is under way, or is noted as an undo, still fits."""
        old, new = self.old.steps[name], self.new.steps.get(name)
        if new is None:
            raise Stays(old.file, old.line, f"it may yet run step '{name}', which is gone")
        if shapes.signature(old) != shapes.signature(new):
            raise Stays(
                new.file, new.line, f"it may yet run step '{name}', whose types have changed"
            )
        shapes.reshapings([old.result], self.old, self.new)
