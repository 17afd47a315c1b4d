"""Sign a browser in: a token makes a one-time link, and the link makes a session.

A session's secret is in two halves. One is a cookie that no script can read. A browser shows that
to every port of the host, so the other is a key that only the console's origin holds and sends as
a header. Neither is of use alone, and no other site can make a browser send both.

Links and sessions are passes: rows of the store's tokens, with a kind in place of a role and only
a hash of the secret. So they outlive a restart, and every daemon of the store knows them. A pass
names the token that it came from, and is void without it.
"""

import secrets
from hashlib import sha256

from aiohttp import web
from aiohttp.hdrs import AUTHORIZATION, HOST, ORIGIN

from qoqivm import errors
from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.tokens import Caller, Role
from qoqivm.engine.views import View
from qoqivm.persist.records import Token

KEY_HEADER = "Qoqivm-Session"

_LINK, _SESSION = "link", "session"
_LIFE_S = {_LINK: 10 * 60, _SESSION: 7 * 86_400}
_SECRET_BYTES = 24
_BESIDE_THE_ROUTE = ""  # a cookie with no path is for /api, wherever a proxy has put that


async def make_link(daemon: Daemon, caller: Caller) -> View:
    """Make a link that signs one browser in to the console, once, within ten minutes."""
    if caller.session:
        raise errors.Forbidden("a session cannot make another: this needs a token")
    for row in daemon.tokens.passes.values():
        if _expired(daemon, row):
            await daemon.engine.store.remove_token(row.name)
    code = secrets.token_urlsafe(_SECRET_BYTES)
    await _issue(daemon, _LINK, code, caller)
    # After the "#", the code reaches no proxy's log, and a preview of the link does not use it up.
    return {"path": f"/#/sign-in/{code}", "expiresIn": _LIFE_S[_LINK] * 1000}


async def sign_in(daemon: Daemon, request: web.BaseRequest) -> web.Response:
    """Use up a link, whose code is the token. Gives a cookie, and a key for `Qoqivm-Session`."""
    _refuse_other_sites(request)
    code = request.headers.get(AUTHORIZATION, "").removeprefix("Bearer ")
    link, owner = await _find(daemon, _LINK, code)
    if not (link and owner and await daemon.engine.store.remove_token(link.name)):
        raise errors.Unauthorized("this link has been used already, or has expired")
    cookie, key = secrets.token_urlsafe(_SECRET_BYTES), secrets.token_urlsafe(_SECRET_BYTES)
    await _issue(daemon, _SESSION, f"{cookie} {key}", owner)
    response = web.json_response({"key": key})
    response.set_cookie(
        _cookie_name(request),
        cookie,
        max_age=_LIFE_S[_SESSION],
        path=_BESIDE_THE_ROUTE,
        httponly=True,
        samesite="Strict",
        secure=request.headers.get(ORIGIN, "").startswith("https:"),
    )
    return response


async def sign_out(daemon: Daemon, request: web.BaseRequest, caller: Caller) -> web.Response:
    """End the session that asks."""
    if caller.session and (row := daemon.tokens.passes.get(caller.session)):
        await daemon.engine.store.remove_token(row.name)
        await daemon.tokens.refresh()
    response = web.json_response({})
    response.del_cookie(_cookie_name(request), path=_BESIDE_THE_ROUTE)
    return response


async def caller_of(daemon: Daemon, request: web.BaseRequest) -> Caller:
    _refuse_other_sites(request)
    secret = f"{request.cookies.get(_cookie_name(request))} {request.headers[KEY_HEADER]}"
    session, owner = await _find(daemon, _SESSION, secret)
    if not (session and owner):
        raise errors.Unauthorized("this session has ended: sign in again with `qoqivm ui`")
    # The console neither deploys nor makes tokens, so no browser needs to be able to.
    return Caller(owner.name, min(owner.role, Role.operator), owner.hash, session.hash)


async def _issue(daemon: Daemon, kind: str, secret: str, owner: Caller) -> None:
    name = f"{owner.hash.hex()} {secrets.token_hex(8)}"
    await daemon.engine.store.add_token(name, kind, _hash(kind, secret))
    await daemon.tokens.refresh()


async def _find(daemon: Daemon, kind: str, secret: str) -> tuple[Token | None, Caller | None]:
    tokens, hash = daemon.tokens, _hash(kind, secret)
    if hash not in tokens.passes:
        await tokens.look_again()
    row = tokens.passes.get(hash)
    if row is None or _expired(daemon, row):
        return None, None
    return row, tokens.with_hash(bytes.fromhex(row.name.split()[0]))


def _hash(kind: str, secret: str) -> bytes:
    return sha256(f"{kind} {secret}".encode(errors="surrogatepass")).digest()


def _expired(daemon: Daemon, row: Token) -> bool:
    return daemon.engine.store.now_ms() > row.created_ms + _LIFE_S[row.role] * 1000


def _cookie_name(request: web.BaseRequest) -> str:
    """By port, so that the consoles of two daemons on one host do not sign each other out."""
    port = request.headers[HOST].rpartition(":")[2]
    return f"qoqivm-{port}" if port.isascii() and port.isdecimal() else "qoqivm"


def _refuse_other_sites(request: web.BaseRequest) -> None:
    """SameSite is not enough: to a browser, all the ports of localhost are one site."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):  # sent only to https and to localhost
        ours = site == "same-origin"
    else:
        ours = ORIGIN not in headers or headers[ORIGIN].partition("://")[2] == headers[HOST]
    if not ours:
        raise errors.Forbidden("this request comes from another site's page")
