"""What every kind of queue has in common: one gate, and a carrier for each of its steps."""

from abc import ABC, abstractmethod

from qoqivm.persist.store import Store
from qoqivm.queues.contract import Outcome, Request
from qoqivm.queues.gate import FairGate, Lane
from qoqivm.queues.pace import Pace
from qoqivm.queues.protocol import without_token
from qoqivm.vm.limits import Limits


class GatedDepot(ABC):
    remote: bool

    def __init__(self, name: str, pace: Pace) -> None:
        self.gate = FairGate(name, pace)
        self._carriers: dict[str, StepCarrier] = {}

    @abstractmethod
    async def deliver(self, request: Request) -> Outcome: ...

    def can_interrupt(self, step: str) -> bool:
        return False

    async def open(self, store: Store, limits: Limits) -> None:
        self.gate.open(store)

    async def close(self) -> None:
        for carrier in self._carriers.values():
            carrier.gate.outage.close()
        await self.gate.close()

    def carrier(self, step: str) -> StepCarrier:
        if step not in self._carriers:
            self._carriers[step] = StepCarrier(self, step)
        return self._carriers[step]

    def trouble(self, step: str) -> str | None:
        return self.gate.outage.why or self.carrier(step).gate.outage.why

    def health(self) -> dict[str, object]:
        gate, lanes = self.gate, [carrier.gate for carrier in self._carriers.values()]
        steps_down = "; ".join(lane.outage.why for lane in lanes if lane.outage.why)
        return {
            "running": gate.running,
            "heldBack": len(gate.line) + sum(len(lane.aside) for lane in lanes),  # instances
            "down": gate.outage.why or steps_down or None,
            "concurrency": gate.pace.concurrency,
            "perSecond": gate.pace.per_second,
        }


class StepCarrier:
    def __init__(self, depot: GatedDepot, step: str) -> None:
        self._deliver = depot.deliver
        self.gate = Lane(depot.gate, step)
        self.remote, self.interruptible = depot.remote, depot.can_interrupt(step)

    async def carry(self, request: Request) -> Outcome:
        outcome = without_token(await self._deliver(request), request)
        self.gate.note(outcome)
        return outcome
