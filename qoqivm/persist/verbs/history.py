"""An instance's history: chunks of entries, of which the latest are kept.

Short chunks gather in the instance's own row, which the same write changes anyway.
"""

from collections.abc import Sequence

from qoqivm.persist.drivers.driver import Reader
from qoqivm.persist.verbs.instance import Instance
from qoqivm.persist.verbs.ledger import Ledger

_APPEND = "INSERT INTO store.history (key, entries, data) VALUES (:key, :entries, :data)"
_TRIM = "DELETE FROM store.history WHERE key = :key AND entries <= :entries"
_READ = """
    SELECT entries, data FROM store.history WHERE key = ?
    UNION ALL SELECT entries, recent FROM store.instances WHERE key = ? AND length(recent) > 0
    ORDER BY 1"""
_RECENT_BYTES = 256


def append(ledger: Ledger, instance: Instance, chunk: bytes, entries: int) -> None:
    instance.entries += entries or 1
    instance.recent += chunk
    if len(instance.recent) <= _RECENT_BYTES:
        return
    ledger.changes[_APPEND].append((instance.key, instance.entries, instance.recent))
    instance.recent = b""
    if instance.entries > ledger.history_entries:
        ledger.changes[_TRIM].append((instance.key, instance.entries - ledger.history_entries))


async def note_all(ledger: Ledger, notes: Sequence[tuple[int, bytes]]) -> list[None]:
    for key, chunk in notes:
        if instance := ledger.instances.get(key):
            ledger.progress(instance)
            append(ledger, instance, chunk, 1)
    return [None] * len(notes)


async def read_history(reader: Reader, key: int) -> list[tuple[int, bytes]]:
    return [(entries, chunk) for entries, chunk in await reader.rows(_READ, key, key)]
