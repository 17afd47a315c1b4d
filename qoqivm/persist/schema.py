"""The tables, as numbered migrations that both databases run. See spec/store.md.

A released migration never changes. A column's name has one type in every table, which is how
the Postgres driver types the arrays that it is given. Two indexes are on `key + 0`, so that a
query in that order cannot be planned as a walk over all the keys.
"""

import re

from qoqivm.persist.store import StoreError

_FIRST = """
CREATE TABLE store.instances (
    key INTEGER PRIMARY KEY,
    created_ms INTEGER NOT NULL,
    parent INTEGER NOT NULL,
    status INTEGER NOT NULL,
    holder INTEGER NOT NULL,
    wake_ms INTEGER,
    kept_ms INTEGER NOT NULL,
    flags INTEGER NOT NULL,
    cancel_ms INTEGER NOT NULL,
    cancel_seq INTEGER NOT NULL,
    crashes INTEGER NOT NULL,
    strikes INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    updated_ms INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    seen INTEGER NOT NULL,
    parts INTEGER NOT NULL,
    parts_bytes INTEGER NOT NULL,
    entries INTEGER NOT NULL,
    last_step INTEGER NOT NULL,
    step_due_ms INTEGER NOT NULL,
    step_name TEXT NOT NULL,
    name TEXT NOT NULL,
    flow TEXT NOT NULL,
    version TEXT NOT NULL,
    parent_name TEXT NOT NULL,
    digest BLOB NOT NULL,
    seed BLOB NOT NULL,
    place BLOB,
    fields BLOB,
    snapshot BLOB,
    recent BLOB NOT NULL,
    result BLOB,
    cancel_reason BLOB,
    cancelled BLOB,
    stop_kind TEXT,
    stop BLOB
);
CREATE UNIQUE INDEX qoqivm_named ON store.instances (name);
CREATE INDEX qoqivm_listed ON store.instances (status, flow, (key + 0));
CREATE INDEX qoqivm_due ON store.instances (wake_ms) WHERE wake_ms IS NOT NULL;
CREATE INDEX qoqivm_held ON store.instances (holder) WHERE holder > 0;
CREATE INDEX qoqivm_children ON store.instances (parent, (key + 0)) WHERE parent > 0;
CREATE INDEX qoqivm_kept ON store.instances (kept_ms) WHERE status > 2;

CREATE TABLE store.parts (
    key INTEGER, slot INTEGER, data BLOB NOT NULL,
    PRIMARY KEY (key, slot)
);
CREATE TABLE store.steps (
    key INTEGER, number INTEGER, state INTEGER NOT NULL, attempt INTEGER NOT NULL,
    due_ms INTEGER NOT NULL, retries INTEGER NOT NULL, unanswered INTEGER NOT NULL,
    seq INTEGER NOT NULL, name TEXT NOT NULL, detail BLOB,
    PRIMARY KEY (key, number)
);
CREATE INDEX qoqivm_answered ON store.steps (key, seq) WHERE seq > 0;
CREATE TABLE store.history (
    key INTEGER, entries INTEGER, data BLOB NOT NULL,
    PRIMARY KEY (key, entries)
);
CREATE TABLE store.messages (
    key INTEGER, seq INTEGER, ordinal INTEGER NOT NULL, at_ms INTEGER NOT NULL, inbox TEXT,
    message_key BLOB, body BLOB NOT NULL,
    PRIMARY KEY (key, inbox, seq)
);
CREATE TABLE store.receipts (
    key INTEGER, at_ms INTEGER NOT NULL, inbox TEXT, message_key BLOB, reply BLOB,
    PRIMARY KEY (key, inbox, message_key)
);
CREATE INDEX qoqivm_received ON store.receipts (at_ms);
CREATE TABLE store.watches (
    key INTEGER, number INTEGER, mode INTEGER NOT NULL, pending INTEGER NOT NULL,
    seq INTEGER NOT NULL, at_ms INTEGER NOT NULL,
    PRIMARY KEY (key, number)
) WITHOUT ROWID;
CREATE INDEX qoqivm_fired ON store.watches (key, seq) WHERE seq > 0;
CREATE TABLE store.members (
    key INTEGER, number INTEGER, target INTEGER,
    PRIMARY KEY (key, number, target)
) WITHOUT ROWID;
CREATE INDEX qoqivm_watched ON store.members (target);
CREATE TABLE store.pins (key INTEGER, target INTEGER, PRIMARY KEY (key, target)) WITHOUT ROWID;
CREATE INDEX qoqivm_pinned ON store.pins (target);

CREATE TABLE store.tallies (
    shard INTEGER, digest BLOB, version TEXT NOT NULL, flow TEXT NOT NULL,
    status INTEGER NOT NULL, place BLOB, amount INTEGER NOT NULL,
    PRIMARY KEY (shard, digest)
) WITHOUT ROWID;
CREATE TABLE store.activity (
    at_ms INTEGER, shard INTEGER,
    started INTEGER NOT NULL, done INTEGER NOT NULL, failed INTEGER NOT NULL,
    PRIMARY KEY (at_ms, shard)
) WITHOUT ROWID;

CREATE TABLE store.counters (name TEXT PRIMARY KEY, amount INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO store.counters VALUES ('daemons', 0), ('deploys', 0), ('keys', 0);
CREATE TABLE store.daemons (
    daemon INTEGER PRIMARY KEY, since_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL,
    info BLOB NOT NULL
);
CREATE TABLE store.fences (daemon INTEGER PRIMARY KEY, commits INTEGER NOT NULL);
CREATE TABLE store.versions (
    version TEXT PRIMARY KEY, entry BLOB NOT NULL, at_ms INTEGER NOT NULL,
    ordinal INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE store.tokens (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, digest BLOB NOT NULL, created_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE store.schedules (
    name TEXT PRIMARY KEY, paused INTEGER NOT NULL, next_ms INTEGER, last_name TEXT,
    data BLOB NOT NULL
);
CREATE TABLE store.queues (name TEXT PRIMARY KEY, spent_us INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE store.shares (
    name TEXT, daemon INTEGER, wanted INTEGER NOT NULL, granted INTEGER NOT NULL,
    PRIMARY KEY (name, daemon)
) WITHOUT ROWID
"""

MIGRATIONS = (_FIRST,)


def column_types() -> dict[str, str]:
    return dict(re.findall(r"(\w+) (INTEGER|TEXT|BLOB)\b", "".join(MIGRATIONS)))


def require_known(applied: int, shown: str) -> None:
    if applied > len(MIGRATIONS):
        raise StoreError(
            f"{shown} was written by a newer qoqivm (its schema is {applied}, and this release "
            f"knows {len(MIGRATIONS)}): upgrade qoqivm"
        )
