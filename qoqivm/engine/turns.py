"""Run one turn of a held instance, within its budget, and fetch what it asks for on the way.

A long turn shares the event loop, and what came before it is written so that a crash keeps it.
"""

from time import perf_counter, thread_time
from typing import TYPE_CHECKING

from qoqivm.engine import reviewing, stops, writes
from qoqivm.engine.stops import Reload
from qoqivm.sched.instance import Instance
from qoqivm.sched.needs import Breathe, Fetch, Lookup, Need
from qoqivm.vm.failure import Failure

if TYPE_CHECKING:
    from qoqivm.engine.holder import Holder

_PAGE = 256  # messages read at a time
_LONG_TURN_S = 0.02  # of processor time, after which what came before the turn is written


async def read_news(holder: Holder) -> None:
    holder.behind = False
    if holder.unborn:
        return
    news = await holder.core.store.news(holder.row.key, holder.revision, holder.seen)
    if news is None:
        raise Reload
    holder.seen = news.seen
    if holder.instance:
        holder.instance.hear(news)
    if not holder.steps.hear(news.answered):
        raise Reload


async def run_turn(holder: Holder, instance: Instance) -> None:
    """Run the instance until it has nothing to do but be written."""
    scheduler, steps = instance.scheduler, holder.steps
    slice_s = holder.core.environment.slice_s
    scheduler.begin_turn()
    instance.machine.stages = holder.core.versions.stages(holder.release, holder.row.flow)
    spent_s, slice_began_s = 0.0, None
    taken: dict[str, int] = {}
    _allow(holder, instance, spent_s)
    while True:
        if scheduler.abandoned:
            abandoned, scheduler.abandoned = scheduler.abandoned, []
            reviewing.reconsider(steps, abandoned)
        if steps.stuck:
            raise stops.stuck(holder, steps.stuck)
        need = instance.advance(perf_counter() + slice_s)
        if need is None:
            if not scheduler.abandoned and not writes.cancel_before_sleep(holder, instance):
                return
            continue
        # The first slice goes uncounted, so that a usual turn never reads this clock.
        spent_s += 0 if slice_began_s is None else thread_time() - slice_began_s
        if taken != instance.effects.taken:  # a backlog of messages is no endless loop
            spent_s, taken = min(spent_s, _LONG_TURN_S), instance.effects.taken.copy()
        await _meet(holder, instance, need, spent_s)
        slice_began_s = thread_time()
        _allow(holder, instance, spent_s)


def _allow(holder: Holder, instance: Instance, spent_s: float) -> None:
    left_s = holder.core.limits.turn_ms / 1000 - spent_s
    scheduler = instance.scheduler
    if left_s <= 0 and scheduler.ready:
        problem = f"the turn has used its {holder.core.limits.turn_ms / 1000:g} s of processor time"
        scheduler.halt(scheduler.ready[0], Failure("budget", problem))
    instance.machine.give_up_s = perf_counter() + left_s


async def _meet(holder: Holder, instance: Instance, need: Need, spent_s: float) -> None:
    store = holder.core.store
    if type(need) is Breathe:
        await _breathe(holder, instance, spent_s)
    elif type(need) is Fetch:
        key = holder.row.key
        page = [] if holder.unborn else await store.messages(key, need.inbox, need.after, _PAGE)
        instance.mailboxes[need.inbox].fill(page)
    elif type(need) is Lookup:
        rows = await store.find(need.names, need.results)
        instance.learn(need, holder.core.versions.with_results_for(holder.release, rows))
    else:
        instance.scheduler.horizon = store.now_ms()
        await read_news(holder)


async def _breathe(holder: Holder, instance: Instance, spent_s: float) -> None:
    instance.scheduler.pressed = True
    instance.saver.weigh_tracking(spent_s)
    instance.machine.touched = instance.saver.touched
    if spent_s >= _LONG_TURN_S:
        holder.steps.collect()
        if holder.unborn or holder.steps.unsaved or holder.journal.entries:
            await holder.write(writes.keeping(holder))
        if holder.core.closing and not holder.steps.attempts:
            raise stops.HandOver
    await holder.core.surroundings.processor.breathe()
    if holder.behind:
        await read_news(holder)
