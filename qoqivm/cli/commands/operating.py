"""Commands with which a person steps in: cancel, resume, answer and end."""

from collections.abc import Callable
from typing import TYPE_CHECKING
lazy from concurrent.futures import ThreadPoolExecutor

import click

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.cli.commands.looking import ENDED, pages
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples

if TYPE_CHECKING:
    from qoqivm.client import Client

_AT_ONCE = 16  # requests, so that the daemon's commits are shared

_optional_name = click.argument("name", required=False, shell_complete=options.instance_names)


def _told(done: str, instance: output.View) -> None:
    line: output.Line = [
        f"{done} ",
        ("bold", instance["id"]),
        ": it is now ",
        words.status(instance),
    ]
    output.answer(instance, lambda: [line])


def _need_one(name: str | None, filters: dict[str, str | None]) -> None:
    if (name is None) != any(filters.values()):
        raise click.UsageError("Give either a NAME or some of --flow, --status and --prefix.")


def _each(
    client: Client, filters: dict[str, str | None], done: str, act: Callable[[str], object]
) -> None:
    """All are listed first, so that none is met again after it has changed."""
    with output.progress("listing"):
        listed = (it for page in pages(client, filters, None) for it in page["instances"])
        names = [instance["id"] for instance in listed if instance["status"] not in ENDED]
    waiting, acted = names[::-1], []

    def work() -> None:
        while waiting:
            try:
                act(name := waiting.pop())
                acted.append(name)
            except IndexError, errors.Ended, errors.NotFound:
                pass  # It ended meanwhile, or another thread took the last.
            advance()

    try:
        with (
            output.progress(done.lower(), len(names)) as advance,
            ThreadPoolExecutor(_AT_ONCE) as threads,
        ):
            try:
                for worker in [threads.submit(work) for _ in range(_AT_ONCE)]:
                    worker.result()
            finally:
                waiting.clear()
    finally:
        line = [f"{done} {words.counted(len(acted), 'instance')}"]
        output.answer({"ids": acted}, lambda: [line])


@click.command(
    epilog=examples(
        'cancel order:1 "the customer called"',
        "cancel --flow Order --prefix test: --reason cleanup",
    )
)
@_optional_name
@click.argument("why", metavar="[REASON]", required=False)
@click.option("--reason", default="cancelled", help="The REASON, for use with the filters.")
@click.option("--now", is_flag=True, help="Even if the flow listens for its cancellation.")
@options.filters
@options.remote
def cancel(
    name: str | None, why: str | None, reason: str, now: bool, **filters: str | None
) -> None:
    """Undo an instance and end it, or all that match."""
    _need_one(name, filters)
    client, reason = options.client(), reason if why is None else why
    if name is None:
        _each(client, filters, "Cancelled", lambda each: client.cancel(each, reason, now=now))
    else:
        _told("Asked to cancel", client.cancel(name, reason, now=now))


@click.command(epilog=examples("resume order:1", "resume --status stopped"))
@_optional_name
@options.filters
@options.remote
def resume(name: str | None, **filters: str | None) -> None:
    """Try a stopped instance again, or all that match.

    It runs the turn that failed once more, on the newest code that fits.
    """
    _need_one(name, filters)
    client = options.client()
    if name is not None:
        _told("Resumed", client.resume(name))
    elif filters["status"] not in (None, "stopped"):
        raise click.UsageError("Only stopped instances can be resumed.")
    else:
        _each(client, filters | {"status": "stopped"}, "Resumed", client.resume)


@click.command(
    context_settings=options.TAKES_JSON,
    epilog=examples("""answer order:1 0b7c9e52-8f3a-8d41-9c60-2e1f5a7b3d98 '{"Ok": "ch_81"}'"""),
)
@options.name_argument
@click.argument("key")
@click.argument("value")
@options.remote
def answer(name: str, key: str, value: str) -> None:
    """Give a step's result by hand.

    KEY is the step's, as `show` prints it. VALUE is JSON, @file or -.
    """
    _told("Answered", options.client().answer(name, key, options.read_json(value, "VALUE")))


@click.command(epilog=examples('end order:1 "refunded by the bank"'))
@options.name_argument
@click.argument("reason", default="ended by hand")
@options.remote
def end(name: str, reason: str) -> None:
    """Close an instance as it is, undoing nothing."""
    _told("Ended", options.client().end(name, reason))
