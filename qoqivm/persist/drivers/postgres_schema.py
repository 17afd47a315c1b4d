"""Make or migrate the store's schema in Postgres, once, however many daemons start together."""

from typing import TYPE_CHECKING

from qoqivm.persist.drivers.postgres_sql import SCHEMA, definition
from qoqivm.persist.schema import MIGRATIONS, require_known
from qoqivm.persist.store import StoreError

if TYPE_CHECKING:
    from qoqivm.persist.drivers.postgres import PostgresTransaction

_LOCK = int.from_bytes(b"qoqivm")
_SETTINGS = """
    SELECT current_setting('transaction_read_only'), current_setting('server_encoding'),
        has_database_privilege(current_database(), 'CREATE')"""
_TABLES = f"""
    SELECT relname FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid
    WHERE nspname = '{SCHEMA}'"""
_BEGINNING = """
    CREATE TABLE store.migrations (number INTEGER PRIMARY KEY, applied timestamptz DEFAULT now());
    CREATE SEQUENCE store.keys"""
_KEYED = ("parts", "steps", "history", "messages", "receipts", "watches", "members", "pins")
# What only Postgres needs, after the migration of that number.
_TUNING = {
    1: [
        # Room for a row's next version beside it, and frequent vacuuming however many sleep.
        "ALTER TABLE store.instances SET (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.02)",
        # No time is spent on compressing.
        "ALTER TABLE store.parts ALTER data SET STORAGE EXTERNAL",
        # One instance may own most of a table. The others' rows must still be found by index.
        *(f"ALTER TABLE store.{table} ALTER key SET (n_distinct = -0.01)" for table in _KEYED),
    ]
}


async def migrate(transaction: PostgresTransaction, shown: str) -> None:
    read_only, encoding, may_create = (await transaction.rows(_SETTINGS))[0]
    if read_only == "on":
        raise StoreError(f"the store {shown} is read-only: is it a standby?")
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise StoreError(f"the store {shown} has the encoding {encoding}, and needs UTF8")
    await transaction.control(f"SELECT pg_advisory_xact_lock({_LOCK})")
    tables = [name for (name,) in await transaction.rows(_TABLES)]
    if "migrations_pkey" not in tables:
        if any(tables):
            raise StoreError(
                f"{shown} is not a qoqivm store, and was left as it is: its schema {SCHEMA} "
                "has tables that qoqivm did not make"
            )
        if not tables:  # an administrator may have made it, for a role that may not
            if not may_create:
                raise StoreError(
                    f"this role may not create the schema {SCHEMA} in {shown}: grant it CREATE "
                    "on the database, or make that schema with the role as its owner"
                )
            await transaction.control(f"CREATE SCHEMA {SCHEMA}")
        await transaction.control(definition(_BEGINNING))
    applied = (await transaction.rows("SELECT count(*) FROM store.migrations"))[0][0]
    require_known(applied, f"the store {shown}")
    for number, script in enumerate(MIGRATIONS[applied:], applied + 1):
        await transaction.control(definition(";".join([script, *_TUNING.get(number, ())])))
        await transaction.rows("INSERT INTO store.migrations (number) VALUES (?)", number)
