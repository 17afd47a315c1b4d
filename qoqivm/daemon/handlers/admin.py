"""The routes of the daemon itself: its tokens, its health and its figures."""

from qoqivm import errors
from qoqivm.daemon import bodies
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.tokens import Caller, is_token
from qoqivm.engine.views import View
lazy from qoqivm.daemon.openapi import describe

_SMALLEST_BUCKET_MS = 10_000  # the store counts no finer
_BUCKETS = 2_000


async def whoami(daemon: Daemon, caller: Caller) -> View:
    """The name and role of the token that asks."""
    return {"name": caller.name, "role": caller.role.name}


async def tokens(daemon: Daemon) -> View:
    """The tokens that were added. The home's own is not among them."""
    stored = filter(is_token, await daemon.engine.store.tokens())
    return {"tokens": [{"name": t.name, "role": t.role, "createdAt": t.created_ms} for t in stored]}


async def add_token(daemon: Daemon, body: bodies.NewToken) -> View:
    """Make a token. This is the only time that it is shown."""
    token = await daemon.tokens.add(body.name, body.role)
    return {"name": body.name, "role": body.role, "token": token}


async def remove_token(daemon: Daemon, name: str) -> View:
    """Remove a token, on every daemon of the store."""
    await daemon.tokens.remove(name)
    await daemon.let_others_hear()
    return {}


async def counts(daemon: Daemon) -> View:
    """How many instances there are, by flow and then by status."""
    return {"counts": await daemon.engine.counts()}


async def activity(daemon: Daemon, last: float = 3600, bucket: float = 60) -> View:
    """How many instances started and ended in each bucket of time. Empty ones are left out."""
    store, bucket_ms = daemon.engine.store, int(bucket * 1000)
    if bucket_ms < _SMALLEST_BUCKET_MS or last / bucket > _BUCKETS:
        raise errors.Invalid(f"bucket: expected 10s or more, and at most {_BUCKETS:,} buckets")
    now_ms = store.now_ms()
    buckets = [
        {"at": each.at_ms, "started": each.started, "done": each.done, "failed": each.failed}
        for each in await store.activity(max(now_ms - int(last * 1000), 0), bucket_ms)
    ]
    return {"now": now_ms, "bucket": bucket_ms, "activity": buckets}


async def health(daemon: Daemon) -> View:
    """How this daemon's queues are doing, and every daemon of the store."""
    return {
        "store": "postgres" if daemon.engine.store.shared else "sqlite",
        "queues": daemon.engine.stats()["queues"],
        "daemons": await daemon.everyone(),
    }


async def healthz(daemon: Daemon) -> View:
    """200 while this daemon serves; 503 while it drains or has lost touch with its store."""
    if not daemon.engine.store.has_lease():
        raise errors.Unavailable("the store is away")
    return {"status": "serving"}


async def openapi(daemon: Daemon) -> View:
    """This API as an OpenAPI 3.1 document."""
    return describe()
