"""Diagnostics that show how the code at fault comes to run."""

from qoqivm.compiler import typed as t
from qoqivm.compiler.diagnostic import Code, Diagnostic
from qoqivm.compiler.effects.graph import Unit
from qoqivm.compiler.effects.reach import Reach
from qoqivm.compiler.source import Span

_LINKS_SHOWN = 12


def spoken(function: t.Function) -> str:
    """A function's name as its callers write it."""
    return function.name.removeprefix("std.")


def diagnose(
    reach: Reach,
    unit: Unit,
    span: Span,
    code: Code,
    message: str,
    suggestion: str,
    *notes: str,
) -> Diagnostic:
    function = reach.graph.owner(unit).name
    return Diagnostic(code, message, span, (*_chain(reach, unit), *notes), suggestion, function)


def _chain(reach: Reach, unit: Unit) -> list[str]:
    """One note for each call, from the code at fault outward."""
    notes: list[str] = []
    while (link := reach.came_from[unit]) is not None:
        if len(notes) == _LINKS_SHOWN:
            return [*notes, "the chain of calls goes on"]
        caller, use = link
        by = f"{spoken(reach.graph.owner(caller))} at {use.span}"
        if isinstance(unit, t.Lambda):
            notes.append(f"the closure is {'called' if use.key is None else 'made'} by {by}")
        elif use.key is None:
            notes.append(f"'{spoken(unit)}' is called by {by}")
        elif isinstance(use.key, t.Function):
            notes.append(f"'{spoken(unit)}' is called through its trait, on a value from {by}")
        else:
            notes.append(f"'{spoken(unit)}' is used as a function value by {by}")
        unit = caller
    return notes
