"""The transaction behind flow.store(): a step's rows and its answer commit together."""

from collections.abc import Callable

from qoqivm.persist.commits import Committer
from qoqivm.persist.drivers.driver import Hints, StepSession
from qoqivm.persist.records import StepRow
from qoqivm.persist.verbs.orders import Answer, answer_all


class SqlStepTransaction:
    def __init__(
        self,
        session: StepSession,
        daemon: int,
        committer: Committer,
        announce: Callable[[Hints], None],
    ) -> None:
        self.execute = session.execute
        self.query = session.query
        self.begin = session.begin
        self.finish = session.finish
        self.close = session.close
        self.rollback = session.abort
        self._session = session
        self._daemon = daemon
        self._committer = committer
        self._announce = announce

    @property
    def interruption(self) -> str | None:
        return self._session.interruption

    async def commit(self, key: int, answer: StepRow) -> bool:
        try:
            transaction = await self._session.hand_back()
        except BaseException:
            await self._session.abort()
            raise
        try:
            ledger = self._committer.ledger(transaction)
            await ledger.open([key], ())
            instance = ledger.instances.get(key)
            if instance is None or instance.holder != self._daemon:
                return False
            if await answer_all(ledger, [Answer(key, answer, by_hand=False)]) != [True]:
                return False
            await ledger.close()
            await transaction.commit()
        except BaseException:
            # It may have been committed all the same: have the holder look.
            self._announce(Hints(behind=[(self._daemon, key)]))
            raise
        finally:
            await transaction.rollback()
        self._announce(ledger.hints)
        return True
