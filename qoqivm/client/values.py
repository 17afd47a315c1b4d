"""A program's values and diagnostics, as the engine takes and gives them, across JSON."""

from collections.abc import Mapping
from typing import Any

from qoqivm import errors
from qoqivm.vm.outcomes import Err, Ok
lazy from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic
lazy from qoqivm.compiler.source import Source, Span
lazy from qoqivm.vm.json import Mismatch, from_python

_VALUES = ("", "message", "value")  # by their paths; that of the fields is empty


def written(value: object, path: str) -> Any:
    """A program's value keeps the names of its classes. The rest of a request is plain."""
    try:
        return from_python(value, stand_ins=path in _VALUES)
    except Mismatch as error:
        raise errors.Invalid(str(error.under(path))) from None


def written_start(request: Mapping[str, Any]) -> dict[str, Any]:
    """What is wrong with its form is left for the daemon to say."""
    plain = {
        name: written(value, "" if name == "fields" else name)
        for name, value in request.items()
        if name != "send"
    }
    send = request.get("send")
    if isinstance(send, Mapping):  # part by part, so that the envelope costs the message no depth
        return plain | {"send": {name: written(value, name) for name, value in send.items()}}
    return plain | {"send": written(send, "send")}


def with_outcomes(plain: Any) -> Any:
    """An Ok is equal to its JSON form, so a Dict that is mistaken for one loses nothing."""
    if type(plain) is list:
        return [with_outcomes(item) for item in plain]
    if type(plain) is not dict:
        return plain
    items = {key: with_outcomes(item) for key, item in plain.items()}
    kind = len(items) == 1 and {"Ok": Ok, "Err": Err}.get(next(iter(items)))
    return kind(*items.values()) if kind else items


def instance_of(body: dict[str, Any]) -> dict[str, Any]:
    return body | {"result": with_outcomes(body["result"])} if "result" in body else body


def compile_error(found: list[dict[str, Any]], sources: Mapping[str, str]) -> Exception:
    def rebuilt(each: dict[str, Any]) -> Diagnostic:
        # A file of the library's is not at hand, so its lines are blank.
        blank = "\n" * (each["end_line"] - 1) + " " * each["end_column"]
        source = Source(each["file"], sources.get(each["file"], blank))
        start, end = (
            sum(len(line) + 1 for line in source.lines[: each[row] - 1]) + each[column] - 1
            for row, column in (("line", "column"), ("end_line", "end_column"))
        )
        said = each["message"], Span(source, start, end), tuple(each["notes"]), each["suggestion"]
        return Diagnostic(Code(each["code"]), *said, each["function"])

    return CompileError(map(rebuilt, found))
