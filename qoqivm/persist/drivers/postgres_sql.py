"""The verbs' SQL as Postgres reads it. Many rows travel as one array for each column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from itertools import count

import msgspec

from qoqivm.persist.drivers.driver import Record
from qoqivm.persist.schema import column_types

# Not "qoqivm": a role of that name would find it first on its search path.
SCHEMA = "qoqivm_store"
NOW_MS = "floor(extract(epoch FROM clock_timestamp()) * 1000)::int8"
NEW_KEYS = "SELECT nextval('store.keys') FROM generate_series(1, ?)"

_KINDS = column_types()
_TYPES = {"INTEGER": "?::text::int8[]", "TEXT": "?::text[]", "BLOB": "?::bytea[]"}
_ARRAYS = {column: _TYPES[kind] for column, kind in _KINDS.items()}
_NULLS = {None}
_encode = msgspec.json.Encoder().encode


def definition(script: str) -> str:
    script = script.replace(" WITHOUT ROWID", "").replace("store.", f"{SCHEMA}.")
    # "C" orders names as SQLite does, and lets a prefix be a range.
    script = script.replace(" TEXT", ' text COLLATE "C"')
    return script.replace(" INTEGER", " int8").replace(" BLOB", " bytea")


@lru_cache(1024)
def spelled(statement: str) -> str:
    numbers = count(1)
    statement = statement.replace("NOT IN ?", "<> ALL(?)").replace("IN ?", "= ANY(?)")
    statement = re.sub(r"\?", lambda _: f"${next(numbers)}", statement)
    return statement.replace("store.", f"{SCHEMA}.").replace("NOW_MS", NOW_MS)


def _over_arrays(statement: str) -> tuple[str, str]:
    """The statement reading from a table `u`, and that table."""
    columns = re.findall(r":(\w+)", statement)
    table = f"unnest({', '.join(_ARRAYS[c] for c in columns)}) AS u (_{', _'.join(columns)})"
    return re.sub(r":(\w+)", r"u._\1", statement), table


@cache
def _integer_columns(statement: str) -> list[bool]:
    return [_KINDS[column] == "INTEGER" for column in re.findall(r":(\w+)", statement)]


def arrays(statements: Iterable[str], rows: Mapping[str, Sequence[Record]]) -> list[object]:
    """The statements' parameters.

    asyncpg looks hard at each item of an array, so it is given few: integers go as one text,
    and a column of nulls goes empty, for `unnest` to fill.
    """
    found: list[object] = []
    for statement in statements:
        columns = zip(*rows[statement], strict=True)
        for integers, column in zip(_integer_columns(statement), columns, strict=True):
            if integers:
                found.append(f"{{{_encode(column).decode()[1:-1]}}}")
            else:
                found.append(() if column[0] is None and set(column) == _NULLS else column)
    return found


@cache
def for_each(query: str) -> str:
    query, table = _over_arrays(query)
    return f"SELECT found.* FROM {table}, LATERAL ({query} OFFSET 0) AS found"


@lru_cache(512)
def together(statements: tuple[str, ...]) -> str:
    """One statement, and so one round trip, that makes all the changes."""
    return f"WITH {_changes(statements, 'true')} SELECT"


@lru_cache(512)
def together_if(condition: str, statements: tuple[str, ...]) -> str:
    """The same, as a whole transaction.

    Its first parameter is the name that it goes by, which it takes before it waits for any lock.
    """
    return f"""
        WITH settings AS MATERIALIZED (
            SELECT set_config('application_name', ?, true),
                set_config('synchronous_commit', 'on', true)),
        guard (holds) AS MATERIALIZED (SELECT ({condition}) FROM settings),
        {_changes(statements, "(SELECT holds FROM guard)")}
        SELECT holds, ARRAY({NEW_KEYS}) FROM guard"""


def _changes(statements: tuple[str, ...], condition: str) -> str:
    parts = []
    for number, original in enumerate(statements):
        statement, table = _over_arrays(original.strip())
        source = f"{table} WHERE {condition}"
        if statement.startswith("INSERT"):
            statement = re.sub(r"VALUES \(([^)]*)\)", rf"SELECT \1 FROM {source}", statement)
        else:
            joiner = "FROM" if statement.startswith("UPDATE") else "USING"
            statement = statement.replace("WHERE", f"{joiner} {source} AND", 1)
        parts.append(f"c{number} AS ({statement})")
    return ", ".join(parts)
