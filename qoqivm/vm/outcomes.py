"""A `Result` as Python code gives and gets it.

Each is its JSON form, a dict of one key. So it needs no converting on its way out, and a reply
read straight from the HTTP API is equal to it.
"""

from typing import overload


class Ok[T](dict[str, T]):
    """It worked, and gave `value`. `Ok()` is for a Result<Void, E>."""

    __slots__ = ()
    __match_args__ = ("value",)

    @overload
    def __init__(self: Ok[None]) -> None: ...
    @overload
    def __init__(self, value: T) -> None: ...
    def __init__(self, value: T | None = None) -> None:
        self["Ok"] = value  # type: ignore[assignment]

    @property
    def value(self) -> T:
        return self["Ok"]

    def __repr__(self) -> str:
        return f"Ok({self.value!r})"


class Err[T](dict[str, T]):
    """It did not work, for `reason`. This is an answer like any other, not an exception."""

    __slots__ = ()
    __match_args__ = ("reason",)

    def __init__(self, reason: T) -> None:
        self["Err"] = reason

    @property
    def reason(self) -> T:
        return self["Err"]

    def __repr__(self) -> str:
        return f"Err({self.reason!r})"
