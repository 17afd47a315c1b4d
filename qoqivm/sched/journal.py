"""An instance's history, from when something happens until it is written."""

from collections import deque
from collections.abc import Callable, Iterable

import cbor2

from qoqivm.texts import abridged
from qoqivm.vm.show import show
from qoqivm.vm.values import Value

Entry = tuple[int, str, str]  # moment, kind, text

_ENTRY_CHARACTERS = 2_000


class Journal:
    """The history not yet written. It outlives a turn that fails."""

    __slots__ = ("echo", "entries", "now_ms")

    def __init__(self, now_ms: Callable[[], int], kept: int, echo: Callable[[str], object]) -> None:
        self.now_ms = now_ms
        self.echo = echo  # gets the program's output at once, and whole
        self.entries: deque[Entry] = deque(maxlen=kept)

    def note(self, kind: str, text: str) -> None:
        self.entries.append((self.now_ms(), kind, abridged(text, _ENTRY_CHARACTERS)))

    def keep_output(self) -> None:
        """A turn was thrown away. What it did will be noted again, but a step's output will not."""
        self._keep("output", "log")

    def keep_past(self) -> None:
        """A turn has failed. What came before it stands, and what it decided did not happen."""
        self._keep("output", "log", "step", "undo", "attempt", "moved")

    def _keep(self, *kinds: str) -> None:
        kept = [entry for entry in self.entries if entry[1] in kinds]
        self.entries.clear()
        self.entries += kept

    def write(self, text: str) -> None:
        self.note("output", text.removesuffix("\n"))
        self.echo(text)

    def log(self, level: str, message: str, fields: dict[str, Value]) -> None:
        line = log_line(level, message, fields)
        self.note("log", line)
        self.echo(line + "\n")


def entries_to_bytes(entries: Iterable[Entry]) -> bytes:
    """A CBOR sequence, so that the store may join one such chunk to the next."""
    return b"".join(map(cbor2.dumps, entries))


def entries_from_bytes(chunk: bytes) -> list[Entry]:
    return [tuple(entry) for entry in cbor2.loads(b"\x9f" + chunk + b"\xff")]  # as one array


def log_line(level: str, message: str, fields: dict[str, Value]) -> str:
    pairs = (f"{name}={show([value], None)[1:-1]}" for name, value in fields.items())
    return " ".join([f"[{level}]", message, *pairs])
