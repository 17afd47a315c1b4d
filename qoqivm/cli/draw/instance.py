"""Instances for a person on call: what is wrong first, then where it stands, then what to do."""

from collections.abc import Iterator, Sequence

from qoqivm.cli.draw import words
from qoqivm.cli.output import Line, Piece, View, paragraph, table

HEADS = ("NAME", "FLOW", "STATUS", "UPDATED", "NOTE")

_NOTE_CHARACTERS = 80
_SOURCE_CHARACTERS = 200
_KIND_STYLES = {"stopped": "bold red", "late": "yellow", "cancel": "yellow", "ended": "green"}


def headline(instance: View) -> Line:
    return [("bold", instance["id"]), " is ", words.status(instance)]


def listing(instances: Sequence[View], margin: str = "") -> list[Line]:
    return table(rows(instances), margin, HEADS)


def rows(instances: Sequence[View]) -> list[Line]:
    return [
        [it["id"], it["flow"], words.status(it), words.relative(it["updatedAt"]), _note(it)]
        for it in instances
    ]


def _note(instance: View) -> str:
    if stopped := instance.get("stopped"):
        note = f"{stopped['code']}: {stopped['message']}"
    elif "cancelled" in instance:
        note = f"cancelled: {instance['cancelled']}"
    else:
        note = f"wakes {words.relative(instance['wakeAt'])}" if "wakeAt" in instance else ""
    return words.cut(note.partition("\n")[0], _NOTE_CHARACTERS)


def history(entries: Sequence[View]) -> Iterator[Line]:
    for entry in entries:
        moment, kind = f"{words.clock(entry['at'])}  ", f"{entry['kind']:<9}"
        first, *rest = entry["text"].removesuffix("\n").split("\n")
        yield [("dim", moment), (_KIND_STYLES.get(entry["kind"], "cyan"), kind), first]
        yield from ([" " * len(moment + kind), line] for line in rest)


def details(view: View, width: int) -> Iterator[Line]:
    yield headline(view)
    yield from table(list(_facts(view, width)), "  ")
    if stopped := view.get("stopped"):
        yield []
        yield from paragraph(f"{stopped['code']}: {stopped['message']}", style="bold red")
        if "at" in stopped:
            yield ["  at ", stopped["at"]]
        if "details" in stopped:
            yield from paragraph(stopped["details"], "  ")
    for task in view["tasks"]:
        yield from _task(task)
    yield from _more(view, "tasks")
    sections = {
        "Steps": [line for step in view["steps"] for line in _step(step)] + _more(view, "steps"),
        "Unread messages": table([_message(each, width) for each in view["messages"]], "  "),
        "Undos, in the order they would run": [["  ", undo] for undo in view["undos"]]
        + _more(view, "undos"),
        "Children": view["children"] and listing(view["children"], "  "),
        "Held up by": view["blockedBy"] and listing(view["blockedBy"], "  "),
        "Next": table([[it["command"], ("dim", f"# {it['does']}")] for it in view["next"]], "  "),
    }
    for heading, lines in sections.items():
        if lines:
            yield from ([], [("bold", heading)], *lines)


def _facts(view: View, width: int) -> Iterator[Line]:
    stays = view.get("stays")
    facts = {
        "flow": f"{view['flow']}, version {view['version']}",
        "stays": stays and f"on this version: {stays['file']}:{stays['line']}: {stays['reason']}",
        "started": f"{words.clock(view['createdAt'])}, {words.relative(view['createdAt'])}",
        "updated": f"{words.clock(view['updatedAt'])}, {words.relative(view['updatedAt'])}",
        "wakes": "wakeAt" in view and words.relative(view["wakeAt"]),
        "parent": view.get("parent"),
        "fields": view["fields"] and words.value(view["fields"], width),
        "result": "result" in view and words.value(view["result"], width),
        "cancelling": view.get("cancelling"),
        "cancelled": view.get("cancelled"),
        "unreadable": view.get("unreadable"),
    }
    return ([("dim", label), text] for label, text in facts.items() if text)


def task_heading(task: View) -> Line:
    state = ("bold red", "failed here") if task.get("failed") else f"waits for {task['waitsFor']}"
    return [("bold", f"Task {task['id']} "), state]


def _task(task: View) -> Iterator[Line]:
    yield from ([], task_heading(task))
    for call in task["calls"]:
        place = f"{call['file']}:{call['line']}"
        if not call["source"]:  # the library's
            yield [("dim", f"  in {call['function']}")]
            continue
        yield ["  in ", ("bold", call["function"]), ("dim", f" at {place}")]
        source = words.cut(call["source"].strip(), _SOURCE_CHARACTERS)
        yield [("dim", f"    {call['line']} │ "), *words.coloured(source)[0]]
        yield from variables(call, "      ")


def variables(call: View, margin: str) -> Iterator[Line]:
    for it in call["variables"]:
        yield [margin, ("cyan", it["name"]), ("dim", f": {it['type']} = "), it["value"]]


def _step(step: View) -> Iterator[Line]:
    state = step["state"]
    when = {"running": "given up", "later": "given up", "retrying": "next try due"}.get(state)
    said = f"{state}, attempt {step['attempt']}" if step["attempt"] else "held back"
    said += f", {when} {words.relative(step['dueAt'])}" if when and step["dueAt"] else ""
    call: list[Piece] = [("bold", step["name"]), f"({', '.join(step['arguments'])})"]
    yield ["  ", *call, "  ", ("bold red" if state == "stuck" else "cyan", said)]
    yield [("dim", "    key "), step["key"]]
    for part, style in (("problem", "yellow"), ("details", "")):
        if part in step:
            yield from paragraph(step[part], "    ", style)


def _message(message: View, width: int) -> Line:
    about = words.relative(message["at"]) + (f", key {message['key']}" if message["key"] else "")
    return [("cyan", message["inbox"]), words.value(message["message"], width), ("dim", about)]


def _more(view: View, kind: str) -> list[Line]:
    count = view["omitted"].get(kind)
    return [[("dim", f"  … and {count:,} more {kind}")]] if count else []
