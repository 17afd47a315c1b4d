"""What goes into a store and what comes out: rows and bytes, with no meaning of the VM's.

An instance is *held* by at most one daemon, which alone runs it and writes it. Everybody else
only posts *news* to it: a message, a step's answer, a cancellation, a watch that fired. Each
piece of news takes the instance's next sequence number and the store's time, under the lock of
the instance's row, so a holder that has read up to `seen` at `now_ms` has missed nothing earlier.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Literal

from msgspec import Struct

Status = Literal["running", "waiting", "stopped", "done", "failed"]
STATUSES: tuple[Status, ...] = ("running", "waiting", "stopped", "done", "failed")
ENDED = frozenset({"done", "failed"})
SETTLED = ENDED | {"stopped"}


class Row(Struct, gc=False):
    """An instance as anybody may see it."""

    key: int  # given by the store, rising, and never given again
    name: str
    flow: str
    version: str
    status: Status
    created_ms: int
    updated_ms: int  # once it is settled: when it settled
    digest: bytes  # of its fields
    parent: str | None = None
    wake_ms: int | None = None
    place: bytes | None = None  # where it sleeps: instances alike in this move alike
    result: bytes | None = None  # once `run` has returned
    cancelled: str | None = None  # the reason, if it ended by cancellation or by hand
    stop: bytes | None = None  # while it is stopped


class StepState(IntEnum):
    DUE = 0  # no attempt is open; the next may leave at `due_ms`
    OPEN = 1  # an attempt has left, and may answer until `due_ms`
    LATER = 2  # the same, but its application said that it will answer by itself
    ANSWERED = 3  # at `due_ms`
    STUCK = 4  # needs a person


class StepRow(Struct, gc=False):
    """A call of a step, from when it is asked for until a snapshot has taken in its answer."""

    number: int
    name: str
    state: int  # a StepState
    attempt: int  # how many have been written
    due_ms: int
    retries: int = 0  # attempts that asked for another, of the current allowance
    unanswered: int = 0  # attempts that gave no answer, of the current allowance
    detail: bytes | None = None  # the answer, or how the last attempt ended


class WatchMode(IntEnum):
    """When a watch fires. Any of them fires at once if a name is unknown."""

    ANY_SETTLED = 0
    ALL_SETTLED = 1
    ALL_ENDED = 2
    ALL_ENDED_OR_ANY_CANCELLED = 3
    CHILDREN_ENDED = 4  # takes no names


class Watch(Struct, gc=False):
    number: int
    mode: int  # a WatchMode
    names: Sequence[str]


class Cancel(Struct, gc=False):
    reason: str
    at_ms: int
    now: bool  # whether or not the flow listens


class Message(Struct, gc=False):
    inbox: str
    seq: int
    at_ms: int
    key: str | None
    body: bytes


class Sender(Struct, frozen=True, gc=False):
    """An attempt of a step. What it sends counts only while the attempt is open."""

    key: int
    number: int
    attempt: int


class Letter(Struct, gc=False):
    """A message on its way in."""

    inbox: str
    capacity: int
    key: str | None
    body: bytes
    sender: Sender | None = None


class Birth(Struct, gc=False):
    name: str
    flow: str
    version: str
    seed: bytes  # 16 random bytes: the source of its keys and random numbers, so never shown
    fields: bytes
    digest: bytes
    letter: Letter | None = None  # becomes its first message, with seq 1
    adopted: bool = False  # in Write.births: a child, not a detached instance


class Move(Struct, gc=False):
    version: str
    messages: Sequence[Message] = ()  # unread ones whose bodies changed


class Write(Struct, gc=False):
    """All that a holder has decided since its last write. It commits whole or not at all.

    It is refused unless this daemon holds the instance at `revision`, and if it was overtaken:
    by unseen news that is a cancellation, or the answer of a step in `steps` or `finished`, or,
    for a move, anything at all. One that names a version that is not stored is refused too, or
    with `birth` raises Unavailable. An instance has one write under way at a time.
    """

    key: int  # 0 with `birth`
    revision: int  # the store adds 1; a birth is written at 0
    seen: int
    status: Status
    release: bool = False  # let go of it, unless it has unseen news and is not settled
    wake_ms: int | None = None  # with `release`
    birth: Birth | None = None
    snapshot: bytes | None = None  # a new part; it also clears `resumed`, as a stop does
    whole: bool = True  # the part replaces all before it
    place: bytes | None = None  # with `release`; None leaves it as it is
    steps: Sequence[StepRow] = ()  # put in, or replaced
    finished: Sequence[int] = ()  # steps to delete, none of them in `steps`
    history: bytes | None = None
    history_entries: int = 0  # how many `history` holds
    taken: Sequence[tuple[str, int]] = ()  # (inbox, seq): delete its messages up to this one
    replies: Sequence[tuple[str, str, bytes]] = ()  # (inbox, key, reply); the first one stays
    births: Sequence[Birth] = ()  # made due; one whose name its own flow has taken is only held
    cancel_children: str | None = None  # the reason; after `births`
    watches: Sequence[Watch] = ()  # put in, or replaced; after `births`
    unwatch: Sequence[int] = ()
    result: bytes | None = None  # None leaves it as it is
    cancelled: str | None = None
    stop: bytes | None = None  # with the status "stopped"; None leaves it as it is
    stop_kind: str = ""  # with `stop`: comes back as Claim.resumed
    suspicion: tuple[int, int] | None = None  # sets (crashes, strikes)
    move: Move | None = None


class Written(Struct, gc=False):
    key: int
    now_ms: int
    behind: bool = False  # it has unseen news, this write's own watches included: still held


class Refused(Struct, gc=False):
    """Nothing was written: the write was fenced or overtaken, or names were taken."""

    taken: Sequence[Row] = ()  # has the name of `birth`; or those of `births`, for another flow


class News(Struct, gc=False):
    seen: int
    now_ms: int
    cancel: Cancel | None = None  # if ever cancelled
    answered: Sequence[StepRow] = ()  # answered by others since the caller's `seen`
    fired: Sequence[tuple[int, int]] = ()  # (watch, when its condition came true), likewise


class Claim(Struct, gc=False):
    """Everything needed to take an instance up, read at one moment."""

    row: Row
    revision: int
    seed: bytes
    fields: bytes | None  # may be left out when there are parts
    parts: Sequence[bytes]
    steps: Sequence[StepRow]
    news: News  # with every fired watch; its `answered` is empty, as `steps` has them
    resumed: str | None  # the kind of stop that a person has just resumed it from
    crashes: int  # daemons that died holding it, since it last made progress
    strikes: int


class Due(Struct, gc=False):
    claims: Sequence[Claim]
    behind: Sequence[int]  # instances that this daemon holds and that have unseen news
    next_wake_ms: int | None


class Version(Struct, gc=False):
    id: str  # a hash of the content
    entry: str  # the file's name
    deployed_ms: int  # the last time
    order: int  # of that last deploy among all deploys


class Token(Struct, gc=False):
    name: str
    role: str
    hash: bytes
    created_ms: int


class Schedule(Struct, gc=False):
    id: str
    spec: bytes
    paused: bool
    next_ms: int | None  # the next instant that has not been dealt with
    last: str | None = None  # the instance that it started last


class Daemon(Struct, gc=False):
    id: int
    since_ms: int
    info: bytes  # whatever it last said of itself
    me: bool


class Activity(Struct, gc=False):
    at_ms: int  # where the bucket begins
    started: int
    done: int
    failed: int


Sent = Literal["delivered", "already", "full", "ended", "changed", "late"]
