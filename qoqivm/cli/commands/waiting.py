"""Commands that wait for instances to settle: result, select and join."""

import shlex
import sys
from collections.abc import Sequence

import click

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples

_names = click.argument(
    "names", metavar="NAME...", nargs=-1, required=True, shell_complete=options.instance_names
)


def conclude(instance: output.View, if_stopped: str | None = None) -> None:
    """Print the result or say why there is none, and end with the status that says the same."""
    if options.wants_json():
        output.write_json(instance)
    try:
        result = errors.result_of(instance)
    except errors.Stopped as error:
        at = instance["stopped"].get("at")
        advice = if_stopped or f"for more, run: qoqivm show {shlex.quote(instance['id'])}"
        lines = [str(error), *([f"  at {at}"] if at else []), f"  {advice}"]
        raise errors.Stopped("\n".join(lines), instance) from None
    if not options.wants_json():
        output.write_json(result)
    if instance["status"] == "failed":
        sys.exit(output.REFUSED)


@click.command(epilog=examples("result order:1 --wait 30s"))
@options.name_argument
@options.wait_option("0")
@options.remote
def result(name: str, wait: float) -> None:
    """Print what an instance returned, as JSON.

    The exit status is 1 if it returned an Err, was cancelled or has stopped, and 3 if it has not
    settled yet. With --json it prints the whole instance.
    """
    with output.progress(f"waiting for {name}"):
        instance = options.client().get(name, wait=wait)
    conclude(instance)


@click.command(epilog=examples("select quote:a quote:b --wait 30s"))
@_names
@options.wait_option("0")
@options.remote
def select(names: Sequence[str], wait: float) -> None:
    """Print the name of the first of these to settle."""
    with output.progress(f"waiting for one of {words.counted(len(names), 'instance')}"):
        first = options.client().select(names, timeout=wait)
    output.answer({"id": first}, lambda: [[first]])


@click.command(epilog=examples("join order:1 order:2 --wait 5m"))
@_names
@options.wait_option("0")
@options.remote
def join(names: Sequence[str], wait: float) -> None:
    """Wait until all of these have settled."""
    count = words.counted(len(set(names)), "instance")
    with output.progress(f"waiting for {count}"):
        options.client().join(names, timeout=wait)
    output.answer({}, lambda: [[f"{count} settled"]])
