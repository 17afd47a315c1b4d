"""What requests carry. `Any` is a program's value, which the engine reads by its declared type."""

from typing import Any, Literal

from msgspec import Struct


class Body(Struct, forbid_unknown_fields=True, rename="camel"):
    pass


class FirstMessage(Body):
    inbox: str
    message: Any
    key: str | None = None


class Start(Body):
    flow: str
    id: str | None = None
    fields: Any = None
    send: FirstMessage | None = None


class Batch(Body):
    instances: list[Any]  # each as Start; one that does not fit fails alone


class Message(Body):
    message: Any
    key: str | None = None


class Names(Body):
    ids: list[str]


class Cancel(Body):
    reason: str | None = None
    now: bool = False


class End(Body):
    reason: str | None = None


class Answer(Body):
    key: str
    value: Any


class LaterAnswer(Body):
    key: str
    attempt: int
    token: str
    value: Any = None


class Deploy(Body):
    sources: dict[str, str]
    entry: str | None = None
    dry: bool = False


class NewSchedule(Body):
    id: str
    flow: str
    cron: str
    zone: str = "UTC"
    fields: Any = None
    overlap: bool = False
    catch_up: bool = False


class NewToken(Body):
    name: str
    role: Literal["app", "operator", "admin"]
