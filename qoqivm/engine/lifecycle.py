"""Open an engine, and drain and close it."""

import asyncio
import logging
from contextlib import suppress

from qoqivm import errors
from qoqivm.engine.core import Core
from qoqivm.engine.expiry import expire
from qoqivm.engine.upkeep import Upkeep
from qoqivm.persist.store import StoreError
from qoqivm.vm.collector import SlowedCollector

log = logging.getLogger("qoqivm")


async def open_core(core: Core) -> None:
    try:
        await _open(core)
    except StoreError as error:
        raise errors.Error(str(error)) from None


async def _open(core: Core) -> None:
    await core.store.open(core, history_entries=core.limits.history_entries)
    try:
        await core.catalog.refresh()
        # Not a refusal, since the cure may be a deploy, which needs an open engine.
        for problem in await queue_problems(core):
            log.warning("%s", problem)
        for queue in core.queues.values():
            await queue.open(core.store, core.limits)
    except BaseException:
        await core.store.close()
        raise
    # Instances under way make no cycles, so looking for some among them is wasted time.
    core.while_open.enter_context(SlowedCollector())
    core.spawn(core.pump.run())
    core.spawn(core.schedules.run())
    if (poll_s := core.environment.poll_s) is not None:
        core.spawn(core.pump.poll(poll_s))
        core.spawn(expire(core))
        core.spawn(Upkeep(core).run())


async def queue_problems(core: Core) -> list[str]:
    """For the newest versions, and for older ones on which instances are alive."""
    catalog, problems = core.catalog, []
    releases = [release for release in catalog.releases.values() if release.queues]
    any_older = any(release not in catalog.current for release in releases)
    alive = {version for version, *_ in await core.store.places()} if any_older else set()
    for release in releases:
        if release not in catalog.current and release.id not in alive:
            continue
        about = f"version {release.id} of {release.program.entry}"
        for name in sorted(release.queues):
            queue = core.queues.get(name)
            missing = f"it cannot run here, for want of queue '{name}'"
            found = queue.problems(release.program) if queue else [missing]
            problems += [f"{about}: {why}" for why in found]
    return problems


async def close_core(core: Core, grace_s: float) -> None:
    """No new attempt leaves. Each instance is let go as soon as those under way have closed."""
    core.closing = True
    for holder in core.holders.values():
        holder.alarm.ring()
    with suppress(TimeoutError):
        async with asyncio.timeout(grace_s):
            while holders := [*core.holders.values(), *core.unborn]:
                await asyncio.wait([holder.task for holder in holders])
    await stop_working(core)
    with suppress(StoreError):
        await core.store.close()


async def stop_working(core: Core) -> None:
    core.closed = True
    core.while_open.close()
    core.changes.wake_all()
    while tasks := list(core.tasks):
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for queue in core.queues.values():
        await queue.close()
    await core.surroundings.close()
