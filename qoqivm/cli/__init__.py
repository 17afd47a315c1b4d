"""The `qoqivm` command: read the arguments, call a client or the engine, draw the answer.

Only the module of the command that is run is imported. Those modules import what is heavy lazily,
since the list of commands in the help loads them all.
"""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from qoqivm import errors
from qoqivm.cli import options, output
from qoqivm.vm.collector import SlowedCollector

# By heading in the help: each command, and the module of `commands` that has it under that name.
COMMANDS = {
    "Programs": {
        "run": "running",
        "check": "programs",
        "test": "testing",
        "dis": "programs",
        "gen": "programs",
    },
    "The daemon": {
        "serve": "serving",
        "deploy": "deploying",
        "versions": "deploying",
        "schedule": "schedules",
        "token": "tokens",
        "ui": "console",
    },
    "Instances": {
        "start": "talking",
        "send": "talking",
        "ask": "talking",
        "result": "waiting",
        "select": "waiting",
        "join": "waiting",
        "ls": "looking",
        "show": "looking",
        "logs": "looking",
    },
    "Stepping in": {
        "cancel": "operating",
        "resume": "operating",
        "answer": "operating",
        "end": "operating",
    },
    "The shell": {
        "completion": "shell",
    },
}
_MODULES = {name: module for group in COMMANDS.values() for name, module in group.items()}
_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULES:
            return None
        command: click.Command = vars(import_module(f"{__name__}.commands.{_MODULES[name]}"))[name]
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not ctx.resilient_parsing:
            raise click.NoSuchCommand(args[0], possibilities=_MODULES, ctx=ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for heading, names in COMMANDS.items():
            found = ((name.ljust(width), self.get_command(ctx, name)) for name in names)
            with formatter.section(heading):
                formatter.write_dl([(name, it.get_short_help_str(64)) for name, it in found if it])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()  # here, where a closed pipe or a full disk can still be told
        except KeyboardInterrupt:
            output.warn("interrupted")
            sys.exit(_INTERRUPTED)
        except errors.NotSettled as error:
            output.warn(str(error))
            sys.exit(output.NOT_SETTLED)
        except BrokenPipeError:
            raise  # click ends quietly
        except Exception as error:
            if not output.explain(error):
                raise
            sys.exit(output.REFUSED)


@click.group(
    "qoqivm",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=options.examples("serve shop.qi", """start Order order:1 '{"cents": 1200}'"""),
)
@click.version_option(package_name="qoqivm", prog_name="qoqivm", message="%(prog)s %(version)s")
@options.remote
def qoqivm() -> None:
    """Durable workflows as plain programs.

    The exit status is 0 if all is well, 1 for an error or a refusal, 2 for wrong usage, and 3 if
    what was waited for has not settled yet.
    """


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by whoever started this
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with SlowedCollector():  # or it would search a long listing again and again
        qoqivm(prog_name="qoqivm")
