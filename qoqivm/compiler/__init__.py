"""Source to bytecode, one pass a module. No I/O."""
