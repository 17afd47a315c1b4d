"""Delete the instances that ended longer ago than they are kept, in bounded batches."""

import asyncio
from typing import TYPE_CHECKING

from qoqivm.persist.store import StoreError

if TYPE_CHECKING:
    from qoqivm.engine.core import Core

_EXPIRED_AT_ONCE = 200
_EXPIRY_EVERY_S = 60.0


async def expire(core: Core) -> None:
    while True:
        try:
            before_ms = core.store.now_ms() - core.keep_ms
            deleted = await core.store.expire(before_ms, _EXPIRED_AT_ONCE)
        except StoreError:
            deleted = 0
        await asyncio.sleep(0.01 if deleted else min(_EXPIRY_EVERY_S, core.keep_ms / 2000))
