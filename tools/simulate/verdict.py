"""Once all has ended: does what each instance saw agree with the world and with the disk?"""

from qoqivm.persist.verbs.instance import DONE, RESULT_SLOT
from qoqivm.vm.snapshot import unpack
from tools.simulate.audit import SETTLED_STEPS, UNDOS, Audit, Call, Instance
from tools.simulate.database import disk
from tools.simulate.kernel import Violation

BY_HAND = "ended by hand"
_NOTE_UNDOS = {"book", "reserve", "wire", "queued"}
_SKEW_MS = 80  # the most that two daemons' clocks differ by, after the longest pause

_ENDINGS = f"""
    SELECT key, cancelled, coalesce(result, data) FROM qoqivm_instances
    LEFT JOIN (SELECT * FROM qoqivm_parts WHERE slot = {RESULT_SLOT}) USING (key)"""


def _require(promise: object, otherwise: str, *subject: object) -> None:
    if not promise:
        raise Violation(f"{otherwise}: {', '.join(map(str, subject))}")


def judge(audit: Audit, shared: bool) -> None:
    rows = disk().rows(_ENDINGS)
    endings = {}
    for key, cancelled, result in rows:
        instance = audit.instances[key]
        ending = "done" if instance.status == DONE else "failed"
        endings[instance.name] = ending if cancelled is None else "cancelled"
        if result is not None:
            audit.tells(instance, unpack(result).fields[0])
    for key, cancelled, _ in rows:
        instance = audit.instances[key]
        seen = dict(entry.split("=") for entry in instance.diary)
        _require(len(seen) == len(instance.diary), "it did something twice", instance.diary)
        for label, value in seen.items():
            _check_entry(audit, instance, label, value, endings)
        if cancelled != BY_HAND.encode():
            _check_mail(key, instance, seen, _SKEW_MS if shared else 0)
            _check_undos(instance, seen)
            _check_records(instance, seen)
    left = "SELECT 1 FROM qoqivm_steps UNION SELECT 1 FROM qoqivm_instances WHERE step_name != ''"
    _require(not disk().rows(left), "an ended instance left steps behind")


def _check_entry(
    audit: Audit, instance: Instance, label: str, value: str, endings: dict[str, str]
) -> None:
    if label[0] == "c":
        child = f"{instance.name}/{label}"
        _require(endings[child] == value, "a parent heard another ending", child, value)
    elif label[0] == "p":
        stored = f"{instance.name}:{label}" in audit.stored_messages
        _require(stored == (value == "true"), "flow.send misreported", instance.name, label, value)
    elif label[0] == "s" and value != "unknown":
        _require(label in instance.labels, "a step that never left answered", instance.name, label)
        _check_answer(instance.labels[label], value)
    if call := instance.labels.get(label):
        _require(call.kept in (None, value), "a kept answer changed", call, call.kept, value)


def _check_answer(call: Call, value: str) -> None:
    current = value == call.runs.get(call.attempt) or value in call.by_hand
    _require(current, "the answer is not the last attempt's", call, value)
    _require(value not in call.late, "a late answer was used", call, value)


def _check_mail(key: int, instance: Instance, seen: dict[str, str], skew_ms: int) -> None:
    """Each message was taken once and in order, or is still there. Races went to the first."""
    waiting = list(instance.mail)
    for label, value in seen.items():
        if label[0] != "m":
            continue
        message, _, end = value.partition("@")
        if message:
            first = waiting.pop(0) if waiting else ("", 0)
            _require(message == first[0], "a message is unaccounted for", instance.name, message)
            in_time = not end or first[1] <= int(end) + skew_ms
            _require(in_time, "a message beat an earlier timer", instance.name, label)
        elif end and waiting:
            fair = waiting[0][1] >= int(end) - skew_ms
            _require(fair, "a timer beat an earlier message", instance.name, label)
    unread = disk().rows("SELECT body FROM qoqivm_messages WHERE key = ? ORDER BY seq", key)
    left = [unpack(body) for (body,) in unread]
    accounted = left == [message for message, _ in waiting]
    _require(accounted, "a message is unaccounted for", instance.name, waiting, left)


def _check_undos(instance: Instance, seen: dict[str, str]) -> None:
    undos = [call for call in instance.calls.values() if call.step in UNDOS]
    if instance.status == DONE:
        _require(not undos, "an instance that ended well was undone", instance.name)
        return
    for undo in undos:
        last = undo.runs.get(undo.attempt, "")
        _require("#" in last, "an undo was not run to its end", undo, last)
    undone = [undo.label.removeprefix("undo ") for undo in undos]
    owed = [label for label, value in seen.items() if _flow_owes(label, value)]
    owed += [label for label, call in instance.labels.items() if _step_owes(call, seen)]
    _require(set(owed) <= set(undone), "an undo never ran", instance.name, owed, undone)
    for place, undo in enumerate(undos):
        if undo.step == "release":
            call = instance.labels[undone[place]]
            _check_answer(call, undo.arguments[0])
            earlier = call.arguments[1]
        else:
            earlier = undo.arguments[0].partition(" ")[2]
        too_soon = {entry.partition("=")[0] for entry in earlier.split()} & set(undone[:place])
        _require(not too_soon, "undos ran out of order", instance.name, undone)


def _flow_owes(label: str, value: str) -> bool:
    return label[0] == "d" or (label[0] == "m" and (value == "@" or value[0] != "@"))


def _step_owes(call: Call, seen: dict[str, str]) -> bool:
    if call.step not in _NOTE_UNDOS:
        return False
    if "#" in (call.kept or seen.get(call.label, "")):
        return True
    # Whatever else the provider may have done must be run to an answer, and undone.
    last_run = call.runs[max(call.runs)] if call.runs else ""
    return call.step not in SETTLED_STEPS and "#" in last_run


def _check_records(instance: Instance, seen: dict[str, str]) -> None:
    for call in instance.labels.values():
        if call.step == "record":
            rows = disk().rows("SELECT value FROM records WHERE key = ?", call.key)
            answer = seen.get(call.label, call.kept)
            agree = rows == ([(answer,)] if answer else [])
            _require(agree, "a step's rows differ from its answer", call, rows, answer)
