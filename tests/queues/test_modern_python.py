"""Handlers as Python 3.15 lets them be written, wherever they may run."""

import importlib
import sys
from dataclasses import dataclass
from textwrap import dedent
from typing import Annotated, NewType

import pytest

import qoqivm
from qoqivm import Err, Ok, Queue
from qoqivm.queues.contract import Answered, NotSent
from qoqivm.queues.current import CurrentStep
from qoqivm.testing import Trial
from tests.queues.rig import outcome, running
from tests.queues.test_annotations import TEA, Box, Line, echoing, embedded, source, tea
from tests.queues.test_asgi import served
from tests.support.daemon import Daemon
from tests.support.virtual import compiled

TREES = "enum Tree<T> { Leaf, Node(Tree<T>, T, Tree<T>) } struct Link { next: Link?; }"
FUTURE = "from __future__ import annotations\n"
MODELS = """
from dataclasses import dataclass

@dataclass
class Line:
    sku: str
    count: int
"""
HEAD = """
import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar
import qoqivm

if TYPE_CHECKING:
    from models import Line as Unseen
lazy from nowhere import Absent

app, seen = qoqivm.Queue("app", secret="whsec_dGhpcnR5LXR3byBieXRlcyBvZiB0ZXN0IHNlY3JldCE="), []

def note(it):
    seen.append(it)
    with open(__file__ + ".txt", "a") as file:
        print(it, file=file)
    return it
"""
LINE = "Line(sku='tea', count=2)"

