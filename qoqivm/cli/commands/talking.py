"""Commands that tell an instance something: start, send and ask."""

import click

from qoqivm.cli import options, output
from qoqivm.cli.commands.waiting import conclude
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples

_key = click.option("--key", help="Makes it safe to repeat: one key is one message.")


@click.command(
    epilog=examples(
        """start Order order:1 '{"cents": 1200}'""", "start Order order:2 @order.json --wait 30s"
    )
)
@click.argument("flow", shell_complete=options.flow_names)
@click.argument("name")
@click.argument("fields", required=False)
@options.wait_option("0")
@options.remote
def start(flow: str, name: str, fields: str | None, wait: float) -> None:
    """Start an instance of a flow.

    FIELDS is JSON, @file or -. Starting it again with the same fields does nothing. With --wait,
    it goes on as `result` does.
    """
    plain = options.read_json(fields, "FIELDS")
    with output.progress(f"waiting for {name}"):
        instance = options.client().start(flow, name, plain, wait=wait)
    if wait:
        conclude(instance)
        return
    done = "Started " if instance["created"] else "Already started "
    line: output.Line = [done, ("bold", name), ": ", words.status(instance)]
    output.answer(instance, lambda: [line])


@click.command(
    context_settings=options.TAKES_JSON,
    epilog=examples("""send order:1 answers '{"approved": true}' --key mail-7"""),
)
@options.name_argument
@click.argument("inbox")
@click.argument("message")
@_key
@options.remote
def send(name: str, inbox: str, message: str, key: str | None) -> None:
    """Send a message to an instance's inbox.

    MESSAGE is JSON, @file or -. Prints "delivered", or "already" for a key that was used before.
    """
    sent = options.client().send(name, inbox, options.read_json(message, "MESSAGE"), key=key)
    output.answer({"sent": sent}, lambda: [[sent]])


@click.command(
    context_settings=options.TAKES_JSON, epilog=examples("""ask cart:7 quotes '"express"'""")
)
@options.name_argument
@click.argument("inbox")
@click.argument("message")
@_key
@options.wait_option("30s")
@options.remote
def ask(name: str, inbox: str, message: str, key: str | None, wait: float) -> None:
    """Ask an instance a question, and print its reply.

    MESSAGE is JSON, @file or -. Asking again with the same key gets the same reply.
    """
    question = options.read_json(message, "MESSAGE")
    with output.progress(f"waiting for {name} to reply"):
        reply = options.client().ask(name, inbox, question, key=key, timeout=wait)
    output.write_json({"reply": reply} if options.wants_json() else reply)
