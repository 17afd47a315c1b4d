"""The compiler's passes, joined: from sources to a verified program. Does no I/O."""

from collections.abc import Callable

from msgspec import Struct

from qoqivm.compiler.check import Library, check_program
from qoqivm.compiler.diagnostic import Diagnostic
from qoqivm.compiler.effects.rules import check_effects
from qoqivm.compiler.emit.linker import link
from qoqivm.compiler.headroom import with_headroom
from qoqivm.vm.collector import collector_paused
from qoqivm.vm.program import Program
from qoqivm.vm.verify import verify


class Compiled(Struct):
    program: Program
    warnings: list[Diagnostic]


def compile_program(entry: str, read: Callable[[str], str | None], library: Library) -> Compiled:
    """Raises CompileError. Files are named by their paths from the entry file's folder."""
    with collector_paused():
        return with_headroom(lambda: _compile(entry, read, library))


def _compile(entry: str, read: Callable[[str], str | None], library: Library) -> Compiled:
    checked = check_program(entry, read, library)
    findings = check_effects(checked)
    program = link(checked, findings)
    verify(program)
    return Compiled(program, [*checked.warnings, *findings.warnings])
