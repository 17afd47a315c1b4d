"""What each route does: turn its arguments into a verb of the engine, and that into an answer.

A handler takes the Daemon, then by name its path's and query's parameters, and `body`, `request`
and `caller` if it wants them. It gives JSON-ready data, a (status, data) pair or a whole response.
Its docstring is its description in /api/openapi.json.
"""

from typing import Any

Answer = tuple[int, dict[str, Any]]
