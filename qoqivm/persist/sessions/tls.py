"""A Postgres on another machine must prove itself by TLS, unless its URL says otherwise.

Left to itself, the driver would believe any certificate, or go on with none.
"""

import os
import re
import ssl
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

HOW_TO_OPT_OUT = (
    "another machine must prove itself by TLS, so add to the URL sslrootcert=PATH for its own "
    "authority, or opt out with sslmode=require (unverified) or sslmode=disable"
)
_THIS_MACHINE = re.compile(r"(localhost|127(\.[0-9]+){3}|\[::1\]|/.*|)(:[0-9]*)?", re.IGNORECASE)


def with_verified_tls(location: str) -> str:
    """The URL itself if it is this machine's or has an sslmode. Raises ValueError."""
    url = urlsplit(location)
    options = dict(parse_qsl(url.query))
    if "sslmode" in options or "PGSSLMODE" in os.environ:
        return location
    hosts = url.netloc.split("@", 1)[-1] or options.get("host")
    by_service = not hosts and ("service" in options or "PGSERVICE" in os.environ)
    named = unquote(hosts or os.environ.get("PGHOST", "")).split(",")
    if not by_service and all(map(_THIS_MACHINE.fullmatch, named)):
        return location
    authorities = os.environ.get("PGSSLROOTCERT") or ssl.get_default_verify_paths().cafile
    defaults = {"sslmode": "verify-full"} | ({"sslrootcert": authorities} if authorities else {})
    return f"{url.scheme}://{url.netloc}{url.path}?{urlencode(defaults | options)}"
