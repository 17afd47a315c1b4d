"""An instance's row, as the verbs read and change it."""

from typing import overload

from msgspec import Struct

from qoqivm.persist.records import STATUSES, Cancel, Row

# The order matters: settled is STOPPED or more, and ended is DONE or more.
RUNNING, WAITING, STOPPED, DONE, FAILED = range(5)
STATUS_NUMBERS = {status: number for number, status in enumerate(STATUSES)}

# Flags. The first three save looking into a table that has nothing for this instance.
WATCHED = 1
PINNING = 2  # it has started or watched others
RESULT_APART = 4
CANCEL_NOW = 8

# A larger value has a row in `parts`, so that it is written only when it changes.
INLINE_BYTES = 900
FIELDS_SLOT, RESULT_SLOT = -1, -2  # a snapshot's parts are from 0 up


class Instance(Struct, gc=False):
    # Fixed at birth.
    key: int
    name: str
    flow: str
    created_ms: int
    digest: bytes
    seed: bytes
    fields: bytes | None
    parent: int
    parent_name: str
    # Its standing, which most writes leave alone.
    version: str
    status: int = RUNNING
    holder: int = 0
    wake_ms: int | None = None  # only while nobody holds it, and it is not settled
    kept_ms: int = 0  # once it has ended: the time that retention counts from
    flags: int = 0
    place: bytes | None = None
    result: bytes | None = None
    cancel_reason: bytes | None = None
    cancel_ms: int = 0
    cancel_seq: int = 0
    cancelled: bytes | None = None
    stop: bytes | None = None
    stop_kind: str | None = None  # outlasts the stop, until the instance has made progress
    crashes: int = 0
    strikes: int = 0
    # Its progress. No index has these columns.
    revision: int = 0
    stamp: int = 0  # in a shared store, rises with every change of this row
    updated_ms: int = 0
    seq: int = 0  # of its latest news
    seen: int = 0  # the latest that its holder is known to have
    parts: int = 0  # those in `parts`, which follow `snapshot`
    parts_bytes: int = 0
    entries: int = 0  # of history, ever
    last_step: int = 0  # the highest number that a step of its has been written under
    step_name: str = ""  # of that step, while it is kept here: see steps.py
    step_due_ms: int = 0
    snapshot: bytes | None = None
    recent: bytes = b""  # the end of its history, until that is worth a row of its own

    def cancel(self) -> Cancel | None:
        if self.cancel_reason is None:
            return None
        return Cancel(to_text(self.cancel_reason), self.cancel_ms, bool(self.flags & CANCEL_NOW))

    def row(self, result: bytes | None) -> Row:
        return Row(
            self.key,
            self.name,
            self.flow,
            self.version,
            STATUSES[self.status],
            self.created_ms,
            self.updated_ms,
            self.digest,
            self.parent_name or None,
            self.wake_ms,
            self.place,
            result,
            to_text(self.cancelled),
            self.stop,
        )


COLUMNS = Instance.__struct_fields__
STANDING = COLUMNS[COLUMNS.index("version") :]
PROGRESS = COLUMNS[COLUMNS.index("revision") :]
SELECT = f"SELECT {', '.join(COLUMNS)} FROM store.instances"


def to_bytes(text: str) -> bytes:
    """Text that may hold anything is kept as bytes: Postgres's has no room for NUL."""
    return text.encode("utf-8", "surrogatepass")


@overload
def to_text(data: bytes) -> str: ...
@overload
def to_text(data: None) -> None: ...
def to_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode("utf-8", "surrogatepass")


def storable(name: str) -> bool:
    """Whether a text column could hold it. If not, no row has that name."""
    return name.isprintable() or not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in name)
