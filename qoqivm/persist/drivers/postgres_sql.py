"""The verbs' SQL as Postgres reads it. Many rows travel as one array for each column."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from itertools import count

from qoqivm.persist.schema import column_types

# Not "qoqivm": a role of that name would find it first on its search path.
SCHEMA = "qoqivm_store"
NOW_MS = "floor(extract(epoch FROM clock_timestamp()) * 1000)::int8"

_TYPES = {"INTEGER": "int8", "TEXT": "text", "BLOB": "bytea"}
_ARRAYS = {column: f"{_TYPES[kind]}[]" for column, kind in column_types().items()}


def definition(script: str) -> str:
    script = script.replace(" WITHOUT ROWID", "").replace("store.", f"{SCHEMA}.")
    # "C" orders names as SQLite does, and lets a prefix be a range.
    script = script.replace(" TEXT", ' text COLLATE "C"')
    return script.replace(" INTEGER", " int8").replace(" BLOB", " bytea")


@cache
def spelled(statement: str) -> str:
    numbers = count(1)
    statement = statement.replace("NOT IN ?", "<> ALL(?)").replace("IN ?", "= ANY(?)")
    statement = re.sub(r"\?", lambda _: f"${next(numbers)}", statement)
    return statement.replace("store.", f"{SCHEMA}.").replace("NOW_MS", NOW_MS)


def _over_arrays(statement: str) -> tuple[str, str]:
    """The statement reading from a table `u`, and that table."""
    columns = re.findall(r":(\w+)", statement)
    arrays = ", ".join(f"?::{_ARRAYS[column]}" for column in columns)
    table = f"unnest({arrays}) AS u (_{', _'.join(columns)})"
    return re.sub(r":(\w+)", r"u._\1", statement), table


@cache
def for_each(query: str) -> str:
    query, table = _over_arrays(query)
    return spelled(f"SELECT found.* FROM {table}, LATERAL ({query} OFFSET 0) AS found")


@lru_cache(512)
def together(statements: tuple[str, ...]) -> str:
    """One statement, and so one round trip, that makes all the changes."""
    parts = []
    for number, original in enumerate(statements):
        statement, table = _over_arrays(original.strip())
        if statement.startswith("INSERT"):
            statement = re.sub(r"VALUES \(([^)]*)\)", rf"SELECT \1 FROM {table}", statement)
        else:
            joiner = "FROM" if statement.startswith("UPDATE") else "USING"
            statement = statement.replace("WHERE", f"{joiner} {table} WHERE", 1)
        parts.append(f"c{number} AS ({statement})")
    return spelled(f"WITH {', '.join(parts)} SELECT")
