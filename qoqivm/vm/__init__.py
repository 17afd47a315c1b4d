"""Values, bytecode, execution and the snapshot codec. No I/O."""
