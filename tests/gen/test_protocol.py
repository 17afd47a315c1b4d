"""One suite for all four languages: what a generated handler answers to what a daemon may send."""

import base64
import http.client
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from standardwebhooks import Webhook

import qoqivm
from qoqivm.gen import LANGUAGES
from qoqivm.vm.json import dumps, from_plain, parse, to_plain
from qoqivm.vm.types import Type
from tests.gen.toolchains import Application
from tests.support.daemon import Daemon, until

SOURCE = Path(__file__).parent / "probe" / "probe.qi"
SECRET = "whsec_" + base64.b64encode(bytes(range(224, 256))).decode()
CALL = {"key": "k-1", "attempt": 2, "instance": "order:1", "version": "v1", "token": "t"}
DEADLINE_MS = 4_102_444_800_123
AWKWARD = ["", "a\0b", '"\\1 \\', "𐀀 é \u2028 <b>", "12", "NaN", "-1e5", '\\"3']
SAMPLE = {
    "ints": [0, 2**53 + 1, 2**63 - 1, -(2**63)],
    "floats": [0.1, -0.0, 3.0, 1e23, 2.0**70, 5e-324, "NaN", "+Inf", "-Inf"],
    "texts": AWKWARD,
    "maybe": [True, None, False],
    "pair": [1, "one"],
    "tags": ["z", "a"],
    "counts": {"": 0, "0": 1, "__proto__": 2, "a\0": 3, "toString": 4},
    "byFigure": [
        ["Dot", []],
        [{"Circle": 1.5}, [1]],
        [{"Rect": [2, 3]}, [2]],
        [{"Label": {"text": "t", "colour": "DarkBlue"}}, [3]],
        [{"Label": {"text": "t", "colour": None}}, [4]],
    ],
    "tree": {"Node": [{"Node": ["Leaf", "Red", "Leaf"]}, "DarkBlue", "Leaf"]},
    "link": {"value": None, "next": {"value": 2, "next": None}},
    "outcomes": [{"Ok": None}, {"Ok": 0}, {"Err": {}}],
    "done": {"Ok": None},
    "lengths": ["0s", "250ms", "2d", "-1d2h3m4s5ms", "36500d"],
    "dates": ["2031-03-14T09:30:00Z", "1969-12-31T23:59:59.999Z"],
    "raw": [None, {}, [], {"0": [2**53 + 1, 0.5, True, None]}, AWKWARD],
}


@pytest.fixture(scope="module", params=LANGUAGES)
def app(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with Application(request.param, SOURCE, folder, SECRET=SECRET) as application:
        yield application


@pytest.fixture(scope="module")
def program():
    return qoqivm.compile_file(SOURCE).bytecode


def body_of(step, **args):
    return dumps({"step": step, "args": args, "deadline": DEADLINE_MS, **CALL})


def signed(body, secret=SECRET, age=timedelta()):
    sent = datetime.now(UTC) - age
    return {
        "content-type": "application/json",
        "webhook-id": "k-1-2",
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": Webhook(secret).sign("k-1-2", sent, body),
    }


def post(app, body, headers=None, method="POST"):
    connection = http.client.HTTPConnection("127.0.0.1", app.port, timeout=60)
    connection.request(method, "/steps", body, headers or signed(body))
    with connection.getresponse() as response:
        status, text = response.status, response.read()
    connection.close()
    return status, parse(text)


def call(app, step, **args):
    return post(app, body_of(step, **args))


def chain(length):
    link = None
    for number in range(length):
        link = {"value": number, "next": link}
    return link


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {name: type(SAMPLE[name])() for name in ("ints", "counts", "tags", "byFigure")},
        {"link": chain(195)},
        {"texts": ['"\n' * 1_000_000], "ints": list(range(20_000))},
    ],
    ids=["awkward", "empty", "deep", "large"],
)
def test_values_come_back_exactly(app, program, changes):
    sample = SAMPLE | changes
    status, answer = call(app, "echo", sample=sample)
    assert (status, answer.get("failed"), list(answer)) == (200, None, ["value"])
    echoed = to_plain(from_plain(answer["value"], Type("Sample"), program, None))
    assert json.dumps(echoed, sort_keys=True) == json.dumps(sample, sort_keys=True)


def test_a_handler_is_told_of_its_call_and_gets_typed_arguments(app):
    status, answer = call(app, "introduce", by=2**53, figure={"Rect": [3, 2]}, newer="skipped")
    facts = ["k-1", "2", "order:1", "v1", str(DEADLINE_MS), "t", str(2**53 + 1)]
    assert (status, answer) == (200, {"value": facts})


