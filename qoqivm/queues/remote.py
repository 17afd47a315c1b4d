"""A queue whose steps are POSTed to an application in another process."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

lazy import aiohttp

from qoqivm import errors
from qoqivm.persist.store import Store
from qoqivm.queues.contract import (
    APPLICATION_MISTAKE,
    TOO_LARGE,
    Broken,
    NotSent,
    Outcome,
    Request,
    Unanswered,
)
from qoqivm.queues.depot import GatedDepot
from qoqivm.queues.pace import Pace
from qoqivm.queues.protocol import body_of, key_of, outcome_of, signed_headers
from qoqivm.vm.json import Mismatch, dumps
from qoqivm.vm.limits import Limits
from qoqivm.vm.program import Program

_CONNECT_S = 5.0
_IDLE_S = 1.0  # shorter than servers keep a connection, or they could close it under a request
_JSON_OVERHEAD = 6  # a byte of text may take this many as an escape


@dataclass(frozen=True)
class RemoteQueue:
    name: str
    url: str = field(repr=False)
    secret: str = field(repr=False)
    concurrency: int | None = None
    rate: str | None = None

    def __post_init__(self) -> None:
        """Refuse a wrong setting now. The URL may hold a password, so it is never shown."""
        try:
            parts = urlsplit(self.url)
            host = (parts.hostname or "").encode("idna")
            valid = parts.scheme in ("http", "https") and host and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise errors.Invalid(
                f"queue '{self.name}': url must be http://HOST/PATH or https://..."
            )
        try:
            key_of(self.secret)
        except errors.Invalid as error:
            raise errors.Invalid(f"queue '{self.name}': {error}") from None
        Pace.of(self.name, self.concurrency, self.rate)

    def depot(self) -> RemoteDepot:
        return RemoteDepot(self)


class RemoteDepot(GatedDepot):
    remote = True

    def __init__(self, queue: RemoteQueue) -> None:
        super().__init__(queue.name, Pace.of(queue.name, queue.concurrency, queue.rate))
        self._url, self._key = queue.url, key_of(queue.secret)
        self._sessions: list[aiohttp.ClientSession] = []
        self._answer_bytes = 0

    async def open(self, store: Store, limits: Limits) -> None:
        await super().open(store, limits)
        self._answer_bytes = limits.value_bytes * _JSON_OVERHEAD
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_S)
        # A Settled step gets a new connection: an old one found dead would make it Unknown.
        connectors = (
            aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_S),
            aiohttp.TCPConnector(limit=0, force_close=True),
        )
        self._sessions = [
            aiohttp.ClientSession(
                connector=each, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
            )
            for each in connectors
        ]

    async def close(self) -> None:
        await super().close()
        for session in self._sessions:
            await session.close()

    def problems(self, program: Program) -> list[str]:
        return []  # only a request can tell what the application knows

    async def deliver(self, request: Request) -> Outcome:
        try:
            body = dumps(body_of(request))
        except Mismatch as error:
            return Broken(APPLICATION_MISTAKE, f"its arguments have no JSON form: {error}")
        try:
            return await self._post(request, body)
        except aiohttp.ClientConnectorError as error:
            return NotSent(f"no connection to the application: {error.os_error}")
        except aiohttp.ConnectionTimeoutError:
            return NotSent(f"no connection to the application in {_CONNECT_S:g} s")
        except aiohttp.InvalidURL:
            return NotSent("no connection to the application: its URL is not valid")
        except (aiohttp.ClientError, OSError) as error:
            # Not its text, which may quote the URL.
            return Unanswered(f"the connection to the application was cut ({type(error).__name__})")

    async def _post(self, request: Request, body: bytes) -> Outcome:
        headers = signed_headers(
            self._key, f"{request.current.key}_{request.current.attempt}", body
        )
        session = self._sessions[request.step.settled]
        async with session.post(
            self._url, data=body, headers=headers, allow_redirects=False
        ) as reply:
            answer = bytearray()
            while len(answer) <= self._answer_bytes and (chunk := await reply.content.readany()):
                answer += chunk
        if len(answer) > self._answer_bytes and reply.status == 200:
            return Broken(
                TOO_LARGE, f"its answer is over the limit of {self._answer_bytes:,} bytes"
            )
        return outcome_of(request, reply.status, bytes(answer))
