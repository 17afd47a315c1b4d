"""A holder's writes: judge each, then carry out those that stand."""

from collections.abc import Iterator, Sequence

from qoqivm.persist.records import Birth, Refused, Row, Write, Written
from qoqivm.persist.store import Unavailable
from qoqivm.persist.verbs import history, mail, steps, watches
from qoqivm.persist.verbs.instance import (
    DONE,
    FIELDS_SLOT,
    INLINE_BYTES,
    RESULT_APART,
    RESULT_SLOT,
    RUNNING,
    STATUS_NUMBERS,
    STOPPED,
    WAITING,
    Instance,
    to_bytes,
)
from qoqivm.persist.verbs.ledger import Ledger
from qoqivm.persist.verbs.lifecycle import DROP_PARTS, cancel_children, finish
from qoqivm.persist.verbs.reads import find

_PUT_PART = """
    INSERT INTO store.parts (key, slot, data) VALUES (:key, :slot, :data)
    ON CONFLICT (key, slot) DO UPDATE SET data = excluded.data"""


def names_in(write: Write) -> Sequence[str]:
    """The instances that it needs locked, besides its own."""
    names = [write.birth.name] if write.birth else []
    names += [birth.name for birth in write.births]
    for watch in write.watches:
        names += watch.names
    return names


def size_of(write: Write) -> int:
    """Roughly, in bytes."""
    size = len(write.snapshot or write.result or b"")
    if write.birth:
        size += len(write.birth.fields)
    for birth in write.births:
        size += len(birth.fields) + INLINE_BYTES
    return size


async def write_all(
    ledger: Ledger, writes: Sequence[Write]
) -> list[Written | Refused | Unavailable]:
    judge = await _Judge.of(ledger, writes)
    keys = iter(await ledger.transaction.new_keys(judge.births) if judge.births else ())
    outcomes: list[Instance | Refused | Unavailable] = []
    involved: list[tuple[Instance, Write]] = []  # in more than its own row, steps and history
    for write in writes:
        if refusal := judge.refusal(write):
            outcomes.append(refusal)
            continue
        if write.birth:
            instance = _bear(ledger, write.birth, next(keys), None)
            instance.holder = ledger.daemon
            ledger.claimed.add(instance.key)
        else:
            instance = ledger.instances[write.key]
        if write.births:
            _bear_others(ledger, instance, write.births, keys)
        _carry_out(ledger, instance, write)
        outcomes.append(instance)
        if (
            write.taken
            or write.replies
            or write.move
            or write.watches
            or write.unwatch
            or write.cancel_children is not None
        ):
            involved.append((instance, write))
    if involved:
        await mail.settle_inboxes(ledger, involved)
        await cancel_children(ledger, involved)
    if involved or ledger.status_before:
        await watches.update(ledger, involved)
    results = [
        _conclude(ledger, outcome, write) if isinstance(outcome, Instance) else outcome
        for outcome, write in zip(outcomes, writes, strict=True)
    ]
    await judge.complete_rows()
    return results


class _Judge:
    """Decides which writes are refused, before they have changed anything."""

    def __init__(self, ledger: Ledger) -> None:
        self.births = 0
        self._ledger = ledger
        self._written: set[int] = set()
        self._answered: dict[int, set[int]] = {}  # steps whose answers the writer has not seen
        self._gone_versions: set[str] = set()
        self._incomplete: list[Row] = []

    @classmethod
    async def of(cls, ledger: Ledger, writes: Sequence[Write]) -> _Judge:
        judge = cls(ledger)
        versions: set[str] = set()
        behind = []
        for write in writes:
            if write.birth or write.births or write.move:
                judge.births += bool(write.birth) + len(write.births)
                versions |= _versions_in(write)
            instance = ledger.instances.get(write.key)
            if instance and instance.seq > write.seen and (write.steps or write.finished):
                behind.append((write.key, write.seen))
        if versions:
            judge._gone_versions = versions - await ledger.keep_versions(versions)
        if behind:
            for key, answers in (await steps.answered_since(ledger, behind)).items():
                judge._answered[key] = {step.number for _, step in answers}
        return judge

    def refusal(self, write: Write) -> Refused | Unavailable | None:
        ledger = self._ledger
        if write.birth:
            if existing := ledger.named.get(write.birth.name):
                return Refused([self._row(existing)])
        else:
            instance = ledger.instances.get(write.key)
            if (
                instance is None
                or instance.holder != ledger.daemon
                or instance.revision != write.revision
                or write.key in self._written
                or (instance.seq > write.seen and self._is_overtaken(instance, write))
            ):
                return Refused()
        if self._gone_versions and self._gone_versions & _versions_in(write):
            return Unavailable("its version was just removed") if write.birth else Refused()
        if write.births and (taken := self._taken_by_other_flows(write)):
            return Refused(taken)
        self._written.add(write.key)
        return None

    async def complete_rows(self) -> None:
        if self._incomplete:
            found = await find(self._ledger, [row.name for row in self._incomplete], True)
            for row in self._incomplete:
                row.result = found[row.name].result

    def _is_overtaken(self, instance: Instance, write: Write) -> bool:
        answered = self._answered.get(write.key, set())
        return (
            write.move is not None
            or instance.cancel_seq > write.seen
            or not answered.isdisjoint(write.finished)
            or any(step.number in answered for step in write.steps)
        )

    def _taken_by_other_flows(self, write: Write) -> list[Row]:
        taken = []
        earlier = {write.birth.name: write.birth} if write.birth else {}
        for birth in write.births:
            first = earlier.setdefault(birth.name, birth)
            if existing := self._ledger.named.get(birth.name):
                if existing.flow != birth.flow:
                    taken.append(self._row(existing))
            elif first.flow != birth.flow:
                taken.append(_newborn(first, 0, self._ledger.now_ms, None).row(None))
        return taken

    def _row(self, instance: Instance) -> Row:
        row = instance.row(instance.result)
        if instance.flags & RESULT_APART:
            self._incomplete.append(row)
        return row


