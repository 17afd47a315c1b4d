"""Hold what each instance returned against the provider's log and the application's table."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qoqivm.engine.failures import why_stopped
from qoqivm.persist.records import STATUSES
from qoqivm.persist.verbs.instance import RESULT_SLOT
from qoqivm.vm.snapshot import unpack
from tools.chaos.provider import Call
from tools.chaos.site import Site

_INSTANCES = f"""
    SELECT name, status, coalesce(result, data), stop FROM store.instances
    LEFT JOIN (SELECT key, data FROM store.parts WHERE slot = {RESULT_SLOT}) AS apart USING (key)"""


@dataclass
class Evidence:
    acknowledged: list[str]
    calls: list[Call]
    statuses: dict[str, str]
    results: dict[str, Any]  # or why it stopped
    records: list[tuple[str, str]]
    unread: list[str]  # the instance of each message that was never taken

    @classmethod
    def gather(cls, site: Site, acknowledged: list[str], calls: list[Call]) -> Evidence:
        statuses, results = {}, {}
        for name, status, result, stop in site.sql(_INSTANCES):
            statuses[name] = STATUSES[status]
            results[name] = unpack(result) if result else stop and why_stopped(stop)
        records = site.sql("SELECT instance, token FROM records")
        unread = site.sql("SELECT name FROM store.messages JOIN store.instances USING (key)")
        return cls(acknowledged, calls, statuses, results, records, [name for (name,) in unread])


def problems(evidence: Evidence) -> Iterator[str]:
    calls, tokens = defaultdict(list), defaultdict(list)
    for call in evidence.calls:
        calls[call.instance, call.step].append(call)
    for name, token in evidence.records:
        tokens[name].append(token)
    for name, status in evidence.statuses.items():
        if status != "done":
            yield f"{name} did not settle well: it is {status} ({evidence.results[name]})"
    for name in evidence.acknowledged:
        if name not in evidence.statuses:
            yield f"{name}: its acknowledged start was lost"
        elif evidence.statuses[name] == "done":
            seen = evidence.results[name]
            if seen["approval"] != f"yes to {name}":
                yield f"{name}: its acknowledged message was lost"
            for step in ("charge", "wire", "ship"):
                yield from (f"{name}: {it}" for it in _of_step(step, calls[name, step], seen))
            if tokens[name] != [seen["record"]]:
                yield f"{name}: its row is not there once: {tokens[name]}"
            if (
                "child" in seen
                and not [seen["child"]] == [seen["receipt"]] == tokens[f"{name}/receipt"]
            ):
                yield f"{name}: its child's row is not there once, or it was told of another"
    for name in evidence.unread:
        if evidence.statuses[name] == "done":
            yield f"{name}: a message was stored twice"
    users = Counter(key for key, _, _ in {(c.key, c.instance, c.step) for c in evidence.calls})
    yield from (f"two calls share the key {key}" for key, count in users.items() if count > 1)


def _of_step(step: str, calls: list[Call], seen: dict[str, str]) -> Iterator[str]:
    if step == "wire" and len(calls) > 1:
        yield "a Settled step ran twice"
    elif len({call.attempt for call in calls}) < len(calls):
        yield f"an attempt of {step} ran twice"
    if len({call.key for call in calls}) > 1:
        yield f"{step} ran under two keys"
    # A frozen daemon's request may arrive after a later one, so attempts say which was last.
    last = max(calls, key=lambda call: call.attempt, default=None)
    if seen[step] != (last and last.answer) and (step, seen[step]) != ("wire", "unknown"):
        yield f"{step} ran again after it had finished, or its answer was made up"
    if any(not call.seen.items() <= seen.items() for call in calls):
        yield f"a kept answer changed after {step} had been told of it"
