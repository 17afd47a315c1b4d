"""A ledger that reads nothing, so that its batch needs one round trip in the place of seven.

It takes the instances to be as this daemon left them, new names to be free, and versions to be
there. Its changes are made by one statement, which first takes the locks that an ordinary ledger
would have taken, and does nothing unless all of that was so.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NoReturn

from qoqivm.persist.drivers.driver import Driver, Record
from qoqivm.persist.verbs.instance import Instance
from qoqivm.persist.verbs.ledger import Ledger

# A stamp only rises, so the sum is the same only if each is.
_AS_GUESSED = """
    SELECT EXISTS (SELECT 1 FROM store.fences WHERE daemon = ? AND commits = ? FOR UPDATE)
    AND (SELECT count(*) = ? AND coalesce(sum(stamp), 0) = CAST(? AS BIGINT)
        FROM (SELECT stamp FROM store.instances WHERE key IN ? ORDER BY key FOR UPDATE) AS held)
    AND NOT EXISTS (SELECT 1 FROM store.instances WHERE name IN ?)
    AND (SELECT count(*) = ?
        FROM (SELECT 1 FROM store.versions WHERE version IN ? FOR KEY SHARE) AS kept)"""
_PASS_FENCE = "UPDATE store.fences SET commits = :commits WHERE daemon = :daemon"


class MustRead(Exception):
    """The batch needs what only the database knows."""


class _Unsent:
    """Stands for the transaction, and keeps its changes."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.changes: Mapping[str, Sequence[Record]] = {}

    async def rows(self, statement: str, *parameters: object) -> NoReturn:
        raise MustRead

    async def each(self, query: str, rows: Sequence[Record]) -> NoReturn:
        raise MustRead

    async def apply(self, changes: Mapping[str, Sequence[Record]]) -> None:
        if self.changes:  # these may meet the same rows
            raise MustRead
        self.changes = changes

    async def new_keys(self, count: int) -> Sequence[int]:
        if not self._driver.is_server:
            raise MustRead
        return await self._driver.draw_keys(count)


class Guess(Ledger):
    def __init__(
        self, driver: Driver, history_entries: int, remembered: dict[int, Instance]
    ) -> None:
        self._unsent = _Unsent(driver)
        super().__init__(driver, self._unsent, history_entries, remembered)
        self._stamps: dict[int, int] = {}
        self._names: list[str] = []
        self._versions: list[str] = []

    async def open(self, keys: Iterable[int], names: Collection[str]) -> None:
        if self._recall(keys):
            raise MustRead
        self._stamps = {key: instance.stamp for key, instance in self.instances.items()}
        self._names = list(names)

    async def keep_versions(self, versions: set[str]) -> set[str]:
        self._versions += versions
        return versions

    async def commit(self, number: int) -> bool:
        """As this daemon's commit of that number. False if a guess was wrong."""
        stamps, versions = self._stamps, self._versions
        held = len(stamps), sum(stamps.values()), list(stamps)
        guesses = (self.daemon, number - 1, *held, self._names, len(versions), versions)
        changes = {**self._unsent.changes, _PASS_FENCE: [(number, self.daemon)]}
        return await self.driver.commit_if(_AS_GUESSED, guesses, changes)
