"""What a turn may ask of the engine part way. None of it writes, and no task runs meanwhile."""

from collections.abc import Sequence

from msgspec import Struct


class Breathe(Struct):
    """The time slice is over: let the event loop run."""


class Refresh(Struct):
    """A timer is due, but news from before its end would beat it. Read the news."""


class Fetch(Struct):
    """Answer with the next unread messages of this inbox."""

    inbox: str
    after: int


class Lookup(Struct):
    """A watch has fired. Answer with these instances' rows, by name."""

    watch: int
    fired_ms: int
    names: Sequence[str]
    results: bool


Need = Breathe | Refresh | Fetch | Lookup
