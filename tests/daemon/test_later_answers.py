"""A queue of qoqivm.toml, whose application answers later through /api/attempts."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.daemon.test_settings import SECRET
from tests.support.daemon import Daemon

SOURCE = """
pub struct Quote {}
impl Flow<Int> for Quote { fn run() -> Int { return price(); } }
step fn price() -> Int by pricing;
"""


def test_a_later_answer_needs_its_attempts_token_and_no_other(tmp_path):
    attempts = queue.Queue()

    class Application(BaseHTTPRequestHandler):
        def do_POST(self):
            attempts.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(202)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Application) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        (tmp_path / "quote.qi").write_text(SOURCE)
        url = f"http://127.0.0.1:{server.server_port}/"
        (tmp_path / "q.toml").write_text(f'[queues.pricing]\nurl = "{url}"\nsecret = "env:KEY"')
        with Daemon(tmp_path, "quote.qi", "--config", "q.toml", env={"KEY": SECRET}) as daemon:
            daemon.client().start("Quote", "q")
            attempt = attempts.get(timeout=30)
            answer = {key: attempt[key] for key in ("key", "attempt", "token")} | {"value": 9}
            tries = [answer | {"attempt": 2}, answer | {"value": "9"}, answer, answer]
            statuses = [
                daemon.request("POST", "/api/attempts", it, token=None).status for it in tries
            ]
            assert statuses == [403, 422, 200, 410]
            assert daemon.client().result("q", timeout=30) == 9
            assert SECRET not in daemon.log + json.dumps(daemon.client().health())
