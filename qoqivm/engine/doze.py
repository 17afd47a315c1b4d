"""Keep a large instance in memory between wake-ups that follow each other closely.

Taking an instance up costs time in proportion to its size, so one that hears of ten thousand
children one by one would pay that ten thousand times. It is written as for any sleep, and only
the letting go is put off: for so long that taking it up again is a small share of the time.
"""

from typing import TYPE_CHECKING

from qoqivm.sched.instance import Instance
from qoqivm.vm.limits import MIB

if TYPE_CHECKING:
    from qoqivm.engine.core import Core
    from qoqivm.engine.release import Release

_LARGE_BYTES = 2048
_BYTES_PER_MS = 10
_LONGEST_MS = 60_000
_ALL_DOZERS_BYTES = 64 * MIB  # of their snapshots, beside the last one let in


class Doze:
    """Of an instance that was woken soon after it fell asleep."""

    __slots__ = ("_core", "_flow", "_newest", "_size_bytes", "until_ms")

    def __init__(self, core: Core, instance: Instance) -> None:
        self._core, self._flow = core, instance.row.flow
        self._newest: Release | None = core.catalog.newest.get(self._flow)
        self._size_bytes = instance.saver.size_bytes
        self.until_ms: int | None = None  # while it dozes

    @classmethod
    def of(cls, core: Core, restored: Instance) -> Doze | None:
        if restored.saver.size_bytes < _LARGE_BYTES or core.crowded:
            return None
        if core.store.now_ms() - restored.clock_ms >= _length_ms(restored):
            return None
        others_bytes = sum(each.doze._size_bytes for each in core.holders.values() if each.doze)
        return cls(core, restored) if others_bytes < _ALL_DOZERS_BYTES else None

    def keeps(self, instance: Instance, asleep: bool, now_ms: int) -> bool:
        """Asked after each turn, before the snapshot is taken."""
        if not asleep or self._core.closing or self._core.crowded:
            self.until_ms = None
        elif instance.changed or self.until_ms is None:
            self.until_ms = now_ms + _length_ms(instance)
        return self.until_ms is not None and now_ms < self.until_ms

    @property
    def outdated(self) -> bool:
        """It has dozed through a deploy, and should be taken up anew, as a sleeper would be."""
        newest = self._core.catalog.newest.get(self._flow)
        return self.until_ms is not None and newest is not self._newest


def _length_ms(instance: Instance) -> int:
    return min(instance.saver.size_bytes // _BYTES_PER_MS, _LONGEST_MS)
