"""The commands: each reads its arguments, calls a client or the engine, and draws the answer."""
