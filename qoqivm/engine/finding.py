"""Find instances by name, at once or when they have settled."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from qoqivm import errors
from qoqivm.engine.changes import Interest
from qoqivm.persist.records import SETTLED, Row
from qoqivm.sched.identity import name_problem
from qoqivm.sched.watches import first_settled, listed, unknown_names
from qoqivm.texts import encodable

if TYPE_CHECKING:
    from qoqivm.engine.core import Core


class Patience:
    """How much longer a caller will wait, by the store's clock."""

    __slots__ = ("_core", "_until_ms")

    def __init__(self, core: Core, seconds: float | None) -> None:
        self._core = core
        self._until_ms = None if seconds is None else core.store.now_ms() + seconds * 1000

    async def wait(self, interest: Interest, at_most_s: float | None = None) -> bool:
        """Until something is heard, or `at_most_s` has passed. False once the time is up."""
        store = self._core.store
        while len(interest.heard) < interest.quorum:
            left_s = self._until_ms and (self._until_ms - store.now_ms()) / 1000
            if left_s is not None and left_s <= 0:
                return False
            if self._core.closed:
                raise errors.Unavailable("the engine has stopped")
            await interest.alarm.sleep(min(left_s or at_most_s, at_most_s) if at_most_s else left_s)
            if at_most_s:
                break
        return True


async def find(core: Core, name: str, results: bool = True) -> Row:
    row = None if name_problem(name, "") else (await core.store.find([name], results)).get(name)
    if row is None:
        raise errors.NotFound(f"there is no instance named {str(name)[:255]!r}")
    return row


async def settle(core: Core, row: Row, interest: Interest, patience: Patience) -> Row:
    """The row once it has settled, or as it stands when patience runs out."""
    while row.status not in SETTLED:
        in_time = await patience.wait(interest)
        row = interest.heard.pop(row.name, None) or await find(core, row.name)
        if not in_time:
            break
    return row


async def get(core: Core, name: str, seconds: float | None) -> Row:
    if seconds is not None and seconds <= 0:
        return await find(core, name)
    with Interest(core.changes, (name,)) as interest:
        return await settle(core, await find(core, name), interest, Patience(core, seconds))


async def _find_all(core: Core, names: Sequence[str]) -> dict[str, Row]:
    rows = await core.store.find([name for name in names if not name_problem(name, "")], False)
    if unknown := unknown_names(names, rows):
        raise errors.NotFound(encodable(unknown))
    return rows


def _distinct(core: Core, names: Sequence[str]) -> list[str]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise errors.Invalid("ids: expected a list of instances' names")
    if len(names) > core.limits.names:
        raise errors.Invalid(f"{len(names):,} names is over the limit of {core.limits.names:,}")
    return list(dict.fromkeys(names))


async def select(core: Core, names: Sequence[str], seconds: float | None) -> str:
    names, patience = _distinct(core, names), Patience(core, seconds)
    if not names:
        raise errors.Invalid("select needs at least one name")
    with Interest(core.changes, names) as interest:
        while (first := first_settled(names, await _find_all(core, names))) is None:
            if not await patience.wait(interest):
                raise errors.NotSettled(f"none of {listed(names)} has settled yet")
            interest.heard.clear()
    return first


async def join(core: Core, names: Sequence[str], seconds: float | None) -> None:
    names, patience = _distinct(core, names), Patience(core, seconds)
    while names:  # each round looks at all of them, since one that had stopped may be resumed
        with Interest(core.changes, names) as interest:
            rows = await _find_all(core, names)
            if not (pending := [name for name in names if rows[name].status not in SETTLED]):
                return
            interest.narrow(pending)
            if not await patience.wait(interest):
                left = [name for name in pending if name not in interest.heard]
                raise errors.NotSettled(f"not settled yet: {listed(left)}")
