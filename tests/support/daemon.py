"""A real daemon in a process of its own, with a home of its own, on a free port.

with Daemon(tmp_path, "shop.qi", store=postgres_url) as daemon:
    daemon.client().start("Order", "order:1")
    daemon.request("GET", "/api/instances").json
    daemon.cli("show", "order:1").stdout
    daemon.kill(); daemon.start()
"""

import http.client
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from qoqivm.client import Client

COMMAND = [sys.executable, "-m", "qoqivm"]
PATIENCE_S = 60


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def environment(home, **more):
    inherited = {name: it for name, it in os.environ.items() if not name.startswith("QOQIVM_")}
    return inherited | {"QOQIVM_HOME": str(home)} | more


def cli(home, *arguments, env=None, **options):
    """Run one command as a process, to its end."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(home, **(env or {})),
        **{"capture_output": True, "encoding": "utf-8", "timeout": PATIENCE_S} | options,
    )


def until(look, seconds=PATIENCE_S):
    """The first thing that `look` gives which is true."""
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r} after {seconds} s"
        time.sleep(0.02)
    return seen


class Daemon:
    """`arguments` follow `qoqivm serve`, which runs in `folder`. A restart keeps the port."""

    def __init__(self, folder, *arguments, store=None, env=None, command=COMMAND):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.home = self.folder / "home"
        self.arguments = [*map(str, arguments), *(["--store", store] if store else [])]
        self.port = 0
        self.process = None
        self._command, self._env = command, environment(self.home, **(env or {}))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once it serves."""
        listen = ["--listen", f"127.0.0.1:{self.port}"]
        with open(self.folder / "daemon.log", "ab") as log:
            self.process = subprocess.Popen(
                [*self._command, "serve", "--json", *listen, *self.arguments],
                cwd=self.folder,
                env=self._env,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        output = select.poll()  # select.select refuses a descriptor past 1,023
        output.register(self.process.stdout)
        line = self.process.stdout.readline() if output.poll(PATIENCE_S * 1000) else b""
        if not line.startswith(b'{"url"'):
            self.kill()
            raise AssertionError(f"the daemon did not start:\n{self.log}")
        self.url = json.loads(line)["url"]
        self.port = int(self.url.rpartition(":")[2])
        self.token = (self.home / "token").read_text().strip()
        return self

    def kill(self):
        """As by kill -9, its workers too."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdout.close()

    def stop(self):
        """By SIGTERM. Gives its exit status once it has drained."""
        self.process.terminate()
        status = self.process.wait(PATIENCE_S)
        self.process.stdout.close()
        return status

    def restart(self):
        self.kill()
        return self.start()

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def client(self, **options):
        return Client(self.url, **{"token": self.token} | options)

    def cli(self, *arguments, **options):
        return cli(self.home, *arguments, **{"cwd": self.folder} | options)

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)

    def request(self, method, path, body=None, *, token=..., headers=None):
        """`path` goes as it is. So does a `body` of bytes; any other goes as JSON."""
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(self.connect()) as connection:
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
