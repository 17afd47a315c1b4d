"""Where a daemon listens, and which Host headers name it.

A page on another site can point its own name at this machine, and then reach the daemon from its
visitor's browser. Its requests still carry that name as their Host, which is how they are refused.
"""

import errno
import os
import socket
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import urlsplit

from qoqivm.errors import Error, Invalid

BACKLOG = 4096


class Listener:
    """A bound socket. It refuses connections until `listen`, when the daemon is ready for them."""

    def __init__(self, address: str) -> None:
        self._address = address
        self.host, port = _host_and_port(address)
        try:
            found = socket.getaddrinfo(self.host, port, type=socket.SOCK_STREAM)
            family, kind, protocol, _, place = min(found, key=lambda entry: entry[0])
            self.socket = socket.socket(family, kind, protocol)
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            self.socket.bind(place)
        except (OSError, UnicodeError) as error:
            raise self._refusal(error) from None
        bound, port = self.socket.getsockname()[:2]
        self.ip = ip_address(bound)
        near = ("::1" if self.ip.version == 6 else "127.0.0.1") if self.ip.is_unspecified else bound
        self.url = f"http://[{near}]:{port}" if self.ip.version == 6 else f"http://{near}:{port}"

    def listen(self) -> None:
        try:
            self.socket.listen(BACKLOG)
        except OSError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: Exception) -> Error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            advice = "stop what listens there, or choose another port with --listen"
            return Error(f"the address {self._address} is already in use: {advice}")
        return Error(f"cannot listen on {self._address}: {getattr(error, 'strerror', error)}")


def _host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("http://").rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) < 2**16):
        raise Invalid(f"listen: expected HOST:PORT, such as 127.0.0.1:7070, got {address!r}")
    return host.strip("[]") or "127.0.0.1", int(port)


class Hosts:
    """Ports are not compared, since a tunnel or a container may show the daemon on any."""

    def __init__(self, listener: Listener, others: Iterable[str]) -> None:
        self._public = not listener.ip.is_loopback
        own = [socket.gethostname()] if self._public else []
        given = [listener.host, "localhost", *own, *(it.rpartition("//")[2] for it in others)]
        self._names = {_name_in(host) for host in given} - {""}
        self.accepts = lru_cache(256)(self._accepts)

    def _accepts(self, header: str) -> bool:
        name = _name_in(header)
        if name in self._names:
            return True
        # Another site cannot have a bare address for its name.
        ip = _ip_of(name)
        return ip is not None and (self._public or ip.is_loopback)


def _name_in(host: str) -> str:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return ""
    return "" if "@" in parts.netloc else (parts.hostname or "").removesuffix(".")


def _ip_of(name: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
