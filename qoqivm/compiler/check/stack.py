"""Recursion that never meets Python's limit, and never changes it.

Python counts frames for each thread. So once the checker has nested a few dozen expressions it
goes on in a fresh thread, while the old one waits. Ordinary programs never get that deep.
"""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

# A level costs up to 16 frames, and a deep type or pattern at the bottom about 400 more.
LEVELS_PER_THREAD = 24

P = ParamSpec("P")
T = TypeVar("T")


class Stack:
    def __init__(self) -> None:
        self._levels = 0

    def descend(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call `function`, which may come back here."""
        self._levels += 1
        try:
            if self._levels % LEVELS_PER_THREAD:
                return function(*args, **kwargs)
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(1) as thread:
                return thread.submit(function, *args, **kwargs).result()
        finally:
            self._levels -= 1
