"""Which daemon a client talks to, and with what token.

Invariant: the home's token, which is an admin's, goes to no other machine unless it is passed.
"""

import math
import os
from typing import NamedTuple
from urllib.parse import urlsplit

from qoqivm import errors
from qoqivm.home import Home
from qoqivm.lengths import Length, seconds_of

_LOOPBACK = ("127.0.0.1", "::1", "localhost")


class Target(NamedTuple):
    secure: bool
    host: str  # with its port
    prefix: str  # of every path, behind a proxy that serves it under one
    token: str | None

    @property
    def origin(self) -> str:
        return f"{'https' if self.secure else 'http'}://{self.host}"

    @property
    def url(self) -> str:
        return self.origin + self.prefix


class Link:
    """Without `url` and `token` it takes QOQIVM_URL and QOQIVM_TOKEN, or else looks in the home.

    `retry` is how long a request is tried again while the daemon is away or overloaded.
    """

    # Whether to wait for a daemon that it has never reached.
    waits_for_first_contact = True

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry: Length | None = 10
    ) -> None:
        self._url = url or os.environ.get("QOQIVM_URL")
        self._token = token or os.environ.get("QOQIVM_TOKEN")
        self._home = Home()
        self._target: Target | None = None
        retry_s = seconds_of(retry)
        self.retry_s = math.inf if retry_s is None else retry_s
        self.reached = False

    def target(self) -> Target:
        """Raises Unavailable if no daemon has left its address."""
        if self._target is None:
            self._target = self._find()
        return self._target

    def look_again(self) -> None:
        """A daemon that was restarted may be at another address."""
        self._target = None

    def _find(self) -> Target:
        url = self._url or self._home.address()
        if not url:
            advice = "start one with `qoqivm serve`, or give its URL"
            raise errors.Unavailable(f"no daemon is running in {self._home.path}: {advice}")
        secure, host, name, prefix = _split(url)
        token = self._token
        if not token and (name in _LOOPBACK or url.rstrip("/") == self._home.address()):
            token = self._home.token()
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise errors.Invalid("the token holds characters that no token has")
        return Target(secure, host, prefix, token or None)


def _split(url: str) -> tuple[bool, str, str, str]:
    url = url.strip()
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        name, _ = (parts.hostname or "").encode("idna").decode(), parts.port
        plain = url.isascii() and url.isprintable() and not any(sign in url for sign in " @?#")
        if name and plain and parts.scheme in ("http", "https"):
            return parts.scheme == "https", parts.netloc, name, parts.path.rstrip("/")
    except ValueError:
        pass
    # It is not quoted, since a password is one of the things that may be wrong with it.
    raise errors.Invalid("the daemon's URL must look like http://127.0.0.1:7070")
