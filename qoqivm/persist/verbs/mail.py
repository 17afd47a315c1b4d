"""Inboxes: messages until they are taken, and their keys and replies for longer.

Messages leave an inbox only from its front and are numbered as they come, so its first and last
say how full it is.
"""

from collections.abc import Sequence

from qoqivm.persist.drivers.driver import Reader
from qoqivm.persist.records import Claim, Letter, Message, Row, Sender, Sent, StepState, Write
from qoqivm.persist.verbs import steps
from qoqivm.persist.verbs.claims import hold, one_batch_of
from qoqivm.persist.verbs.instance import DONE, STOPPED, Instance, storable, to_bytes, to_text
from qoqivm.persist.verbs.ledger import Ledger

PAGE_BYTES = 8 << 20
_SMALL_BYTES = 4096

_KEEP = """
    INSERT INTO store.messages (key, inbox, seq, ordinal, at_ms, message_key, body)
    VALUES (:key, :inbox, :seq, :ordinal, :at_ms, :message_key, :body)"""
_TAKE = "DELETE FROM store.messages WHERE key = :key AND inbox = :inbox AND seq <= :seq"
_REWRITE = """
    UPDATE store.messages SET body = :body WHERE key = :key AND inbox = :inbox AND seq = :seq"""
_PUT_RECEIPT = """
    INSERT INTO store.receipts AS old (key, inbox, message_key, at_ms, reply)
    VALUES (:key, :inbox, :message_key, :at_ms, :reply)
    ON CONFLICT (key, inbox, message_key)
    DO UPDATE SET reply = coalesce(old.reply, excluded.reply)"""
_END = """
    SELECT ordinal FROM store.messages WHERE key = sent.key AND inbox = sent.inbox ORDER BY seq"""
_LOOK = f"""
    SELECT key, inbox, message_key, ({_END} LIMIT 1), ({_END} DESC LIMIT 1), (
        SELECT 1 FROM store.receipts
        WHERE key = sent.key AND inbox = sent.inbox AND message_key = sent.message_key)
    FROM (SELECT :key AS key, :inbox AS inbox, :message_key AS message_key) AS sent"""
_INBOXES = """
    WITH RECURSIVE found (inbox) AS (
        SELECT min(inbox) FROM store.messages WHERE key = ?
        UNION ALL
        SELECT (SELECT min(inbox) FROM store.messages WHERE key = ? AND inbox > found.inbox)
        FROM found WHERE inbox IS NOT NULL)
    SELECT inbox FROM found WHERE inbox IS NOT NULL"""
_PAGE = f"""
    SELECT seq, inbox, at_ms, message_key, length(body),
        CASE WHEN length(body) <= {_SMALL_BYTES} THEN body END
    FROM store.messages WHERE key = :key AND inbox = :inbox AND seq > :seq
    ORDER BY seq LIMIT :amount"""
_BODY = "SELECT seq, body FROM store.messages WHERE key = :key AND inbox = :inbox AND seq = :seq"
_REPLY = "SELECT reply FROM store.receipts WHERE key = ? AND inbox = ? AND message_key = ?"


def _key_of(letter: Letter) -> bytes | None:
    return None if letter.key is None else to_bytes(letter.key)


def keep(ledger: Ledger, instance: Instance, letter: Letter, ordinal: int) -> None:
    """Store it as the instance's latest news."""
    key, inbox, now_ms, message_key = instance.key, letter.inbox, ledger.now_ms, _key_of(letter)
    message = (key, inbox, instance.seq, ordinal, now_ms, message_key, letter.body)
    ledger.changes[_KEEP].append(message)
    if message_key is not None:
        ledger.changes[_PUT_RECEIPT].append((key, inbox, message_key, now_ms, None))


