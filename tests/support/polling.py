"""Wait, on an event loop, for what another task or process is about to do."""

import asyncio
import inspect


async def until(look):
    """The first true thing that `look`, plain or async, gives."""
    async with asyncio.timeout(60):
        while True:
            seen = look()
            if seen := await seen if inspect.isawaitable(seen) else seen:
                return seen
            await asyncio.sleep(0.005)
