"""std.http, against servers on loopback."""

import gzip
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

import qoqivm
from qoqivm.vm.limits import Limits


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status=200, body=b"", *headers):
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(body))]:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            with suppress(OSError):
                self.wfile.write(body)

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append((self.command, self.path, self.headers, self.body))
        match urlsplit(self.path).path:
            case "/missing":
                self.answer(404, b"gone")
            case "/json":
                headers = [("X-Tag", "a"), ("x-tag", "b"), ("X-Odd", "\xff"), ("Set-Cookie", "s=1")]
                self.answer(200, b'{"id": 9007199254740993}', *headers)
            case "/latin":
                self.answer(200, b"caf\xe9", ("Content-Type", "text/plain; charset=iso-8859-1"))
            case "/garbled":
                self.answer(200, b"caf\xe9", ("Content-Type", "text/plain; charset=nonsense"))
            case "/moved":
                self.answer(307, b"", ("Location", "/missing"))
            case "/circle":
                self.answer(302, b"", ("Location", "/circle"))
            case "/huge":
                packed = gzip.compress(bytes(Limits().text_length + 1), 1)
                self.answer(200, packed, ("Content-Encoding", "gzip"))
            case "/held":
                self.server.released.wait(60)
                self.answer()
            case "/release":
                self.server.released.set()
                self.answer()
            case "/cut":
                self.close_connection = True
            case _:
                self.answer()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_OPTIONS = serve

    def log_message(self, *_):
        pass


