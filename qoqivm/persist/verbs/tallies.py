"""Running counts, kept in the transactions that change them, so that no report scans instances.

Each daemon adds to rows of its own, its shard, and so never waits for another's commit.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

from qoqivm.persist.drivers.driver import Reader, Record
from qoqivm.persist.records import STATUSES, Activity, Status
from qoqivm.persist.verbs.instance import DONE, Instance

Kind = tuple[str, str, int, bytes | None]  # version, flow, status, place

_GRAIN_MS = 10_000
_ADD = """
    INSERT INTO store.tallies AS old (shard, digest, version, flow, status, place, amount)
    VALUES (:shard, :digest, :version, :flow, :status, :place, :amount)
    ON CONFLICT (shard, digest) DO UPDATE SET amount = old.amount + excluded.amount"""
_ADD_ACTIVITY = """
    INSERT INTO store.activity AS old (at_ms, shard, started, done, failed)
    VALUES (:at_ms, :shard, :started, :done, :failed)
    ON CONFLICT (at_ms, shard) DO UPDATE SET started = old.started + excluded.started,
        done = old.done + excluded.done, failed = old.failed + excluded.failed"""
_SUM = """
    SELECT {0}, CAST(sum(amount) AS BIGINT) FROM store.tallies WHERE status < ?
    GROUP BY {0} HAVING sum(amount) > 0 ORDER BY {0}"""
_ACTIVITY = """
    SELECT at_ms - at_ms % ?, CAST(sum(started) AS BIGINT), CAST(sum(done) AS BIGINT),
        CAST(sum(failed) AS BIGINT)
    FROM store.activity WHERE at_ms > ? GROUP BY 1 ORDER BY 1"""


class Tallies:
    """What one transaction adds."""

    def __init__(self) -> None:
        self.amounts: defaultdict[Kind, int] = defaultdict(int)
        self.started = self.done = self.failed = 0

    def count(self, instance: Instance, amount: int) -> None:
        self.amounts[instance.version, instance.flow, instance.status, instance.place] += amount

    def count_all(self, instances: Iterable[Instance]) -> None:
        for instance in instances:
            self.count(instance, 1)

    def save(self, changes: defaultdict[str, list[Record]], shard: int, now_ms: int) -> None:
        for kind, amount in self.amounts.items():
            if amount:
                changes[_ADD].append((shard, _digest(kind), *kind, amount))
        if self.started or self.done or self.failed:
            at_ms = now_ms - now_ms % _GRAIN_MS
            changes[_ADD_ACTIVITY].append((at_ms, shard, self.started, self.done, self.failed))


@lru_cache(256)
def _digest(kind: Kind) -> bytes:
    """A place may be too long for an index."""
    version, flow, status, place = kind
    text = f"{version} {flow} {status} {'-' if place is None else place.hex()}"
    return blake2b(text.encode(), digest_size=16).digest()


async def counts(reader: Reader) -> list[tuple[str, Status, int]]:
    rows = await reader.rows(_SUM.format("flow, status"), len(STATUSES))
    return [(flow, STATUSES[status], amount) for flow, status, amount in rows]


async def places(reader: Reader) -> list[tuple[str, str, bytes | None, int]]:
    rows = await reader.rows(_SUM.format("version, flow, place"), DONE)
    return [(version, flow, place, amount) for version, flow, place, amount in rows]


async def versions_in_use(reader: Reader) -> set[str]:
    return {version for version, _ in await reader.rows(_SUM.format("version"), len(STATUSES))}


async def activity(reader: Reader, since_ms: int, bucket_ms: int) -> list[Activity]:
    rows = await reader.rows(_ACTIVITY, max(bucket_ms, 1), since_ms - _GRAIN_MS)
    return [Activity(*row) for row in rows]
