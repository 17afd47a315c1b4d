"""The host of a step's body, as one attempt runs it.

It makes no call to the world past the attempt's deadline or without the engine's lease, because
by then another attempt may have taken its place.
"""

import asyncio
from time import perf_counter
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.outing import Outing
from qoqivm.engine.retries import TIMED_OUT
from qoqivm.persist.database import Database
from qoqivm.persist.records import Row, Sender
from qoqivm.persist.store import StepTransaction, Unavailable
from qoqivm.vm.failure import Escape
from qoqivm.vm.json import parse
from qoqivm.vm.values import Value
lazy from qoqivm.engine.messaging import send

if TYPE_CHECKING:
    from qoqivm.engine.attempt import Attempt
    from qoqivm.engine.release import Release

_LEASE_POLL_S = 0.05


class GivenUp(Escape):
    """Ends a body that may go no further."""


class Body(Outing):
    def __init__(self, attempt: Attempt, release: Release) -> None:
        super().__init__(release.image, attempt.holder.core.surroundings)
        self._attempt = attempt
        self.undos: tuple[tuple[str, Value], ...] = ()
        self.transaction: StepTransaction | None = None
        self._opening: asyncio.Lock | None = None

    @property
    def row(self) -> Row:
        return self._attempt.holder.row

    @property
    def key(self) -> str:
        return self._attempt.key

    @property
    def attempt(self) -> int:
        return self._attempt.row.attempt

    def write(self, text: str) -> None:
        self._attempt.holder.journal.write(text)
        self._attempt.holder.alarm.ring()  # so that `logs --follow` sees a long step's output

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None:
        self._attempt.holder.journal.log(level, message, fields)
        self._attempt.holder.alarm.ring()

    def note_undo(self, step: str, argument: Value) -> None:
        self.undos += ((step, argument),)

    async def may_go_out(self) -> None:
        """A lease may come back after an outage. If it is lost, the attempt is given up."""
        while not self._attempt.holder.core.store.has_lease():
            self.check_in()
            await asyncio.sleep(_LEASE_POLL_S)

    def check_in(self) -> None:
        attempt = self._attempt
        if attempt.outcome is not None or self.now_ms() > attempt.row.due_ms:
            raise GivenUp(TIMED_OUT)
        self.machine.give_up_s = perf_counter() + self.limits.turn_ms / 1000

    async def store(self) -> Database:
        self._opening = self._opening or asyncio.Lock()
        async with self._opening:
            try:
                store = self._attempt.holder.core.store
                self.transaction = self.transaction or await store.begin_step()
            except Unavailable as error:
                # An Err would be the step's answer for good, and the store will be back.
                raise GivenUp(f"the store was away: {error}") from None
        return self.transaction

    async def post(self, name: str, inbox: str, message: str) -> tuple[str, str] | None:
        core, number = self._attempt.holder.core, self._attempt.row.number
        sender = Sender(self.row.key, number, self.attempt)
        try:
            sent = await send(core, name, inbox, parse(message), self.key, sender)
        except (errors.Unavailable, Unavailable) as error:
            raise GivenUp(f"the store was away: {error}") from None
        except errors.Error as error:
            return error.code, str(error)
        if sent == "late":
            raise GivenUp(TIMED_OUT)
        return None
