"""Tokens, roles, hosts, and the bounds on what requests may hold."""

import json
import re
import socket
import stat
from contextlib import ExitStack, closing

import pytest

from qoqivm.daemon.routes import ROUTES
from tests.daemon.rig import DESK
from tests.support.daemon import Daemon, until

OPEN = {"POST /api/attempts", "GET /metrics", "GET /healthz"}
FOR_LINKS = {"POST /api/session"}
FOR_APPS = {
    *("POST /api/instances", "POST /api/instances/batch", "GET /api/instances/x/result"),
    *("POST /api/instances/x/inboxes/x", "POST /api/instances/x/inboxes/x/ask"),
    *("POST /api/select", "POST /api/join"),
    *("GET /api/flows", "GET /api/whoami", "GET /api/openapi.json"),
}
FOR_ADMINS = {"POST /api/deploy", "GET /api/tokens", "POST /api/tokens", "DELETE /api/tokens/x"}
EVERY = {f"{route.method} {re.sub('{.*?}', 'x', route.path)}" for route in ROUTES}


def turned_away(daemon, token, status):
    def answer(line):
        with closing(daemon.connect()) as connection:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            connection.request(*line.split(), headers=headers)
            return connection.getresponse().status

    return {line for line in EVERY if answer(line) == status}


@pytest.mark.parametrize("token", [None, "wrong", "é"])
def test_all_but_three_routes_need_a_token(desk, token):
    assert turned_away(desk, token, 401) == EVERY - OPEN
    unknown = desk.request("GET", "/api/nothing", token=token)
    assert (unknown.status, unknown.headers["WWW-Authenticate"]) == (401, "Bearer")


@pytest.mark.parametrize(
    ("role", "denied"),
    [("app", EVERY - OPEN - FOR_LINKS - FOR_APPS), ("operator", FOR_ADMINS), ("admin", set())],
)
def test_a_role_reaches_only_its_routes(desk, name, role, denied):
    token = desk.client().add_token(name, role)["token"]
    assert desk.request("GET", "/api/whoami", token=token).json == {"name": name, "role": role}
    assert turned_away(desk, token, 403) == denied
    assert desk.request("POST", "/api/tokens", {"name": name, "role": role}).status == 409
    assert token.encode() not in desk.request("GET", "/api/tokens").body
    assert not any(token.encode() in file.read_bytes() for file in desk.home.iterdir())
    desk.client().remove_token(name)
    assert desk.request("GET", "/api/whoami", token=token).status == 401


def test_the_home_is_its_owners_alone(desk):
    files = [desk.home, *desk.home.iterdir()]
    assert {"flows.db", "token", "address"} <= {file.name for file in files}
    assert not [file for file in files if stat.S_IMODE(file.stat().st_mode) & 0o077]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    limits = "requests = 4\nbody_bytes = 10_000\nbuffered_bytes = 15_000"
    (folder / "qoqivm.toml").write_text(f'[http]\nhosts = ["flows.test"]\n{limits}')
    with Daemon(folder, DESK, "--host", "https://proxy.test:8443") as daemon:
        yield daemon


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ["localhost:9", "[::1]", "FLOWS.test", "proxy.test:443"]),
        *((host, 403) for host in ["other.test", "localhost.other.test", "x@localhost", "[", ""]),
        ("192.0.2.1", 403),
    ],
)
def test_a_host_header_must_name_the_daemon(small, host, status):
    assert small.request("GET", "/api/whoami", headers={"Host": host}).status == status


def send_head(daemon, stack, request_line, *headers, body=b""):
    peer = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 30))
    lines = [f"{request_line} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {daemon.token}"]
    peer.sendall("\r\n".join([*lines, *headers, "", ""]).encode() + body)
    return peer


def test_requests_past_the_limit_are_shed_until_callers_hang_up(small, name):
    small.client().start("Box", name)
    with ExitStack() as stack:
        waits = [f"GET /api/instances/{name}/result?wait=1h"] * 4
        for wait in waits:
            send_head(small, stack, wait)
        until(lambda: b'open{worker="0"} 5.0' in small.request("GET", "/metrics").body)
        shed = small.request("GET", "/api/whoami")
        assert (shed.status, shed.headers["Retry-After"]) == (503, "1")
        assert small.request("GET", "/healthz", token=None).status == 200
    until(lambda: small.request("GET", "/api/whoami").status == 200)


def test_bodies_are_bounded_one_by_one_and_together(small):
    body = json.dumps({"flow": "Box", "fields": {"label": "x" * 9_000}}).encode()
    with ExitStack() as stack:
        promised = send_head(small, stack, "POST /api/instances", "Content-Length: 999999999999")
        assert b" 413 " in promised.recv(1000)
        chunk = b"%x\r\n%b\r\n" % (len(body), body)
        endless = send_head(
            small, stack, "POST /api/join", "Transfer-Encoding: chunked", body=chunk * 2
        )
        assert b" 413 " in endless.recv(1000)
        slow = send_head(small, stack, "POST /api/join", "Content-Length: 9999", body=body)
        until(lambda: small.request("POST", "/api/instances", body).status == 503)
        slow.close()
        until(lambda: small.request("POST", "/api/instances", body).status == 201)


def test_a_caller_that_asks_first_is_told_to_go_on(small):
    with ExitStack() as stack:
        peer = send_head(
            small, stack, "POST /api/join", "Content-Length: 10", "Expect: 100-continue"
        )
        assert peer.recv(1000) == b"HTTP/1.1 100 Continue\r\n\r\n"
        peer.sendall(b'{"ids":[]}')
        assert b" 200 " in peer.recv(1000)


@pytest.mark.parametrize("header", ["Content-Length: private", "Long: private" + "x" * 9_000])
def test_what_is_not_http_gets_json_and_is_not_logged(small, header):
    with ExitStack() as stack:
        head, _, body = (
            send_head(small, stack, "GET /", header).makefile("rb").read().partition(b"\r\n\r\n")
        )
    assert b" 400 " in head and json.loads(body)["error"] == "invalid"
    assert "private" not in small.log
