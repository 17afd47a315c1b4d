"""A failure at run time, put into words and into the bytes that a stopped instance keeps."""

from io import BytesIO
from typing import Any

import cbor2

from qoqivm.texts import abridged
from qoqivm.vm.failure import Failure
from qoqivm.vm.program import Program
lazy from qoqivm.compiler.render import draw, span_at, visible

_KEPT_CHARACTERS = 100_000


def drawn(failure: Failure, program: Program) -> str:
    """In the layout of a diagnostic: the source line, and the calls that led to it."""
    file, line, column = failure.at.rsplit(":", 2) if failure.at.count(":") > 1 else ("", "", "")
    if file not in program.sources or not (line.isdecimal() and column.isdecimal()):
        return f"[ERROR] {failure.code}: {visible(failure.message)}"
    span = span_at(file, program.sources[file], int(line), int(column))
    here = next((call for call in failure.stack if call.endswith(f" at {failure.at}")), "")
    calls = "\n".join(["the calls, innermost first:", *failure.stack])
    notes = [calls] if failure.stack[1:] else []
    function = here.rpartition(" at ")[0] or None
    pieces = draw(failure.code, failure.message, span, function=function, notes=notes)
    return "".join(text for _, text in pieces)


def storable(text: str) -> str:
    """Recording a failure must never fail, whatever its text."""
    return abridged(text, _KEPT_CHARACTERS)


def stop_record(code: str, message: str, at: str, details: str, tasks: list[Any]) -> bytes:
    texts = {"code": code, "message": message, "at": at, "details": details}
    return cbor2.dumps([{name: storable(text) for name, text in texts.items() if text}, tasks])


def why_stopped(record: bytes) -> dict[str, str]:
    """Reads the first of the pair alone, past the pair's one byte: the second may be long."""
    return {"message": "", **cbor2.load(BytesIO(record[1:]))}


def tasks_at_stop(record: bytes) -> list[Any]:
    tasks: list[Any] = cbor2.loads(record)[1]
    return tasks
