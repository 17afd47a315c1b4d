"""What the effects pass learns of a program that it accepts."""

from msgspec import Struct

from qoqivm.compiler.diagnostic import Diagnostic
from qoqivm.compiler.typed import Function

VM_TRAITS = {"std.ops.Show", "std.ops.Equal", "std.ops.Ordered"}


class Findings(Struct):
    warnings: list[Diagnostic]
    listening: set[Function]  # each flow's `run` that can reach flow.cancelled()
    reading_attempt: set[Function]  # steps
    noting_undo: set[Function]  # steps


def called_by_vm(method: Function) -> bool:
    """Whether it is a `show`, `equals` or `compare`, which run inside a single instruction."""
    return method.trait is not None and method.trait.name in VM_TRAITS
