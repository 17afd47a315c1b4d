"""What a store keeps besides instances: versions, tokens and schedules."""

from collections.abc import Collection

from qoqivm.persist.drivers.driver import Reader, Transaction
from qoqivm.persist.records import Schedule, Token, Version
from qoqivm.persist.verbs.instance import storable, to_bytes, to_text
from qoqivm.persist.verbs.tallies import versions_in_use

_COUNT = "UPDATE store.counters SET amount = amount + 1 WHERE name = ? RETURNING amount"
_DEPLOY = """
    INSERT INTO store.versions (version, entry, at_ms, ordinal, data) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (version) DO UPDATE
    SET entry = excluded.entry, at_ms = excluded.at_ms, ordinal = excluded.ordinal"""
_VERSIONS = "SELECT version, entry, at_ms, ordinal FROM store.versions ORDER BY ordinal"
_REMOVABLE = """
    SELECT version FROM store.versions
    WHERE version NOT IN ? AND ordinal < (SELECT max(ordinal) FROM store.versions)
    FOR UPDATE SKIP LOCKED"""
_ADD_TOKEN = """
    INSERT INTO store.tokens (name, role, digest, created_ms) VALUES (?, ?, ?, ?)
    ON CONFLICT DO NOTHING RETURNING 1"""
_PUT_SCHEDULE = """
    INSERT INTO store.schedules AS old (name, data, paused, next_ms, last_name)
    VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (name) DO UPDATE SET data = excluded.data, paused = excluded.paused,
        next_ms = excluded.next_ms, last_name = coalesce(excluded.last_name, old.last_name)"""
_SCHEDULES = "SELECT name, data, paused, next_ms, last_name FROM store.schedules"
_ADVANCE = """
    UPDATE store.schedules SET next_ms = ?, last_name = ?
    WHERE name = ? AND data = ? AND paused = ? AND next_ms = ? AND coalesce(last_name, '') = ?
    RETURNING 1"""


async def next_number(transaction: Transaction, counter: str) -> int:
    return int((await transaction.rows(_COUNT, counter))[0][0])


async def deploy(
    transaction: Transaction, version: str, entry: str, bytecode: bytes, now_ms: int
) -> None:
    order = await next_number(transaction, "deploys")
    await transaction.rows(_DEPLOY, version, to_bytes(entry), now_ms, order, bytecode)


async def versions(reader: Reader) -> list[Version]:
    rows = await reader.rows(_VERSIONS)
    return [Version(id, to_text(entry), at_ms, order) for id, entry, at_ms, order in rows]


async def bytecode(reader: Reader, version: str) -> bytes | None:
    query = "SELECT data FROM store.versions WHERE version = ?"
    rows = await reader.rows(query, version) if storable(version) else ()
    return rows[0][0] if rows else None


async def remove_versions(transaction: Transaction, keep: Collection[str]) -> list[str]:
    # A birth shares its version's lock, so what is counted after the lock is all that there is.
    locked = await transaction.rows(_REMOVABLE, [*keep, *await versions_in_use(transaction)])
    unused = sorted({version for (version,) in locked} - await versions_in_use(transaction))
    await transaction.rows("DELETE FROM store.versions WHERE version IN ?", unused)
    return unused


async def add_token(transaction: Transaction, token: Token) -> bool:
    values = token.name, token.role, token.hash, token.created_ms
    return bool(await transaction.rows(_ADD_TOKEN, *values))


async def tokens(reader: Reader) -> list[Token]:
    rows = await reader.rows("SELECT name, role, digest, created_ms FROM store.tokens ORDER BY 1")
    return [Token(*row) for row in rows]


async def put_schedule(transaction: Transaction, schedule: Schedule) -> None:
    values = schedule.id, schedule.spec, int(schedule.paused), schedule.next_ms, schedule.last
    await transaction.rows(_PUT_SCHEDULE, *values)


async def schedules(reader: Reader, id: str | None) -> list[Schedule]:
    if id is None:
        rows = await reader.rows(f"{_SCHEDULES} ORDER BY name")
    else:
        rows = await reader.rows(f"{_SCHEDULES} WHERE name = ?", id)
    return [Schedule(id, spec, bool(paused), *rest) for id, spec, paused, *rest in rows]


async def advance_schedule(
    transaction: Transaction, seen: Schedule, next_ms: int | None, last: str | None
) -> bool:
    expected = seen.id, seen.spec, int(seen.paused), seen.next_ms, seen.last or ""
    return bool(await transaction.rows(_ADVANCE, next_ms, last, *expected))


async def remove(transaction: Transaction, table: str, name: str) -> bool:
    statement = f"DELETE FROM store.{table} WHERE name = ? RETURNING 1"
    return storable(name) and bool(await transaction.rows(statement, name))
