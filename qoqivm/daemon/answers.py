"""What responses carry, for the API's description. Times are milliseconds since 1970."""

from typing import Any, Literal, NotRequired, TypedDict

Status = Literal["running", "waiting", "stopped", "done", "failed"]
Object = dict[str, Any]


class Error(TypedDict):
    error: str
    message: str


class Diagnostic(TypedDict):
    code: str
    severity: str
    message: str
    file: str
    line: int
    column: int
    notes: list[str]
    suggestion: str | None
    rendered: str


class NotCompiled(Error):
    diagnostics: list[Diagnostic]


class Stop(TypedDict):
    code: str
    message: str
    at: NotRequired[str]
    details: NotRequired[str]


class Instance(TypedDict):
    id: str
    flow: str
    status: Status
    version: str
    createdAt: int
    updatedAt: int
    parent: NotRequired[str]
    wakeAt: NotRequired[int]
    result: NotRequired[Any]
    cancelled: NotRequired[str]
    stopped: NotRequired[Stop]


class Started(Instance):
    created: bool
    sent: NotRequired[Literal["delivered", "already"]]


class Outcomes(TypedDict):
    instances: list[Object]


class Page(TypedDict):
    instances: list[Instance]
    next: str | None


class Variable(TypedDict):
    name: str
    type: str
    value: str


class Call(TypedDict):
    function: str
    file: str
    line: int
    column: int
    source: str
    functionIndex: int
    position: int
    variables: list[Variable]
    stack: list[str]


class Task(TypedDict):
    id: int
    waitsFor: str
    failed: NotRequired[bool]
    calls: list[Call]


class Details(Instance):
    fields: Any
    tasks: list[Task]
    steps: list[Object]
    messages: list[Object]
    undos: list[str]
    children: list[Instance]
    blockedBy: list[Instance]
    omitted: dict[str, int]
    next: list[dict[str, str]]
    cancelling: NotRequired[str]
    stays: NotRequired[Object]
    unreadable: NotRequired[str]


class Entry(TypedDict):
    n: int
    at: int
    kind: str
    text: str


class History(TypedDict):
    history: list[Entry]


class Sent(TypedDict):
    sent: Literal["delivered", "already"]


class Reply(TypedDict):
    reply: Any


class NoReplyYet(Error):
    key: str


class First(TypedDict):
    id: str


class Nothing(TypedDict):
    pass


class Report(TypedDict):
    version: str
    entry: str
    new: bool
    flows: list[str]
    warnings: list[Diagnostic]
    moves: int
    stays: list[Object]


class Version(TypedDict):
    version: str
    entry: str
    deployedAt: int
    newest: bool
    flows: list[str]
    instances: int
    stays: list[Object]


class Versions(TypedDict):
    versions: list[Version]


class Sources(TypedDict):
    version: str
    entry: str
    sources: dict[str, str]
    lines: dict[str, list[list[list[str]]]]  # by file: lines of [kind, text] pieces


class Flow(TypedDict):
    name: str
    version: str
    fields: Object
    inboxes: dict[str, Object]
    result: Object


class Types(TypedDict):
    flows: list[Flow]
    steps: dict[str, Object]


class Flows(TypedDict):
    flows: list[Flow]


class Counts(TypedDict):
    counts: dict[str, dict[str, int]]


class Bucket(TypedDict):
    at: int
    started: int
    done: int
    failed: int


class Activity(TypedDict):
    now: int
    bucket: int
    activity: list[Bucket]


class Health(TypedDict):
    store: Literal["sqlite", "postgres"]
    queues: dict[str, Object]
    daemons: list[Object]


class Schedule(TypedDict):
    id: str
    flow: str
    cron: str
    zone: str
    fields: Any
    overlap: bool
    catchUp: bool
    paused: bool
    nextAt: int | None
    last: str | None
    problem: NotRequired[str]


class Schedules(TypedDict):
    schedules: list[Schedule]


class Caller(TypedDict):
    name: str
    role: str


class Link(TypedDict):
    path: str
    expiresIn: int


class Session(TypedDict):
    key: str


class Token(Caller):
    createdAt: int


class MadeToken(Caller):
    token: str


class Tokens(TypedDict):
    tokens: list[Token]
