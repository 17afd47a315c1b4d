"""Run a program that states its own outcome in comments, and give both to be compared.

The comments are defined in spec/language.md, under "Conformance".
"""

import re
from dataclasses import dataclass, field

import qoqivm
from qoqivm.errors import RunError

MODES = {
    "interpreted": {"translate": False},
    "translated": {"translate": True},
    "restored": {"translate": False, "stress": True},
    "translated and restored": {"translate": True, "stress": True},
}
_EXPECTATION = re.compile(r"// expect(?: (error|warning|failure|status))?: ?(.*)")


@dataclass
class Outcome:
    """Errors, warnings and the failure are each a line and a code."""

    output: list = field(default_factory=list)
    error: list = field(default_factory=list)
    warning: list = field(default_factory=list)
    failure: list = field(default_factory=list)
    status: int = 0
    details: str = field(default="", compare=False, repr=False)


def stated(text):
    outcome = Outcome()
    for number, line in enumerate(text.split("\n"), start=1):
        for kind, what in _EXPECTATION.findall(line):
            if kind == "status":
                outcome.status = int(what)
            elif kind:
                getattr(outcome, kind).append((number, what))
            else:
                outcome.output.append(what)
    return outcome


def observed(path, mode):
    """What a file does: refused, only compiled if it has no `main`, or else run."""
    try:
        program = qoqivm.compile_file(path)
    except qoqivm.CompileError as refusal:
        errors = [each for each in refusal.diagnostics if each.severity == "error"]
        return Outcome(error=_places(errors), details=str(refusal))
    outcome = Outcome(warning=_places(program.warnings))
    outcome.details = str(qoqivm.CompileError(program.warnings))
    if not re.search(r"^fn main\(", path.read_text("utf-8"), re.MULTILINE):
        return outcome
    written = []
    try:
        outcome.status = program.run(write=written.append, **MODES[mode]) or 0
    except RunError as failure:
        outcome.failure = [(int(failure.at.split(":")[-2]), failure.failure_code)]
        outcome.details = str(failure)
    outcome.output = "".join(written).splitlines()
    return outcome


def _places(diagnostics):
    return sorted((each.span.line, str(each.code)) for each in diagnostics)
