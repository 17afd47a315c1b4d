"""Who in this process is waiting to hear of which instances."""

from collections.abc import Callable, Sequence

from qoqivm.engine.alarm import Alarm, LongSleeps
from qoqivm.persist.records import ENDED, Row


class Interest:
    """A context manager, entered before the store is first asked so that nothing slips by."""

    __slots__ = ("_changes", "_names", "alarm", "heard", "quorum")

    def __init__(self, changes: Changes, names: Sequence[str]) -> None:
        self._changes = changes
        self._names = names
        self.alarm = Alarm(changes.long_sleeps)
        self.heard: dict[str, Row | None] = {}  # with the row, if it came from its holder here
        self.quorum = 1  # how many must be heard of before it is worth looking

    def __enter__(self) -> Interest:
        for name in self._names:
            self._changes.interests.setdefault(name, []).append(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._drop(self._names)

    def narrow(self, names: Sequence[str]) -> None:
        """Listen for these alone, and until every one of them is heard of."""
        kept = set(names)
        self._drop([name for name in self._names if name not in kept])
        self._names, self.quorum = names, len(names)
        self.heard = {name: row for name, row in self.heard.items() if name in kept}

    def _drop(self, names: Sequence[str]) -> None:
        interests = self._changes.interests
        for name in names:
            interests[name].remove(self)
            if not interests[name]:
                del interests[name]


class Changes:
    def __init__(self, long_sleeps: LongSleeps) -> None:
        self.long_sleeps = long_sleeps
        self.interests: dict[str, list[Interest]] = {}
        self.subscribers: list[Callable[[str], None]] = []

    def settled(self, name: str, row: Row | None = None) -> None:
        """It has settled or replied, or may have."""
        for interest in self.interests.get(name, ()):
            known = interest.heard.get(name)
            if row or not (known and known.status in ENDED):  # an end is final, and saves a query
                interest.heard[name] = row
            if len(interest.heard) >= interest.quorum:
                interest.alarm.ring()

    def touched(self, name: str) -> None:
        for subscriber in self.subscribers:
            subscriber(name)

    def wake_all(self) -> None:
        for interests in self.interests.values():
            for interest in interests:
                interest.alarm.ring()
