"""Says how two ways differ, in the words of the program's author."""

from qoqivm.sched.move.conduct import Spot
from qoqivm.sched.move.routine import Routine
from qoqivm.sched.move.stay import Stays
from qoqivm.sched.move.way import Item, Role
from qoqivm.vm.outline import Kind, Node

_NOUNS = {
    Kind.WAIT: "a wait",
    Kind.APPLY: "a call of a function value",
    Kind.DEFER: "a defer",
    Kind.RETURN: "a return",
    Kind.TRY: "a '?'",
    Kind.BREAK: "a break",
    Kind.CONTINUE: "a continue",
    Kind.WHILE: "a loop",
    Kind.FOR: "a loop",
}


def noun(node: Node) -> str:
    name = str(node.label).removeprefix("std.")
    if node.kind is Kind.STEP:
        return f"step '{name}'"
    if node.kind is Kind.STAGE:
        return f"stage '{name}'"
    if node.kind in (Kind.CALL, Kind.NATIVE, Kind.METHOD, Kind.DEFAULT):
        return f"the call of '{name}'"
    return _NOUNS.get(node.kind, "a condition")


def _noun(item: Item) -> str:
    return "a condition" if item.role is Role.GUARD else noun(item.node)


def definite(words: str) -> str:
    return f"the {words[2:]}" if words.startswith("a ") else words


def different_ways(old: Routine, new: Routine, olds: list[Item], news: list[Item]) -> Stays:
    """`olds` and `news` are what is left of two ways, from their first difference on."""

    def acts(routine: Routine, items: list[Item]) -> dict[int, Item]:
        done = (item for item in items if item.role in (Role.ACT, Role.PENDING))
        return {routine.shaped(item.node): item for item in done}

    def count(items: list[Item], like: Item) -> int:
        return sum(_noun(item) == _noun(like) and item.role is like.role for item in items)

    old_acts, new_acts = acts(old, olds), acts(new, news)
    for item in sorted(new_acts.values(), key=lambda item: new.shaped(item.node) in old_acts):
        if count(news, item) > count(olds, item):
            reason = f"{_noun(item)} now comes before where it stands, so moving would skip it"
            return new.stays(item.node.line, reason)
    for item in sorted(old_acts.values(), key=lambda item: old.shaped(item.node) in new_acts):
        if count(olds, item) > count(news, item):
            reason = (
                f"{definite(_noun(item))} that it has passed no longer comes before where it stands"
            )
            return old.stays(item.node.line, reason)
    if not news:
        return old.stays(olds[0].node.line, f"{_noun(olds[0])} on its way is gone")
    first = news[0]
    if olds and olds[0].role is first.role and _noun(olds[0]) == _noun(first):
        if first.role is Role.HERE:
            reason = f"{definite(_noun(first))}, where it stands, has changed"
        else:
            reason = f"{_noun(first)} on its way has changed"
    elif olds and olds[0].role is first.role is Role.ACT:
        reason = f"{_noun(first)} now comes before {_noun(olds[0])}, which it has passed"
    else:
        reason = "the conditions on its way have changed"
    return new.stays(first.node.line, reason)


def changed_guard(new: Routine, node: Node) -> Stays:
    return new.stays(node.line, "a value that a condition on its way depends on has changed")


def changed_source(routine: Routine, node: Node, spot: Spot, old: Routine) -> Stays:
    name = spot if isinstance(spot, str) else old.locals[spot].name
    if name.startswith("("):
        return changed_guard(routine, node)
    reason = f"'{name}' is worked out differently, and a condition on its way depends on it"
    return routine.stays(node.line, reason)
