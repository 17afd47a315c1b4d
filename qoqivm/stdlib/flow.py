"""The natives of std.flow: what a flow asks of its instance, and a step of its attempt."""

from datetime import datetime
from typing import Protocol, cast

from qoqivm.persist.database import Database, DatabaseError
from qoqivm.persist.records import Row
from qoqivm.sched.case import Gather, Kind
from qoqivm.sched.ending import Children
from qoqivm.sched.identity import name_problem
from qoqivm.sched.instance import Instance
from qoqivm.sched.watches import INSTANCE
from qoqivm.stdlib.checks import library_error
from qoqivm.stdlib.registry import native
from qoqivm.vm.dates import from_datetime
from qoqivm.vm.failure import Escape, Failure
from qoqivm.vm.json import Mismatch, dumps, to_plain
from qoqivm.vm.machine import Machine
from qoqivm.vm.snapshot import clone, pack
from qoqivm.vm.values import INBOX, Struct, Value, Variant, err, ok, shape
lazy from qoqivm.stdlib.sql import CONNECTION

_SEND_ERROR = shape("std.flow.SendError", None, ("kind", "message"))


class Retry(Escape):
    def __init__(self, reason: str, after_ms: int) -> None:
        super().__init__(reason)
        self.reason = reason
        self.after_ms = after_ms


class StepHost(Protocol):
    """What runs a step's body, or `main`. Each raises a Failure if it does not apply there."""

    retry: Retry | None

    @property
    def row(self) -> Row: ...

    @property
    def key(self) -> str: ...

    @property
    def attempt(self) -> int: ...

    def note_undo(self, step: str, argument: Value) -> None: ...

    async def store(self) -> Database: ...

    async def post(self, name: str, inbox: str, message: str) -> tuple[str, str] | None:
        """Send JSON text under the step's key. Gives the kind of refusal, and why."""


def _instance(machine: Machine, what: str) -> Instance:
    if type(machine.host) is not Instance:
        raise Failure("argument", f"{what} works only in a flow, outside its steps")
    return machine.host


def _step(machine: Machine) -> StepHost:
    return cast("StepHost", machine.host)


def _packed(machine: Machine, value: Value, what: str) -> bytes:
    data, limit = pack(value), machine.limits.value_bytes
    if len(data) > limit:
        raise Failure("size", f"{what}: {len(data):,} bytes is over the limit of {limit:,}")
    return data


@native("flow.name", takes_machine=True)
def name(machine: Machine) -> str:
    return _step(machine).row.name


@native("flow.scheduledAt", takes_machine=True)
def scheduled_at(machine: Machine) -> int:
    row = _step(machine).row
    try:
        instant = datetime.strptime(row.name[-21:], ":%Y-%m-%dT%H:%M:%S%z")
    except ValueError:
        return row.created_ms
    return from_datetime(instant)[0]


@native("flow.key", takes_machine=True)
def key(machine: Machine) -> str:
    return _step(machine).key


@native("flow.attempt", takes_machine=True)
def attempt(machine: Machine) -> int:
    return _step(machine).attempt


@native("flow.retry", takes_machine=True)
def retry(machine: Machine, reason: str, delay: Struct) -> None:
    """Leaves as a failure, so that the step's `defer`s run."""
    _step(machine).retry = Retry(reason, delay.fields[0])
    raise Failure("retry", reason)


@native("flow.store")
async def store(host: StepHost) -> Variant:
    try:
        return ok(Struct(CONNECTION, [await host.store()]))
    except DatabaseError as error:
        return library_error("sql", error.kind, error.message)


@native("flow.undo", takes_machine=True)
def undo(machine: Machine, step: str, argument: Value) -> None:
    _step(machine).note_undo(step, clone(argument))


@native("flow.forgetUndos", takes_machine=True)
def forget_undos(machine: Machine) -> None:
    _instance(machine, "flow.forgetUndos").undos = []


