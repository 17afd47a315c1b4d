"""The command that is the daemon."""

from collections.abc import Sequence

import click
lazy from msgspec.structs import replace

from qoqivm.cli import options, output
from qoqivm.cli.commands.deploying import write_warnings
from qoqivm.cli.draw import deploys
from qoqivm.cli.options import examples
lazy from qoqivm.daemon import workers as daemon
lazy from qoqivm.daemon.config import load_settings


@click.command(
    epilog=examples("serve shop.qi", "serve --store postgres://db.internal/flows --workers 4")
)
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path())
@click.option("--listen", metavar="HOST:PORT", help="Port 0 is any.  [default: 127.0.0.1:7070]")
@click.option("--store", help="A path or a postgres:// URL.  [default: flows.db in the home]")
@click.option("--workers", type=click.IntRange(1, 256), help="Processes; several need Postgres.")
@click.option("--host", "hosts", metavar="NAME", multiple=True, help="Accept a proxy's Host too.")
@options.engine_options
@options.json_flag
def serve(
    files: Sequence[str],
    listen: str | None,
    store: str | None,
    workers: int | None,
    hosts: Sequence[str],
    config: str | None,
    steps: Sequence[str],
) -> None:
    """Run the daemon, after deploying the files.

    Its token and address are left in $QOQIVM_HOME (~/.qoqivm), where the other commands find them.
    SIGTERM or Ctrl-C lets the steps under way finish. Its log is JSON, on standard error.
    """

    def announce(url: str, reports: list[output.View]) -> None:
        for report in reports:
            write_warnings(report)
        lines = [line for report in reports for line in deploys.report(report)]
        serving: output.Line = ["qoqivm is serving at ", ("bold", url)]
        output.answer({"url": url, "deployed": reports}, lambda: [*lines, serving])

    settings = load_settings(config, listen=listen, store=store, workers=workers, steps=list(steps))
    http = replace(settings.http, hosts=[*settings.http.hosts, *hosts])
    daemon.serve(replace(settings, http=http), files, announce)
