"""Take a request to its handler: check the host, the token and the load, and read the body.

Invariants: every refusal is JSON of one form, and the requests under way and the bytes of their
bodies are both bounded. This is the path of every start, so it does little and remembers much.
"""

import asyncio
import logging
from functools import lru_cache
from typing import Any

from aiohttp import web
from aiohttp.hdrs import AUTHORIZATION, CONTENT_TYPE, EXPECT, HOST
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict

from qoqivm import errors
from qoqivm.daemon.address import Hosts
from qoqivm.daemon.config import Http
from qoqivm.daemon.console import sessions
from qoqivm.daemon.console.files import FILES
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.route import Route
from qoqivm.daemon.routes import ROUTES
from qoqivm.daemon.shapes import read_as
from qoqivm.daemon.tokens import Caller, Role
from qoqivm.persist.store import StoreError
from qoqivm.texts import encodable
from qoqivm.vm.json import Mismatch, dumps, parse
from qoqivm.vm.json.classes import restore_classes
from qoqivm.vm.limits import JSON_DEPTH

log = logging.getLogger("qoqivm")

_BODY_DEPTH = JSON_DEPTH + 4  # a value may lie that deep in a batch
_BODY_S = 60
_JSON = CIMultiDict({CONTENT_TYPE: "application/json"})
_ADVICE = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class WrongMethod(errors.Error):
    code, status = "method", 405

    def __init__(self, allowed: list[str]) -> None:
        super().__init__(f"this route takes {' or '.join(allowed)}")
        self.allowed = allowed


class TooSlow(errors.Error):
    code, status = "too_slow", 408


@lru_cache(256)
def _resolve(method: str, target: str) -> tuple[Route, dict[str, Any]]:
    path, _, query = target.partition("?")
    allowed = []
    for route in (*ROUTES, *FILES):
        if found := route.pattern.fullmatch(path):
            if route.method == method or (method, route.path) == ("HEAD", "/healthz"):
                return route, route.arguments(found.groups(), query)
            allowed.append(route.method)
    if allowed:
        raise WrongMethod(allowed)
    raise errors.NotFound(f"there is no route {path[:200]!r}; /api/openapi.json lists them")


def refusal(error: errors.Error) -> web.Response:
    body = dumps({"error": error.code, "message": encodable(str(error))})
    response = web.Response(status=error.status, body=body, headers=_JSON)
    response.headers.update(_ADVICE.get(error.status, {}))
    if isinstance(error, WrongMethod):
        response.headers["Allow"] = ", ".join(error.allowed)
    return response


