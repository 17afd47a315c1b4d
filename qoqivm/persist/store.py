"""The one interface to a store. Each verb is one transaction, durable when it returns.

Verbs that write share commits: what gathers while one commit is under way goes into the next.
When the database is away or the store is overloaded they raise Unavailable. A verb that raised
it may have happened all the same, but leaves nothing held: the store lets go of what it claimed.
"""

import asyncio
from collections.abc import Awaitable, Collection, Sequence
from typing import Protocol

from qoqivm.persist.database import Database
from qoqivm.persist.records import (
    Activity,
    Claim,
    Daemon,
    Due,
    Letter,
    Message,
    News,
    Refused,
    Row,
    Schedule,
    Sent,
    Status,
    StepRow,
    Token,
    Version,
    Write,
    Written,
)

Posting = asyncio.Future[tuple[Sent, Claim | None]]


class StoreError(Exception):
    """The store cannot be used. One sentence for a person, with no password in it."""


class Unavailable(StoreError):
    """Worth trying again."""


class Listener(Protocol):
    """Hints, given after a commit by any daemon. Those from other daemons may be lost."""

    def due(self, at_ms: int) -> None:
        """An instance that nobody holds is due at this time."""

    def behind(self, key: int) -> None:
        """An instance that this daemon holds has news, or was resumed or ended by hand."""

    def changed(self, name: str) -> None:
        """An instance has settled, or has replied to a question."""

    def deployed(self) -> None: ...

    def lost(self) -> None:
        """The lease ran out: this daemon holds nothing now, and goes on under a new one."""


class StepTransaction(Database, Protocol):
    """The transaction behind flow.store()."""

    @property
    def interruption(self) -> str | None:
        """An outage, deadlock or time limit that it met. An Err made of that is no answer."""

    async def commit(self, key: int, answer: StepRow) -> bool:
        """Commit with the step's answer, as `Store.answer`, if this daemon holds the instance.

        The answer is news like any other. DatabaseError: the step's rows cannot be committed (it
        held the store too long, or broke a deferred constraint), and nothing was. Unavailable:
        either both were committed, and the news will say so, or neither.
        """

    async def rollback(self) -> None:
        """Does nothing once the transaction has ended."""