# Each is a declared type, a value of it, a module, and how what its handler is given is shown.
MODULES = {
    "defined later": (
        *("[Line]", [TEA]),
        "@app.step\ndef echo(it: list[Line]) -> list[Line]: return note(it)" + MODELS,
        f"[{LINE}]",
    ),
    "lazy name": (
        *("Line", TEA),
        "lazy from models import Line\n@app.step\ndef echo(it: Line): return note(it)",
        LINE,
    ),
    "lazy module": (
        *("[Line?]", [TEA]),
        "lazy import models\n@app.step\ndef echo(it: list[models.Line | None]): return note(it)",
        f"[{LINE}]",
    ),
    "lazy field": (
        *("Box<Line>", {"items": [TEA]}),
        """
        lazy from models import Line
        @dataclass(slots=True)
        class Box[T]:
            items: list[T | Line]
        @app.step
        def echo(it: Box[Line]): return note(it)
        """,
        f"Box(items=[{LINE}])",
    ),
    "generic handler": (
        *("(Line, String?, [Line])", [TEA, None, [TEA]]),
        """
        from models import Line
        @app.step
        async def echo[T: Line, Free](it: tuple[T, Free, list[T]]) -> T: return note(it)
        """,
        f"({LINE}, None, [{LINE}])",
    ),
    "method of a generic class": (
        *("Line", TEA),
        """
        from models import Line
        class Steps[T: Line]:
            def echo(self, it: T): return note(it)
        app.step(Steps().echo)
        """,
        LINE,
    ),
    "aliases": (
        *("[Line?]", [TEA]),
        """
        type Lines = Many[Maybe["Line"]]
        type Many[T] = list[T]
        type Maybe[T] = T | None
        @app.step
        def echo(it: Lines): return note(it)
        from models import Line
        """,
        f"[{LINE}]",
    ),
    "unneeded names": (
        *("Line", TEA),
        """
        @dataclass
        class Line:
            sku: str
            count: int
            cache: ClassVar[dict[str, Unseen]] = {}
            other: Absent | None = field(default=None, repr=False)
        @app.step
        def echo(it: Line, bank: Unseen | None = None, more: Absent = None) -> Unseen:
            return {"sku": note(it).sku, "count": it.count}
        """,
        LINE,
    ),
    "nested and final": (
        *("Cart", {"lines": [TEA], "note": None}),
        """
        from typing import Final
        @dataclass(kw_only=True)
        class Cart:
            @dataclass
            class Item:
                sku: str
                count: int
            lines: Final[list[Item]]
            note: str | None = None
        @app.step
        def echo(it: Cart): return note(it)
        """,
        "Cart(lines=[Cart.Item(sku='tea', count=2)], note=None)",
    ),
    "wrapped": (
        *("Line", TEA),
        """
        lazy from models import Line
        def logged[**P, R](function):
            @functools.wraps(function)
            def wrapper(*args: P.args, **kwargs: P.kwargs) -> R: return function(*args, **kwargs)
            return wrapper
        @logged
        def echo[T: Line](bank: Unseen, it: T): return note(it)
        app.step(functools.partial(echo, None), name="echo")
        """,
        LINE,
    ),
    "inherited": (
        *("Box<Line>", {"items": [TEA]}),
        """
        from models import Line
        @dataclass
        class Box[T]:
            items: list[T]
        class Crate[T](Box[T]): ...
        class Lines(Crate[Line]): ...
        @app.step
        def echo(it: Lines): return note(it)
        """,
        f"Lines(items=[{LINE}])",
    ),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(text, first=""):
        (tmp_path / "models.py").write_text(MODELS)
        (tmp_path / "steps.py").write_text(first + HEAD + dedent(text))
        monkeypatch.syspath_prepend(tmp_path)
        return importlib.import_module("steps")

    yield load
    for name in ("models", "steps"):
        sys.modules.pop(name, None)


each_module = pytest.mark.parametrize(
    ("declared", "plain", "text", "shown"), MODULES.values(), ids=MODULES
)
either_way = pytest.mark.parametrize("first", ["", FUTURE], ids=["lazy", "future"])


@each_module
@either_way
@pytest.mark.parametrize("hosted", [embedded, served])
async def test_a_module_of_handlers(load, hosted, first, declared, plain, text, shown):
    steps = load(text, first)
    assert steps.app.problems(compiled(source(declared)).bytecode) == []
    async with hosted(steps.app) as spec, running(spec, source=source(declared)) as engine:
        assert await outcome(engine, "Echo", it=plain) is True
    assert repr(steps.seen) == f"[{shown}]"


@each_module
@either_way
def test_the_same_in_a_trial(load, first, declared, plain, text, shown):
    steps = load(text, first)
    trial = Trial(compiled(source(declared)), "Echo", {"it": plain})
    assert trial.replace("echo", steps.app.handlers["echo"].function).go().result() is True
    assert repr(steps.seen) == f"[{shown}]"


def test_the_same_in_a_daemon_and_through_a_client(load, tmp_path):
    declared, _, text, shown = MODULES["lazy field"]
    load(text)
    (tmp_path / "app.qi").write_text(source(declared))
    with Daemon(tmp_path, "app.qi", "--steps", "steps") as daemon, daemon.client() as client:
        for it in (Box[Line]([tea]), frozendict(items=(frozendict(TEA),))):
            assert client.start("Echo", fields=frozendict(it=it), wait=60)["result"] is True
        [made] = client.start_many([frozendict(flow="Echo", fields=frozendict(it=it))])
        assert client.result(made["id"], timeout=60) is True
    assert (tmp_path / "steps.py.txt").read_text().splitlines() == [shown] * 3


def test_a_lazy_import_waits_until_the_handler_is_checked(load):
    steps = load(MODULES["lazy name"][2])
    assert "models" not in sys.modules
    assert steps.app.problems(compiled(source("Line")).bytecode) == []


UNREADABLE = [
    ("@app.step\ndef echo(it: Unseen): ...", "'Unseen' is not defined"),
    ("@app.step\ndef echo(it: Unseen | None): ...", "'Unseen' is not defined"),
    ("type It = Unseen\n@app.step\ndef echo(it: It): ...", "'Unseen' is not defined"),
    ("@app.step\ndef echo[T: Unseen](it: T): ...", "'Unseen' is not defined"),
    ("@app.step\ndef echo(it: Absent): ...", "nowhere"),
    ("@app.step\ndef echo(it: functools.Line): ...", "no attribute 'Line'"),
    ("@dataclass\nclass It:\n sku: Unseen\n@app.step\ndef echo(it: It): ...", "'Unseen' is not"),
    ("@dataclass\nclass It:\n sku: Absent\n@app.step\ndef echo(it: It): ...", "nowhere"),
    ("type It = It | None\n@app.step\ndef echo(it: It): ...", "stands for itself"),
    ("type It[T] = It[list[T]]\n@app.step\ndef echo(it: It[int]): ...", "stands for itself"),
]


@either_way
@pytest.mark.parametrize(("text", "why"), UNREADABLE)
def test_an_annotation_that_is_needed_and_cannot_be_read_is_reported(load, first, text, why):
    steps, program = load(text, first), compiled(source("Line"))
    [problem] = steps.app.problems(program.bytecode)
    assert "has an annotation that cannot be read" in problem and why in problem
    trial = Trial(program, "Echo", {"it": TEA}).replace("echo", steps.echo).go()
    assert trial.stopped().startswith("R0016") and why in trial.stopped()


def test_the_future_import_hides_a_functions_own_classes(load):
    text = """
    def register():
        from models import Line
        @app.step
        def echo(it: Line): ...
    register()
    """
    [problem] = load(text, FUTURE).app.problems(compiled(source("Line")).bytecode)
    assert "'Line' is not defined" in problem and "local to a function" in problem


def test_an_annotation_that_is_no_type_is_reported(load):
    steps = load("@app.step\ndef echo(it: 'Line' | None): ...")
    program, why = compiled(source("Line")), "cannot be read: unsupported operand"
    assert why in steps.app.problems(program.bytecode)[0]
    with pytest.raises(qoqivm.errors.Invalid, match=why):
        Trial(program, "Echo", {"it": TEA}).replace("echo", steps.echo)


def test_a_dataclass_that_refuses_its_values_stops_a_trial():
    @dataclass
    class Positive:
        count: int

        def __post_init__(self):
            raise ValueError("a count must be above 0")

    def echo(it: Positive): ...

    trial = Trial(compiled(source("Line")), "Echo", {"it": TEA}).replace("echo", echo).go()
    assert trial.stopped().startswith("R0016") and trial.stopped().endswith("above 0")


async def test_an_application_that_was_not_checked_waits_for_its_annotation(load):
    steps = load("@app.step\ndef echo(it: Unseen): return note(it)")
    answer = await steps.app.carry_out({"it": TEA}, current("echo"))
    assert type(answer) is NotSent and "TYPE_CHECKING" in answer.reason
    steps.Unseen = Line
    assert await steps.app.carry_out({"it": TEA}, current("echo")) == Answered(tea)


def current(name):
    facts = {"key": "k", "attempt": 1, "instance": "i", "version": "v", "deadline": 0}
    return CurrentStep(name=name, make_token=str, **facts)


async def test_dataclasses_inside_a_function_may_come_later_and_hold_themselves():
    queue, seen = Queue("app"), []

    @queue.step
    def echo(it: tuple[Link, Links]):
        seen.append(it)
        return it

    @dataclass
    class Link:
        next: Link | None

    type Links = list[Link]

    async with running(queue, source=source("(Link, [Link])") + TREES) as engine:
        assert await outcome(engine, "Echo", it=[{"next": {"next": None}}, [{}]]) is True
    assert seen == [(Link(Link(None)), [Link(None)])]


@dataclass
class Leaf:
    pass


@dataclass
class Node[T]:
    left: Tree[T]
    value: T
    right: Tree[T]


type Tree[T] = Leaf | Node[T]
type Result[T, E = int] = Ok[T] | Err[E]
type Flipped[V, K] = dict[K, V]
type Row[First, *Rest] = tuple[*Rest, First]
type Note = Annotated[str, ["unhashable"]] | None
type Json = bool | int | float | str | list[Json] | dict[str, Json] | None
type Nested = list[Nested]


@pytest.mark.parametrize("hosted", [embedded, served])
@pytest.mark.parametrize(
    ("declared", "annotation", "plain", "filled"),
    [
        (
            *("Tree<Line>", Tree[Line]),
            {"Node": [{"Node": ["Leaf", TEA, "Leaf"]}, TEA, "Leaf"]},
            Node(Node(Leaf(), tea, Leaf()), tea, Leaf()),
        ),
        ("Tree<Int>?", Tree | None, {"Node": ["Leaf", 1, "Leaf"]}, Node(Leaf(), 1, Leaf())),
        ("[Result<Line, Int>]", list[Result[Line]], [{"Ok": TEA}, {"Err": 1}], [Ok(tea), Err(1)]),
        ("Map<Int, Line>", Flipped[Line, int], [[1, TEA]], {1: tea}),
        ("(Int, Line, Float)", Row[float, int, Line], [1, TEA, 2], (1, tea, 2.0)),
        ("[String?]", list[Note], ["a", None], ["a", None]),
        ("Line", Json, TEA, TEA),
        ("[[[Int]]]", Nested | Json, [[[]]], [[[]]]),
        ("Line", NewType("Sold", Line), TEA, tea),
        ("Line?", None | Line, TEA, tea),
        ("Line", frozendict, frozendict(TEA), frozendict(TEA)),
        ("Dict<Line>", frozendict[str, Line], frozendict(a=tea), frozendict(a=tea)),
        (
            *("Map<Dict<Int>, Line>", frozendict[frozendict[str, int], Line]),
            *[frozendict({frozendict(a=1): tea})] * 2,
        ),
        ("Tree<Int>", Tree[int], frozendict(Node=("Leaf", 1, "Leaf")), Node(Leaf(), 1, Leaf())),
    ],
)
async def test_aliases_unions_and_frozendicts(hosted, declared, annotation, plain, filled):
    queue, seen = echoing(annotation)
    text = source(declared) + TREES
    assert queue.problems(compiled(text).bytecode) == []
    async with hosted(queue) as spec, running(spec, source=text) as engine:
        assert await outcome(engine, "Echo", it=plain) is True
    assert repr(seen) == repr([filled])


@pytest.mark.parametrize(
    ("declared", "annotation", "why"),
    [
        ("Int?", Note, "Int does not fit str"),
        ("[[Int]]", Nested, "Int does not fit list"),
        ("Map<Int, Line>?", Flipped[Line, int], "annotate it with `| None`"),
        ("Map<Int, Line>", Flipped[int, Line], "Int does not fit Line"),
        ("[Int]", frozendict[str, int], "[Int] does not fit frozendict"),
        ("Dict<Int>", frozendict[str, str], "Int does not fit str"),
    ],
)
def test_a_misfit_is_seen_through_an_alias(declared, annotation, why):
    [problem] = echoing(annotation)[0].problems(compiled(source(declared)).bytecode)
    assert why in problem


async def test_a_frozendict_is_taken_wherever_a_dict_is():
    text = """
    import std.json.{Json};
    pub struct Post { raw: Json; notes: Inbox<Dict<Int>> = flow.inbox<Dict<Int>>(2); }
    impl Flow<(Json, Dict<Int>)> for Post {
        fn run() -> (Json, Dict<Int>) { return (self.raw, wait self.notes.receive()); }
    }
    fn same(raw: Json) -> Json { return raw; }
    """
    note = frozendict(a=1)
    fields, send = frozendict(raw=frozendict(b=note)), frozendict(inbox="notes", message=note)
    async with running(Queue("app"), source=text) as engine:
        await engine.start_many([frozendict(flow="Post", id="a", fields=fields, send=send)])
        await engine.start("Post", "b", fields, send=send)
        results = [await engine.result(name, timeout=60) for name in "ab"]
    assert [list(each) for each in results] == [[{"b": note}, note]] * 2
    assert qoqivm.compile(text).call("same", note) == note
