"""Room on Python's stack for the rare program that nests close to the stated limit.

Invariant: the host's recursion limit is as it was once the work is done, and an ordinary
program is compiled without touching it.
"""

import sys
from collections.abc import Callable
from threading import Lock

from qoqivm.compiler.syntax.nodes import MAX_DEPTH

_FRAMES_PER_NODE = 8
_raised = Lock()


def with_headroom[T](work: Callable[[], T]) -> T:
    """Do `work`. If it runs out of stack, do it again with enough for the deepest tree."""
    try:
        return work()
    except RecursionError:
        pass
    with _raised:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MAX_DEPTH * _FRAMES_PER_NODE)
        try:
            return work()
        finally:
            sys.setrecursionlimit(limit)
