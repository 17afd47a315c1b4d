"""Finding the daemon, and trying again when it or its answer goes missing."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import qoqivm
from qoqivm import errors
from qoqivm.client import exchange
from tests.daemon.rig import DESK
from tests.support.daemon import Daemon, until


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("QOQIVM_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("QOQIVM_URL", raising=False)
    monkeypatch.delenv("QOQIVM_TOKEN", raising=False)


@pytest.fixture
def proxy(desk):
    """Passes requests on under /flows. Each of its `faults` spoils one answer, after the fact."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = desk.request(self.command, self.path.removeprefix("/flows"), body)
            server.paths.append(self.path)
            fault = server.faults.pop(0) if server.faults else None
            if fault != "cut":
                self.send_response_only(fault or reply.status)
                self.end_headers()
                self.wfile.write(b"<html>" if fault else reply.body)

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.paths, server.faults = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/flows/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["Client", "AsyncClient"])
def call(request, proxy):
    async def awaited(verb, *arguments, **options):
        async with qoqivm.AsyncClient(proxy.url) as client:
            return await getattr(client, verb)(*arguments, **options)

    def either(verb, *arguments, faults=(), **options):
        proxy.faults[:] = faults
        if request.param == "Client":
            return getattr(qoqivm.Client(proxy.url), verb)(*arguments, **options)
        return asyncio.run(awaited(verb, *arguments, **options))

    return either


def test_a_lost_answer_starts_and_sends_nothing_twice(desk, call):
    def boxes():
        return sum(desk.client().counts().get("Box", {}).values())

    before, first = boxes(), {"inbox": "ignored", "message": 0}
    started = call("start", "Box", send=first, faults=["cut", 502])
    (batched,) = call("start_many", [{"flow": "Box"}], faults=["cut"])
    assert (started["created"], started["sent"], batched["created"]) == (True, "delivered", True)
    assert boxes() == before + 2
    assert call("send", started["id"], "ignored", 1, faults=[503, "cut"]) == "delivered"
    assert [it["message"] for it in desk.client().show(started["id"])["messages"]] == [0, 1]


def test_what_cannot_be_repeated_is_not(call, proxy, name):
    with pytest.raises(errors.Unavailable, match="may or may not have taken effect"):
        call("add_token", name, "app", faults=["cut"])
    assert proxy.paths == ["/flows/api/tokens"]


def test_a_later_answer_that_may_have_been_taken_is_not_called_too_late(call):
    with pytest.raises(errors.Unavailable, match="perhaps by an earlier try"):
        call("answer_attempt", "key", 1, "token", 9, faults=["cut", 410])


def test_an_answer_that_is_not_a_daemons_is_called_so(call):
    with pytest.raises(errors.Error, match="not a qoqivm daemon's"):
        call("ls", faults=[200])


def test_a_long_wait_is_made_in_rounds(desk, call, proxy, name, monkeypatch):
    monkeypatch.setattr(exchange, "ROUND_S", 0.01)
    with ThreadPoolExecutor(1) as thread:
        started = thread.submit(call, "start", "Box", name, wait=60)
        until(lambda: len(proxy.paths) > 3)
        desk.client().send(name, "items", {"n": 2})
        assert (started.result()["created"], started.result()["result"]["n"]) == (True, 2)
    assert all(path.endswith("?wait=10ms") for path in proxy.paths)


def test_a_batch_too_large_for_one_request_is_split(tmp_path):
    (tmp_path / "qoqivm.toml").write_text("[http]\nbody_bytes = 1000")
    with Daemon(tmp_path, DESK):
        batch = [{"flow": "Echo", "id": str(n)} for n in range(50)]
        batch[7]["id"] = "x" * 2000
        outcomes = qoqivm.Client().start_many(batch)
    assert outcomes.pop(7)["error"] == "too_large"
    assert [it["id"] for it in outcomes] == [str(n) for n in range(50) if n != 7]


def test_a_wait_follows_the_daemon_to_its_new_address(tmp_path):
    with Daemon(tmp_path, DESK) as daemon, ThreadPoolExecutor(1) as thread:
        client = qoqivm.Client(retry=0)
        client.start("Box", "b")
        waiting = thread.submit(client.result, "b", timeout=60)
        daemon.port = 0
        daemon.restart()
        daemon.client().send("b", "items", {"n": 1})
        assert waiting.result()["n"] == 1


def test_a_connection_that_the_daemon_closed_is_not_used_again(tmp_path):
    with Daemon(tmp_path, DESK) as daemon:
        client = daemon.client(retry=0)
        client.start("Box", "b")
        daemon.restart()
        assert client.end("b")["status"] == "failed"


def test_the_environment_outranks_the_home_and_arguments_outrank_both(desk, monkeypatch):
    with pytest.raises(errors.Unavailable, match="no daemon is running"):
        qoqivm.Client(retry=0).whoami()
    monkeypatch.setenv("QOQIVM_HOME", str(desk.home))
    assert qoqivm.Client().whoami() == {"name": "home", "role": "admin"}
    monkeypatch.setenv("QOQIVM_TOKEN", "wrong")
    with pytest.raises(errors.Unauthorized):
        qoqivm.Client().whoami()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("QOQIVM_URL", f"127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(errors.Unavailable, match="no daemon answers"):
            qoqivm.Client(retry="50ms").whoami()
    assert qoqivm.Client(desk.url, desk.token + "\r\n").whoami()["name"] == "home"


def test_the_homes_token_is_not_for_other_machines(desk, monkeypatch):
    monkeypatch.setenv("QOQIVM_HOME", str(desk.home))
    assert qoqivm.Client("http://localhost:1").target().token == desk.token
    assert qoqivm.Client("https://flows.test").target().token is None


@pytest.mark.parametrize(
    "url", ["ftp://x", "http://", "http://x:port", "http://u:private@x", "a b"]
)
def test_a_bad_url_is_refused_without_being_shown(url):
    with pytest.raises(errors.Invalid, match=r"^the daemon's URL must look like \S+$"):
        qoqivm.Client(url).target()
