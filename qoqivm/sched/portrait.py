"""Tasks as a person reads them: where each stands, what it holds and what it waits for."""

from itertools import islice
from typing import Any

from qoqivm.sched.scheduler import Scheduler
from qoqivm.sched.task import Task
from qoqivm.sched.verdicts import waits_for
from qoqivm.vm.conformance import spell
from qoqivm.vm.fiber import Frame
from qoqivm.vm.show import quote, show
from qoqivm.vm.values import Cell, Value

SHOWN_ITEMS = 200  # of any list in a view
_SHOWN_CALLS = 40


def shown(value: Value, width: int) -> str:
    """A value as it prints inside another, cut short. No code of the program's runs."""
    if type(value) is int:
        return str(value)
    if type(value) is Cell:
        value = value.value
    if type(value) is not str:
        return show(value, None, width)
    return quote(value) if len(value) <= width else quote(value[:width])[:-1] + "…"


def tasks_of(scheduler: Scheduler, width: int, failed: Task | None = None) -> list[dict[str, Any]]:
    tasks = list(islice(scheduler.tasks.values(), SHOWN_ITEMS))
    if failed and failed not in tasks:
        tasks.append(failed)
    program = scheduler.machine.image.program
    lines = {file: text.split("\n") for file, text in program.sources.items()}
    views = []
    for task in tasks:
        frames = task.frames[: -_SHOWN_CALLS - 1 : -1]
        calls = [_call(frame, lines, width) for frame in frames]
        if task is failed:
            views.append({"id": task.id, "waitsFor": "", "failed": True, "calls": calls})
        else:
            views.append({"id": task.id, "waitsFor": waits_for(task), "calls": calls})
    return views


def _call(frame: Frame, lines: dict[str, list[str]], width: int) -> dict[str, Any]:
    function, position = frame.function, max(frame.pc - 1, 0)
    line, column = function.places[position]
    variables = [
        {"name": v.name, "type": spell(v.type), "value": shown(frame.slots[v.slot], width)}
        for v in function.variables
        if v.start <= position < v.end and not v.name.startswith("(")
    ]
    return {
        "function": function.name,
        "file": function.file,
        "line": line,
        "column": column,
        "source": lines[function.file][line - 1] if function.file in lines else "",
        "functionIndex": function.index,
        "position": position,
        "variables": variables,
        "stack": [shown(value, width) for value in frame.stack],
    }