class Store(Protocol):
    shared: bool  # other daemons may be using it, so hints may be lost

    async def open(self, listener: Listener, *, history_entries: int) -> None:
        """Make or migrate the schema, and begin this daemon's lease."""

    async def close(self) -> None:
        """Let go of every instance, counting no crash, and end the lease."""

    def now_ms(self) -> int:
        """The store's clock, without asking it: never ahead of it, and never going back."""

    def has_lease(self) -> bool:
        """False from before any other daemon could take this one for dead.

        It turns true again after an outage, with all still held, unless `lost` is called first.
        """

    # What a holder does.

    def write(self, write: Write) -> Awaitable[Written | Refused]:
        """The one write. Unless it is a birth, it waits for the database however long it takes.

        Settling fires watches. Ending also deletes the snapshot, steps and watches, and lets go
        of the instances that this one held; unread messages, keys and history stay.
        """

    async def claim_due(self, limit: int, skip_versions: Collection[str]) -> Due:
        """Hold up to `limit` due instances, the longest due first. They become "running".

        What dead daemons held is due at once, with one more crash and a new revision; if it is
        stopped it is only let go. Commits nothing when there is nothing to do.
        """

    async def claim(self, key: int) -> Claim | None:
        """Hold an instance, or read again one that is held; a stopped one stays stopped.

        None if it has ended, is gone, or is held by another daemon.
        """

    async def news(self, key: int, revision: int, seen: int) -> News | None:
        """None if this daemon no longer holds the instance at `revision`."""

    async def messages(self, key: int, inbox: str | None, after: int, limit: int) -> list[Message]:
        """Unread messages by seq. Large ones make the page shorter, but never empty."""

    async def begin_step(self) -> StepTransaction: ...

    # What anybody may do. News makes an instance that nobody holds due and "running", unless
    # it is stopped.

    def send(self, row: Row, letter: Letter, claim: bool) -> Posting:
        """Store a message; "changed" if the instance is gone or on another version than `row`.

        It is "late", and not stored, if its sender's attempt has been closed.
        With `claim`, an instance that this makes due is held in the same transaction, unless many
        large ones are. The store lets go of it again if the future was cancelled.
        """

    async def answer(
        self, key: int, answer: StepRow, by_hand: bool, version: str | None = None
    ) -> bool:
        """Close attempt `answer.attempt` with `answer.detail`, if it is open and not past its time.

        By hand, any step that has made an attempt and has no answer will do; and if that step
        was STUCK, the instance is resumed. Given a `version`, it must still be on that one.
        """

    async def cancel(self, key: int, reason: str, now: bool) -> bool:
        """False if it has ended. The first reason stays, and `now` only turns on.

        A stopped instance becomes "running" at a new revision, and is cancelled with `now`.
        """

    async def resume(self, key: int) -> bool:
        """Make a stopped instance "running" at a new revision, with no suspicion; else False."""

    async def end(self, key: int, reason: str) -> bool:
        """End it "failed" as it is, with `cancelled` set, by the same path as any other end."""

    async def note(self, key: int, history: bytes) -> None:
        """Add one entry to its history."""

    # Reading.

    async def find(self, names: Sequence[str], results: bool = True) -> dict[str, Row]:
        """One query, however many names. Without `results`, `result` and `stop` are left out."""

    async def inspect(self, key: int) -> Claim | None:
        """What `claim` would give, with the fields, in any status and without holding it."""

    async def step(self, key: int, number: int) -> tuple[Row, bytes, StepRow | None] | None:
        """An instance, its seed and one of its steps, without reading its snapshot."""

    async def reply(self, key: int, inbox: str, message_key: str) -> bytes | None: ...

    async def history(self, key: int) -> list[tuple[int, bytes]]:
        """The kept chunks, oldest first, each with the count of entries up to its end.

        Chunks that followed each other may come back joined.
        """

    async def instances(
        self,
        *,
        flow: str | None = None,
        status: Status | None = None,
        prefix: str | None = None,
        parent: int | None = None,
        after: int | None = None,
        limit: int,
    ) -> list[Row]:
        """Newest first, going on past the key `after`. Has `stop`, and `result` if it is small."""

    async def counts(self) -> list[tuple[str, Status, int]]:
        """By flow and status."""

    async def activity(self, since_ms: int, bucket_ms: int) -> list[Activity]:
        """The buckets in which anything happened, oldest first. Counted to the 10 s."""

    # Versions.

    async def deploy(self, version: str, entry: str, bytecode: bytes) -> None:
        """Store it, or make it the newest again."""

    async def versions(self) -> list[Version]:
        """Oldest first."""

    async def bytecode(self, version: str) -> bytes | None: ...

    async def places(self) -> list[tuple[str, str, bytes | None, int]]:
        """How many live instances there are, by version, flow and place."""

    async def wake_sleepers(
        self, version: str, flow: str, places: Collection[bytes], after: int, limit: int
    ) -> tuple[int, int | None]:
        """Make due up to `limit` instances that sleep at one of the places, so that they move.

        Gives how many, and the `after` to go on from (0 at first), or None when all were seen.
        """

    async def remove_versions(self, keep: Collection[str]) -> list[str]:
        """Remove, and name, those that no stored instance uses, but for `keep` and the newest."""

    # Tokens and schedules.

    async def add_token(self, name: str, role: str, hash: bytes) -> bool:
        """False if the name is taken."""

    async def tokens(self) -> list[Token]: ...

    async def remove_token(self, name: str) -> bool: ...

    async def put_schedule(self, schedule: Schedule) -> None:
        """Add or replace it. A `last` of None leaves that as it is."""

    async def schedules(self, id: str | None = None) -> list[Schedule]:
        """All of them, or only the one of this id."""

    async def remove_schedule(self, id: str) -> bool: ...

    async def advance_schedule(self, seen: Schedule, next_ms: int | None, last: str | None) -> bool:
        """Set these two, unless the schedule is no longer as it was `seen`."""

    # The daemons, and what they share.

    async def daemons(self) -> list[Daemon]:
        """Those whose lease is running."""

    async def describe(self, info: bytes) -> None:
        """Set this daemon's `info`."""

    async def share_slots(self, queue: str, limit: int, wanted: int, using: int) -> int:
        """How many of a queue's `limit` steps this daemon may have under way, until it asks again.

        `wanted` includes the `using` that are under way; start none while asking. Shares are
        evened out as each daemon asks again, so ask every so often, and with 0 when idle. A share
        is void while `has_lease` is false, and after `lost`.
        """

    async def take_rate(
        self, queue: str, per_second: float, burst: int, wanted: int
    ) -> tuple[int, int]:
        """Take up to `wanted` from a queue's token bucket: how many, and the ms until the next."""

    # Retention.

    async def expire(self, before_ms: int, limit: int) -> int:
        """Delete a batch of instances that ended, and of message keys that came, before then.

        An instance stays while a live one that started or watched it is there.
        """
