"""Hold off Python's cycle collector while large structures are built.

It would go over the growing structure again and again and free nothing, which makes compiling or
reading JSON several times slower, and slower than linear. Invariant: it is left as it was found.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM_OBJECTS = 50_000


@contextmanager
def collector_paused() -> Iterator[None]:
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


class SlowedCollector:
    """For work that may go on for ever, making cycles. A class, since it is entered very often."""

    def __enter__(self) -> None:
        self._objects = gc.get_threshold()[0]
        if 0 < self._objects < _SELDOM_OBJECTS:
            gc.set_threshold(_SELDOM_OBJECTS)

    def __exit__(self, *_: object) -> None:
        if 0 < self._objects < _SELDOM_OBJECTS:
            gc.set_threshold(self._objects)
