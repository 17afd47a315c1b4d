"""Queues under a real daemon: `serve --steps`, qoqivm.toml, and where secrets do not go."""

import asyncio
import base64
import json

from tests.queues.rig import SECRET, SOURCE, App, answer, doubled
from tests.support.daemon import Daemon, until

STEPS = """
import qoqivm

app = qoqivm.Queue("app", concurrency=2)

@app.step
def double(n: int):
    return 2 * n

@app.step
async def wire(n: int):
    return n

@app.step
def hold(n: int):
    raise LookupError(f"no room {n} for {qoqivm.current_step().token}")

app.step(double, name="hurry")
app.step(double, name="release")
"""


def test_handlers_inside_the_daemon(tmp_path):
    (tmp_path / "app.qi").write_text(SOURCE)
    (tmp_path / "steps.py").write_text(STEPS)
    with Daemon(tmp_path, "app.qi", "--steps", "steps") as daemon, daemon.client() as client:
        assert client.start("Double", "a", wait=60)["result"] == 42
        assert client.start("Wire", "b", wait=60)["result"] == {"Done": 21}
        client.start("Hold", "c")
        until(lambda: client.show("c")["steps"][0].get("problem"))
        shown = daemon.cli("show", "c").stdout
        assert "LookupError: no room 21 for (token)" in shown and "line 16, in hold" in shown

        # With a handler gone, it says so, and serves, so that the program can follow.
        (tmp_path / "steps.py").write_text(STEPS.replace('app.step(double, name="hurry")', ""))
        daemon.arguments.remove("app.qi")
        daemon.restart()
        assert "has no handler for step 'hurry'" in daemon.log
        fixed = SOURCE.replace("300.milliseconds() by app;", "1.seconds() { return n; }")
        (tmp_path / "app.qi").write_text(fixed)
        assert daemon.cli("deploy", "app.qi").returncode == 0


async def test_later_answers_over_http_and_no_secret_anywhere(tmp_path):
    def reply(call):
        quoted = json.dumps(call)
        return {
            "later": answer(b"", 202),
            "failed": answer({"failed": quoted}),
            "retry": answer({"retry": {"reason": quoted, "after": 600_000}}),
            "wrong": answer({"value": call["token"]}),
            "raised": answer({"error": "handler", "message": quoted, "details": quoted}, 500),
            "unknown": answer({"error": "step", "message": quoted}, 404),
        }.get(call["instance"], doubled(call))

    def drive():
        with Daemon(tmp_path, "app.qi", env={"APP_SECRET": SECRET}) as daemon:
            return [*use(daemon), daemon.log.encode()]

    def use(daemon):
        def post(**changed):
            body = {name: app.calls[0][name] for name in ("key", "attempt", "token")}
            return daemon.request(
                "POST", "/api/attempts", body | {"value": 7} | changed, token=None
            )

        def get(path):
            return daemon.request("GET", path).body

        with daemon.client() as client:
            client.start("Double", "later")
            until(lambda: b'"state":"later"' in get("/api/instances/later"))
            daemon.restart()
            replies = [post(attempt=2), post(value="7"), post(), post()]
            assert [each.status for each in replies] == [403, 422, 200, 410]
            assert client.result("later", timeout=60) == 7
            yield from (each.body for each in replies)
            for name in ("failed", "retry", "wrong", "raised", "unknown"):
                client.start("Double", name)
                path = f"/api/instances/{name}"
                until(lambda path=path: b'"problem"' in get(path))
                yield get(path) + get(f"{path}/history")
        yield get("/metrics") + get("/api/daemons")
        yield from (file.read_bytes() for file in daemon.home.glob("flows.db*"))

    async with App(reply) as app:
        (tmp_path / "app.qi").write_text(SOURCE)
        url = f"http://user:hunter2@127.0.0.1:{app.port}/steps?key=open-sesame"
        config = f'[queues.app]\nurl = "{url}"\nsecret = "env:APP_SECRET"\nrate = "500/s"\n'
        (tmp_path / "qoqivm.toml").write_text(config)
        everything = b"".join(await asyncio.to_thread(drive))
    key = SECRET.removeprefix("whsec_")
    secrets = [key, "hunter2", "open-sesame", *(call["token"][-32:] for call in app.calls)]
    assert [secret for secret in secrets if secret.encode() in everything] == []
    assert base64.b64decode(key) not in everything and b"(token)" in everything
