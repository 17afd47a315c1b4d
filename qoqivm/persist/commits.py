"""Carry out one batch of requests in one transaction, behind this daemon's fence.

A commit whose reply is lost is looked up, never guessed at, so no request is carried out twice.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from qoqivm.persist.drivers.driver import Contended, Driver, Transaction
from qoqivm.persist.lease import Lease
from qoqivm.persist.store import Unavailable
from qoqivm.persist.verbs.guess import Guess, MustRead
from qoqivm.persist.verbs.instance import Instance
from qoqivm.persist.verbs.ledger import Ledger

type Verb[A, R] = Callable[[Ledger, Sequence[A]], Awaitable[Sequence[R | Unavailable]]]

_LARGE_BYTES = 1 << 20


class Request(Struct):
    verb: Verb[Any, Any]
    argument: object
    future: asyncio.Future[Any]
    key: int  # of the instance to lock, or 0
    names: Sequence[str]  # of others to lock
    size_bytes: int
    patient: bool
    guessable: bool  # it seldom needs to read anything
    failures: int = 0


Outcomes = list[tuple[Request, object]]


class Committer:
    """`find_out` says whether the batch was made as the commit of that number."""

    def __init__(
        self,
        driver: Driver,
        lease: Lease,
        history_entries: int,
        find_out: Callable[[list[Request], int], Awaitable[bool]],
    ) -> None:
        self._driver, self._lease = driver, lease
        self._history_entries = history_entries
        self._find_out = find_out
        self._remembered: dict[int, Instance] = {}  # what this daemon holds, as it committed them
        self._commits = 0  # as its fence last had them
        self._may_guess = False  # the store is shared, and that count is known to be the latest

    def ledger(self, transaction: Transaction) -> Ledger:
        return Ledger(self._driver, transaction, self._history_entries, self._remembered)

    async def renew_lease(self) -> None:
        self._remembered.clear()
        self._may_guess = False
        await self._lease.begin()

    async def commit(self, batch: list[Request], keys: set[int]) -> tuple[Ledger, Outcomes] | None:
        """None if it should be tried again at once, with `keys` as they then are."""
        if self._may_guess and all(request.guessable for request in batch):
            with suppress(MustRead, Contended):
                if done := await self._by_guessing(batch, keys, self._commits + 1):
                    return done
        return await self._under_lock(batch, keys)

    async def _by_guessing(
        self, batch: list[Request], keys: set[int], number: int
    ) -> tuple[Ledger, Outcomes] | None:
        self._may_guess = False
        guess = Guess(self._driver, self._history_entries, self._remembered)
        outcomes = await _carry_out(guess, batch, keys)
        try:
            if not await guess.commit(number):
                return None
        except Unavailable as error:
            if type(error) is Contended or not await self._find_out(batch, number):
                raise
        self._commits, self._may_guess = number, True
        guess.remember()
        return guess, outcomes

    async def _under_lock(
        self, batch: list[Request], keys: set[int]
    ) -> tuple[Ledger, Outcomes] | None:
        self._may_guess, shared = False, self._driver.shared
        transaction = await self._driver.begin("batch")
        ledger = self.ledger(transaction)
        try:
            number = await self._lease.pass_fence(transaction) if shared else 0
            if number is None:
                return None
            if shared and number != self._commits + 1:
                self._remembered.clear()  # a failover may have lost commits, and their stamps
            outcomes = await _carry_out(ledger, batch, keys)
            ledger.remember()  # while it has the locks, so that no later change is overwritten
            if ledger.wrote:
                try:
                    await transaction.commit(sum([r.size_bytes for r in batch]) > _LARGE_BYTES)
                except Unavailable:
                    if not shared or not await self._find_out(batch, number):
                        raise
        except BaseException as error:
            self._remembered.clear()
            if type(error) is not Contended:
                raise
            keys |= ledger.wanted
            return None
        finally:
            await transaction.rollback()
        self._commits, self._may_guess = number if ledger.wrote else number - 1, shared
        return ledger, outcomes


async def _carry_out(ledger: Ledger, batch: list[Request], keys: set[int]) -> Outcomes:
    by_verb: dict[Verb[Any, Any], list[Request]] = {}
    names: list[str] = []
    for request in batch:
        if request.patient or not request.future.done():
            by_verb.setdefault(request.verb, []).append(request)
            names += request.names
    await ledger.open(keys, names)
    outcomes: Outcomes = []
    for verb, requests in by_verb.items():
        if outcomes:
            await ledger.flush()  # two verbs may change the same row
        results = await verb(ledger, [request.argument for request in requests])
        outcomes += zip(requests, results, strict=True)
    await ledger.close()
    return outcomes