@native("flow.cancelled", takes_machine=True)
def cancelled(machine: Machine) -> Value:
    _instance(machine, "flow.cancelled")
    return (Kind.CANCELLATION,)


# Messages.


@native("flow.inbox")
def inbox(capacity: int) -> Struct:
    if capacity < 1:
        raise Failure("argument", f"an inbox must hold at least 1 message, not {capacity}")
    return Struct(INBOX, [None, capacity])


def _inbox_name(machine: Machine, inbox: Struct) -> str:
    _instance(machine, "an inbox")
    if inbox.fields[0] is None:
        raise Failure("argument", "only an inbox that is a field of the running flow gets messages")
    return str(inbox.fields[0])


@native("flow.receive", takes_machine=True)
def receive(machine: Machine, inbox: Struct) -> Value:
    return (Kind.MESSAGE, _inbox_name(machine, inbox))


@native("flow.poll", takes_machine=True)
def poll(machine: Machine, inbox: Struct) -> Value:
    return (Kind.POLL, _inbox_name(machine, inbox))


@native("flow.reply", takes_machine=True)
def reply(machine: Machine, request: Struct, answer: Value) -> None:
    _, inbox, key = request.fields
    replies = _instance(machine, "a reply").effects.replies
    replies.append((inbox, key, _packed(machine, answer, "the reply")))


@native("flow.send", takes_machine=True)
def written(machine: Machine, message: Value) -> str:
    """As JSON, since the inbox may belong to another program and is read by its own types."""
    _instance(machine, "flow.send")
    try:
        return dumps(to_plain(message)).decode()
    except Mismatch as error:
        raise Failure("argument", f"the message cannot be sent: {error}") from None


@native("flow.post")
async def post(host: StepHost, name: str, inbox: str, message: str) -> Variant:
    refusal = await host.post(name, inbox, message)
    return err(Struct(_SEND_ERROR, list(refusal))) if refusal else ok()


# Other instances.


def _begin(machine: Machine, name: str, flow: Struct, adopted: bool) -> Struct:
    instance = _instance(machine, "starting an instance")
    if problem := name_problem(name, "an instance's name"):
        raise Failure("argument", problem)
    births, kind = instance.effects.births, flow.shape.type_name
    holder = births[name][0] if name in births else instance.taken_names.get(name)
    if name == instance.row.name:
        holder = instance.row.flow
    if holder not in (None, kind):
        raise Failure("argument", f"the name '{name}' is taken by an instance of {holder}")
    if name not in births:
        fields = [None if type(f) is Struct and f.shape is INBOX else f for f in flow.fields]
        data = _packed(machine, Struct(flow.shape, fields), f"the fields of '{name}'")
        births[name] = (kind, data, adopted)
    if adopted:
        instance.children = Children.STARTED
    return Struct(INSTANCE, [name])


@native("flow.start", takes_machine=True)
def start(machine: Machine, name: str, flow: Struct) -> Struct:
    return _begin(machine, name, flow, adopted=True)


@native("flow.detach", takes_machine=True)
def detach(machine: Machine, name: str, flow: Struct) -> Struct:
    return _begin(machine, name, flow, adopted=False)


@native("flow.nameOf")
def name_of(instance: Struct) -> str:
    return str(instance.fields[0])


def _watching(machine: Machine, gather: int, names: list[str]) -> Value:
    _instance(machine, "waiting for instances")
    if len(names) > (limit := machine.limits.names):
        raise Failure("size", f"{len(names):,} names is over the limit of {limit:,}")
    for name in names:
        if problem := name_problem(name, "an instance's name"):
            raise Failure("argument", problem)
    return (Kind.INSTANCES, gather, names.copy())


@native("flow.select", takes_machine=True)
def select(machine: Machine, names: list[str]) -> Value:
    if not names:
        raise Failure("argument", "flow.select needs at least one name")
    return _watching(machine, Gather.SELECT, names)


@native("flow.join", takes_machine=True)
def join(machine: Machine, names: list[str]) -> Value:
    return _watching(machine, Gather.JOIN, names)
