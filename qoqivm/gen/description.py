"""What crosses between a program and its application, in no language's terms.

That is the steps that queues carry out, each flow's fields, messages and result, and the declared
types that those lead to. Nothing else of the program is described.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from qoqivm.vm import opcodes
from qoqivm.vm.json.containers import JSON
from qoqivm.vm.program import Flow, Program, Step
from qoqivm.vm.types import Case, Field, Type
from qoqivm.vm.values import DATE, DURATION, INBOX, OK

_REQUEST = "std.flow.Request"
# Declared in the library, but with a JSON form of their own.
BUILT_IN_NAMES = {JSON: "Json", DURATION.type_name: "Duration", DATE.type_name: "Date"}


class Member(Struct, frozen=True):
    """A field, or a step's parameter."""

    name: str
    type: Type
    omittable: bool = False  # the application may leave it to the program's default


class Variant(Struct, frozen=True):
    name: str
    form: str  # how it holds its members: "bare" (none), "one", "many" or "struct" (by name)
    members: tuple[Member, ...]
    standalone: bool  # Ok and Err, which are known without their enum's name


class Declared(Struct, frozen=True):
    name: str  # qualified
    form: str  # "struct", "enum", or "names" for an enum none of whose variants holds anything
    parameters: tuple[str, ...]
    members: tuple[Member, ...]
    variants: tuple[Variant, ...]


class QueuedStep(Struct, frozen=True):
    name: str
    parameters: tuple[Member, ...]
    result: Type  # what the application gives: for Settled<T>, the T
    settled: bool


class Inbox(Struct, frozen=True):
    name: str
    message: Type
    reply: Type | None  # if it carries questions


class OfferedFlow(Struct, frozen=True):
    name: str
    fields: Type
    result: Type
    inboxes: tuple[Inbox, ...]


class Description(Struct, frozen=True):
    types: dict[str, Declared]
    queues: dict[str, list[QueuedStep]]
    flows: list[OfferedFlow]
    mentioned: list[Type]  # every type that is written anywhere in the above


def describe(program: Program) -> Description:
    queues: dict[str, list[QueuedStep]] = {}
    for step in sorted(program.steps.values(), key=lambda step: (step.file, step.line)):
        if step.queue is not None:
            queues.setdefault(step.queue, []).append(_step(step))
    flows = [_flow(flow, program) for _, flow in sorted(program.flows.items())]
    steps = [step for steps in queues.values() for step in steps]
    inboxes = [inbox for flow in flows for inbox in flow.inboxes]

    to_application = [parameter.type for step in steps for parameter in step.parameters]
    to_application += [flow.result for flow in flows] + [i.reply for i in inboxes if i.reply]
    to_program = [step.result for step in steps] + [flow.fields for flow in flows]
    to_program += [inbox.message for inbox in inboxes]
    received = {each.name for each in _reach(to_application, program)}
    mentioned = _reach(to_application + to_program, program)
    # The entry file's names are bare. They come first, and so get the pick of the names.
    names = sorted({each.name for each in mentioned}, key=lambda name: ("." in name, name))
    types = {
        name: _declared(name, program, name in received)
        for name in names
        if _is_declared(name, program)
    }
    return Description(types, queues, flows, mentioned)


def within(type: Type) -> Iterator[Type]:
    """A type, and all those among its arguments."""
    yield type
    for arg in type.args:
        yield from within(arg)


def _step(step: Step) -> QueuedStep:
    parameters = tuple(Member(each.name, each.type) for each in step.parameters)
    result = step.result.args[0] if step.settled else step.result
    return QueuedStep(step.name, parameters, result, step.settled)


def _flow(flow: Flow, program: Program) -> OfferedFlow:
    inboxes = []
    for field in program.types[flow.name].fields:
        if field.type.name == INBOX.type_name:
            (message,) = field.type.args
            message, reply = message.args if message.name == _REQUEST else (message, None)
            inboxes.append(Inbox(field.name, message, reply))
    return OfferedFlow(flow.name, Type(flow.name), flow.result, tuple(inboxes))


def _is_declared(name: str, program: Program) -> bool:
    return name in program.types and name not in BUILT_IN_NAMES


def _reach(starts: list[Type], program: Program) -> list[Type]:
    reached = [each for start in starts for each in within(start)]
    opened = set()
    for type in reached:  # it grows while it is read
        if _is_declared(type.name, program) and type.name not in opened:
            opened.add(type.name)
            declaration = program.types[type.name]
            for fields in (declaration.fields, *(case.fields for case in declaration.cases)):
                reached += (each for field in _data(fields) for each in within(field.type))
    return reached


def _data(fields: Iterable[Field]) -> list[Field]:
    return [field for field in fields if field.type.name != INBOX.type_name]


def _declared(name: str, program: Program, received: bool) -> Declared:
    declaration = program.types[name]

    def members(fields: Iterable[Field]) -> tuple[Member, ...]:
        # What the application receives is always complete, so there nothing is left out.
        return tuple(
            Member(field.name, field.type, not received and _may_be_left_out(field, program))
            for field in _data(fields)
        )

    variants = tuple(
        Variant(case.name, _form(case), members(case.fields), name == OK.type_name)
        for case in declaration.cases
    )
    bare = variants and not declaration.parameters and all(v.form == "bare" for v in variants)
    form = "names" if bare else declaration.kind
    return Declared(name, form, declaration.parameters, members(declaration.fields), variants)


def _form(case: Case) -> str:
    if not case.fields:
        return "bare"
    if case.fields[0].name != "0":
        return "struct"
    return "one" if len(case.fields) == 1 else "many"


def _may_be_left_out(field: Field, program: Program) -> bool:
    """Null stands for leaving a field out, so that must not be a second meaning of null there."""
    if field.default is None:
        return field.type.name == "Optional" and not field.name.isdigit()
    if field.type.name not in ("Optional", "Void", JSON) and not field.type.name.startswith("$"):
        return True
    first, second, *_ = program.functions[field.default].code
    gives_constant = (first[0], second[0]) == (opcodes.CONST.number, opcodes.RETURN.number)
    return gives_constant and program.constants[first[1]] is None