def _versions_in(write: Write) -> set[str]:
    return {named.version for named in (write.birth, write.move, *write.births) if named}


def _newborn(birth: Birth, key: int, now_ms: int, parent: Instance | None) -> Instance:
    return Instance(
        key,
        birth.name,
        birth.flow,
        now_ms,
        birth.digest,
        birth.seed,
        birth.fields if len(birth.fields) <= INLINE_BYTES else None,
        parent.key if parent else 0,
        parent.name if parent else "",
        birth.version,
        updated_ms=now_ms,
    )


def _bear(ledger: Ledger, birth: Birth, key: int, parent: Instance | None) -> Instance:
    instance = _newborn(birth, key, ledger.now_ms, parent)
    ledger.add(instance)
    if instance.fields is None:
        ledger.changes[_PUT_PART].append((key, FIELDS_SLOT, birth.fields))
    if birth.letter:
        instance.seq = 1
        mail.keep(ledger, instance, birth.letter, ordinal=1)
    return instance


def _bear_others(
    ledger: Ledger, starter: Instance, births: Sequence[Birth], keys: Iterator[int]
) -> None:
    for birth in births:
        if birth.name not in ledger.named:
            parent = starter if birth.adopted else None
            ledger.make_due(_bear(ledger, birth, next(keys), parent), ledger.now_ms)


def _carry_out(ledger: Ledger, instance: Instance, write: Write) -> None:
    status = STATUS_NUMBERS[write.status]
    ledger.progress(instance)
    instance.revision += 1
    instance.seen = write.seen
    if status != instance.status:
        ledger.set_status(instance, status)
    elif status != STOPPED:
        instance.updated_ms = ledger.now_ms
    if (
        write.result is not None
        or write.cancelled is not None
        or write.stop is not None
        or write.move
        or instance.stop_kind is not None
        or (write.suspicion and write.suspicion != (instance.crashes, instance.strikes))
    ):
        _restate(ledger, instance, write)
    if write.history is not None:
        history.append(ledger, instance, write.history, write.history_entries)
    if status >= DONE:
        finish(ledger, instance)
        return
    if write.snapshot is not None:
        _put_snapshot(ledger, instance, write.snapshot, write.whole)
    steps.record(ledger, instance, write.steps, write.finished)
    if write.births:
        watches.pin(ledger, instance, [ledger.named[birth.name] for birth in write.births])


def _restate(ledger: Ledger, instance: Instance, write: Write) -> None:
    ledger.restate(instance)
    if write.result is not None:
        if len(write.result) <= INLINE_BYTES:
            instance.result = write.result
            instance.flags &= ~RESULT_APART
        else:
            instance.result = None
            instance.flags |= RESULT_APART
            ledger.changes[_PUT_PART].append((instance.key, RESULT_SLOT, write.result))
    if write.cancelled is not None:
        instance.cancelled = to_bytes(write.cancelled)
    if instance.status != STOPPED:
        if write.snapshot is not None:
            instance.stop_kind = None
    elif write.stop is not None:
        instance.stop, instance.stop_kind = write.stop, write.stop_kind
    if write.suspicion:
        instance.crashes, instance.strikes = write.suspicion
    if write.move:
        instance.version = write.move.version


def _put_snapshot(ledger: Ledger, instance: Instance, part: bytes, whole: bool) -> None:
    inline = whole and len(part) <= INLINE_BYTES
    if whole:
        reused_slots = 0 if inline else 1
        if instance.parts > reused_slots:
            ledger.changes[DROP_PARTS].append((instance.key, reused_slots))
        instance.parts = instance.parts_bytes = 0
        instance.snapshot = part if inline else None
    if not inline:
        ledger.changes[_PUT_PART].append((instance.key, instance.parts, part))
        instance.parts += 1
        instance.parts_bytes += len(part)


def _conclude(ledger: Ledger, instance: Instance, write: Write) -> Written:
    """Let go if asked, now that all the news that this batch brings is in."""
    behind = instance.seq > write.seen and instance.status < DONE
    if behind and instance.status == WAITING:
        ledger.set_status(instance, RUNNING)
    if write.release and instance.status < DONE:
        ledger.restate(instance)
        if write.place is not None:
            instance.place = write.place
        # Settled as it was written: a parent in this batch may have cancelled it since.
        if not behind or write.status == "stopped":
            behind = False
            instance.holder = 0
            instance.wake_ms = None if write.status == "stopped" else write.wake_ms
            if instance.wake_ms is None and instance.status == RUNNING:
                instance.wake_ms = ledger.now_ms
            ledger.told[instance.key] = instance
    return Written(instance.key, ledger.now_ms, behind)
