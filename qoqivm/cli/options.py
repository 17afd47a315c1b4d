"""The options and kinds of argument that commands share."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from qoqivm import errors
lazy from qoqivm.client import Client
lazy from qoqivm.lengths import seconds_in
lazy from qoqivm.vm.json import Mismatch, parse

STATUSES = ("running", "waiting", "stopped", "done", "failed")
# For a command that takes JSON, so that -5 is a value and not an option.
TAKES_JSON = {"ignore_unknown_options": True}

_LARGEST_JSON_BYTES = 256 * 1024 * 1024
_COMPLETIONS = 50


def examples(*commands: str) -> str:
    heading = "Examples:" if commands[1:] else "Example:"
    return "\n".join(["\b", heading, *(f"  qoqivm {command}" for command in commands)])


def _together[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _anywhere[F: Callable[..., Any]](flag: str, help: str, **settings: Any) -> Callable[[F], F]:
    """An option that means the same before and after the command's name."""

    def keep(context: click.Context, _: click.Parameter, value: object) -> None:
        if value:
            context.meta[flag] = value

    return click.option(flag, help=help, expose_value=False, callback=keep, **settings)


def json_flag[F: Callable[..., Any]](command: F) -> F:
    return _anywhere("--json", "Write JSON, for programs.", is_flag=True)(command)


def remote[F: Callable[..., Any]](command: F) -> F:
    url = _anywhere("--url", "The daemon; or set QOQIVM_URL.", metavar="URL")
    token = _anywhere("--token", "Its token; or set QOQIVM_TOKEN.", metavar="TOKEN")
    return json_flag(url(token(command)))


def filters[F: Callable[..., Any]](command: F) -> F:
    return _together(
        click.option("--flow", help="Only instances of this flow.", shell_complete=flow_names),
        click.option("--status", type=click.Choice(STATUSES), help="Only with this status."),
        click.option("--prefix", help="Only names that begin so."),
    )(command)


def engine_options[F: Callable[..., Any]](command: F) -> F:
    return _together(
        click.option("--config", metavar="FILE", help="Settings.  [default: ./qoqivm.toml]"),
        click.option("--steps", metavar="MODULE", multiple=True, help="Run this module's queues."),
    )(command)


def wait_option[F: Callable[..., Any]](default: str) -> Callable[[F], F]:
    help = f"How long to wait: 30s, 2h, forever.  [default: {default}]"
    return click.option("--wait", type=_Length(), default=default, help=help)


def name_argument[F: Callable[..., Any]](command: F) -> F:
    return click.argument("name", shell_complete=instance_names)(command)


def wants_json() -> bool:
    return "--json" in click.get_current_context().meta


def client(context: click.Context | None = None) -> Client:
    meta = (context or click.get_current_context()).meta
    made = Client(meta.get("--url"), meta.get("--token"))
    made.waits_for_first_contact = False
    return made


class _Length(click.ParamType[float]):
    """As seconds."""

    name = "length"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return math.inf if value == "forever" else seconds_in(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


def read_json(argument: str | None, what: str) -> Any:
    """The argument itself, the file after an "@", or for "-" the standard input."""
    if argument is None:
        return None
    text: str | bytes = argument
    if argument == "-":
        what, text = "the standard input", sys.stdin.buffer.read(_LARGEST_JSON_BYTES + 1)
    elif argument.startswith("@"):
        what = argument[1:]
        try:
            with Path(what).expanduser().open("rb") as file:
                text = file.read(_LARGEST_JSON_BYTES + 1)
        except OSError as error:
            raise errors.Invalid(f"{what} cannot be read: {error.strerror}") from None
    if len(text) > _LARGEST_JSON_BYTES:
        raise errors.TooLarge(f"{what} is over the limit of {_LARGEST_JSON_BYTES:,} bytes")
    try:
        return parse(text)
    except Mismatch as error:
        is_word = text is argument and argument[:1].isalpha() and len(argument) < 60
        advice = f"; a text is written in quotes, as in '\"{argument}\"'" * is_word
        raise errors.Invalid(f"{what}: {error}{advice}") from None


def instance_names(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(errors.Error):
        page = client(context).ls(prefix=begun, limit=_COMPLETIONS)
        return [instance["id"] for instance in page["instances"]]
    return []


def flow_names(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    with suppress(errors.Error):
        return [flow["name"] for flow in client(context).flows() if flow["name"].startswith(begun)]
    return []
