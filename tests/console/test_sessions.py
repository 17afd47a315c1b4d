"""Links, sessions and the files, over plain HTTP."""

import json
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.cookies import SimpleCookie

from tests.support.daemon import Daemon, until


def make_code(daemon, token=...):
    return daemon.request("POST", "/api/links", token=token).json["path"].rpartition("/")[2]


def use(daemon, code, headers=None):
    return daemon.request("POST", "/api/session", token=code, headers=headers)


def sign_in(daemon, token=...):
    """The headers that a signed-in page sends."""
    reply = use(daemon, make_code(daemon, token))
    return {
        "Cookie": reply.headers["Set-Cookie"].split(";")[0],
        "Qoqivm-Session": reply.json["key"],
    }


def status(daemon, headers, route="GET /api/counts"):
    return daemon.request(*route.split(), token=None, headers=headers).status


def test_the_cookie_is_kept_from_scripts_and_other_sites(daemon):
    for origin, secure in [(daemon.url, ""), (daemon.url.replace("http", "https"), True)]:
        reply = use(daemon, make_code(daemon), {"Origin": origin})
        [cookie] = SimpleCookie(reply.headers["Set-Cookie"]).values()
        assert (cookie["httponly"], cookie["samesite"], cookie["secure"]) == (
            True,
            "Strict",
            secure,
        )


def test_a_session_needs_both_its_halves_and_its_own_origin(daemon):
    ours, other = sign_in(daemon), sign_in(daemon)
    assert status(daemon, ours) == status(daemon, ours | {"Sec-Fetch-Site": "same-origin"}) == 200
    for half in ours:
        assert status(daemon, {half: ours[half]}) == 401
        assert status(daemon, ours | {half: other[half]}) == 401
    assert status(daemon, {"Cookie": "\xff;;=", "Qoqivm-Session": "\xff"}) == 401
    code = make_code(daemon)
    for site in [
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ]:
        assert status(daemon, ours | site) == use(daemon, code, site).status == 403
    assert use(daemon, code).status == 200


def test_a_link_is_no_token_and_is_not_listed_as_one(daemon, client):
    code = make_code(daemon)
    for spelling in (code, f"link {code}"):
        assert daemon.request("GET", "/api/counts", token=spelling).status == 401
    assert client.tokens() == []


def test_a_session_can_do_no_more_than_an_operator_and_ends_with_its_token(daemon, client):
    admins = sign_in(daemon)
    for route in ("POST /api/deploy", "GET /api/tokens", "POST /api/links"):
        assert status(daemon, admins, route) == 403

    refused = daemon.cli("ui", "--token", client.add_token("shop", "app")["token"])
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "needs operator" in refused.stderr
    client.remove_token("shop")

    token = client.add_token("desk", "operator")["token"]
    session, code = sign_in(daemon, token), make_code(daemon, token)
    assert status(daemon, session) == 200
    client.remove_token("desk")
    assert (status(daemon, session), use(daemon, code).status) == (401, 401)


def test_signing_out_ends_that_session_and_its_stream(daemon):
    ours, other = sign_in(daemon), sign_in(daemon)
    with closing(daemon.connect()) as connection:
        connection.request("GET", "/api/events", headers=ours)
        stream = connection.getresponse()
        assert status(daemon, ours, "DELETE /api/session") == 200
        assert b"ready" in stream.read()
    assert (status(daemon, ours), status(daemon, other)) == (401, 200)


def test_links_and_sessions_expire_and_are_then_removed(tmp_path):
    def after(minutes):
        daemon.kill()
        with closing(sqlite3.connect(daemon.home / "flows.db")) as store, store:
            aged = store.execute(
                "UPDATE qoqivm_tokens SET created_ms = created_ms - ?", [minutes * 60_000]
            )
        daemon.start()
        return aged.rowcount

    with Daemon(tmp_path) as daemon:
        session, code = sign_in(daemon), make_code(daemon)
        assert after(minutes=11) == 2
        assert (use(daemon, code).status, status(daemon, session)) == (401, 200)
        make_code(daemon)
        assert after(minutes=7 * 24 * 60) == 2
        assert status(daemon, session) == 401


def test_a_link_works_once_and_its_session_on_every_worker(tmp_path, postgres_url):
    with (
        Daemon(tmp_path, "--workers", 2, store=postgres_url) as daemon,
        ThreadPoolExecutor(8) as pool,
    ):
        code = make_code(daemon)
        replies = pool.map(lambda _: use(daemon, code).status, range(16))
        assert sorted(replies) == [200] + [401] * 15

        session, workers = sign_in(daemon), set()

        def look(_):
            reply = daemon.request("GET", "/api/health", token=None, headers=session)
            assert reply.status == 200
            workers.update(it["pid"] for it in reply.json["daemons"] if it["me"])

        until(lambda: [*pool.map(look, range(16))] and len(workers) == 2)


def test_ui_prints_the_link_and_hands_it_to_the_browser(daemon, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(
        f"#!{sys.executable}\nimport sys\nopen({str(opened)!r}, 'w').write(sys.argv[1])"
    )
    browser.chmod(0o755)
    env = {"BROWSER": str(browser)}
    assert json.loads(daemon.cli("ui", "--json", env=env).stdout)["url"].startswith(daemon.url)
    assert not opened.exists()
    link = daemon.cli("ui", env=env).stdout.strip()
    assert opened.read_text() == link
    assert daemon.token not in link
    assert use(daemon, link.rpartition("/")[2]).status == 200


def test_the_files_need_no_token_and_come_under_a_strict_policy(daemon):
    page = daemon.request("GET", "/", token=None)
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert status(daemon, {"If-None-Match": page.headers["ETag"]}, "GET /") == 304
    assert status(daemon, {}, "GET /console/../sessions.py") == 404