class Gateway:
    def __init__(self, daemon: Daemon, hosts: Hosts, limits: Http) -> None:
        self._daemon, self._hosts, self._limits = daemon, hosts, limits
        self._buffered_bytes = 0

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        daemon, headers = self._daemon, request.headers
        chunks: list[bytes] = []
        daemon.requests += 1
        try:
            if not self._hosts.accepts(headers.get(HOST, "")):
                raise errors.Forbidden("this Host is not the daemon's: name a proxy's with --host")
            if daemon.draining or daemon.requests > self._limits.requests:
                self._shed(request)
            caller = daemon.tokens.known(headers.get(AUTHORIZATION, ""))
            try:
                route, arguments = _resolve(request.method, request.raw_path)
            except errors.Error:
                if caller is None and request.raw_path.startswith("/api"):
                    await self._admit(request, Role.app)
                raise
            if route.role and (caller is None or caller.role < route.role):
                caller = await self._admit(request, route.role)
            if route.context:
                context = {"request": request, "caller": caller}
                arguments = arguments | {name: context[name] for name in route.context}
            if route.body:
                if request.content.is_eof():
                    self._keep(chunks, request.content.read_nowait())
                else:
                    await self._read_on(request, chunks)
                plain = parse(b"".join(chunks) or b"{}", _BODY_DEPTH)
                body = read_as(restore_classes(plain), route.body)
                answer = await route.handler(daemon, body=body, **arguments)
            else:
                answer = await route.handler(daemon, **arguments)
            if type(answer) is tuple:
                answer = web.Response(status=answer[0], body=dumps(answer[1]), headers=_JSON)
            elif type(answer) is dict:
                answer = web.Response(status=route.status, body=dumps(answer), headers=_JSON)
        except Exception as error:
            answer = refusal(_as_refusal(error))
        finally:
            daemon.requests -= 1
            self._buffered_bytes -= sum(map(len, chunks))
        response: web.StreamResponse = answer
        daemon.answers[response.status] += 1
        if daemon.draining:
            response.force_close()
        return response

    def _shed(self, request: web.BaseRequest) -> None:
        if self._daemon.draining:
            raise errors.Unavailable("the daemon is stopping")
        # A busy daemon is not a dead one, and its figures are wanted most just then.
        if request.path not in ("/healthz", "/metrics"):
            limit = self._limits.requests
            raise errors.Unavailable(f"the daemon is at its limit of {limit:,} requests at once")

    async def _admit(self, request: web.BaseRequest, needed: Role) -> Caller:
        if sessions.KEY_HEADER in request.headers:
            caller = await sessions.caller_of(self._daemon, request)
        else:
            caller = await self._daemon.tokens.find(request.headers.get(AUTHORIZATION, ""))
        if caller.role < needed:
            has = f"the token '{caller.name}' has the role {caller.role.name}"
            raise errors.Forbidden(f"{has}, and this needs {needed.name}")
        return caller

    async def _read_on(self, request: web.BaseRequest, chunks: list[bytes]) -> None:
        if (declared := request.content_length or 0) > self._limits.body_bytes:
            raise self._too_large(f"{declared:,}")
        if request.headers.get(EXPECT, "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        size = 0
        try:
            async with asyncio.timeout(_BODY_S):
                while chunk := await request.content.readany():
                    size = self._keep(chunks, chunk, size)
        except TimeoutError:
            raise TooSlow(f"the body did not arrive within {_BODY_S} s") from None

    def _keep(self, chunks: list[bytes], chunk: bytes, size: int = 0) -> int:
        """Count bytes as they come, not as they are promised. Gives the body's size so far."""
        chunks.append(chunk)
        self._buffered_bytes += len(chunk)
        size += len(chunk)
        if size > self._limits.body_bytes:
            raise self._too_large(f"at least {size:,}")
        if self._buffered_bytes > self._limits.buffered_bytes and self._buffered_bytes > size:
            raise errors.Unavailable("the daemon holds as many bytes of requests as it may")
        return size

    def _too_large(self, size: str) -> errors.Error:
        limit = self._limits.body_bytes
        return errors.TooLarge(f"the body is {size} bytes, over the limit of {limit:,}")


def _as_refusal(error: BaseException | None) -> errors.Error:
    match error:
        case errors.Error():
            return error
        case Mismatch():
            return errors.Invalid(str(error))
        case StoreError():
            return errors.Unavailable(str(error))
        case HttpProcessingError() | web.RequestPayloadError() | ConnectionError():
            return errors.Invalid("the request is not well-formed HTTP, or its head is too long")
    log.error("a request met a fault of qoqivm's", exc_info=error)
    return errors.Error("the daemon met a fault of its own; its log says where")


class _Connection(web.RequestHandler):
    __slots__ = ()

    def handle_error(
        self,
        request: web.BaseRequest,
        status: int = 500,
        exc: BaseException | None = None,
        message: str | None = None,
    ) -> web.StreamResponse:
        """aiohttp's own answers in plain text, and logs the bytes that it could not parse."""
        response = refusal(_as_refusal(exc))
        response.force_close()
        return response


class Server(web.Server):
    """A request ends when its caller hangs up, so that waits which nobody hears hold nothing."""

    def __init__(self, gateway: Gateway) -> None:
        super().__init__(gateway.handle, handler_cancellation=True)

    def __call__(self) -> web.RequestHandler:
        loop = asyncio.get_running_loop()
        return _Connection(self, loop=loop, access_log=None, auto_decompress=False)  # type: ignore[arg-type]
