"""Group commit: the requests that gather while one transaction is under way share the next.

A request that cannot be carried out is found by halving its batch, and fails alone. While the
database is away, patient requests wait and the others are turned down.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from itertools import chain

from qoqivm.persist.commits import Committer, Request, Verb
from qoqivm.persist.drivers.driver import Driver, Hints
from qoqivm.persist.lease import Lease
from qoqivm.persist.records import Claim, Due, Written
from qoqivm.persist.store import StoreError, Unavailable
from qoqivm.persist.verbs.claims import abandon
from qoqivm.persist.verbs.ledger import Ledger

BATCH_REQUESTS = 1000
BATCH_BYTES = 16 << 20
QUEUE_REQUESTS = 50_000
QUEUE_BYTES = 512 << 20
_GATHERING_ROUNDS = 4
_PAUSES_S = (0.0, 0.02, 0.05, 0.1, 0.25)  # after so many failures in a row
_CONTENDED_TRIES = 20


def singly[A, R](verb: Callable[[Ledger, A], Awaitable[R]]) -> Verb[A, R]:
    """For a verb that is too rare to be worth taking a batch at once."""

    async def run(ledger: Ledger, arguments: Sequence[A]) -> list[R]:
        return [await verb(ledger, argument) for argument in arguments]

    return run


class Batcher:
    def __init__(
        self,
        driver: Driver,
        lease: Lease,
        history_entries: int,
        announce: Callable[[Hints], None],
        lost: Callable[[], None],
    ) -> None:
        self.committer = Committer(driver, lease, history_entries, self._find_out)
        self._is_server = driver.is_server
        self._lease = lease
        self._announce = announce
        self._lost = lost
        self._loop = asyncio.get_running_loop()
        self._queue: deque[Request] = deque()
        self._queue_bytes = 0
        self._again: list[list[Request]] = []  # batches that met an outage
        self._running: list[list[Request]] = []
        self._failures = 0
        self._task: asyncio.Task[None] | None = None
        self._closed = False

    def submit[A, R](
        self,
        verb: Verb[A, R],
        argument: A,
        key: int = 0,
        names: Sequence[str] = (),
        size_bytes: int = 0,
        patient: bool = False,
        guessable: bool = False,
    ) -> asyncio.Future[R]:
        future: asyncio.Future[R] = self._loop.create_future()
        if self._closed:
            future.set_exception(StoreError("the store is closed"))
        elif not patient and (len(self._queue) > QUEUE_REQUESTS or self._queue_bytes > QUEUE_BYTES):
            future.set_exception(Unavailable("the store is overloaded"))
        else:
            request = Request(verb, argument, future, key, names, size_bytes, patient, guessable)
            self._queue.append(request)
            self._queue_bytes += size_bytes
            if self._task is None:
                self._task = self._loop.create_task(self._drain())
        return future

    async def close(self) -> None:
        """Fail what has not been carried out."""
        self._closed = True
        requests = list(self._unanswered())
        if task := self._task:
            task.cancel()
            await asyncio.wait([task])
        _fail(requests, StoreError("the store is closed"))

    def _unanswered(self) -> Iterator[Request]:
        return chain(self._queue, *self._again, *self._running)

    async def _drain(self) -> None:
        try:
            while self._queue or self._again:
                self._running, self._again = [*self._again, self._take()], []
                for batch in self._running:
                    await self._attempt(batch)
                    # Callers hear of one commit before any hint of the next. A server is sent
                    # the next at once, to work on while they do.
                    if not (self._is_server and self._queue):
                        await asyncio.sleep(0)
                self._running = []
                if self._again:
                    await self._pause()
                else:
                    self._failures = 0
                    if not self._is_server:
                        await self._gather()
        finally:
            self._task = None

    async def _gather(self) -> None:
        """Under load, let the requests that the loop has already read join the next batch.

        This waits for no time, only for passes of the loop, and only while the queue is growing.
        """
        gathered = 1
        for _ in range(_GATHERING_ROUNDS):
            if len(self._queue) <= gathered:
                return
            gathered = len(self._queue)
            await asyncio.sleep(0)
            await asyncio.sleep(0)

    async def _pause(self) -> None:
        await asyncio.sleep(_PAUSES_S[min(self._failures, len(_PAUSES_S) - 1)])
        self._failures += 1

    def _take(self) -> list[Request]:
        queue = self._queue
        if len(queue) <= BATCH_REQUESTS and self._queue_bytes <= BATCH_BYTES:
            batch, self._queue_bytes = list(queue), 0
            queue.clear()
            return batch
        batch, leave_bytes = [], self._queue_bytes - BATCH_BYTES
        while queue and len(batch) < BATCH_REQUESTS and self._queue_bytes > leave_bytes:
            batch.append(queue.popleft())
            self._queue_bytes -= batch[-1].size_bytes
        return batch

    async def _attempt(self, batch: list[Request]) -> None:
        try:
            keys = {request.key for request in batch if request.key}
            for _ in range(_CONTENDED_TRIES if batch else 0):
                if await self._commit(batch, keys):
                    return
            if batch:
                raise Unavailable("the store is too busy")
        except Unavailable as error:
            self._postpone(batch, error)
        except Exception as error:
            if len(batch) > 1:
                await self._attempt(batch[: len(batch) // 2])
                await self._attempt(batch[len(batch) // 2 :])
            elif isinstance(error, StoreError):
                _fail(batch, error)
            else:
                failure = StoreError(f"the store cannot keep this: {error}")
                failure.__cause__ = error
                _fail(batch, failure)

    def _postpone(self, batch: list[Request], error: Unavailable) -> None:
        # One failure may only be a connection that had gone stale.
        for request in batch:
            request.failures += 1
        _fail((r for r in batch if r.failures > 1 and not r.patient), error)
        waiting = [r for r in batch if r.patient or not r.future.done()]
        # Halved a few times, as the disk may have room for all but one of them.
        cut = len(waiting) // 2 if self._failures and len(self._running) < 8 else 0
        self._again += filter(None, (waiting[:cut], waiting[cut:]))

    async def _commit(self, batch: list[Request], keys: set[int]) -> bool:
        """False if it should be tried again at once."""
        if self._lease.revoked:
            self._lost()
            await self.committer.renew_lease()
        if (done := await self.committer.commit(batch, keys)) is None:
            return False
        ledger, outcomes = done
        for request, outcome in outcomes:
            if type(outcome) is Unavailable:
                _fail([request], outcome)
            elif not request.future.done():
                request.future.set_result(outcome)
            else:
                for claim in _claims_in(outcome):
                    if claim[0] in ledger.claimed:
                        letting_go = self.submit(singly(abandon), claim, claim[0], patient=True)
                        # It fails only if the store closes, which lets go of everything.
                        letting_go.add_done_callback(asyncio.Future.exception)
        self._announce(ledger.hints)
        return True

    async def _find_out(self, batch: list[Request], number: int) -> bool:
        """Whether the batch was committed. Nothing else is tried until that is known."""
        while True:
            try:
                committed = await self._lease.has_committed(number)
            except StoreError as error:
                _fail((r for r in self._unanswered() if not r.patient), Unavailable(str(error)))
                self._queue = deque(r for r in self._queue if r.patient)
                self._queue_bytes = sum(r.size_bytes for r in self._queue)
                await self._pause()
                continue
            if committed is None:  # beyond knowing; a holder's write will now be refused
                lost = Unavailable("the store was away, and this may or may not have happened")
                _fail((request for request in batch if not request.patient), lost)
            return bool(committed)


def _claims_in(outcome: object) -> list[tuple[int, int]]:
    """By key and revision."""
    match outcome:
        case Written(key=key):
            return [(key, 1)]
        case Claim() as claim:
            return [(claim.row.key, claim.revision)]
        case Due(claims=parts) | (tuple() as parts):
            return [claim for part in parts for claim in _claims_in(part)]
    return []


def _fail(requests: Iterable[Request], error: StoreError) -> None:
    for request in requests:
        if not request.future.done():
            request.future.set_exception(error.with_traceback(None))
