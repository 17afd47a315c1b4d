"""Base64, hexadecimal, percent-encoding and HTML. Each counts its output before it makes it."""

import base64
import html
import re
import string
from urllib.parse import quote, unquote

from qoqivm.stdlib.registry import native
from qoqivm.vm.machine import Machine
from qoqivm.vm.runtime import require_room

_UNRESERVED = (string.ascii_letters + string.digits + "-._~").encode()
_STRAY_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_HTML_GROWTH = {character: len(html.escape(character)) - 1 for character in "&<>\"'"}


@native("encoding.toBase64", takes_machine=True)
def to_base64(machine: Machine, text: str) -> str:
    data = text.encode()
    require_room(machine, (len(data) + 2) // 3 * 4)
    return base64.b64encode(data).decode()


@native("encoding.fromBase64")
def from_base64(text: str) -> str | None:
    digits = text.replace("\r", "").replace("\n", "").rstrip("=")
    digits = digits.replace("-", "+").replace("_", "/")  # the alphabet for URLs
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True).decode()
    except ValueError:
        return None


@native("encoding.toHex", takes_machine=True)
def to_hex(machine: Machine, text: str) -> str:
    data = text.encode()
    require_room(machine, 2 * len(data))
    return data.hex()


@native("encoding.fromHex")
def from_hex(text: str) -> str | None:
    try:
        return bytes.fromhex(text).decode()
    except ValueError:
        return None


@native("encoding.toUrl", takes_machine=True)
def to_url(machine: Machine, text: str) -> str:
    data = text.encode()
    require_room(machine, len(data) + 2 * len(data.translate(None, _UNRESERVED)))
    return quote(data, safe="")


@native("encoding.fromUrl")
def from_url(text: str) -> str | None:
    try:
        return None if _STRAY_PERCENT.search(text) else unquote(text, errors="strict")
    except ValueError:
        return None


@native("encoding.toHtml", takes_machine=True)
def to_html(machine: Machine, text: str) -> str:
    growth = sum(text.count(character) * more for character, more in _HTML_GROWTH.items())
    require_room(machine, len(text) + growth)
    return html.escape(text)
