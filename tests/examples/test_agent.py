"""The agent example, by the commands of its README, against its mock model."""

import json
import shlex
import threading
from http.server import HTTPServer
from pathlib import Path

import pytest

import qoqivm
from examples.agent.mock_model import Model
from qoqivm.testing import Trial
from tests.support.daemon import Daemon, until
from tests.support.pages import texts

FOLDER = Path(__file__).parents[2] / "examples/agent"


@pytest.fixture
def model(monkeypatch):
    """Gives the status of each of its responses. The first is that it is overloaded."""
    statuses = []

    class Counted(Model):
        def do_POST(self):
            if statuses:
                super().do_POST()
            else:
                self.send_error(429)

        def log_request(self, code, size=None):
            statuses.append(code)

    with HTTPServer(("127.0.0.1", 0), Counted) as server:
        monkeypatch.setenv("MODEL_URL", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield statuses
        server.shutdown()


def test_a_restart_while_a_person_decides_repeats_nothing(tmp_path, model):
    block = texts("examples/agent/README.md", "sh")[1]
    start, logs, send, result = (shlex.split(line)[1:] for line in block.splitlines())
    with Daemon(tmp_path, FOLDER / "agent.qi") as daemon:
        daemon.cli(*start)
        until(lambda: "approve call-3? refund order A17" in daemon.cli(*logs).stdout)
        daemon.restart()
        assert daemon.cli(*send).returncode == 0
        assert json.loads(daemon.cli(*result).stdout) == {"Ok": "Order A17: refunded."}
    assert model == [429, 200, 200, 200]


def asked(question):
    program = qoqivm.compile_file(FOLDER / "agent.qi")
    return Trial(program, "Agent", {"question": question}, output=lambda _: None)


@pytest.mark.parametrize(
    "verdict", [{"call": "call-3", "approved": False}, {"call": "call-1", "approved": True}]
)
def test_nothing_is_refunded_without_its_own_approval(model, verdict):
    trial = asked("Where is A17?").advance("1m").send("verdicts", verdict).advance("3 days")
    assert trial.result() == {"Ok": "Order A17: not approved."}
    assert trial.calls("refund") == 0


def test_a_model_that_never_stops_calling_tools_is_cut_short():
    calling = {"role": "model", "calls": [{"id": "1", "name": "dance", "order": "A17"}]}
    trial = asked("Hello").replace("think", lambda _: qoqivm.Ok(calling)).go()
    assert (trial.result(), trial.calls("think")) == ({"Err": "no answer after 10 rounds"}, 10)
