"""The client that blocks. It imports neither asyncio nor aiohttp, so that commands start fast."""

import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from selectors import EVENT_READ, DefaultSelector
from typing import Concatenate, Self

from qoqivm.client import verbs
from qoqivm.client.exchange import CONNECT_S, Lost, Request, Response, Script
from qoqivm.client.link import Link, Target
from qoqivm.lengths import Length


def _blocking[**P, R](
    verb: Callable[Concatenate[Link, P], Script[R]],
) -> Callable[Concatenate[Client, P], R]:
    @wraps(verb)
    def method(self: Client, /, *arguments: P.args, **options: P.kwargs) -> R:
        script, outcome = verb(self, *arguments, **options), None
        while True:
            try:
                need = script.send(outcome)
            except StopIteration as finished:
                result: R = finished.value
                return result
            if isinstance(need, Request):
                outcome = self._connections.perform(need)
            else:
                time.sleep(need)

    return method


def _hung_up(idle: HTTPConnection) -> bool:
    with DefaultSelector() as selector:
        selector.register(idle.sock, EVENT_READ)
        return bool(selector.select(0))


class _Connections:
    """Each is used by one thread at a time, and only in the process that made it."""

    def __init__(self) -> None:
        self._idle: list[tuple[int, Target, HTTPConnection]] = []

    def perform(self, request: Request) -> Response | Lost:
        if kept := self._take(request.target):
            return self._send(kept, request)
        kind = HTTPSConnection if request.target.secure else HTTPConnection
        connection = kind(request.target.host, timeout=CONNECT_S)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            return Lost.by(error, sent=False)
        return self._send(connection, request)

    def _take(self, target: Target) -> HTTPConnection | None:
        with suppress(IndexError):
            while True:
                process, to, connection = self._idle.pop()
                if process == os.getpid() and to == target and not _hung_up(connection):
                    return connection
                connection.close()
        return None

    def _send(self, connection: HTTPConnection, request: Request) -> Response | Lost:
        try:
            connection.sock.settimeout(request.timeout_s)
            connection.request(request.method, request.path, request.body, request.headers)
            answer = connection.getresponse()
            response = Response(answer.status, answer.read())
        except BaseException as error:
            connection.close()
            if not isinstance(error, OSError | HTTPException):
                raise
            return Lost.by(error, sent=True)
        if not answer.will_close:
            self._idle.append((os.getpid(), request.target, connection))
        else:
            connection.close()
        return response

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[2].close()


class Client(Link):
    """The engine's verbs, carried out by a daemon. Threads may share one."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, retry: Length | None = 10
    ) -> None:
        super().__init__(url, token, retry=retry)
        self._connections = _Connections()
        weakref.finalize(self, self._connections.close)

    def close(self) -> None:
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    deploy = _blocking(verbs.deploy)
    deploy_sources = _blocking(verbs.deploy_sources)
    versions = _blocking(verbs.versions)
    program = _blocking(verbs.program)
    flows = _blocking(verbs.flows)
    start = _blocking(verbs.start)
    start_many = _blocking(verbs.start_many)
    send = _blocking(verbs.send)
    ask = _blocking(verbs.ask)
    get = _blocking(verbs.get)
    result = _blocking(verbs.result)
    select = _blocking(verbs.select)
    join = _blocking(verbs.join)
    ls = _blocking(verbs.ls)
    counts = _blocking(verbs.counts)
    show = _blocking(verbs.show)
    history = _blocking(verbs.history)
    cancel = _blocking(verbs.cancel)
    resume = _blocking(verbs.resume)
    answer = _blocking(verbs.answer)
    end = _blocking(verbs.end)
    answer_attempt = _blocking(verbs.answer_attempt)
    add_schedule = _blocking(verbs.add_schedule)
    schedules = _blocking(verbs.schedules)
    pause_schedule = _blocking(verbs.pause_schedule)
    resume_schedule = _blocking(verbs.resume_schedule)
    remove_schedule = _blocking(verbs.remove_schedule)
    add_token = _blocking(verbs.add_token)
    tokens = _blocking(verbs.tokens)
    remove_token = _blocking(verbs.remove_token)
    console_link = _blocking(verbs.console_link)
    whoami = _blocking(verbs.whoami)
    health = _blocking(verbs.health)
