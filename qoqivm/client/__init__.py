"""The engine's verbs over HTTP.

`verbs` describes each once, as a generator that does no I/O. `blocking` and `awaiting` run them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from qoqivm.client.blocking import Client

if TYPE_CHECKING:
    from qoqivm.client.awaiting import AsyncClient

__all__ = ["AsyncClient", "Client"]


def __getattr__(name: str) -> object:
    if name != "AsyncClient":
        raise AttributeError(f"module 'qoqivm.client' has no attribute {name!r}")
    from qoqivm.client.awaiting import AsyncClient

    return AsyncClient
