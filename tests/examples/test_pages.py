"""The pages on applications, schedules and the step protocol are true: their examples run."""

import asyncio
import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest

import qoqivm
from qoqivm.queues.protocol import key_of, signed_headers
from tests.queues.rig import SECRET, App, answer, outcome, running
from tests.queues.test_asgi import listening
from tests.schedules.test_calendar import ms, plan
from tests.support.daemon import Daemon
from tests.support.pages import blocks, read, texts


def block(page, language):
    return texts(page, language)[0].rstrip()


def write_files(page, folder):
    """Save each block that opens with a file's name. Gives what those that print should print."""
    files = {
        named[1]: it for it in blocks(page) if (named := re.match(r"(?:#|//) (\S+)\n", it.text))
    }
    for name, it in files.items():
        (folder / name).write_text(it.text, "utf-8")
    return {name: it.shown["output"] for name, it in files.items() if "output" in it.shown}


@pytest.mark.parametrize(("page", "count"), [("docs/applications.md", 2), ("docs/schedules.md", 1)])
def test_programs_print_what_is_shown(page, count, tmp_path):
    outputs = write_files(page, tmp_path)
    assert len(outputs) == count
    for name, output in outputs.items():
        ran = subprocess.run([sys.executable, name], cwd=tmp_path, capture_output=True, text=True)
        assert (ran.stdout, ran.stderr) == (output, "")


async def test_the_application_in_a_process_of_its_own(tmp_path, monkeypatch):
    write_files("docs/applications.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PAYMENTS_SECRET", SECRET)
    app = runpy.run_path("server.py")["app"]
    del sys.modules["steps"]

    def order():
        with Daemon(tmp_path, "shop.qi") as daemon, daemon.client() as client:
            return client.start("Order", "a", {"customer": "ada", "cents": 5}, wait=60)["result"]

    async with listening(app) as port:
        config = tmp_path / "qoqivm.toml"
        config.write_text(config.read_text().replace("8090", str(port)))
        assert await asyncio.to_thread(order) == {"Ok": 5}


def test_the_commands_for_schedules(tmp_path):
    write_files("docs/schedules.md", tmp_path)
    with Daemon(tmp_path, "report.qi") as daemon:
        lines = block("docs/schedules.md", "sh").splitlines()
        ran = [daemon.cli(*shlex.split(line)[1:]) for line in lines]
        with daemon.client() as client:
            by_hand = client.start("Report", "nightly:2031-03-14T05:30:00Z", {"team": "a"}, wait=60)
    assert [each.returncode for each in ran] == [0] * 5 and "30 1 * * *" in ran[1].stdout
    assert by_hand["result"].startswith("a, 2031-03-14")


def test_every_expression_that_is_shown_falls_due():
    table = read("docs/schedules.md").split("| Expression")[1].split("\n\n")[0]
    shown = re.findall(r"`(.*?)`", "".join(row.split("|")[1] for row in table.splitlines()[1:]))
    assert len(shown) > 10
    assert all(plan(cron).next_after(ms("2025-01-01T00:00Z")) for cron in shown)


async def test_the_request_in_the_definition(monkeypatch):
    page = "spec/steps.md"
    body = block(page, "json")
    flow = """pub struct Pay {} impl Flow<Result<String, String>> for Pay {
        fn run() -> Result<String, String> { return charge("ada", 1200); } }"""
    async with App(lambda _: answer({"value": {"Ok": "paid"}})) as app:
        queue = qoqivm.RemoteQueue("payments", app.queue().url, SECRET)
        async with running(queue, source=block(page, "qi") + flow) as engine:
            await outcome(engine, "Pay")
    [(headers, _)], [sent], shown = app.requests, app.calls, json.loads(body)
    assert list(sent) == list(shown) and sent["args"] == shown["args"]
    assert headers["webhook-id"] == f"{sent['key']}_1"

    headers = dict(line.split(": ") for line in block(page, "http").splitlines())
    key = key_of(re.search(r"`(whsec_\w+)`", read(page))[1])
    monkeypatch.setattr("time.time", lambda: int(headers["webhook-timestamp"]))
    assert signed_headers(key, headers["webhook-id"], body.encode()) == headers
