"""Commands that read a program and run nothing: check, dis and gen."""

import shutil
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import click
lazy from msgspec.structs import replace

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples
from qoqivm.gen import LANGUAGES, generate
from qoqivm.sources import compile_path, files_under
lazy from qoqivm.cli.draw import bytecode
lazy from qoqivm.cli.draw.instance import headline
lazy from qoqivm.compiler.diagnostic import CompileError, Severity
lazy from qoqivm.compiler.render import to_json
lazy from qoqivm.compiler.source import Source
lazy from qoqivm.vm.json.mismatch import unknown

if TYPE_CHECKING:
    from qoqivm.compiler.diagnostic import Diagnostic
    from qoqivm.vm.program import Function, Program


@click.command(epilog=examples("check shop.qi", "check flows/"))
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@options.json_flag
def check(paths: Sequence[Path]) -> None:
    """Compile programs, and say what is wrong with them.

    A folder stands for the .qi files under it. One that a file above it imports is checked as a
    part of that program.
    """
    files = [f for path in paths for f in (files_under(path, "*.qi") if path.is_dir() else [path])]
    if not files:
        raise errors.Invalid(f"there is no .qi file under {paths[0]}")
    found: dict[tuple[str, str, str], Diagnostic] = {}
    read_files: set[Path] = set()
    unreadable: list[errors.Error] = []
    with output.progress("checking", len(files)) as advance:
        for file in files:
            try:
                diagnostics = [] if file in read_files else compile_path(file, read_files).warnings
            except CompileError as error:
                diagnostics = error.diagnostics
            except errors.Error as error:
                diagnostics = []
                unreadable.append(error)
            if len(files) > 1:
                diagnostics = _seen_from_here(diagnostics, file.parent)
            for each in diagnostics:
                found[str(each.span), each.code, each.message] = each
            advance()
    mistakes = len(unreadable) + sum(each.severity == Severity.ERROR for each in found.values())
    warnings = len(unreadable) + len(found) - mistakes
    for problem in unreadable:
        output.explain(problem)
    if options.wants_json():
        output.write_json({"ok": not mistakes, "diagnostics": list(map(to_json, found.values()))})
    else:
        output.write_diagnostics(found.values())
        counts = [(mistakes, "error"), (warnings, "warning")]
        said = ", ".join(words.counted(*count) for count in counts if count[0]) or "ok"
        summary: output.Line = [
            f"{words.counted(len(files), 'file')}: ",
            ("red" if mistakes else "green", said),
        ]
        output.write([summary], sys.stderr if mistakes else sys.stdout)
    sys.exit(output.REFUSED if mistakes else 0)


def _seen_from_here(diagnostics: list[Diagnostic], folder: Path) -> list[Diagnostic]:
    """The compiler names a file by its path from the program's folder, and here are several."""

    @cache  # each Source indexes the whole of its text, so a file's diagnostics share one
    def renamed(source: Source) -> Source:
        path = folder / source.name
        return Source(str(path), source.text) if path.is_file() else source

    return [
        replace(each, span=replace(each.span, source=renamed(each.span.source)))
        for each in diagnostics
    ]


@click.command(epilog=examples("dis shop.qi --function Order.run", "dis --instance order:1"))
@click.argument("file", required=False, type=click.Path())
@click.option("--function", metavar="NAME", help="Only this one, which may be the library's.")
@click.option(
    "--instance",
    metavar="NAME",
    help="Where each task of this instance stands, and its operand stack.",
    shell_complete=options.instance_names,
)
@options.remote
def dis(file: str | None, function: str | None, instance: str | None) -> None:
    """Show bytecode beside its source."""
    if (file is None) == (instance is None):
        raise click.UsageError("Give either a FILE or --instance NAME.")
    view: output.View = {"tasks": []}
    if instance is None:
        program = compile_path(file or "").program
        functions = bytecode.own_functions(program)
    else:
        client = options.client()
        view = client.show(instance)
        program = client.program(view["version"])
        calls = (call for task in view["tasks"] for call in reversed(task["calls"]))
        functions = [*dict.fromkeys(program.functions[call["functionIndex"]] for call in calls)]
    if function is not None:
        functions = _named(function, program)
    if options.wants_json():
        listed = [bytecode.as_json(each, program) for each in functions]
        output.write_json({"entry": program.entry, "functions": listed, "tasks": view["tasks"]})
        return
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    if instance is not None:
        nowhere = "" if view["tasks"] else f"; {view.get('unreadable', 'it has no tasks')}"
        output.write([[*headline(view), f", on version {view['version']}{nowhere}"]])
    output.write(bytecode.overview(program, functions))
    for each in functions:
        output.write(bytecode.listing(each, program, columns, view["tasks"]))
    output.write(bytecode.constants(program, functions))


def _named(name: str, program: Program) -> list[Function]:
    """By its whole name or else its last parts, with the closures that it makes."""
    names = [function.name for function in program.functions]
    wanted = [name] if name in names else [each for each in names if each.endswith(f".{name}")]
    if not wanted:
        raise errors.NotFound(str(unknown("function", name, names)))
    return [
        f for f in program.functions if f.name in wanted or f.name.split(".(closure")[0] in wanted
    ]


@click.command(epilog=examples("gen ts shop.qi --out src/flows"))
@click.argument("language", type=click.Choice(LANGUAGES))
@click.argument("file", type=click.Path())
@click.option(
    "--out", required=True, metavar="DIR", type=click.Path(path_type=Path), help="Where to write."
)
@options.json_flag
def gen(language: str, file: str, out: Path) -> None:
    """Write the code with which an application carries out steps."""
    texts = {
        out / name: text for name, text in generate(language, compile_path(file).program).items()
    }
    for path, text in texts.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
    written = [str(path) for path in texts]
    output.answer({"files": written}, lambda: [["Wrote ", ("bold", path)] for path in written])
