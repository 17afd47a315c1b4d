"""Serve the console's files, under a policy that lets a page run and reach nothing else.

Each file has a route of its own, so no part of a request ever becomes part of a path.
"""

from hashlib import sha256
from pathlib import Path

from aiohttp import web
from aiohttp.hdrs import IF_NONE_MATCH

from qoqivm.daemon.daemon import Daemon
from qoqivm.daemon.route import Route
from qoqivm.daemon.tokens import Role

_STATIC = Path(__file__).with_name("static")
_MEDIA = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _route(file: Path) -> Route:
    # Read now, so that upgrading the package under a running daemon cannot mix two releases.
    body, media = file.read_bytes(), _MEDIA[file.suffix]
    headers = _HEADERS | {"ETag": f'"{sha256(body).hexdigest()[:16]}"'}

    async def serve(daemon: Daemon, request: web.BaseRequest) -> web.Response:
        if request.headers.get(IF_NONE_MATCH) == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        return web.Response(body=body, headers=headers, content_type=media, charset="utf-8")

    name = file.relative_to(_STATIC).as_posix()
    path = "/" if name == "index.html" else f"/console/{name}"
    return Route(f"GET {path}", Role.anyone, serve, {200: media})


FILES = [_route(file) for file in _STATIC.rglob("*") if file.suffix in _MEDIA]
