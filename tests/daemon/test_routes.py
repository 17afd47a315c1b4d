"""What each route answers, over plain HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import quote

import jsonschema_rs
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qoqivm.vm.bytecode import load
from tests.daemon.rig import AWKWARD_NAMES, DESK, EXACT, REFUSED
from tests.support.daemon import until


def start(desk, flow, name, query="", **more):
    return desk.request("POST", f"/api/instances{query}", {"flow": flow, "id": name, **more})


def refused(reply, status, code, said=""):
    assert (reply.status, reply.json["error"]) == (status, code), reply.body
    assert said in reply.json["message"]
    assert reply.headers["Content-Type"] == "application/json"


def test_a_start_is_new_once_and_conflicts_with_other_fields(desk, name):
    fields = {"sample": {"n": 7}}
    first = start(desk, "Echo", name, "?wait=30s", fields=fields)
    assert (first.status, first.json["status"], first.json["result"]["n"]) == (201, "done", 7)
    assert start(desk, "Echo", name, fields=fields).status == 200
    refused(start(desk, "Echo", name, fields={}), 409, "conflict")
    refused(start(desk, "Ecko", name), 404, "not_found", "did you mean 'Echo'")


def test_a_start_may_carry_a_message_and_leave_out_its_name(desk):
    started = start(desk, "Box", None, "?wait=30", send={"inbox": "items", "message": {"n": 3}})
    assert (started.json["sent"], started.json["result"]["n"]) == ("delivered", 3)


def test_each_of_a_batch_has_its_own_outcome(desk, name):
    batch = [{"flow": "Box", "id": name}, {"flow": "Nope"}, 5, {"flow": "Echo", "id": name + "e"}]
    outcomes = desk.request("POST", "/api/instances/batch", {"instances": batch}).json["instances"]
    seen = [it.get("error") or it["id"] for it in outcomes]
    assert seen == [name, "not_found", "invalid", name + "e"]


def test_messages_and_results(desk, name):
    one = f"/api/instances/{name}"
    start(desk, "Box", name)
    assert desk.request("GET", f"{one}/result?wait=20ms").status == 202
    assert desk.request("POST", f"{one}/inboxes/unread", {"message": 1}).json == {
        "sent": "delivered"
    }
    full = desk.request("POST", f"{one}/inboxes/unread", {"message": 2})
    refused(full, 429, "full")
    assert full.headers["Retry-After"]
    refused(desk.request("POST", f"{one}/inboxes/item", {"message": {}}), 404, "not_found", "items")
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(desk.request, "GET", f"{one}/result?wait=30s")
        letter = {"message": {"n": 5}, "key": "k"}
        assert desk.request("POST", f"{one}/inboxes/items", letter).json == {"sent": "delivered"}
        assert (waiting.result().status, waiting.result().json["result"]["n"]) == (200, 5)
    assert desk.request("POST", f"{one}/inboxes/items", letter).json == {"sent": "already"}
    refused(desk.request("POST", f"{one}/inboxes/items", {"message": {}}), 409, "ended")


def test_a_question_gets_its_reply_or_the_key_to_ask_again(desk, name):
    start(desk, "Box", name)
    inboxes = f"/api/instances/{name}/inboxes"
    assert desk.request("POST", f"{inboxes}/doubles/ask", {"message": 21}).json == {"reply": 42}
    later = desk.request("POST", f"{inboxes}/ignored/ask?wait=10ms", {"message": 1})
    (unread,) = desk.request("GET", f"/api/instances/{name}").json["messages"]
    assert (later.status, later.json["key"]) == (202, unread["key"])


def test_select_and_join(desk, name):
    start(desk, "Box", name)
    start(desk, "Echo", name + "e")
    both = {"ids": [name, name + "e"]}
    assert desk.request("POST", "/api/select?wait=30s", both).json == {"id": name + "e"}
    assert desk.request("POST", "/api/join?wait=10ms", both).status == 202
    assert desk.request("POST", f"/api/instances/{name}/cancel").status == 202
    assert desk.request("POST", "/api/join?wait=30s", both).status == 200
    refused(desk.request("POST", "/api/select", {"ids": []}), 400, "invalid")
    refused(desk.request("POST", "/api/join", {"ids": ["nobody"]}), 404, "not_found", "nobody")


def test_a_listing_goes_on_page_by_page(desk, name):
    for number in range(3):
        start(desk, "Echo", f"{name} {number}", "?wait=30s")
    query = f"/api/instances?flow=Echo&status=done&prefix={name}+&limit=2&after="
    first = desk.request("GET", query).json
    last = desk.request("GET", query + first["next"]).json
    assert [it["id"][-1] for it in first["instances"] + last["instances"]] == ["2", "1", "0"]
    assert last["next"] is None


@pytest.mark.parametrize(
    ("verb", "outcome"),
    [
        ("resume", {"status": "done", "result": 42}),
        ("answer", {"status": "done", "result": 8}),
        ("cancel", {"status": "failed", "cancelled": "a\0b"}),
        ("end", {"status": "failed", "cancelled": "a\0b"}),
    ],
)
def test_a_stopped_instance_is_dealt_with_by_hand(desk, name, verb, outcome):
    one = f"/api/instances/{name}"
    stopped = start(desk, "Fragile", name, "?wait=30s", fields={"why": "x\0y"}).json["stopped"]
    assert stopped["code"] == "R0001" and "x\0y" in stopped["message"]
    (step,) = desk.request("GET", one).json["steps"]
    bodies = {"resume": None, "answer": {"key": step["key"], "value": 7}}
    acted = desk.request("POST", f"{one}/{verb}", bodies.get(verb, {"reason": "a\0b"}))
    assert acted.status == 202 and acted.json["status"] != "stopped"
    assert desk.request("GET", f"{one}/result?wait=30s").json.items() >= outcome.items()


@pytest.mark.parametrize("name", AWKWARD_NAMES)
def test_any_accepted_name_works_in_every_route(desk, name):
    one = f"/api/instances/{quote(name, safe='')}"
    assert start(desk, "Box", name).status == 201
    assert desk.request("POST", f"{one}/inboxes/doubles/ask", {"message": 2}).json == {"reply": 4}
    assert desk.request("POST", f"{one}/inboxes/unread", {"message": 1}).status == 200
    assert desk.request("GET", one).json["id"] == name
    assert desk.request("GET", f"/api/instances/-?id={quote(name)}").json["id"] == name
    assert desk.request("GET", f"{one}/history").json["history"][0]["kind"] == "started"
    listed = desk.request("GET", f"/api/instances?prefix={quote(name)}").json["instances"]
    assert name in [it["id"] for it in listed]
    assert desk.request("POST", f"{one}/resume").json["id"] == name
    answered = desk.request("POST", f"{one}/answer", {"key": "k", "value": 1})
    refused(answered, 404, "not_found", "no unanswered step")
    assert desk.request("POST", f"{one}/cancel").json["id"] == name
    assert desk.request("GET", f"{one}/result?wait=30s").json["cancelled"] == "cancelled"
    refused(desk.request("POST", f"{one}/end"), 409, "ended")
    assert desk.request("POST", "/api/tokens", {"name": name, "role": "app"}).status == 201
    assert desk.request("DELETE", f"/api/tokens/{quote(name, safe='')}").status == 200


def test_a_query_cannot_name_another_instance_than_the_path(desk, name):
    start(desk, "Box", name)
    refused(desk.request("POST", f"/api/instances/other/end?id={name}"), 400, "invalid", "path")
    assert desk.request("GET", f"/api/instances/{name}/result").status == 202


@pytest.mark.parametrize("path", ["/healthz", "/metrics", "/"])
def test_probes_and_browsers_may_add_to_the_query(desk, path):
    assert desk.request("GET", f"{path}?from=balancer", token=None).status == 200


def test_a_list_of_any_length_has_the_small_results(desk, name):
    for size in (1, 5000):
        fields = {"sample": {"text": "x" * size}}
        start(desk, "Echo", f"{name}-{size}", "?wait=30s", fields=fields)
    page = desk.request("GET", f"/api/instances?prefix={name}&limit=1000000").json
    large, small = page["instances"]
    assert small["result"]["text"] == "x" and "result" not in large


@pytest.mark.parametrize("sample", EXACT)
def test_awkward_values_come_back_exactly(desk, name, sample):
    body = f'{{"flow": "Echo", "fields": {{"sample": {sample}}}}}'
    echoed = desk.request("POST", "/api/instances?wait=30s", body.encode("utf-8-sig"))
    start(desk, "Box", name)
    one = f"/api/instances/{name}"
    desk.request("POST", f"{one}/inboxes/items", f'{{"message": {sample}}}'.encode())
    for reply in (echoed, desk.request("GET", f"{one}/result?wait=30s")):
        assert repr(reply.json["result"]) == repr(json.loads(sample))


@pytest.mark.parametrize(("sample", "said"), REFUSED)
def test_values_that_would_change_are_refused(desk, name, sample, said):
    body = f'{{"flow": "Echo", "id": "{name}", "fields": {{"sample": {sample}}}}}'
    refused(desk.request("POST", "/api/instances", body.encode()), 400, "invalid", said)
    assert start(desk, "Box", name).status == 201
    letter = f'{{"message": {sample}}}'.encode()
    refused(
        desk.request("POST", f"/api/instances/{name}/inboxes/items", letter), 400, "invalid", said
    )


@pytest.mark.parametrize(
    ("request_line", "body", "status", "said"),
    [
        ("POST /api/instances", b"", 400, '"flow" is missing'),
        ("POST /api/instances", b"[1]", 400, "expected an object"),
        ("POST /api/instances", b'{"flow": "\xff"}', 400, "UTF-8"),
        ("POST /api/instances", b"[" * 100_000, 400, "204 levels"),
        ("POST /api/instances", {"flow": "Echo", "feilds": {}}, 400, 'did you mean "fields"'),
        (
            "POST /api/instances",
            {"flow": "Box", "send": {"inbox": 1, "message": 1}},
            400,
            "send.inbox: expected a text",
        ),
        ("POST /api/instances", {"flow": "Echo", "id": "a\0b"}, 400, "control characters"),
        ("POST /api/instances", {"flow": "Echo", "id": "x" * 256}, 400, "255"),
        (
            "POST /api/instances",
            {"flow": "Box", "fields": {"label": "x" * 2**23}},
            413,
            "8,388,608",
        ),
        ("POST /api/instances?wait=soon", {"flow": "Echo"}, 400, "wait: 'soon' is not a duration"),
        ("POST /api/instances?wait=-1s", {"flow": "Echo"}, 400, "negative"),
        ("POST /api/instances?wiat=1s", {"flow": "Echo"}, 400, 'did you mean "wait"'),
        ("GET /api/instances?status=asleep", None, 400, "waiting"),
        ("GET /api/instances?limit=0", None, 400, "limit"),
        ("GET /api/instances/%FF%00", None, 404, "no instance"),
        ("GET /api/instances/x/history?after=-1", None, 400, "after"),
        ("GET /api/activity?bucket=0", None, 400, "bucket"),
        ("GET /api/versions/%FF", None, 404, "no version"),
        ("GET /api/nothing", None, 404, "openapi.json"),
        ("PUT /api/instances", None, 405, "POST or GET"),
        ("POST /api/deploy", {"sources": {}}, 400, "entry"),
        ("POST /api/deploy", {"bytecode": ""}, 400, "unknown key"),
        ("POST /api/deploy", {"sources": {"a.qi": " " * (2**21 + 1)}}, 422, "2 MiB"),
        ("POST /api/attempts", {"key": "k", "attempt": 1, "token": "t"}, 403, "token"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(desk, request_line, body, status, said):
    reply = desk.request(*request_line.split(), body)
    assert reply.status == status and said in reply.json["message"], reply.body


def test_a_deploy_reports_or_gives_diagnostics(desk):
    sources = {"a.qi": "import b.c;\nfn main() { c.hello(); }", "b/c.qi": "pub fn hello() {}"}
    report = desk.request("POST", "/api/deploy", {"entry": "a.qi", "sources": sources, "dry": True})
    assert (report.status, report.json["new"]) == (200, True)
    assert desk.request("GET", f"/api/versions/{report.json['version']}").status == 404
    broken = desk.request("POST", "/api/deploy", {"sources": {"a.qi": "fn main() {\n nope(); }"}})
    refused(broken, 422, "compile", "a.qi:2:2")
    assert broken.json["diagnostics"][0]["line"] == 2


def test_a_version_gives_its_sources_and_bytecode(desk):
    versions = desk.request("GET", "/api/versions").json["versions"]
    path = "/api/versions/" + next(it["version"] for it in versions if it["entry"] == "desk.qi")
    version = desk.request("GET", path).json
    lines = version["lines"]["desk.qi"]
    assert "\n".join("".join(text for _, text in line) for line in lines) == DESK.read_text()
    assert ["keyword", "struct"] in lines[2]
    assert load(desk.request("GET", f"{path}/bytecode").body).sources == version["sources"]


def test_flows_describe_what_they_take(desk):
    box = next(it for it in desk.request("GET", "/api/flows").json["flows"] if it["name"] == "Box")
    assert list(box["fields"]["properties"]) == ["label"]
    assert box["inboxes"]["doubles"]["reply"]["type"] == "integer"
    items = jsonschema_rs.validator_for(box["inboxes"]["items"]["message"])
    assert all(items.is_valid(json.loads(sample)) for sample in EXACT)
    assert not items.is_valid({"n": "1"})


def test_schedules(desk, name):
    one, body = f"/api/schedules/{name}", {"id": name, "flow": "Echo", "cron": "0 0 29 2 *"}
    assert desk.request("POST", "/api/schedules", body | {"catchUp": True}).json["catchUp"] is True
    refused(desk.request("POST", "/api/schedules", body | {"zone": "Mars"}), 400, "invalid", "zone")
    assert desk.request("POST", f"{one}/pause").json["paused"] is True
    assert desk.request("POST", f"{one}/resume").json["nextAt"]
    assert name in [it["id"] for it in desk.request("GET", "/api/schedules").json["schedules"]]
    assert [desk.request("DELETE", one).status for _ in range(2)] == [200, 404]


def test_figures_count_what_happened(desk, name):
    def figures():
        text = desk.request("GET", "/metrics", token=None).body.decode()
        assert name not in text
        samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
        activity = desk.request("GET", "/api/activity?last=1d&bucket=1h").json["activity"]
        return [
            next(it.value for it in samples if it.name == "qoqivm_instances_started_total"),
            sum(it.value for it in samples if it.name == "qoqivm_instances"),
            sum(desk.request("GET", "/api/counts").json["counts"].get("Refuses", {}).values()),
            sum(bucket["started"] for bucket in activity),
        ]

    before = figures()
    start(desk, "Refuses", name, "?wait=30s")
    assert figures() == [figure + 1 for figure in before]
    (me,) = desk.request("GET", "/api/health").json["daemons"]
    assert (me["pid"], me["url"], me["me"]) == (desk.process.pid, desk.url, True)


def test_events_tell_of_each_change_and_end_with_their_token(desk, name):
    token = desk.client().add_token(name, "operator")["token"]
    with closing(desk.connect()) as connection:
        connection.request(
            "GET", f"/api/events?id={name}", headers={"Authorization": f"Bearer {token}"}
        )
        stream = connection.getresponse()
        assert stream.headers["Content-Type"] == "text/event-stream"
        data = (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))
        assert next(data) == {}
        start(desk, "Echo", name + "-other")
        start(desk, "Box", name)
        assert next(data)["id"] == name
        desk.client().send(name, "items", {})
        until(lambda: next(data)["status"] == "done")
        desk.client().remove_token(name)
        assert {event["id"] for event in data} <= {name}


def test_a_flood_of_changes_is_told_in_full_or_as_an_overflow(desk, name):
    with closing(desk.connect()) as connection:
        connection.request("GET", "/api/events", headers={"Authorization": f"Bearer {desk.token}"})
        stream = connection.getresponse()
        desk.client().start_many([{"flow": "Refuses", "id": f"{name}-{n}"} for n in range(1500)])
        told = set()
        for line in stream:
            if line.startswith(b"data:") and json.loads(line[5:]).get("id", "").startswith(name):
                told.add(json.loads(line[5:])["id"])
            if line == b"event: overflow\n" or len(told) == 1500:
                return
    pytest.fail("the stream ended")
