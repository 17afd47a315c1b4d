"""The changes of status that more than one verb makes: ending, resuming and cancelling."""

from collections.abc import Sequence

from qoqivm.persist.records import Write
from qoqivm.persist.verbs import steps
from qoqivm.persist.verbs.instance import (
    CANCEL_NOW,
    DONE,
    PINNING,
    RUNNING,
    STOPPED,
    Instance,
    to_bytes,
)
from qoqivm.persist.verbs.ledger import Ledger

DROP_PARTS = "DELETE FROM store.parts WHERE key = :key AND slot >= :slot"
_DROP_LINKS = [
    f"DELETE FROM store.{table} WHERE key = :key" for table in ("watches", "members", "pins")
]
_LIVE_CHILDREN = f"""
    SELECT key FROM store.instances WHERE parent = :parent AND parent > 0 AND status + 0 < {DONE}"""


def finish(ledger: Ledger, instance: Instance) -> None:
    """Free all that an instance held, once it has been given the status that it ends with."""
    steps.drop_all(ledger, instance)
    if instance.parts:
        ledger.changes[DROP_PARTS].append((instance.key, 0))
    if instance.flags & PINNING:
        for statement in _DROP_LINKS:
            ledger.changes[statement].append((instance.key,))
    instance.snapshot = instance.place = instance.stop_kind = None
    instance.holder = instance.parts = instance.parts_bytes = 0
    instance.kept_ms = ledger.now_ms
    if instance.status == DONE:
        ledger.tallies.done += 1
    else:
        ledger.tallies.failed += 1


def resume(ledger: Ledger, instance: Instance) -> bool:
    if instance.status != STOPPED:
        return False
    ledger.set_status(instance, RUNNING)
    instance.revision += 1
    instance.crashes = instance.strikes = 0
    ledger.post(instance)
    return True


def cancel(ledger: Ledger, instance: Instance, reason: str, now: bool) -> bool:
    if instance.status >= DONE:
        return False
    was_stopped = resume(ledger, instance)
    if was_stopped:
        instance.stop_kind = None
    if instance.cancel_reason is None or was_stopped or (now and not instance.flags & CANCEL_NOW):
        ledger.restate(instance)
        if instance.cancel_reason is None:
            instance.cancel_reason, instance.cancel_ms = to_bytes(reason), ledger.now_ms
        if now or was_stopped:
            instance.flags |= CANCEL_NOW
        instance.cancel_seq = ledger.post(instance)
    return True


async def live_children(ledger: Ledger, parents: Sequence[Instance]) -> dict[int, list[Instance]]:
    """Locked, by their parents' keys."""
    children: dict[int, list[Instance]] = {}
    rows = await ledger.each(_LIVE_CHILDREN, [(key,) for key in {p.key for p in parents}])
    for child in await ledger.lock([key for (key,) in rows]):
        children.setdefault(child.parent, []).append(child)
    return children


async def cancel_children(ledger: Ledger, writes: Sequence[tuple[Instance, Write]]) -> None:
    orders = [(parent, w.cancel_children) for parent, w in writes if w.cancel_children is not None]
    children = await live_children(ledger, [parent for parent, _ in orders])
    for parent, reason in orders:
        for child in children.get(parent.key, ()):
            cancel(ledger, child, reason, now=False)
