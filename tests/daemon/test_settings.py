"""qoqivm.toml, what keeps a daemon from starting, and what its log holds."""

import json
import logging

import pytest

from qoqivm import errors
from qoqivm.daemon.config import load_settings
from qoqivm.daemon.logs import JsonLines
from tests.support.daemon import cli

SECRET = "whsec_c2VjcmV0c2VjcmV0c2VjcmV0c2VjcmV0"


def test_a_file_is_read_however_it_was_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("TILL_SECRET", SECRET + "\n")
    monkeypatch.setenv("TILL_LIMIT", "16")
    lines = ['listen = "127.0.0.1:1"', "[limits]", "tasks = 5", "[queues.till]"]
    lines += [
        'url = "http://127.0.0.1:1/"',
        'secret = "env:TILL_SECRET"',
        'concurrency = "env:TILL_LIMIT"',
    ]
    (tmp_path / "qoqivm.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)
    settings = load_settings(None, listen="127.0.0.1:2", store=None)
    assert (settings.listen, settings.limits.tasks) == ("127.0.0.1:2", 5)
    assert (settings.queues["till"].secret, settings.queues["till"].concurrency) == (SECRET, 16)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[limit]", 'unknown key "limit"; did you mean "limits"?'),
        ("[limits]\ntask = 1", 'limits: unknown key "task"; did you mean "tasks"?'),
        ("[limits]\ntasks = 0", "limits.tasks: expected 1 or more"),
        ("[limits]\ntasks = 'many'", "limits.tasks: expected a whole number"),
        ("[http]\nrequests = 0", "http.requests"),
        ("[queues.a]\nurl = 'x'", 'queues.a: "secret" is missing'),
        ("[queues.a]\nurl = 'env:UNSET_HERE'", "queues.a.url: the environment variable UNSET_HERE"),
        (f"[queues]\nsecret = '{SECRET}'", "queues.secret: expected an object"),
        (f"secret = {SECRET}", "is not TOML"),
        ("keep = '1 month'", "keep: '1 month' is not a duration"),
        ("a = '\udcff'", "is not UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named_and_no_secret_is(tmp_path, text, said):
    (tmp_path / "a.toml").write_text(text, errors="surrogateescape")
    with pytest.raises(errors.Invalid) as refusal:
        load_settings(str(tmp_path / "a.toml"))
    assert said in str(refusal.value) and "whsec" not in str(refusal.value)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--listen 127.0.0.1:{port}", "already in use"),
        ("--listen 127.0.0.1:port", "expected HOST:PORT"),
        ("--store {home}/flows.db", "in use by another daemon"),
        ("--store other.db", "other.db"),
        ("--workers 2", "need Postgres"),
        ("--config nowhere.toml", "there is no file nowhere.toml"),
        ("--steps broken", "ZeroDivisionError"),
        ("--steps json", "holds no qoqivm.Queue"),
        ("nowhere.qi", "there is no file nowhere.qi"),
    ],
)
def test_a_daemon_that_cannot_start_says_why_in_one_line(desk, tmp_path, arguments, said):
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "other.db").write_text("not a database, but long enough to have a header" * 9)
    arguments = arguments.format(port=desk.port, home=desk.home).split()
    ran = cli(tmp_path / "home", "serve", "--listen", "127.0.0.1:0", *arguments, cwd=tmp_path)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (1, "", 1), ran.stderr
    assert said in ran.stderr
    assert not (tmp_path / "home" / "address").exists()


def test_the_log_is_json_and_holds_no_token_or_value(desk, name):
    desk.client().start("Box", name, {"label": "private"})
    desk.client().start("Fragile", None, {"why": "private"}, wait=30)
    desk.request("POST", "/api/instances", {"private": 1}, token="private")
    assert "serving" in [json.loads(line)["message"] for line in desk.log.splitlines()]
    assert "private" not in desk.log and desk.token not in desk.log


def test_an_exception_is_logged_by_its_type_and_place_alone():
    try:
        int("pri" + "vate")
    except ValueError as error:
        info = (ValueError, error, error.__traceback__)
    line = JsonLines().format(logging.makeLogRecord({"msg": "failed\nprivate", "exc_info": info}))
    assert json.loads(line)["exception"] == "ValueError" and __file__ in line
    assert "private" not in line
