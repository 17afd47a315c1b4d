"""Answers as lines of styled pieces, for `output` to write. Nothing here does I/O."""
