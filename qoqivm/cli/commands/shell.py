"""The command that teaches a shell the others."""

import click
from click.shell_completion import get_completion_class

from qoqivm.cli.options import examples


@click.command(epilog=examples("completion bash >> ~/.bashrc"))
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, flows and names."""
    completer = get_completion_class(shell)
    assert completer is not None
    print(completer(context.find_root().command, {}, "qoqivm", "_QOQIVM_COMPLETE").source())
