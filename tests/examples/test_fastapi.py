"""The FastAPI example under uvicorn, killed half way."""

import http.client
import json
import socket
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.daemon import until

FOLDER = Path(__file__).parents[2] / "examples/fastapi"


@contextmanager
def serving(folder):
    """Gives a function that makes a request. At the end, the server is killed."""

    def request(method, path, body=None):
        with closing(http.client.HTTPConnection(*address, timeout=60)) as connection:
            connection.request(method, path, json.dumps(body), {"content-type": "application/json"})
            response = connection.getresponse()
            return response.status, json.load(response)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, descriptor = listener.getsockname(), listener.fileno()
        command = [sys.executable, "-m", "uvicorn", "app:app", "--app-dir", FOLDER]
        server = subprocess.Popen(
            [*command, f"--fd={descriptor}"], cwd=folder, pass_fds=[descriptor]
        )
    with server:
        try:
            yield request
        finally:
            server.kill()


def test_a_sign_up_outlives_its_server(tmp_path):
    ada = {"email": "ada@example.com", "name": "Ada"}
    with serving(tmp_path) as request:
        assert [request("PUT", "/signups/ada", ada)[0] for _ in range(2)] == [202, 202]
        assert request("PUT", "/signups/ada", ada | {"name": "Eve"})[0] == 409
        assert request("POST", "/signups/ada/code", {"code": "?"}) == (200, {"right": False})
        assert request("GET", "/signups/ada")[0] == 202
        assert request("GET", "/signups/nobody")[0] == 404
    with serving(tmp_path) as request:
        [mail] = (tmp_path / "outbox").iterdir()
        guess = {"code": mail.read_text().split()[-1]}
        assert request("POST", "/signups/ada/code", guess) == (200, {"right": True})
        until(lambda: request("GET", "/signups/ada")[1].get("account"))

        request("PUT", "/signups/eve", ada)
        statuses = [request("POST", "/signups/eve/code", guess)[0] for _ in range(4)]
        assert statuses == [200, 200, 200, 409]
        assert request("GET", "/signups/eve") == (410, {"refused": "TooManyGuesses"})
