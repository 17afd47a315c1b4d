"""Runs one instance a suspension at a time, with no store, so it can be moved at any of them."""

import math
from functools import lru_cache

import qoqivm
from qoqivm.engine.environment import Environment
from qoqivm.engine.release import Release
from qoqivm.persist.records import Claim, News, Row
from qoqivm.sched.journal import Journal
from qoqivm.sched.move.place import Place, place_of
from qoqivm.sched.move.upgrade import Upgrade
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Machine
from qoqivm.vm.show import show
from qoqivm.vm.snapshot import Saver, restore

FLOW = "Job"


@lru_cache(maxsize=16)
def release_of(text):
    return Release("", qoqivm.compile(text).bytecode, Limits(), Environment())


@lru_cache(maxsize=16)
def upgrade_of(old, new):
    return Upgrade(old.program, new.program)


class Driver:
    """`trace` has each step as it is asked for: its name, its arguments and its key's number."""

    def __init__(self, text, stages=()):
        self.now_ms, self.trace, self.stages = 0, [], stages
        release = release_of(text)
        self._take_up(release, release.read_fields(FLOW, {})[1], [])
        self._turn()

    def _take_up(self, release, fields, parts):
        row = Row(1, "job", FLOW, "", "running", 0, 0, b"")
        claim = Claim(row, 0, b"s" * 16, fields, parts, (), News(0, 0), None, 0, 0)
        journal = Journal(lambda: self.now_ms, 10, lambda text: None)
        self.release, self.instance = release, release.instance_of(claim, journal)
        self.instance.machine.stages = self.stages

    def _turn(self):
        scheduler = self.instance.scheduler
        scheduler.begin_turn()
        assert self.instance.advance(math.inf) is None
        for call in scheduler.asked:
            self.trace.append((call.name, show(call.arguments, None), call.number))
        scheduler.asked = []
        if not self.instance.ended:
            self.instance.save(self.now_ms)

    def step(self):
        """Answer the oldest step, or else pass the stage, or else let the next timer end."""
        instance, program = self.instance, self.release.program
        if calls := instance.scheduler.calls:
            call = calls[min(calls)]
            body = program.functions[program.steps[call.name].body]
            value = Machine(self.release.image, self.release).call(body, call.arguments)
            instance.answer(call, self.now_ms, value, ())
        elif not instance.scheduler.staged:
            self.now_ms = instance.next_timer_ms()
        self._turn()

    def until_asleep(self, naps=1):
        for nap in range(naps):
            if nap:
                self.step()
            while self.instance.scheduler.calls:
                self.step()
        return self

    def finish(self):
        while not self.instance.ended:
            self.step()
        return show(self.instance.scheduler.returned[0], None)

    def place(self, failed_at=None):
        place = place_of(self.instance.roots, self.release.program, failed_at)
        return Place.decode(place.encode())

    def move(self, text, failed_at=None):
        """Why it stays, or None once it has moved."""
        new, place = release_of(text), self.place(failed_at)
        upgrade = upgrade_of(self.release, new)
        if stay := upgrade.verdict(FLOW, place):
            return stay
        part = Saver(upgrade.old).save(self.instance.roots, ())
        roots, _ = restore([part.data], upgrade.old)
        upgrade.move(FLOW, place, roots, Machine(new.image, new), {})
        staged = self.instance.scheduler.staged
        self._take_up(new, None, [Saver(new.program).save(roots, ()).data])
        self.instance.scheduler.staged = staged
        return None

    @property
    def names(self):
        return [name for name, _, _ in self.trace]
