"""Hold off Python's cycle collector while a large structure is built.

It would go over the growing structure again and again and free nothing, which makes compiling or
reading JSON several times slower, and slower than linear. Invariant: it is left as it was found.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
