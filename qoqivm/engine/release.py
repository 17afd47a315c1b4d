"""One version of a program, ready to run and to read values by its types."""

import time
from collections.abc import Callable
from difflib import get_close_matches
from functools import cached_property
from hashlib import blake2b

from msgspec import Struct as Record

from qoqivm import errors
from qoqivm.engine.environment import Environment, wall_clock_ms
from qoqivm.persist.records import Claim
from qoqivm.sched.inboxes import REQUEST
from qoqivm.sched.instance import Instance
from qoqivm.sched.journal import Journal
from qoqivm.sched.timers import LAST_MOMENT_MS
from qoqivm.vm.failure import Failure
from qoqivm.vm.json import Mismatch, from_plain
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine
from qoqivm.vm.program import Program
from qoqivm.vm.snapshot import pack, restore, unpack
from qoqivm.vm.types import Type
from qoqivm.vm.values import INBOX, Struct, Value

_USUAL_WITHIN_MS = 60_000
_USUAL_CAPACITY = 1_000  # of an inbox that is declared with no flow.inbox(...)
_DEFAULT_BUDGET_S = 1.0  # a default is worked out in one piece, on the event loop


def fingerprint(fields: bytes) -> bytes:
    return blake2b(fields, digest_size=8).digest()


def no_such(what: str, name: object, known: list[str]) -> errors.NotFound:
    close = get_close_matches(str(name)[:255], known, 1)
    hint = f"did you mean '{close[0]}'?" if close else f"there are: {', '.join(known) or 'none'}"
    return errors.NotFound(f"there is no {what} {str(name)[:255]!r}; {hint}")


class Inbox(Record):
    field: int
    capacity: int
    message: Type  # for an inbox of requests, the question
    reply: Type | None


class Release:
    """Also the host of the defaults that it works out."""

    def __init__(
        self,
        id: str,
        program: Program,
        limits: Limits,
        environment: Environment,
        clock: Callable[[], int] = wall_clock_ms,
    ) -> None:
        self.id = id
        self.program = program
        self.limits = limits
        self.image = Image(program, environment.natives, limits)
        self.queues = {step.queue for step in program.steps.values() if step.queue}
        self._clock, self._random_bytes = clock, environment.random_bytes
        self._varied = False  # a default has read the clock or drawn a random number
        self._steady = False  # defaults get fixed ones

    def now_ms(self) -> int:
        self._varied = True
        return 0 if self._steady else self._clock()

    def random_bytes(self, count: int) -> bytes:
        self._varied = True
        return b"\x55" * count if self._steady else self._random_bytes(count)

    def write(self, text: str) -> None:
        """A default's output belongs to no instance."""

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None: ...

    def evaluate(self, function: int) -> Value:
        """The value of a default, or of a `within`. Raises Invalid if it fails."""
        machine = Machine(self.image, self)
        machine.give_up_s = time.perf_counter() + _DEFAULT_BUDGET_S
        try:
            return machine.call(self.program.functions[function], ())
        except Failure as failure:
            raise errors.Invalid(f"{failure.message} (at {failure.at})") from None

    def read(self, plain: object, type: Type, path: str = "", skip_unknown: bool = False) -> Value:
        try:
            return from_plain(
                plain, type, self.program, self._default, path=path, skip_unknown=skip_unknown
            )
        except Mismatch as error:
            raise errors.Invalid(str(error)) from None

    def _default(self, function: int) -> Value:
        if function in self._fixed_defaults:
            return self._fixed_defaults[function]
        value = self.evaluate(function)
        if type(value) in (int, float, bool, str) and not self._varied:
            self._fixed_defaults[function] = value
        return value

    def packed(self, value: Value, what: str) -> bytes:
        data, limit = pack(value), self.limits.value_bytes
        if len(data) > limit:
            raise errors.TooLarge(f"{what}: {len(data):,} bytes is over the limit of {limit:,}")
        return data

    @cached_property
    def within_ms(self) -> dict[str, int]:
        """Each step's time limit. Raises Invalid, which a deploy finds out before anything runs."""
        limits = {}
        for name, step in self.program.steps.items():
            within = step.within
            given = _USUAL_WITHIN_MS if within is None else self.evaluate(within).fields[0]
            if given <= 0:
                raise errors.Invalid(f"the time limit of step '{name}' must be longer than 0")
            limits[name] = min(given, LAST_MOMENT_MS)
        return limits

    # Flows.

    def read_fields(self, flow: str, plain: object) -> tuple[Struct, bytes, bytes]:
        """The flow's struct without its inboxes, its bytes, and their fingerprint.

        The fingerprint leaves out what defaults read of the clock or drew, so a repeat shares it.
        """
        self._varied = False
        fields = self.read(plain, Type(flow))
        data = same = self.packed(fields, "the fields")
        if self._varied:
            self._steady = True
            try:
                same = pack(self.read(plain, Type(flow)))
            finally:
                self._steady = False
        return fields, data, fingerprint(same)

    def instance_of(
        self, claim: Claim, journal: Journal | None = None, fields: Struct | None = None
    ) -> Instance:
        """As its snapshot has it, or about to begin. `fields` are the claim's, if at hand."""
        row, journal = claim.row, journal or Journal(self._clock, 0, self.write)
        instance = Instance(self.image, self.program.flows[row.flow], row, claim.seed, journal)
        if claim.parts:
            instance.restore(*restore(claim.parts, self.program))
            return instance
        fields = fields or unpack(claim.fields or b"")
        for name, inbox in self.inboxes[row.flow].items():
            fields.fields[inbox.field] = Struct(INBOX, [name, inbox.capacity])
        instance.begin(fields)
        return instance

    @cached_property
    def inboxes(self) -> dict[str, dict[str, Inbox]]:
        """By flow, then by name."""
        return {
            flow: {
                field.name: self._inbox(index, field.type.args[0], field.default)
                for index, field in enumerate(self.program.types[flow].fields)
                if field.type.name == INBOX.type_name
            }
            for flow in self.program.flows
        }

    def _inbox(self, index: int, message: Type, default: int | None) -> Inbox:
        capacity = _USUAL_CAPACITY if default is None else self.evaluate(default).fields[1]
        if message.name == REQUEST.type_name:
            return Inbox(index, capacity, *message.args)
        return Inbox(index, capacity, message, None)

    @cached_property
    def _fixed_defaults(self) -> dict[int | None, Value]:
        """Those that need not be worked out again. An inbox is put in later, by `instance_of`."""
        fields = (field for flow in self.program.flows for field in self.program.types[flow].fields)
        return {field.default: None for field in fields if field.type.name == INBOX.type_name}