async def send_all(
    ledger: Ledger, sends: Sequence[tuple[Row, Letter, bool]]
) -> list[tuple[Sent, Claim | None]]:
    addresses = [(row.key, letter.inbox, _key_of(letter)) for row, letter, _ in sends]
    ends: dict[tuple[int, str], tuple[int, int]] = {}
    received = set()
    for key, inbox, message_key, first, last, receipt in await ledger.each(_LOOK, addresses):
        ends[key, inbox] = (first or 1, last or 0)
        if receipt:
            received.add((key, inbox, message_key))

    senders = await _still_open(ledger, [letter.sender for _, letter, _ in sends if letter.sender])

    def deliver(row: Row, letter: Letter, address: tuple[int, str, bytes | None]) -> Sent:
        instance = ledger.instances.get(row.key)
        first, last = ends[row.key, letter.inbox]
        if letter.sender and letter.sender not in senders:
            return "late"
        if instance is None or instance.version != row.version:
            return "changed"
        if address in received:
            return "already"
        if instance.status >= DONE:
            return "ended"
        if last - first + 1 >= letter.capacity:
            return "full"
        ledger.post(instance)
        keep(ledger, instance, letter, last + 1)
        ends[row.key, letter.inbox] = (first, last + 1)
        if letter.key is not None:
            received.add(address)
        return "delivered"

    outcomes: list[Sent] = []
    claimants: dict[int, int] = {}  # by key: the send that gets the claim
    for (row, letter, claims), address in zip(sends, addresses, strict=True):
        outcomes.append(deliver(row, letter, address))
        if claims and outcomes[-1] == "delivered":
            instance = ledger.instances[row.key]
            if not instance.holder and instance.status != STOPPED:
                claimants.setdefault(row.key, len(outcomes) - 1)
    woken = [ledger.instances[key] for key in claimants]
    held = await hold(ledger, await one_batch_of(ledger, woken))
    claim_of = {claimants[claim.row.key]: claim for claim in held}
    return [(outcome, claim_of.get(index)) for index, outcome in enumerate(outcomes)]


async def _still_open(ledger: Ledger, senders: Sequence[Sender]) -> set[Sender]:
    """Locked, so none is closed before its message is stored."""
    if not senders:
        return set()
    alive = {i.key: i for i in await ledger.lock({sender.key for sender in senders})}
    wanted = [(alive[sender.key], sender.number) for sender in senders if sender.key in alive]
    return {
        Sender(key, number, step.attempt)
        for (key, number), step in (await steps.read_some(ledger, wanted)).items()
        if step.state == StepState.OPEN
    }


async def settle_inboxes(ledger: Ledger, writes: Sequence[tuple[Instance, Write]]) -> None:
    """Carry out what writes say of messages."""
    for instance, write in writes:
        for message in write.move.messages if write.move else ():
            row = (message.body, instance.key, message.inbox, message.seq)
            ledger.changes[_REWRITE].append(row)
    if _KEEP in ledger.changes or _REWRITE in ledger.changes:
        await ledger.flush()  # what follows may meet the same rows
    for instance, write in writes:
        for inbox, seq in write.taken:
            ledger.changes[_TAKE].append((instance.key, inbox, seq))
        replies = {(inbox, to_bytes(key)): reply for inbox, key, reply in reversed(write.replies)}
        for address, reply in replies.items():
            ledger.changes[_PUT_RECEIPT].append((instance.key, *address, ledger.now_ms, reply))
        if replies:
            ledger.hints.changed.append(instance.name)


async def unread(
    reader: Reader, key: int, inbox: str | None, after: int, limit: int
) -> list[Message]:
    inboxes = await reader.rows(_INBOXES, key, key) if inbox is None else [(inbox,)]
    heads = await reader.each(_PAGE, [(key, name, after, limit) for (name,) in inboxes])
    page: list[Message] = []
    large = []
    room_bytes = PAGE_BYTES
    for seq, name, at_ms, message_key, size, body in sorted(map(tuple, heads))[:limit]:
        room_bytes -= size
        if page and room_bytes < 0:
            break
        page.append(Message(name, seq, at_ms, to_text(message_key), body))
        if body is None:
            large.append((key, name, seq))
    if not large:
        return page
    bodies = {row[0]: row[1] for row in await reader.each(_BODY, large)}
    for message in page:
        message.body = bodies.get(message.seq, message.body)
    if any(seq not in bodies for _, _, seq in large):  # taken meanwhile
        return await unread(reader, key, inbox, after, limit)
    return page


async def reply(reader: Reader, key: int, inbox: str, message_key: str) -> bytes | None:
    rows = await reader.rows(_REPLY, key, inbox, to_bytes(message_key)) if storable(inbox) else ()
    return rows[0][0] if rows else None
