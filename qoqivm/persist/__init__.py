"""The store: rows and bytes, nothing of the VM.

`store.py` is the interface and `verbs/` its logic, written once in SQL that both databases
read. `drivers/` holds what differs between them. The tables are described in spec/store.md.
"""

from collections.abc import Callable
from functools import partial

lazy from qoqivm.persist.database import DatabaseError, is_postgres, without_password
lazy from qoqivm.persist.drivers.memory import MemoryDatabase
lazy from qoqivm.persist.drivers.sqlite_file import FileDriver
lazy from qoqivm.persist.sql_store import SqlStore
lazy from qoqivm.persist.store import Store, StoreError

LEASE_MS = 10_000


def open_store(
    location: str, *, now_ms: Callable[[], int] | None = None, lease_ms: int = LEASE_MS
) -> Store:
    """The store at a path, ":memory:" or a postgres:// URL, not yet open.

    `now_ms` replaces its clock. `lease_ms` is how long a silent daemon keeps what it holds.
    """
    if is_postgres(location):
        try:  # not a lazy import, which a tool that walks modules would set off without the extra
            from qoqivm.persist.drivers.postgres import PostgresDriver
        except DatabaseError as error:
            raise StoreError(error.message) from None
        new_driver = partial(PostgresDriver, location, now_ms, lease_ms)
        return SqlStore(new_driver(), lease_ms, None if now_ms else new_driver)
    if location == ":memory:":
        return MemoryDatabase(now_ms, lease_ms, shared=False).store()
    mistyped = location.startswith(("postgres:", "postgresql:")) or "password=" in location
    if "://" in location or mistyped or not location:
        shown = without_password(location) if "://" in location else "that"
        raise StoreError(f"a store is a path or a postgres:// URL, and {shown} is neither")
    return SqlStore(FileDriver(location, now_ms), lease_ms)