@contextmanager
def serving(context=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.seen, server.released = [], threading.Event()
        server.handle_error = lambda *_: None  # a client that hangs up is part of these tests
        server.url = f"http{'s' if context else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


@cache
def program(body):
    return qoqivm.compile(f"import std.http.{{Method}}; fn f(url: String) -> Any {{ {body} }}")


def error_of(request, url):
    return program(f"return {request}.reason();").call("f", url)


def test_a_status_is_an_answer(server):
    ask = program("let r = http.get(url)!; return (r.status, r.ok(), r.body);")
    assert ask.call("f", server.url + "/missing") == [404, False, "gone"]
    assert ask.call("f", server.url + "/moved") == [404, False, "gone"]
    assert ask.call("f", server.url + "/latin") == [200, True, "café"]
    assert ask.call("f", server.url + "/garbled") == [200, True, "caf\ufffd"]


def test_headers_and_json_are_read_and_no_cookie_is_kept(server):
    ask = program("""
        let r = http.get(url)!;
        http.get(url)!;
        return (r.json()!.get("id")?.int(), r.header("X-TAG"), r.header("x-odd"), r.header("no"));
    """)
    url = server.url.replace("127.0.0.1", "localhost") + "/json"
    assert ask.call("f", url) == [9007199254740993, "a, b", "?", None]
    assert "Cookie" not in server.seen[1][2]


def test_bodies_go_with_their_types(server):
    program("""
        http.post(url, "é")!;
        http.post(url, "<a/>", "text/xml")!;
        http.postJson(url, {"k": [1]})!;
        http.postJson(url, json.parse("[null]")!)!;
        http.postJson(url, "{}")!;
        http.to(Method.Patch, url).header("content-TYPE", "a/b").json(1).send()!;
        http.to(Method.Put, url).form({"a b": "c&d=é"}).send()!;
        for method in [Method.Delete, Method.Head, Method.Options] { http.to(method, url).send()!; }
        return null;
    """).call("f", server.url)
    sent = [(verb, head.get_all("Content-Type"), body) for verb, _, head, body in server.seen]
    assert sent[:7] == [
        ("POST", ["text/plain"], "é"),
        ("POST", ["text/xml"], "<a/>"),
        ("POST", ["application/json"], '{"k":[1]}'),
        ("POST", ["application/json"], "[null]"),
        ("POST", ["application/json"], "{}"),
        ("PATCH", ["a/b"], "1"),
        ("PUT", ["application/x-www-form-urlencoded"], "a%20b=c%26d%3D%C3%A9"),
    ]
    assert [verb for verb, _, _ in sent[7:]] == ["DELETE", "HEAD", "OPTIONS"]


def test_a_query_stays_text(server):
    text = "a&b=c #?+%41;é\r\n"
    request = f'http.to(Method.Get, url).query("q", {json.dumps(text, ensure_ascii=False)})'
    program(f'return {request}.query("q", "2").send()!;').call("f", server.url + "/?k=1")
    assert parse_qsl(urlsplit(server.seen[0][1]).query) == [("k", "1"), ("q", text), ("q", "2")]


@pytest.mark.parametrize(
    "setting",
    [
        'header("X-Key", "secret\\r\\nX-Other: 1")',
        'header("X-Key", "secret\\0")',
        'header("X Key", "secret")',
        'header("", "secret")',
        'header("Content-Length", "0").body("secret")',
        'body("", "secret\\n")',
        "timeout(0)",
    ],
)
def test_a_mistake_in_a_request_sends_nothing(server, setting):
    request = f"http.to(Method.Post, url).{setting}.send()"
    failure = error_of(f"result.attempt(() -> {request})", server.url)
    assert failure["kind"] == "argument"
    assert "secret" not in failure["message"]
    assert server.seen == []


@pytest.mark.parametrize(
    "url",
    ["", "secret", "file:///secret", "http://", "http://a:secret@[", "http://127.0.0.1:secret"],
)
def test_a_bad_url_is_an_error_that_does_not_repeat_it(url):
    error = error_of("http.get(url)", url)
    assert error["kind"] == "url"
    assert "secret" not in error["message"]


@pytest.mark.parametrize(
    ("path", "kind"), [("/cut", "interrupted"), ("/circle", "redirect"), ("/huge", "size")]
)
def test_no_answer_is_an_error_with_no_password(server, path, kind):
    url = server.url.replace("//", "//ana:secret@") + path + "?key=secret"
    error = error_of("http.get(url)", url)
    assert error["kind"] == kind
    assert server.url in error["message"]
    assert "secret" not in error["message"]


def test_a_closed_port_is_unreachable():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        described = program('return http.post(url, "").reason()?.describe();').call("f", url)
    assert described.startswith(f"unreachable: POST {url}")


def test_a_slow_server_times_out(server):
    error = error_of("http.to(Method.Get, url).timeout(50).send()", server.url + "/held")
    assert error["kind"] == "timeout"


def test_other_tasks_go_on_during_a_request(server):
    ask = program("""
        let held = task.start(() -> http.get(url + "/held")!.status);
        let other = task.start(() -> http.get(url + "/release")!.status);
        return (wait task.all([held, other]))!;
    """)
    assert ask.call("f", server.url) == [200, 200]


@pytest.mark.parametrize("method", ["Post", "Put", "Delete"])
def test_a_request_that_changes_something_leaves_once(server, method):
    ask = program(f"""
        http.get(url)!;
        let moved = http.to(Method.{method}, url + "/moved").send()!;
        return (moved.status, http.to(Method.{method}, url + "/cut").send().reason()?.kind);
    """)
    assert ask.call("f", server.url) == [307, "interrupted"]
    assert [path for _, path, _, _ in server.seen] == ["/", "/moved", "/cut"]


def test_a_certificate_is_taken_only_if_it_is_trusted_and_names_the_host(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(context) as server:
        error = error_of("http.get(url)", server.url)
        assert (error["kind"], server.seen) == ("tls", [])
        assert "certificate" in error["message"]
        urls = json.dumps([server.url, server.url.replace("127.0.0.1", "localhost")])
        source = f"fn main() {{ print({urls}.map(url -> http.get(url).reason()?.kind)); }}"
        command = [sys.executable, "-c", f"import qoqivm; qoqivm.compile({source!r}).run()"]
        trusting = os.environ | {"SSL_CERT_FILE": str(certificate)}
        assert subprocess.check_output(command, env=trusting) == b'[null, "tls"]'
