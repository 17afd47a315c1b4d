"""A short chaos run on each store, and proof that its audit can fail."""

import copy

import pytest

from tests.conftest import needed
from tools.chaos import audit
from tools.chaos.run import run


def call_again(evidence, step):
    answered = (c for c in evidence.calls if evidence.results[c.instance][c.step] == c.answer)
    call = next(call for call in answered if call.step == step)
    evidence.calls.append(call._replace(attempt=call.attempt + 1, answer="another"))


TAMPERINGS = [
    (lambda it: it.statuses.pop("order-1"), "start was lost"),
    (lambda it: it.statuses.update({"order-1": "waiting"}), "did not settle"),
    (lambda it: it.unread.append("order-1"), "stored twice"),
    (lambda it: it.results["order-1"].update(charge="another"), "a kept answer changed"),
    (lambda it: call_again(it, "charge"), "ran again after it had finished"),
    (lambda it: call_again(it, "wire"), "a Settled step ran twice"),
    (lambda it: it.records.append(it.records[0]), "row is not there once"),
    (lambda it: it.records.pop(), "row is not there once"),
]


@pytest.mark.parametrize(("store", "faults"), [("sqlite", 11), ("postgres", 17)])  # one round
async def test_nothing_is_lost_or_doubled(store, faults):
    with needed():
        report = await run(store, 20 * faults, faults, seed=1, limit_s=150, say=print)
    assert report.problems == []
    assert report.faults.total() == faults and report.faults["kill -9"] >= 4
    assert len(report.evidence.acknowledged) >= 20 * faults
    for tamper, said in TAMPERINGS:
        tamper(evidence := copy.deepcopy(report.evidence))
        assert any(said in problem for problem in audit.problems(evidence)), said
