"""Send one HTTP request, on the engine's shared connections.

A request that can change something leaves at most once. An error names the server, and never the
rest of the URL or a header's value, since those hold passwords and keys.
"""

import asyncio
import re
from contextlib import suppress

import aiohttp
from yarl import URL

from qoqivm.stdlib.checks import excerpt, library_error, valid_text
from qoqivm.stdlib.registry import native
from qoqivm.stdlib.world import Refusal, World, read_bounded, seconds_of
from qoqivm.vm.failure import Failure
from qoqivm.vm.values import Struct, Variant, ok, shape

RESPONSE = shape("std.http.Response", None, ("status", "body", "headers"))

_READS = ("GET", "HEAD")
_CONNECTIONS = 512
_HEADER_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9a-zA-Z]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
# Were these to disagree with the body, its end would be read as a request of its own.
_FRAMING = ("content-length", "transfer-encoding")


@native("http.send", world=True)
async def send(world: World, request: Struct) -> Variant:
    method, address, given_headers, parameters, content, content_type, timeout_ms = request.fields
    verb = method.shape.variant.upper()
    timeout_s = seconds_of(timeout_ms)
    headers = _headers(given_headers, content_type)
    try:
        url = _url(address, parameters)
    except ValueError:
        why = "the URL must be well formed, and begin with http:// or https:// and a host"
        return library_error("http", "url", why)
    if (url.user or url.password) and "authorization" in map(str.lower, headers):
        raise Failure("argument", "give a password in the URL or an Authorization header, not both")
    try:
        async with (
            asyncio.timeout(timeout_s),
            world.shared("http", _open_session).request(
                verb,
                url,
                headers=headers,
                data=None if content is None else content.encode(),
                allow_redirects=verb in _READS,
                middlewares=() if verb in _READS else (_never_again,),
            ) as response,
        ):
            body = await read_bounded(world, response.content.read, "the answer")
            return ok(_as_value(response, body))
    except (aiohttp.ClientError, OSError, ValueError, Refusal) as error:
        kind, why = _explain(error, timeout_ms)
        return library_error("http", kind, f"{verb} {url.origin()}: {why}")


def _open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=_CONNECTIONS),
        cookie_jar=aiohttp.DummyCookieJar(),  # or one instance's cookies would reach another's
        timeout=aiohttp.ClientTimeout(),
        headers={"User-Agent": "qoqivm"},
    )


async def _never_again(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """On these two errors aiohttp would resend a PUT or a DELETE, behind a Settled step's back."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _url(address: str, parameters: list[tuple[str, str]]) -> URL:
    url = URL(address.strip())
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError
    return url.extend_query(parameters) if parameters else url


def _headers(given: dict[str, str], content_type: str) -> dict[str, str]:
    named = {"content-type": ("Content-Type", content_type)} if content_type else {}
    named |= {name.lower(): (name, value) for name, value in given.items()}
    for name, value in named.values():
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _FRAMING:
            raise Failure("argument", f"{excerpt(name)} is not a header that can be set")
        if _CONTROL.search(value):
            raise Failure("argument", f"the header {name} holds a line end or a control character")
    return dict(named.values())


def _as_value(response: aiohttp.ClientResponse, body: bytes) -> Struct:
    headers = {
        valid_text(name.lower()): valid_text(", ".join(response.headers.getall(name)))
        for name in response.headers
    }
    return Struct(RESPONSE, [response.status, _text(body, response.charset), headers])


def _text(body: bytes, charset: str | None) -> str:
    with suppress(LookupError, ValueError):
        return valid_text(body.decode(charset or "utf-8", "replace")).removeprefix("\ufeff")
    return _text(body, None)


def _explain(error: Exception, timeout_ms: int) -> tuple[str, str]:
    """The kind and the reason. The error's own text is not used: it may quote the whole URL."""
    match error:
        case Refusal():
            return error.kind, error.message
        case aiohttp.ClientConnectorCertificateError():
            why = getattr(error.certificate_error, "verify_message", "it is not valid")
            return "tls", f"the certificate was refused: {why}"
        case aiohttp.ClientSSLError():
            return "tls", "no secure connection could be agreed"
        case aiohttp.ClientConnectorDNSError():
            return "unreachable", "the host's name could not be looked up"
        case aiohttp.ClientConnectorError():
            return "unreachable", f"no connection could be made ({error.strerror})"
        case TimeoutError():
            return "timeout", f"no whole answer came within {timeout_ms:,} ms"
        case aiohttp.TooManyRedirects() | aiohttp.RedirectClientError():
            return "redirect", "it redirects without end, or to what is not an HTTP URL"
        case ValueError():
            return "url", "the URL cannot be sent"
    return "interrupted", "the connection was cut, or what came over it was not HTTP"
