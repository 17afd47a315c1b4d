"""The engine's verbs: the one implementation behind the command line, HTTP and Python."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, Self

from qoqivm import errors
from qoqivm.engine import deploying, finding, inspecting, messaging, operating, starting
from qoqivm.engine.calendar import Plan
from qoqivm.engine.core import Core
from qoqivm.engine.environment import Environment
from qoqivm.engine.lifecycle import close_core, open_core, queue_problems
from qoqivm.engine.views import View, flow_view, view_of
from qoqivm.lengths import Length, seconds_of
from qoqivm.persist import open_store
from qoqivm.persist.records import STATUSES
from qoqivm.persist.store import Store, StoreError
from qoqivm.queues.contract import QueueSpec
from qoqivm.sched.identity import name_problem
from qoqivm.sources import reader_for
from qoqivm.vm.limits import Limits
from qoqivm.vm.program import Program

_LISTED_AT_MOST = 10_000


def _verb[**P, R](
    method: Callable[Concatenate[Engine, P], Awaitable[R]],
) -> Callable[Concatenate[Engine, P], Coroutine[Any, Any, R]]:
    """Refuses while the engine is not open, and speaks of the store's troubles as Unavailable."""

    @wraps(method)
    async def verb(self: Engine, /, *arguments: P.args, **options: P.kwargs) -> R:
        if not self._opened:
            raise errors.Error("the engine is not open: use `async with Engine(...) as engine`")
        if self.core.closed:
            raise errors.Unavailable("the engine has stopped")
        try:
            return await method(self, *arguments, **options)
        except StoreError as error:
            raise errors.Unavailable(str(error)) from None

    return verb


