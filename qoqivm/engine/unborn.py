"""A start, from its request until its first write has committed."""

from msgspec import Struct as Record

from qoqivm.engine.alarm import Alarm
from qoqivm.persist.records import Birth, Row
from qoqivm.vm.values import Struct


class Unborn(Record, eq=False):
    birth: Birth
    fields: Struct | None
    alarm: Alarm  # its starter's
    patient: bool  # its starter waits for its end, and need not be woken for its birth
    output: list[str] = []  # held back, since the name may turn out to be taken
    outcome: Row | Exception | None = None  # the row that has its name

    def answer(self, outcome: Row | Exception, born: bool = False) -> None:
        if self.outcome is None:
            self.outcome = outcome
            if not (born and self.patient):
                self.alarm.ring()

    async def named(self, wait_s: float | None) -> Row:
        """Sleeps on past the birth, until the instance settles or `wait_s` is over."""
        if self.patient:
            await self.alarm.sleep(wait_s)
            self.patient = False
        while self.outcome is None:
            await self.alarm.sleep(None)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome
