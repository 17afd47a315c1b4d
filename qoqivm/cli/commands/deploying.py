"""Commands for the code that the daemon runs: deploy and versions."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.cli.draw import deploys
from qoqivm.cli.options import examples
from qoqivm.sources import compile_path
lazy from qoqivm.compiler.diagnostic import CompileError
lazy from qoqivm.sources import reader_for

_LOOK_S = 0.3


@click.command(epilog=examples("deploy shop.qi --dry", "deploy shop.qi"))
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--dry", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--watch", is_flag=True, help="Do it again whenever one of its files is saved.")
@options.remote
def deploy(file: Path, dry: bool, watch: bool) -> None:
    """Make a program the newest version.

    Says how many instances move to it, and why the others stay.
    """
    if watch:
        _watch(file, dry)
    _deploy(file, dry)


def _deploy(file: Path, dry: bool) -> None:
    with output.progress(f"deploying {file}"):
        report = options.client().deploy(file, dry=dry)
    write_warnings(report)
    output.answer(report, lambda: deploys.report(report, dry))


def write_warnings(report: output.View) -> None:
    for warning in report["warnings"]:
        output.write([*output.paragraph(warning["rendered"]), []], sys.stderr)


def _watch(file: Path, dry: bool) -> NoReturn:
    reader_for(file)  # refuses what is no file
    while True:
        files = {file}
        with suppress(errors.Error, CompileError):
            compile_path(file, files)
        seen = _stamps(files)
        try:
            _deploy(file, dry)
        except (errors.Error, CompileError) as error:
            output.explain(error)
        output.warn("watching for changes; Ctrl-C stops")
        while (now := _stamps(files)) == seen:
            time.sleep(_LOOK_S)
        # An editor may take several writes to save, and half a program can compile.
        while now != seen:
            time.sleep(_LOOK_S)
            seen, now = now, _stamps(files)


def _stamps(files: set[Path]) -> dict[Path, tuple[int, int] | None]:
    stamps: dict[Path, tuple[int, int] | None] = dict.fromkeys(files)
    for file in files:
        with suppress(OSError):
            stat = file.stat()
            stamps[file] = stat.st_mtime_ns, stat.st_size
    return stamps


@click.command(epilog=examples("versions"))
@options.remote
def versions() -> None:
    """List the versions, with the instances on each."""
    found = options.client().versions()
    if not found and not options.wants_json():
        output.warn("nothing is deployed yet: try `qoqivm deploy FILE`")
        return
    output.answer({"versions": found}, lambda: deploys.versions(found))
