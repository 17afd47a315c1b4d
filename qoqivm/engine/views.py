"""An instance's row, and a flow, as the interfaces give them."""

from typing import Any

from qoqivm.engine.failures import why_stopped
from qoqivm.engine.release import Release
from qoqivm.persist.records import Row
from qoqivm.sched.portrait import shown
from qoqivm.vm.json import Mismatch, to_plain
from qoqivm.vm.snapshot import unpack
from qoqivm.vm.types import Type
lazy from qoqivm.vm.json_schema import json_schema

View = dict[str, Any]

_SHOWN_CHARACTERS = 10_000


def plain_of(data: bytes) -> Any:
    """A stored value as JSON; or, if it is too deep for that or holds itself, as it prints."""
    value = unpack(data)
    try:
        return to_plain(value)
    except Mismatch:
        return shown(value, _SHOWN_CHARACTERS)


def view_of(row: Row) -> View:
    view: View = {
        "id": row.name,
        "flow": row.flow,
        "status": row.status,
        "version": row.version,
        "createdAt": row.created_ms,
        "updatedAt": row.updated_ms,
    }
    if row.parent is not None:
        view["parent"] = row.parent
    if row.wake_ms is not None and row.status == "waiting":
        view["wakeAt"] = row.wake_ms
    if row.result is not None:
        view["result"] = plain_of(row.result)
    if row.cancelled is not None:
        view["cancelled"] = row.cancelled
    if row.status == "stopped" and row.stop:
        view["stopped"] = why_stopped(row.stop)
    return view


def flow_view(name: str, release: Release) -> View:
    program = release.program
    inboxes = {
        inbox: {"capacity": each.capacity, "message": json_schema(each.message, program)}
        | ({"reply": json_schema(each.reply, program)} if each.reply else {})
        for inbox, each in release.inboxes[name].items()
    }
    return {
        "name": name,
        "version": release.id,
        "fields": json_schema(Type(name), program),
        "inboxes": inboxes,
        "result": json_schema(program.flows[name].result, program),
    }
