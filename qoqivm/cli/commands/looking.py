"""Commands that only look at instances: ls, show and logs."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING
lazy import time

import click

from qoqivm.cli import options, output
from qoqivm.cli.draw import instance
from qoqivm.cli.options import examples

if TYPE_CHECKING:
    from qoqivm.client import Client

ENDED = ("done", "failed")

_PAGE = 5_000
_FOLLOW_S = 0.25


def pages(
    client: Client, filters: dict[str, str | None], limit: int | None, after: str | None = None
) -> Iterator[output.View]:
    while limit is None or limit > 0:
        flow, status, prefix = (filters[name] for name in ("flow", "status", "prefix"))
        size = min(limit or _PAGE, _PAGE)
        page = client.ls(flow=flow, status=status, prefix=prefix, limit=size, after=after)
        yield page
        if (after := page["next"]) is None:
            return
        limit = limit and limit - size


@click.command(epilog=examples("ls --status stopped", "ls --flow Order --prefix order:2031 --all"))
@options.filters
@click.option("--limit", type=click.IntRange(1), default=100, show_default=True, help="At most.")
@click.option("--all", "unlimited", is_flag=True, help="However many there are.")
@click.option("--after", metavar="NEXT", help="Go on where an earlier listing stopped.")
@options.remote
def ls(limit: int, unlimited: bool, after: str | None, **filters: str | None) -> None:
    """List instances, newest first."""
    read = pages(options.client(), filters, None if unlimited else limit, after)
    if options.wants_json():
        _write_as_one(read)
        return
    table = output.Table(heads=instance.HEADS)
    for page in read:
        if page["instances"]:
            output.write(table.lines(instance.rows(page["instances"])))
    if not table.begun:
        advice = "" if any(filters.values()) else " yet: try `qoqivm start FLOW NAME`"
        output.warn(f"no instances{advice or ' match'}")
    elif page["next"]:
        output.warn(f"there are more: add --after {page['next']}, or --all")


def _write_as_one(read: Iterator[output.View]) -> None:
    """As JSON, holding a page at a time. A listing that is cut short is left unclosed."""
    indent = 2 if sys.stdout.isatty() else None
    for number, page in enumerate(read):
        if number == 0:
            sys.stdout.write('{"instances": [')
        elif page["instances"]:
            sys.stdout.write(", ")
        sys.stdout.write(output.json_text(page["instances"], indent)[1:-1].rstrip())
    print(f'], "next": {output.json_text(page["next"])}}}')


@click.command(epilog=examples("show order:1"))
@options.name_argument
@click.option(
    "--width",
    type=click.IntRange(10, 2**30),
    default=200,
    show_default=True,
    help="The characters that each value is cut to.",
)
@options.remote
def show(name: str, width: int) -> None:
    """Show where an instance stands, and what to do next.

    Every task with its line of source and its variables, then steps, attempts and unread messages.
    """
    view = options.client().show(name, width=width)
    output.answer(view, lambda: instance.details(view, width))


@click.command(epilog=examples("logs order:1 --follow"))
@options.name_argument
@click.option("-f", "--follow", is_flag=True, help="Until it ends. With --json, an entry a line.")
@options.remote
def logs(name: str, follow: bool) -> None:
    """Print an instance's history and output."""
    client = options.client()
    if not follow:
        entries = client.history(name)
        output.answer({"history": entries}, lambda: instance.history(entries))
        return
    last = 0
    while True:
        # The status first, so that what is written with the end is still read.
        status = client.get(name)["status"]
        entries = client.history(name, after=last)
        last = entries[-1]["n"] if entries else last
        if options.wants_json():
            for entry in entries:
                output.write_json(entry, one_line=True)
        else:
            output.write(instance.history(entries))
        if status in ENDED:
            return
        time.sleep(_FOLLOW_S)
