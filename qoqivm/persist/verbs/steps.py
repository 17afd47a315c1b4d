"""An instance's calls of steps, each from when it is asked for until its answer is taken in.

Most steps come one at a time and have one attempt. So the last call is kept in the instance's own
row, which the same write changes anyway, for as long as its first attempt is open. Any other has
a row in `steps`, and none is ever in both places.
"""

from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import astuple

from qoqivm.persist.drivers.driver import Reader
from qoqivm.persist.records import StepRow, StepState
from qoqivm.persist.verbs.instance import Instance
from qoqivm.persist.verbs.ledger import Ledger

_COLUMNS = ", ".join(StepRow.__struct_fields__)
_PUT = f"""
    INSERT INTO store.steps (key, seq, {_COLUMNS})
    VALUES (:key, :seq, :{_COLUMNS.replace(", ", ", :")})
    ON CONFLICT (key, number) DO UPDATE SET name = excluded.name, state = excluded.state,
        attempt = excluded.attempt, due_ms = excluded.due_ms, retries = excluded.retries,
        unanswered = excluded.unanswered, detail = excluded.detail, seq = excluded.seq"""
_DROP = "DELETE FROM store.steps WHERE key = :key AND number = :number"
_DROP_ALL = "DELETE FROM store.steps WHERE key = :key"
_ALL = f"SELECT key, {_COLUMNS} FROM store.steps WHERE key = :key ORDER BY number"
_ONE = f"SELECT key, {_COLUMNS} FROM store.steps WHERE key = :key AND number = :number"
_ANSWERED = f"""
    SELECT key, seq, {_COLUMNS} FROM store.steps
    WHERE key = :key AND seq > :seq AND seq > 0 ORDER BY seq"""
_OPEN = int(StepState.OPEN)
_number = attrgetter("number")


def _in_row(instance: Instance) -> list[StepRow]:
    name = instance.step_name
    return [StepRow(instance.last_step, name, _OPEN, 1, instance.step_due_ms)] if name else []


async def read_all(reader: Reader, instances: Sequence[Instance]) -> dict[int, list[StepRow]]:
    """By key, in order of number."""
    found: dict[int, list[StepRow]] = {instance.key: [] for instance in instances}
    for key, *columns in await reader.each(_ALL, [(i.key,) for i in instances if i.last_step]):
        found[key].append(StepRow(*columns))
    for instance in instances:
        found[instance.key] += _in_row(instance)
    return found


async def read_some(
    reader: Reader, wanted: Sequence[tuple[Instance, int]]
) -> dict[tuple[int, int], StepRow]:
    """By key and number."""
    rows = await reader.each(_ONE, [(instance.key, number) for instance, number in wanted])
    found = {(key, columns[0]): StepRow(*columns) for key, *columns in rows}
    return found | {(i.key, step.number): step for i, _ in wanted for step in _in_row(i)}


async def answered_since(
    reader: Reader, since: Sequence[tuple[int, int]]
) -> dict[int, list[tuple[int, StepRow]]]:
    """By key: the answers that came as news after that sequence number, each with its own."""
    found: dict[int, list[tuple[int, StepRow]]] = {}
    for key, seq, *columns in await reader.each(_ANSWERED, since):
        found.setdefault(key, []).append((seq, StepRow(*columns)))
    return found


def record(
    ledger: Ledger, instance: Instance, steps: Sequence[StepRow], finished: Sequence[int]
) -> None:
    """Carry out what a holder's write says of steps. None is in both lists."""
    for number in finished:
        if number == instance.last_step and instance.step_name:
            instance.step_name = ""
        else:
            ledger.changes[_DROP].append((instance.key, number))
    for step in sorted(steps, key=_number) if len(steps) > 1 else steps:
        if step.number > instance.last_step:
            if instance.step_name:
                put(ledger, instance, _in_row(instance)[0])
            instance.last_step = step.number
            if step.state == _OPEN and step.attempt == 1 and step.detail is None:
                instance.step_name, instance.step_due_ms = step.name, step.due_ms
                continue
        put(ledger, instance, step)


def put(ledger: Ledger, instance: Instance, step: StepRow, seq: int = 0) -> None:
    """Give it a row of its own. `seq` is for an answer that is news to the holder."""
    if step.number == instance.last_step:
        instance.step_name = ""
    ledger.changes[_PUT].append((instance.key, seq, *astuple(step)))


def drop_all(ledger: Ledger, instance: Instance) -> None:
    instance.step_name, instance.step_due_ms = "", 0
    ledger.changes[_DROP_ALL].append((instance.key,))
