"""What the stores hold, what finishes each instance, and how it must then end.

All of it goes into the fixture's manifest, so a later release may change this file and its flows.
"""

from typing import Any, NamedTuple


class Part(NamedTuple):
    name: str
    flow: str | None  # None if another starts it
    fields: dict[str, Any] | None
    status: str  # as it is stored
    ending: dict[str, Any]  # "{key}" in its result stands for the key of its unfinished step
    step: str | None = None  # the state of that step


def gives(result: object, status: str = "done") -> dict[str, Any]:
    return {"status": status, "result": result}


def cancelled(reason: str) -> dict[str, Any]:
    return {"status": "failed", "cancelled": reason}


WRONG = gives({"Err": "it went wrong"}, "failed")
VALUES = {"shapes": ["Dot", {"Rect": [2, 3]}, {"Named": {"name": "n"}}], "length": "90s"}
SHOWN = (
    'a\0é😀! {"z": 1, "a": 2, "m": 3} 2.5 [3, 1] -2.5 2031 [2, 4] '
    '[Dot, Rect(2, 3), Named {name: "n"}] 90'
)

ON_THE_FIRST_VERSION = [
    Part("moves", "Moves", None, "waiting", gives("new")),
    Part("stays", "Stays", None, "waiting", gives("old")),
    Part("staged", "Staged", None, "waiting", gives(1200)),
    Part("stopped", "Stops", None, "stopped", gives(7), "answered"),
]
ON_THE_SECOND_VERSION = [
    Part("done", "Ends", {"how": "well"}, "done", gives({"Ok": 2**63 - 1})),
    Part("failed", "Ends", {"how": "badly"}, "failed", WRONG),
    Part("cancelled", "Ends", {"how": "cancelled"}, "failed", cancelled("unwanted")),
    Part("ended", "Ends", {"how": "ended"}, "failed", cancelled("by hand")),
    Part("timer", "Timer", None, "waiting", gives(24)),
    Part("values", "Values", VALUES, "waiting", gives(SHOWN)),
    Part("mail", "Mail", None, "waiting", gives(["fresh", "unread"])),
    Part("no mail", "Mail", None, "waiting", gives(["nothing", "nothing"])),
    Part("asked", "Asked", None, "waiting", gives(1)),
    Part("listens", "Listens", None, "waiting", gives("heard enough")),
    Part(
        "tasks", "Tasks", None, "waiting", gives("Ok([1, 2]) Ok([false, true]) Ok([0, 3, 2, 0, 0])")
    ),
    Part("channels", "Channels", None, "waiting", gives([9, 1, 2, 3])),
    Part("parent", "Parent", None, "waiting", gives([0, 5])),
    Part("parent/0", None, None, "done", gives(0)),
    Part("parent/5", None, None, "waiting", gives(5)),
    Part("watches", "Watches", None, "waiting", gives("mail")),
    Part("retrying", "Steps", {"kind": "retrying"}, "waiting", gives("{key} 2"), "retrying"),
    Part("running", "Steps", {"kind": "running"}, "running", gives("{key} 2"), "running"),
    Part("settled", "Steps", {"kind": "settled"}, "running", gives("Unknown"), "running"),
    Part("stuck", "Steps", {"kind": "stuck"}, "stopped", gives("5"), "stuck"),
    Part("later", "Steps", {"kind": "later"}, "running", gives("at last"), "later"),
    Part("sent", "Steps", {"kind": "sent"}, "running", gives("{key} 2"), "running"),
    Part("held", "Steps", {"kind": "held"}, "running", gives("{key} 1"), "held"),
    Part("undoing", "Undoes", {"waits": False}, "waiting", WRONG, "retrying"),
    Part("undoable", "Undoes", {"waits": True}, "waiting", cancelled("unwanted")),
    Part("undoable/child", None, None, "waiting", {"status": "failed"}),
    Part("defers", "Defers", None, "waiting", gives("bounds")),
    Part("large", "Large", None, "waiting", gives(sum(range(3000)) + 3_000_000)),
]
PARTS = [*ON_THE_FIRST_VERSION, *ON_THE_SECOND_VERSION]

# Each act is a verb of the engine, its arguments, its options, and what it must give, if that
# matters. These are done, before the stores are kept, once the instance that they name is started.
BEFORE = [
    ("cancel", ["cancelled", "unwanted"], {}),
    ("end", ["ended", "by hand"], {}),
    ("send", ["mail", "second", "unread"], {"key": "m-1"}),
    ("send", ["asked", "questions", 1], {"key": "q-1"}),
    ("send", ["asked", "questions", 20], {"key": "q-2"}),
]


def finishing_acts(keys: dict[str, str], later: list[object]) -> list[tuple[Any, ...]]:
    """Done a minute after the stores were written. Then two days pass."""
    return [
        ("start", ["Values", "values", VALUES], {}),
        ("send", ["mail", "second", "again"], {"key": "m-1"}, "already"),
        ("send", ["mail", "first", "fresh"], {}, "delivered"),
        ("join", [["mail"]], {"timeout": 60}),
        ("ask", ["asked", "questions", 1], {"key": "q-1"}, 2),
        ("ask", ["asked", "questions", 300], {}, 0),
        ("ask", ["asked", "questions", 20], {"key": "q-2"}, 320),
        ("cancel", ["listens", "enough"], {}),
        ("cancel", ["undoable", "unwanted"], {}),
        ("resume", ["stopped"], {}),
        ("answer", ["stuck", keys["stuck"], 5], {}),
        ("answer_attempt", [*later, "at last"], {}),
    ]


SCHEDULED = {"nightly:2025-01-02T06:30:00Z": gives("2025-01-02T06:30:00Z")}

# All that steps print from then on, by instance.
PRINTED = {
    "undoing": ["unbook slow", "unbook first of undoing"],
    "undoable": ["noted in undoable", "unbook second", "unbook first of undoable"],
    "defers": ["inner defer", "outer defer"],
}
