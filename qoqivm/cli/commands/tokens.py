"""The commands of tokens."""

import click

from qoqivm.cli import options, output
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples

_ADD = "token add storefront --role app"


@click.group(epilog=examples(_ADD, "token ls"))
def token() -> None:
    """Give applications and people access."""


@token.command(epilog=examples(_ADD))
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["app", "operator", "admin"]),
    required=True,
    help="An app starts, sends, asks and reads results. An operator also looks and steps in. "
    "An admin also deploys and manages tokens.",
)
@options.remote
def add(name: str, role: str) -> None:
    """Make a token and print it, this once."""
    made = options.client().add_token(name, role)
    output.answer(made, lambda: [[made["token"]]])


@token.command(epilog=examples("token ls"))
@options.remote
def ls() -> None:
    """List the tokens that were added."""
    found = options.client().tokens()
    rows = [[it["name"], it["role"], words.relative(it["createdAt"])] for it in found]
    output.answer({"tokens": found}, lambda: output.table(rows, heads=["NAME", "ROLE", "ADDED"]))


@token.command(epilog=examples("token rm storefront"))
@click.argument("name")
@options.remote
def rm(name: str) -> None:
    """Remove a token, on every daemon of the store."""
    options.client().remove_token(name)
    output.answer({}, lambda: [["Removed ", ("bold", name)]])
