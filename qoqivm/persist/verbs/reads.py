"""Instances as anybody may see them: by name, or in a list that is quick whatever its filter."""

from collections.abc import Sequence

from qoqivm.persist.drivers.driver import Reader, Record
from qoqivm.persist.records import STATUSES, Row, Status, StepRow
from qoqivm.persist.verbs import steps, tallies
from qoqivm.persist.verbs.instance import (
    RESULT_APART,
    RESULT_SLOT,
    SELECT,
    STATUS_NUMBERS,
    Instance,
    storable,
    to_text,
)

_RECENT = 2000  # how many are searched for a prefix before the index of names is used
_PAST_ALL_KEYS = (1 << 63) - 1
_PAST_ALL_TEXT = "\U0010ffff" * 64  # longer than any name

_COLUMNS = """
    i.key, i.name, flow, version, status, created_ms, updated_ms, digest, nullif(parent_name, ''),
    wake_ms, place, {}, cancelled, {}"""
_RESULT = f"""
    CASE WHEN flags & {RESULT_APART} = 0 THEN result
    ELSE (SELECT data FROM store.parts WHERE key = i.key AND slot = {RESULT_SLOT}) END"""
_FIND = f"SELECT {_COLUMNS.format(_RESULT, 'stop')} FROM store.instances i WHERE name IN ?"
_FIND_BRIEFLY = f"SELECT {_COLUMNS.format('NULL', 'NULL')} FROM store.instances i WHERE name IN ?"
_LIST = f"""
    SELECT {_COLUMNS.format("result", "stop")} FROM store.instances i
    WHERE key IN ? ORDER BY key DESC"""

_NEWEST = "SELECT key, name FROM store.instances WHERE key < ? ORDER BY key DESC LIMIT ?"
_NEWEST_OF_KIND = """
    SELECT key, name FROM store.instances WHERE status = :status AND flow = :flow AND key + 0 < :key
    ORDER BY key + 0 DESC LIMIT :amount"""
# An operator on a column keeps the planner from any other index than the one meant.
_SEARCH = "SELECT key FROM store.instances WHERE {} AND key + 0 < ? ORDER BY key + 0 DESC LIMIT ?"


def _row(columns: Record) -> Row:
    row = Row(*columns)
    row.status, row.cancelled = STATUSES[columns[4]], to_text(columns[12])
    return row


async def find(reader: Reader, names: Sequence[str], results: bool) -> dict[str, Row]:
    rows = await reader.rows(_FIND if results else _FIND_BRIEFLY, list(filter(storable, names)))
    return {columns[1]: _row(columns) for columns in rows}


async def step(reader: Reader, key: int, number: int) -> tuple[Row, bytes, StepRow | None] | None:
    for columns in await reader.rows(f"{SELECT} WHERE key = ?", key):
        instance = Instance(*columns)
        found = await steps.read_some(reader, [(instance, number)])
        return instance.row(None), instance.seed, found.get((key, number))
    return None


async def instances(
    reader: Reader,
    flow: str | None,
    status: Status | None,
    prefix: str | None,
    parent: int | None,
    after: int | None,
    limit: int,
) -> list[Row]:
    if not storable(f"{flow}{prefix}") or limit < 1:
        return []
    before = _PAST_ALL_KEYS if after is None else max(0, min(after, _PAST_ALL_KEYS))
    keys = None if parent else await _recent(reader, flow, status, prefix, before, limit)
    if keys is None:
        name = "name || ''" if parent else "name"
        conditions = {
            f"{name} >= ?": prefix or "",
            f"{name} < ?": (prefix or "") + _PAST_ALL_TEXT,
            "flow || '' = ?": flow,
            "status + 0 = ?": status and STATUS_NUMBERS[status],
            "parent = ? AND parent > 0": parent,
        }
        given = {text: value for text, value in conditions.items() if value is not None}
        query = _SEARCH.format(" AND ".join(given))
        keys = [key for (key,) in await reader.rows(query, *given.values(), before, limit)]
    rows = map(_row, await reader.rows(_LIST, keys))
    return [row for row in rows if status in (None, row.status)]


async def _recent(
    reader: Reader,
    flow: str | None,
    status: Status | None,
    prefix: str | None,
    before: int,
    limit: int,
) -> list[int] | None:
    """The page, if it lies among the newest that pass the other filters."""
    window = max(limit, _RECENT) if prefix else limit
    if flow is None and status is None:
        rows = await reader.rows(_NEWEST, before, window)
    else:
        kinds = [
            (STATUS_NUMBERS[its_status], its_flow, before, window)
            for its_flow, its_status, _ in await tallies.counts(reader)
            if flow in (None, its_flow) and status in (None, its_status)
        ]
        rows = await reader.each(_NEWEST_OF_KIND, kinds)
    newest = sorted(map(tuple, rows), reverse=True)[:window]
    keys = [key for key, name in newest if name.startswith(prefix or "")]
    return keys[:limit] if len(keys) >= limit or len(newest) < window else None