def test_each_kind_of_answer(app):
    assert call(app, "rest") == (200, {"value": None})
    assert call(app, "act", how="retry") == (200, {"retry": {"reason": "busy", "after": 2000}})
    assert call(app, "act", how="fail") == (200, {"failed": "no such account"})
    assert call(app, "act", how="later") == (202, {})
    assert call(app, "toString") == (404, {"error": "step"})
    status, answer = call(app, "act", how="throw")
    assert status == 500
    assert "boom" in answer["message"]


def test_a_result_that_does_not_fit_stops_the_instance(app):
    status, answer = call(app, "act", how="misfit")
    assert status == 200
    assert answer["failed"].startswith("the result of act.Label.text: expected")


@pytest.mark.parametrize(
    ("changes", "path"),
    [
        ({"ints": [1, "2"]}, "ints[1]"),
        ({"ints": [1.5]}, "ints[0]"),
        ({"texts": [1]}, "texts[0]"),
        ({"pair": [1]}, "pair"),
        ({"tags": None}, "tags"),
        ({"tree": "Stump"}, "tree"),
        ({"tree": {"Node": ["Leaf", "Green", "Leaf"]}}, "tree.Node"),
        ({"lengths": ["106751991167d7h12m55s808ms"]}, "lengths[0]"),
    ],
)
def test_arguments_that_do_not_fit_stop_the_instance(app, changes, path):
    status, answer = call(app, "echo", sample=SAMPLE | changes)
    assert status == 200
    assert answer["failed"].startswith(f"echo.sample.{path}")


def test_forged_and_stale_requests_are_refused(app):
    body = body_of("rest")
    right = signed(body)
    for headers in [
        signed(body, secret="whsec_" + "A" * 32),
        signed(body + b" "),
        signed(body, age=timedelta(minutes=6)),
        signed(body, age=timedelta(minutes=-6)),
        right | {"webhook-id": "other"},
        right | {"webhook-timestamp": str(int(right["webhook-timestamp"]) - 1)},
        right | {"webhook-timestamp": "soon"},
        *(right | {"webhook-signature": text} for text in ("", "v1,", "v1,é!", "v1")),
        right | {"webhook-signature": right["webhook-signature"].replace("v1,", "v2,")},
        {"content-type": "application/json"},
    ]:
        assert post(app, body, headers) == (401, {"error": "signature"}), headers


def test_one_right_signature_among_several_will_do(app):
    body = body_of("rest")
    headers = signed(body, age=timedelta(minutes=4))
    headers["webhook-signature"] = f"v1,AAAA v2,x {headers['webhook-signature']}"
    assert post(app, body, headers) == (200, {"value": None})


def test_what_is_not_a_step_request(app):
    for body in (b"{", b"[]", b"{}", b"null"):
        assert post(app, body) == (400, {"error": "request"})
    assert post(app, b"", method="GET") == (405, {"error": "method"})


def test_a_body_past_the_limit_is_refused(app):
    headers = {"content-type": "application/json"}
    assert post(app, bytes(64 * 2**20 + 1), headers) == (413, {"error": "too_large"})


@pytest.fixture(scope="module")
def daemon(app, tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    (folder / "qoqivm.toml").write_text(f'[queues.probe]\nurl = "{app.url}"\nsecret = "{SECRET}"')
    with Daemon(folder, SOURCE, "--config", "qoqivm.toml") as running:
        yield running


@pytest.mark.parametrize("name", ["tally/é 1?%2F+#", ".", "..", "-"])
def test_an_application_starts_messages_and_asks_a_flow(app, daemon, name):
    token = (daemon.home / "token").read_text()  # with its line's end
    seen = ["not_settled", "not_found", "apples", "DarkBlue", str(2**53 + 1)]
    assert call(app, "drive", url=daemon.url, token=token, name=name) == (200, {"value": seen})


def test_an_application_answers_later(app, daemon):
    note = app.folder / "later.txt"
    note.write_text("")
    daemon.client().start("Patient", "patient")
    key, attempt, token = until(note.read_text).split()
    answer = {"url": daemon.url, "key": key, "attempt": int(attempt)}
    assert call(app, "finish", **answer, token="wrong")[0] == 500
    assert call(app, "finish", **answer, token=token) == (200, {"value": None})
    assert daemon.client().result("patient", timeout=30) == {"Done": {"Rect": [2, 3]}}
