"""Which faults a run has, and when. Each run has a few kinds only, so that rare mixes turn up."""

from collections import Counter
from random import Random

# The chance of each, wherever it could strike.
_ANYWHERE = {
    "crash before a commit": 0.05,
    "crash after a commit": 0.05,
    "failed commit": 0.05,
    "crash in a step": 0.1,
    "late answer": 0.15,
    "broken step": 0.1,
    "retry": 0.4,
    "refused undo": 0.3,
    "queue down": 0.3,
    "cut request": 0.3,
    "duplicate": 0.5,
}
_WHEN_SHARED = {
    "lost commit reply": 0.1,
    "pause after a commit": 0.04,
    "pause before a write": 0.03,
    "lost hint": 0.3,
}
KINDS = _ANYWHERE | _WHEN_SHARED
_AT_COMMIT = [kind for kind in KINDS if "commit" in kind]


class Faults:
    def __init__(self, random: Random, shared: bool, tally: Counter[str]) -> None:
        self._random, self._tally = random, tally
        kinds = KINDS if shared else _ANYWHERE
        self._chances = {kind: chance for kind, chance in kinds.items() if random.random() < 0.45}
        self._left = random.choice([2, 4, 8])  # then the faults stop
        self._latencies_ms = random.choice([[0], [0, 1], [0, 1, 3, 30]])

    def strikes(self, kind: str) -> bool:
        if not (self._left and kind in self._chances):
            return False
        if self._random.random() >= self._chances[kind]:
            return False
        self._left -= 1
        self._tally[kind] += 1
        return True

    def at_commit(self) -> str | None:
        return next(filter(self.strikes, _AT_COMMIT), None)

    def latency_ms(self) -> int:
        return self._random.choice(self._latencies_ms)
