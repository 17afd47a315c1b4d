"""The command that runs a program's own tests."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click
lazy from msgspec.structs import asdict

from qoqivm import errors
from qoqivm.cli import options, output
lazy from qoqivm.compiler.diagnostic import CompileError
lazy from qoqivm.engine.embedded import compile_file
lazy from qoqivm.testing.runner import Verdict, files_in, run_tests


@click.command(epilog=options.examples("test", "test flows/ --filter refund"))
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--filter", "word", default="", metavar="WORD", help="Only names that hold it.")
@options.json_flag
def test(paths: Sequence[Path], word: str) -> None:
    """Run the functions test...() of the files *_test.qi.

    What a test prints is shown only if it fails.
    """
    results = []
    for file in files_in(paths or [Path()]):
        for verdict in _verdicts(file, word):
            results.append({"file": str(file), **asdict(verdict)})
            if not options.wants_json():
                output.write(_drawn(file, verdict))
    if not results:
        holding = f" whose name holds {word!r}" if word else ""
        raise errors.Invalid(f"there is no function test...(){holding} in a file *_test.qi here")
    failed = sum(result["failure"] is not None for result in results)
    summary = ("red" if failed else "green", f"{len(results) - failed} passed, {failed} failed")
    report = {"passed": len(results) - failed, "failed": failed, "tests": results}
    output.answer(report, lambda: [[], [summary]])
    if failed:
        sys.exit(output.REFUSED)


def _verdicts(file: Path, word: str) -> Iterator[Verdict]:
    """A file that does not compile counts as one failed test, and the other files still run."""
    try:
        program = compile_file(file)
    except CompileError as error:
        output.write_diagnostics(error.diagnostics)
        yield Verdict("(the file)", 0, "", "it does not compile")
    except errors.Error as error:
        yield Verdict("(the file)", 0, "", str(error))
    else:
        yield from run_tests(program, word)


def _drawn(file: Path, verdict: Verdict) -> list[output.Line]:
    mark = ("green", "ok  ") if verdict.failure is None else ("bold red", "FAIL")
    lines: list[output.Line] = [
        [mark, ("dim", f" {file} "), verdict.name, ("dim", f" {verdict.seconds * 1000:,.0f} ms")]
    ]
    if verdict.failure is not None:
        lines += output.paragraph(verdict.output, "     ", "dim") if verdict.output else []
        lines += [*output.paragraph(verdict.failure, "     "), []]
    return lines
