"""The web console: static files that use only the public API, and the sessions that sign it in."""
