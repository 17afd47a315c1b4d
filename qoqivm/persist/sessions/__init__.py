"""Connections that run a program's own SQL: what `persist.database` promises."""
