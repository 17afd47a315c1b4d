"""The command that runs a program in this process, with no daemon."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING
lazy import asyncio

import click
lazy from msgspec.structs import replace

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.cli.commands.waiting import conclude
from qoqivm.cli.options import examples
lazy from qoqivm.cli.commands.deploying import write_warnings
lazy from qoqivm.daemon.assembly import make_engine
lazy from qoqivm.daemon.config import load_settings
lazy from qoqivm.engine.embedded import compile_file
lazy from qoqivm.home import Home
lazy from qoqivm.vm.limits import Limits

if TYPE_CHECKING:
    from qoqivm.engine.engine import Engine

_STATUSES = range(256)


@click.command(
    epilog=examples(
        "run report.qi -- --month 3",
        """run shop.qi --flow Order --id order:1 --fields '{"cents": 1200}'""",
    )
)
@click.argument("file", type=click.Path())
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1)
@click.option("--flow", metavar="FLOW", help="Run one instance of this flow, durably.")
@click.option("--id", "name", metavar="NAME", help="The instance's name.")
@click.option("--fields", metavar="JSON", help="Its fields: JSON, @file or -.")
@click.option("--store", help="A path or a postgres:// URL.  [default: runs.db in the home]")
@click.option("--resume", is_flag=True, help="If it has stopped, try it again on this code.")
@options.engine_options
@options.json_flag
def run(
    file: str,
    arguments: Sequence[str],
    flow: str | None,
    name: str | None,
    fields: str | None,
    store: str | None,
    resume: bool,
    config: str | None,
    steps: Sequence[str],
) -> None:
    """Run a program's main, or one instance of a flow to its end.

    An instance that was killed goes on where it was when the same command is run again.
    """
    if flow is None:
        if name or fields or store or resume or config or steps:
            raise click.UsageError("These options need --flow.")
        _run_main(file, arguments)
        return
    if name is None or arguments:
        raise click.UsageError("--flow needs --id NAME, and takes --fields in the place of ARGS.")

    def echo(_: str, text: str) -> None:
        with suppress(OSError):  # An instance is not stopped for the want of a reader.
            output.write(output.paragraph(text), printed)

    plain = options.read_json(fields, "--fields")
    printed = sys.stderr if options.wants_json() else sys.stdout
    # Never the daemon's store unless asked: this would deploy over it, and run its instances.
    settings = load_settings(config, steps=list(steps))
    engine = make_engine(replace(settings, store=store or str(Home().path / "runs.db")), echo)
    instance = asyncio.run(_run_flow(engine, file, flow, name, plain, resume))
    conclude(instance, "to try it again, on the code as it is then, add --resume")


def _run_main(file: str, arguments: Sequence[str]) -> None:
    program = compile_file(file)
    output.write_diagnostics(program.warnings)
    if "main" not in program.bytecode.exports:
        flows = list(program.bytecode.flows)
        advice = f"; to run a flow, add --flow {flows[0]} --id NAME" if flows else ""
        raise errors.Invalid(f"{file} has no `fn main()`{advice}")
    unwritten: list[OSError] = []

    def write(text: str) -> None:
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except OSError as error:
            unwritten.append(error)
            raise

    # The process is ours, so deep calls may stay on Python's stack, where they are quickest.
    usual_depth = sys.getrecursionlimit()
    sys.setrecursionlimit(usual_depth + Limits().call_depth)
    try:
        status = program.run(args=arguments, write=write)
    except errors.RunError as error:
        # The VM would call a closed pipe a fault of its own.
        raise unwritten[0] if unwritten else error from None
    finally:
        sys.setrecursionlimit(usual_depth)
    if type(status) is int:
        # The system would take 256 for success.
        sys.exit(status if status in _STATUSES else _STATUSES[-1])


async def _run_flow(
    engine: Engine, file: str, flow: str, name: str, fields: object, resume: bool
) -> output.View:
    async with engine:
        write_warnings(await engine.deploy(file))
        instance = await engine.start(flow, name, fields)
        if resume and instance["status"] == "stopped":
            await engine.resume(name)
        try:
            return await engine.get(name, wait=None)
        except asyncio.CancelledError:
            output.warn("letting the steps under way finish; run this again to go on")
            raise
