"""The commands of schedules."""

import click

from qoqivm.cli import options, output
from qoqivm.cli.draw import words
from qoqivm.cli.options import examples

_ADD = "schedule add nightly Report --cron '30 2 * * *' --zone Europe/Paris"


@click.group(epilog=examples(_ADD, "schedule ls"))
def schedule() -> None:
    """Start a flow at set times."""


def _next(it: output.View) -> str:
    return "paused" if it["paused"] else words.relative(it["nextAt"]) if it["nextAt"] else "never"


def _told(done: str, it: output.View) -> None:
    following = "" if it["paused"] else f": it next runs {_next(it)}"
    output.answer(it, lambda: [[f"{done} ", ("bold", it["id"]), following]])


@schedule.command(epilog=examples(_ADD))
@click.argument("id")
@click.argument("flow", shell_complete=options.flow_names)
@click.option("--cron", metavar="EXPR", required=True, help="Minute, hour, day, month, weekday.")
@click.option("--zone", default="UTC", show_default=True, help="The time zone that EXPR is in.")
@click.option("--fields", metavar="JSON", help="Each instance's fields: JSON, @file or -.")
@click.option("--overlap", is_flag=True, help="Start one even while the last is alive.")
@click.option("--catch-up", is_flag=True, help="After an outage, start all that were missed.")
@options.remote
def add(
    id: str, flow: str, cron: str, zone: str, fields: str | None, overlap: bool, catch_up: bool
) -> None:
    """Add a schedule, or replace the one of that ID."""
    plain = options.read_json(fields, "--fields")
    added = options.client().add_schedule(
        id, flow, cron=cron, zone=zone, fields=plain, overlap=overlap, catch_up=catch_up
    )
    _told("Scheduled", added)


@schedule.command(epilog=examples("schedule ls"))
@options.remote
def ls() -> None:
    """List the schedules."""
    found = options.client().schedules()
    rows = [
        [it["id"], it["flow"], it["cron"], it["zone"], _next(it), it.get("last") or ""]
        for it in found
    ]
    heads = ["ID", "FLOW", "CRON", "ZONE", "NEXT", "LAST"]
    output.answer({"schedules": found}, lambda: output.table(rows, heads=heads))
    for it in found:
        if "problem" in it:
            output.warn(f"{it['id']} cannot start its flow: {it['problem']}")


@schedule.command(epilog=examples("schedule pause nightly"))
@click.argument("id")
@options.remote
def pause(id: str) -> None:
    """Start nothing more until it is resumed."""
    _told("Paused", options.client().pause_schedule(id))


@schedule.command(epilog=examples("schedule resume nightly"))
@click.argument("id")
@options.remote
def resume(id: str) -> None:
    """Go on with a paused schedule."""
    _told("Resumed", options.client().resume_schedule(id))


@schedule.command(epilog=examples("schedule rm nightly"))
@click.argument("id")
@options.remote
def rm(id: str) -> None:
    """Remove a schedule. The instances that it started go on."""
    options.client().remove_schedule(id)
    output.answer({}, lambda: [["Removed ", ("bold", id)]])
