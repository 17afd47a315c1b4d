"""How an instance ends: steps under way finish, children are cancelled, undos run."""

from typing import TYPE_CHECKING

from qoqivm.persist.records import Status, Watch, WatchMode
from qoqivm.sched.verdicts import UNHEEDED, require_all_heeded
from qoqivm.vm.program import Step
from qoqivm.vm.snapshot import clone
from qoqivm.vm.values import DONE, OK, UNKNOWN, Value, Variant, is_err

if TYPE_CHECKING:
    from qoqivm.sched.instance import Instance

CHILDREN_WATCH = 0  # the scheduler's own numbers begin at 1


class Children:
    """How things stand with an instance's children. Stored in snapshots: never renumber."""

    NONE_ALIVE = 0
    STARTED = 1
    CANCELLED = 2


def declared_undo(step: Step, answer: Value) -> tuple[str, Value] | None:
    """What a step's `undo` clause notes for this answer."""
    if step.undo is None:
        return None
    if step.settled:
        if answer.shape is UNKNOWN:
            return None
        answer = answer.fields[0]
    if is_err(answer):
        return None
    if type(answer) is Variant and answer.shape is OK:
        answer = answer.fields[0]
    return step.undo, clone(answer)


def refusal_of(answer: Value) -> Variant | None:
    """The `Err` that an undo answered with, if it did."""
    if type(answer) is Variant and answer.shape is DONE:
        answer = answer.fields[0]
    return answer if is_err(answer) else None


def wind_down(instance: Instance) -> Status | None:
    """Take an instance whose `run` is over one stage on. Gives its last status, once it has one."""
    scheduler = instance.scheduler
    undoing = instance.undoing
    if undoing and instance.children == Children.STARTED:
        instance.children = Children.CANCELLED
        reason = "its parent failed" if instance.cancelled is None else instance.cancelled
        instance.effects.cancel_children = reason
        watch = Watch(CHILDREN_WATCH, WatchMode.CHILDREN_ENDED, ())
        instance.effects.watches[CHILDREN_WATCH] = watch
    if scheduler.calls or instance.children == Children.CANCELLED:
        return None
    if undoing and instance.undos:
        name, argument = instance.undos.pop()
        scheduler.touch_item(instance.undos, len(instance.undos))
        scheduler.ask(name, [argument], None).is_undo = True
        return None
    if instance.cancelled is None and instance.resumed != UNHEEDED:
        require_all_heeded(scheduler)
    return "failed" if undoing else "done"
