"""Open an engine, and drain and close it."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from qoqivm import errors
from qoqivm.engine.core import Core
from qoqivm.engine.upkeep import Upkeep
from qoqivm.persist.store import StoreError


async def open_core(core: Core) -> None:
    try:
        await core.store.open(core, history_entries=core.limits.history_entries)
    except StoreError as error:
        raise errors.Error(str(error)) from None
    try:
        await core.catalog.refresh()
        for queue in core.queues.values():
            await queue.open(core.store, core.limits)
    except BaseException:
        await core.store.close()
        raise
    core.spawn(core.pump.run())
    core.spawn(core.schedules.run())
    if (poll_s := core.environment.poll_s) is not None:
        core.spawn(core.pump.poll(poll_s))
        core.spawn(core.pump.expire())
        core.spawn(Upkeep(core).run())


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
    core.changes.wake_all()
    while tasks := list(core.tasks):
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for queue in core.queues.values():
        await queue.close()
    await core.surroundings.close()
