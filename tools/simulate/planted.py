"""Bugs that are put into the engine from outside, to show that the simulation would find them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest import mock

from msgspec.structs import replace

from qoqivm.engine import attempt, retries
from qoqivm.engine.holder import Holder
from qoqivm.persist.verbs import writes
from qoqivm.sched.instance import Instance


@dataclass
class Bug:
    owner: Any
    name: str
    wrapper: Callable[..., Any]  # is given the real function first

    def plant(self) -> AbstractContextManager[Any]:
        real = getattr(self.owner, self.name)
        return mock.patch.object(self.owner, self.name, lambda *given: self.wrapper(real, *given))


async def _send_before_commit(write, holder, decided):
    if not holder.unborn:
        await holder.steps.committed()
    return await write(holder, decided)


def _drop_the_fence(refusal, judge, write):
    if instance := judge._ledger.instances.get(write.key):
        instance.holder, instance.revision = judge._ledger.daemon, write.revision
    return refusal(judge, write)


def _forget_it_may_have_run(closed, *given):
    row = closed(*given)
    problem = replace(retries.problem_of(row), may_have_run=False)
    return retries.with_problem(row, problem, row.due_ms)


def _key_by_attempt(leave, leaving, until_s):
    leaving.holder.seed = bytes([leaving.row.attempt]) + leaving.holder.seed[1:]
    return leave(leaving, until_s)


def _undo_first_noted_first(note_undo, instance, *undo):
    instance.undos = [undo, *instance.undos]


def _keep_taken_messages(write, holder, decided):
    decided.taken = ()
    return write(holder, decided)


def _miss_changes_in_place(save, instance, now_ms):
    if instance.saver.touched:
        instance.saver.touched.clear()
    return save(instance, now_ms)


BUGS = {
    "send-before-commit": Bug(Holder, "write", _send_before_commit),
    "drop-the-fence": Bug(writes._Judge, "refusal", _drop_the_fence),
    "forget-it-may-have-run": Bug(retries, "closed", _forget_it_may_have_run),
    "key-by-attempt": Bug(attempt.Attempt, "leave", _key_by_attempt),
    "undo-first-noted-first": Bug(Instance, "note_undo", _undo_first_noted_first),
    "keep-taken-messages": Bug(Holder, "write", _keep_taken_messages),
    "miss-changes-in-place": Bug(Instance, "save", _miss_changes_in_place),
}
