"""Small things that every view says alike: counts, statuses, moments and lines of source."""

import time
from itertools import pairwise

from qoqivm.cli.output import View, json_text
lazy from qoqivm.compiler.highlight import TERMINAL_STYLES, highlight

_STATUS_STYLES = {
    "running": "cyan",
    "waiting": "blue",
    "stopped": "bold red",
    "done": "green",
    "failed": "yellow",
}
_UNITS_S = (("y", 31_557_600), ("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1), ("", 1))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def status(instance: View) -> tuple[str, str]:
    return _STATUS_STYLES[instance["status"]], instance["status"]


def cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def value(plain: object, characters: int) -> str:
    return cut(json_text(plain), characters)


def relative(moment_ms: int) -> str:
    """In its two largest units: "3m12s ago", "in 2d4h"."""
    ahead_s = round(moment_ms / 1000 - time.time())
    left_s = abs(ahead_s)
    for (unit, unit_s), (next_unit, next_s) in pairwise(_UNITS_S):
        if left_s >= unit_s:
            rest = left_s % unit_s // next_s
            length = f"{left_s // unit_s}{unit}{f'{rest}{next_unit}' if rest else ''}"
            return f"in {length}" if ahead_s > 0 else f"{length} ago"
    return "now"


def clock(moment_ms: int) -> str:
    """In local time."""
    seconds, ms = divmod(moment_ms, 1000)
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(seconds))}.{ms:03}"


def coloured(source: str) -> list[list[tuple[str, str]]]:
    return [[(TERMINAL_STYLES[kind], text) for kind, text in line] for line in highlight(source)]
