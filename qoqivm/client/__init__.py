"""The engine's verbs over HTTP.

`verbs` describes each once, as a generator that does no I/O. `blocking` and `awaiting` run them.
"""

from qoqivm.client.blocking import Client
lazy from qoqivm.client.awaiting import AsyncClient

__all__ = ["AsyncClient", "Client"]
