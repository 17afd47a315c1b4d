"""Translate hot bytecode to Python functions.

Translated code does the common case and nothing else. For anything more (a suspension, a pause,
most failures, a deep stack) it raises, and its Python frames are read back into plain ones that
stand just before the instruction in question, which the interpreter then carries out. That is why
the two agree on every failure and every snapshot.

    entry      enters translated code, and unwinds it
    library    compiles each translation when it is needed, with `names` for its globals
    nodes      a function's instructions, with small callees copied in
    layout     jumps and loops, as Python's `if` and `for`
    straight   the instructions between jumps, with `compute`, `calls` and `texts`
    shortcuts  fast forms of opcodes and natives; `integers` works out those of arithmetic
    by_type    the forms that need to know types, which `typed` works out
    queues     the forms for a run that uses a long array as a queue
    writer     the operand stack as Python expressions, over `state` and `listing`

A program's texts and names reach the source only as numbered globals.
"""