class Engine:
    """Runs flows inside an asyncio application, on its loop.

    `store` is a path or a postgres:// URL. Ended instances are kept for `keep`. `output` gets an
    instance's name and whatever it prints. A length of time is seconds, a timedelta, or "30s".
    """

    def __init__(
        self,
        store: str | Path | Store = "flows.db",
        *,
        queues: Iterable[QueueSpec] = (),
        limits: Limits | None = None,
        keep: Length = "30 days",
        output: Callable[[str, str], object] | None = None,
        environment: Environment | None = None,
    ) -> None:
        try:
            self.store = open_store(str(store)) if isinstance(store, str | Path) else store
        except StoreError as error:
            raise errors.Error(str(error)) from None
        depots = {}
        for queue in queues:
            if queue.name in depots:
                raise errors.Invalid(f"two queues are named '{queue.name}'")
            depots[queue.name] = queue.depot()
        keep_s = seconds_of(keep)
        if keep_s is None or keep_s <= 0:
            raise errors.Invalid("keep: expected a length of time longer than 0")
        settings = limits or Limits(), environment or Environment(), int(keep_s * 1000), output
        self.core = Core(self.store, depots, *settings)
        self._opened = False

    async def open(self) -> None:
        """Take the store, and go on with whatever is due in it."""
        await open_core(self.core)
        self._opened = True

    async def close(self, grace: Length = 10) -> None:
        """Give the steps under way `grace` to finish. Those that do not are left as by a crash."""
        if self._opened and not self.core.closing:
            await close_core(self.core, seconds_of(grace) or 0)

    async def __aenter__(self) -> Self:
        await self.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # Programs.

    @_verb
    async def deploy(self, path: str | Path, *, dry: bool = False) -> View:
        """Says how many instances move to it, and why the others stay. Raises CompileError."""
        return await deploying.deploy(self.core, *reader_for(path), dry)

    @_verb
    async def deploy_sources(
        self, entry: str, sources: Mapping[str, str], dry: bool = False
    ) -> View:
        """As `deploy`, given each file's text by its path from the entry file's folder."""
        if entry not in sources or name_problem(entry, ""):
            raise errors.Invalid(f"the entry file {entry!r:.80} is not among the sources")
        return await deploying.deploy(self.core, entry, sources.get, dry)

    @_verb
    async def versions(self) -> list[View]:
        """Newest first."""
        return await deploying.listing(self.core)

    @_verb
    async def program(self, version: str) -> Program:
        if (release := await self.core.catalog.release(version)) is None:
            raise errors.NotFound(f"there is no version {version!r:.40}")
        return release.program

    @_verb
    async def flows(self) -> list[View]:
        """Those that can be started, each with JSON Schemas of what it takes and gives."""
        await self.core.catalog.refresh()
        return [flow_view(name, release) for name, release in self.core.catalog.newest.items()]

    # Instances.

    @_verb
    async def start(
        self,
        flow: str,
        id: str | None = None,
        fields: object = None,
        *,
        send: Mapping[str, Any] | None = None,
        wait: Length | None = 0,
    ) -> View:
        """Safe to repeat: the same flow, name and fields give the same instance."""
        return await starting.start(self.core, flow, id, fields, send, seconds_of(wait))

    @_verb
    async def start_many(self, instances: Sequence[Mapping[str, Any]]) -> list[View]:
        """One outcome for each: the instance, or {"error", "message", "status"}."""
        return await starting.start_many(self.core, instances)

    @_verb
    async def send(self, id: str, inbox: str, message: object, *, key: str | None = None) -> str:
        """Gives "delivered", or "already" for a key that was used before."""
        return await messaging.send(self.core, id, inbox, message, key)

    @_verb
    async def ask(
        self,
        id: str,
        inbox: str,
        message: object,
        *,
        key: str | None = None,
        timeout: Length | None = None,
    ) -> Any:
        """The flow's reply. A repeated key gets the same reply."""
        return await messaging.ask(self.core, id, inbox, message, key, seconds_of(timeout))

    @_verb
    async def get(self, id: str, *, wait: Length | None = 0) -> View:
        """The instance as soon as it has settled, or as it stands after `wait`."""
        return view_of(await finding.get(self.core, id, seconds_of(wait)))

    async def result(self, id: str, *, timeout: Length | None = None) -> Any:
        """What `run` returned, an Err included. Raises NotSettled, Cancelled or Stopped."""
        return errors.result_of(await self.get(id, wait=timeout))

    @_verb
    async def select(self, ids: Sequence[str], *, timeout: Length | None = None) -> str:
        """The name of the first to settle."""
        return await finding.select(self.core, ids, seconds_of(timeout))

    @_verb
    async def join(self, ids: Sequence[str], *, timeout: Length | None = None) -> None:
        """Returns once all have settled."""
        await finding.join(self.core, ids, seconds_of(timeout))

    @_verb
    async def ls(
        self,
        *,
        flow: str | None = None,
        status: str | None = None,
        prefix: str | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> View:
        """Newest first. Pass "next" as `after` for the following page."""
        if status is not None and status not in STATUSES:
            raise errors.Invalid(f"status: expected one of {', '.join(STATUSES)}")
        if limit < 1:
            raise errors.Invalid(f"limit: expected a whole number from 1 up, got {limit}")
        limit = min(limit, _LISTED_AT_MOST)
        if after and not (after.isascii() and after.isdecimal() and len(after) < 19):
            raise errors.Invalid('after: expected the "next" of an earlier page')
        if any(text and name_problem(text, "") for text in (flow, prefix)):
            return {"instances": [], "next": None}
        rows = await self.store.instances(
            flow=flow or None,
            status=status,
            prefix=prefix or None,
            after=int(after) if after else None,
            limit=limit + 1,
        )
        following = str(rows[limit - 1].key) if len(rows) > limit else None
        return {"instances": [view_of(row) for row in rows[:limit]], "next": following}

    @_verb
    async def counts(self) -> dict[str, dict[str, int]]:
        """By flow, then by status."""
        counts: dict[str, dict[str, int]] = {}
        for flow, status, count in await self.store.counts():
            counts.setdefault(flow, {})[status] = count
        return counts

    @_verb
    async def show(self, id: str, *, width: int = 200) -> View:
        """The instance with its tasks, steps and unread messages. Values are cut to `width`."""
        return await inspecting.show(self.core, id, width)

    @_verb
    async def history(self, id: str, *, after: int = 0) -> list[View]:
        return await inspecting.history(self.core, id, after)

    # By hand. Each gives the instance as it then stands.

    async def cancel(self, id: str, reason: str = "cancelled", *, now: bool = False) -> View:
        """Undo it and end it. With `now`, even if the flow listens for its cancellation."""
        return await self._operate(operating.cancel, id, reason, now)

    async def resume(self, id: str) -> View:
        """Run again the turn at which it stopped."""
        return await self._operate(operating.resume, id)

    async def answer(self, id: str, key: str, value: object) -> View:
        """Supply a step's result. If the instance had stopped on that step, it goes on."""
        return await self._operate(operating.answer, id, key, value)

    async def end(self, id: str, reason: str = "ended by hand") -> View:
        """Close it as it is, undoing nothing."""
        return await self._operate(operating.end, id, reason)

    @_verb
    async def _operate(self, act: Callable[..., Awaitable[None]], id: str, *given: object) -> View:
        await act(self.core, await finding.find(self.core, id, results=False), *given)
        self.core.changes.touched(id)
        return view_of(await finding.find(self.core, id))

    @_verb
    async def answer_attempt(self, key: str, attempt: int, token: str, value: object) -> None:
        """An application's later answer. Raises Forbidden, TooLate or WrongAnswer."""
        await operating.answer_attempt(self.core, key, attempt, token, value)

    # Schedules.

    @_verb
    async def add_schedule(
        self,
        id: str,
        flow: str,
        *,
        cron: str,
        zone: str = "UTC",
        fields: object = None,
        overlap: bool = False,
        catch_up: bool = False,
    ) -> View:
        """Start `ID:<instant>` at each instant, in the place of any schedule with this id.

        `overlap` starts one even while the last is alive. `catch_up` starts every instant that an
        outage missed, not only the latest.
        """
        plan = Plan(flow, cron, zone, fields, overlap, catch_up)
        return await self.core.schedules.add(id, plan)

    @_verb
    async def schedules(self) -> list[View]:
        return await self.core.schedules.listing()

    @_verb
    async def pause_schedule(self, id: str) -> View:
        return await self.core.schedules.set_paused(id, True)

    @_verb
    async def resume_schedule(self, id: str) -> View:
        """From now on: the instants of the pause are not started."""
        return await self.core.schedules.set_paused(id, False)

    @_verb
    async def remove_schedule(self, id: str) -> None:
        await self.core.schedules.remove(id)

    # Watching the engine itself.

    def on_change(self, callback: Callable[[str], None]) -> Callable[[], None]:
        """Be told the name of each instance that is written. Gives the function that ends that."""
        subscribers = self.core.changes.subscribers
        subscribers.append(callback)
        return lambda: subscribers.remove(callback)

    @_verb
    async def problems(self) -> list[str]:
        """How this engine's queues fall short of the programs in use. `open` logs the same."""
        return await queue_problems(self.core)

    def stats(self) -> View:
        """Counted since the engine was opened."""
        core, stats = self.core, self.core.stats
        return {
            "held": len(core.holders),
            "started": stats.started,
            "writes": stats.writes,
            "attempts": stats.attempts,
            "settled": dict(stats.settled),
            "queues": {name: queue.health() for name, queue in core.queues.items()},
        }
