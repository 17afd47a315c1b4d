"""Start instances at the instants of their schedules.

An instant's instance is started before the schedule moves on, and its name is the instant. So
whichever daemons try, and wherever one crashes, each instant gets at most one.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from msgspec.structs import asdict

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
from qoqivm.vm.limits import JSON_DEPTH

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

log = logging.getLogger("qoqivm")

_AGAIN_MS = 1_000  # for an instant that cannot be started yet


def _plan(schedule: Schedule) -> Plan:
    return Plan(**parse(schedule.spec, JSON_DEPTH + 1))


class Schedules:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._alarm = Alarm()
        self._complained: set[str] = set()

    async def add(self, id: str, plan: Plan) -> View:
        store = self._core.store
        longest = instance_name(id, 0) if id else id
        if problem := name_problem(longest, "a schedule's id, with an instant after it,"):
            raise errors.Invalid(problem)
        if (next_ms := plan.next_after(store.now_ms())) is None:
            raise errors.Invalid(f"cron: {plan.cron!r} never falls due")
        await self._check_fields(plan)
        try:
            spec = dumps(from_python(asdict(plan)))
        except Mismatch as error:
            raise errors.Invalid(str(error)) from None
        # An application that declares its schedules at each start must not lose a missed instant.
        if not any((each.id, each.spec) == (id, spec) for each in await store.schedules()):
            await store.put_schedule(Schedule(id, spec, False, next_ms))
        self._alarm.ring()
        return await self._view(await self._find(id))

    async def _check_fields(self, plan: Plan) -> None:
        release = await starting.newest(self._core, plan.flow)
        release.read_fields(plan.flow, {} if plan.fields is None else plan.fields)

    async def _find(self, id: str) -> Schedule:
        schedules = {schedule.id: schedule for schedule in await self._core.store.schedules()}
        if id not in schedules:
            raise no_such("schedule", id, list(schedules))
        return schedules[id]

    async def set_paused(self, id: str, paused: bool) -> View:
        store, schedule = self._core.store, await self._find(id)
        if schedule.paused != paused:
            next_ms = None if paused else _plan(schedule).next_after(store.now_ms())
            await store.put_schedule(Schedule(id, schedule.spec, paused, next_ms))
            self._alarm.ring()
        return await self._view(await self._find(id))

    async def remove(self, id: str) -> None:
        await self._core.store.remove_schedule((await self._find(id)).id)

    async def listing(self) -> list[View]:
        return [await self._view(schedule) for schedule in await self._core.store.schedules()]

    async def _view(self, schedule: Schedule) -> View:
        plan = _plan(schedule)
        view: View = {"id": schedule.id, **asdict(plan), "paused": schedule.paused}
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
                wakes = [await self._serve(schedule) for schedule in await core.store.schedules()]
            except StoreError:
                wakes = [core.store.now_ms() + _AGAIN_MS]
            waits_s = [(ms - core.store.now_ms()) / 1000 for ms in wakes if ms is not None]
            if core.environment.poll_s and (wakes or core.store.shared):
                waits_s.append(core.environment.poll_s)
            await self._alarm.sleep(min(waits_s, default=None))

    async def _serve(self, schedule: Schedule) -> int | None:
        """Deal with one instant, if one is due. Gives the time at which to look again."""
        store, due_ms = self._core.store, schedule.next_ms
        now_ms = store.now_ms()
        if due_ms is None or due_ms > now_ms:
            return due_ms
        try:
            plan = _plan(schedule)
            instant_ms = due_ms if plan.catch_up else plan.latest(due_ms, now_ms)
            name, last = instance_name(schedule.id, instant_ms), schedule.last
            before = (await store.find([last], False)).get(last) if last else None
            if plan.overlap or before is None or before.status in ENDED:
                await self._start(plan, name)
                last = name
            elif plan.catch_up and before.created_ms > instant_ms:
                return now_ms + _AGAIN_MS  # missed in an outage, so it waits for its turn
        except errors.Error as error:
            if schedule.id not in self._complained:
                log.error("a schedule cannot start", extra={"id": schedule.id, "why": error.code})
            self._complained.add(schedule.id)
            return now_ms + _AGAIN_MS
        self._complained.discard(schedule.id)
        next_ms = plan.next_after(instant_ms)
        await store.advance_schedule(schedule, next_ms, last)
        return next_ms

    async def _start(self, plan: Plan, name: str) -> None:
        try:
            await starting.start(self._core, plan.flow, name, plan.fields, None, 0)
        except errors.Conflict:
            log.warning("a scheduled name was taken already", extra={"instance": name})
