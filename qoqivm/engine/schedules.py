"""Start instances at the instants of their schedules.

An instant is claimed, its instance is started, and only then does the schedule move on. The
instance's name is the instant. So whichever daemons try, and wherever one crashes, each instant
gets at most one, and the schedule knows of every run that it has started.
"""

import asyncio
import logging
import math
from itertools import batched
from typing import TYPE_CHECKING

from msgspec.structs import asdict, replace

from qoqivm import errors
from qoqivm.engine import starting
from qoqivm.engine.alarm import Alarm
from qoqivm.engine.calendar import Plan, instance_name
from qoqivm.engine.release import no_such
from qoqivm.engine.views import View
from qoqivm.persist.records import ENDED, Schedule
from qoqivm.persist.store import StoreError
from qoqivm.sched.identity import name_problem
from qoqivm.vm.json import Mismatch, dumps, from_python, parse
from qoqivm.vm.json.classes import restore_classes, with_classes
from qoqivm.vm.limits import JSON_DEPTH

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

log = logging.getLogger("qoqivm")

_AGAIN_MS = 1_000  # for an instant that cannot be started yet
_SOONEST_MS = 20  # at which to see if a run that has only just begun has ended
_MISSED_MS = 5_000  # an instant that has waited this long came in an outage
_SERVED_AT_ONCE = 128  # so that their writes share commits


def _plan(schedule: Schedule) -> Plan:
    return Plan(**restore_classes(parse(schedule.spec, JSON_DEPTH + 1)))


class Schedules:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._alarm = Alarm()
        self._looks_ms = math.inf  # when `run` will next read them all, while it sleeps
        self._complained: set[str] = set()

    async def add(self, id: str, plan: Plan) -> View:
        store = self._core.store
        longest = instance_name(id, 0) if id and isinstance(id, str) else id
        if problem := name_problem(longest, "a schedule's id, with an instant after it,"):
            raise errors.Invalid(problem)
        if (next_ms := plan.next_after(store.now_ms())) is None:
            raise errors.Invalid(f"cron: {plan.cron!r} never falls due")
        await self._check_fields(plan)
        try:
            spec = dumps(with_classes(from_python(asdict(plan), stand_ins=True)))
        except Mismatch as error:
            raise errors.Invalid(str(error)) from None
        old = next(iter(await store.schedules(id)), None)
        # An application that declares its schedules at each start must neither lose a missed
        # instant nor undo an operator's pause.
        if old and (old.paused or (_plan(old).cron, _plan(old).zone) == (plan.cron, plan.zone)):
            next_ms = old.next_ms
        if old is None or old.spec != spec:
            await store.put_schedule(Schedule(id, spec, bool(old and old.paused), next_ms))
        self._look_by(next_ms)
        return await self._view(await self._find(id))

    def _look_by(self, moment_ms: int | None) -> None:
        if moment_ms is not None and moment_ms < self._looks_ms:
            self._alarm.ring()

    async def _check_fields(self, plan: Plan) -> None:
        release = await starting.newest(self._core, plan.flow)
        release.read_fields(plan.flow, {} if plan.fields is None else plan.fields)

    async def _find(self, id: str) -> Schedule:
        store = self._core.store
        if not name_problem(id, "") and (found := await store.schedules(id)):
            return found[0]
        raise no_such("schedule", id, [each.id for each in await store.schedules()])

    async def set_paused(self, id: str, paused: bool) -> View:
        store, schedule = self._core.store, await self._find(id)
        if schedule.paused != paused:
            next_ms = None if paused else _plan(schedule).next_after(store.now_ms())
            await store.put_schedule(Schedule(id, schedule.spec, paused, next_ms))
            self._look_by(next_ms)
        return await self._view(await self._find(id))

    async def remove(self, id: str) -> None:
        await self._core.store.remove_schedule((await self._find(id)).id)

    async def listing(self) -> list[View]:
        return [await self._view(schedule) for schedule in await self._core.store.schedules()]

    async def _view(self, schedule: Schedule) -> View:
        plan = _plan(schedule)
        view: View = {"id": schedule.id, **from_python(asdict(plan)), "paused": schedule.paused}
        view |= {"catchUp": view.pop("catch_up"), "nextAt": schedule.next_ms, "last": schedule.last}
        try:
            await self._check_fields(plan)
        except errors.Error as error:  # a later deploy has changed the flow
            view["problem"] = str(error)
        return view

    async def run(self) -> None:
        core = self._core
        while not core.closing:
            try:
                wakes = await self._serve_all()
            except StoreError:
                wakes = [core.store.now_ms() + _AGAIN_MS]
            waits_s = [(ms - core.store.now_ms()) / 1000 for ms in wakes if ms is not None]
            if core.environment.poll_s and (waits_s or core.store.shared):
                waits_s.append(core.environment.poll_s)
            self._looks_ms = core.store.now_ms() + 1000 * min(waits_s, default=math.inf)
            await self._alarm.sleep(min(waits_s, default=None))
            self._looks_ms = math.inf

    async def _serve_all(self) -> list[int | None]:
        """Deal with one instant of each that is due. Gives the times at which to look again."""
        store = self._core.store
        schedules, now_ms = await store.schedules(), store.now_ms()
        due = [(each, ms) for each in schedules if (ms := each.next_ms) and ms <= now_ms]
        wakes: list[int | None] = [ms for each in schedules if (ms := each.next_ms) and ms > now_ms]
        for batch in batched(due, _SERVED_AT_ONCE, strict=False):
            wakes += await asyncio.gather(*(self._try(*each) for each in batch))
        return wakes

    async def _try(self, schedule: Schedule, due_ms: int) -> int | None:
        try:
            wake_ms = await self._serve(schedule, due_ms)
        except Exception as error:  # whatever is wrong with one, the others go on
            if schedule.id not in self._complained:
                why = getattr(error, "code", type(error).__name__)  # its text may quote fields
                log.error("schedule %r cannot start its flow: %s", schedule.id, why)
            self._complained.add(schedule.id)
            return self._core.store.now_ms() + _AGAIN_MS
        self._complained.discard(schedule.id)
        return wake_ms

    async def _serve(self, schedule: Schedule, due_ms: int) -> int | None:
        store, plan, last = self._core.store, _plan(schedule), schedule.last
        now_ms = store.now_ms()
        instant_ms = due_ms if plan.catch_up else plan.latest(due_ms, now_ms)
        name, next_ms = instance_name(schedule.id, instant_ms), plan.next_after(instant_ms)
        before = None
        if last and last != name and not plan.overlap:
            before = (await store.find([last], False)).get(last)
        if before and before.status not in ENDED:
            held_up = before.created_ms > instant_ms  # by a run that was itself late
            if plan.catch_up and (held_up or now_ms - instant_ms > _MISSED_MS):
                return now_ms + min(max(now_ms - before.created_ms, _SOONEST_MS), _AGAIN_MS)
            if not await store.advance_schedule(schedule, next_ms, last):
                return now_ms
            log.info("%r is skipped, since %r is still %s", name, last, before.status)
            return next_ms
        if last != name:
            await self._check_fields(plan)
            if not await store.advance_schedule(schedule, instant_ms, name):
                return now_ms
        await self._start(plan, name)
        claimed = replace(schedule, next_ms=instant_ms, last=name)
        await store.advance_schedule(claimed, next_ms, name)
        return next_ms

    async def _start(self, plan: Plan, name: str) -> None:
        try:
            await starting.start(self._core, plan.flow, name, plan.fields, None, 0)
        except errors.Conflict:
            log.warning("%r was not started by its schedule: the name is taken", name)
