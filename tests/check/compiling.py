"""Compile sources that are given as text."""

import qoqivm
from qoqivm.compiler.pipeline import compile_program
from qoqivm.stdlib import LIBRARY


def diagnostics(text, **others):
    """The errors of a program whose entry file is main.qi, or else its warnings."""
    files = {"main.qi": text} | {f"{name}.qi": source for name, source in others.items()}
    try:
        return compile_program("main.qi", files.get, LIBRARY).warnings
    except qoqivm.CompileError as refusal:
        return refusal.diagnostics


def errors(text, **others):
    return [found for found in diagnostics(text, **others) if found.severity == "error"]


def printed(program, **mode):
    written = []
    program.run(write=written.append, **mode)
    return "".join(written)
