"""Annotations are checked against the declarations, and arguments are made to fit them."""

import math
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import Enum, IntEnum, auto
from typing import Any

import pytest
from pydantic import BaseModel

from qoqivm import Err, Ok, Queue
from tests.queues.rig import SECRET, outcome, running
from tests.queues.test_asgi import served
from tests.support.virtual import compiled


@dataclass
class Line:
    sku: str
    count: int


@dataclass
class Cart:
    lines: list[Line]
    note: str | None


@dataclass
class Price:
    unit_cents: int = 0


@dataclass
class Box[T]:
    items: list[T]


class Size(IntEnum):
    SMALL = 0
    EXTRA_LARGE = 1


class Few(Enum):
    SMALL = auto()


@dataclass
class Lapsed:
    pass


@dataclass
class Paid:
    line: Line


@dataclass
class Split:
    first: int
    second: int


@dataclass
class Refused:
    by: str
    extra: list[int] = field(default_factory=list)


@dataclass
class Misspelt:
    skew: str


@dataclass
class Mistyped:
    count: str


def source(declared):
    return f"""
    struct Line {{ sku: String; count: Int = 1; }}
    struct Cart {{ lines: [Line]; note: String?; }}
    struct Price {{ unitCents: Int; }}
    struct Box<T> {{ items: [T]; }}
    enum Size {{ Small, ExtraLarge }}
    enum Fate {{ Lapsed, Paid(Line), Split(Int, Int), Refused {{ by: String, why: String }} }}
    step fn echo(it: {declared}) -> {declared} by app;
    pub struct Echo {{ it: {declared}; }}
    impl Flow<Bool> for Echo {{ fn run() -> Bool {{ return echo(self.it) == self.it; }} }}
    """


def echoing(annotation, give=lambda it: it):
    queue, seen = Queue("app", secret=SECRET), []

    @queue.step
    async def echo(it: annotation):
        seen.append(it)
        return give(it)

    return queue, seen


@asynccontextmanager
async def embedded(queue):
    yield queue


TEA, tea = {"sku": "tea", "count": 2}, Line("tea", 2)
Fate = Lapsed | Paid | Split | Refused
ROUND_TRIPS = [
    ("Cart", Cart, {"lines": [TEA], "note": None}, Cart([tea], None)),
    ("[Line?]", list[Line | None], [TEA, None], [tea, None]),
    ("Price", Price, {"unitCents": 450}, Price(450)),
    ("Map<String, Int>", dict[str, int], [["a", 1]], {"a": 1}),
    ("Box<Line>", Box[Line], {"items": [TEA]}, Box([tea])),
    ("[Size]", list[Size], ["Small", "ExtraLarge"], [Size.SMALL, Size.EXTRA_LARGE]),
    (
        "[Fate]",
        list[Fate],
        ["Lapsed", {"Paid": TEA}, {"Split": [1, 2]}],
        [Lapsed(), Paid(tea), Split(1, 2)],
    ),
    ("[Result<Line, Int>]", list[Ok[Line] | Err], [{"Ok": TEA}, {"Err": 1}], [Ok(tea), Err(1)]),
    ("Map<Int, Line>", dict[int, Line], [[2**63 - 1, TEA]], {2**63 - 1: tea}),
    (
        "(Duration, Date, Float, Set<Int>)",
        tuple[timedelta, datetime, float, set[int]],
        ["90s", "2031-03-14", "+Inf", [1]],
        (timedelta(seconds=90), datetime(2031, 3, 14, tzinfo=UTC), math.inf, {1}),
    ),
]


@pytest.mark.parametrize("hosted", [embedded, served])
async def test_arguments_are_filled_in_and_may_be_given_back(hosted):
    declared, annotations, plain, filled = zip(*ROUND_TRIPS, strict=True)
    text = source(f"({', '.join(declared)})")
    queue, seen = echoing(tuple[annotations])
    async with hosted(queue) as spec, running(spec, source=text) as engine:
        assert await outcome(engine, "Echo", it=plain) is True
    assert repr(seen) == repr([filled])


async def test_a_dataclass_may_use_snake_case_and_leave_fields_out():
    plain = [{"unitCents": 450}, {"Refused": {"by": "bo", "why": "late"}}]
    queue, seen = echoing(tuple[Price, Fate], lambda _: plain)
    async with running(queue, source=source("(Price, Fate)")) as engine:
        assert await outcome(engine, "Echo", it=plain) is True
    assert seen == [(Price(450), Refused("bo"))]


@pytest.mark.parametrize("hosted", [embedded, served])
async def test_keywords_and_acronyms_have_python_names(hosted):
    @dataclass
    class Route:
        http_url_path: str
        user_id: int
        class_: int = 0

    queue, seen = Queue("app", secret=SECRET), []

    @queue.step
    def pass_(from_: str, via_http_route: Route):
        seen.append((from_, via_http_route))

    text = """
    struct Route { httpURLPath: String; user_id: Int; userId: Int; class: Int; }
    step fn pass(from: String, viaHTTPRoute: Route) by app;
    pub struct Send { it: Route; }
    impl Flow<Void> for Send { fn run() { pass("ada", self.it); } }
    """
    plain = {"httpURLPath": "/", "user_id": 1, "userId": 2, "class": 3}
    async with hosted(queue) as spec, running(spec, source=text) as engine:
        assert await outcome(engine, "Send", it=plain) is None
    assert seen == [("ada", Route("/", 1, 3))]


@dataclass
class Count:
    count: Line


@dataclass
class Tally:
    tally: dict[str, int | None]


@pytest.mark.parametrize(
    ("variant", "held", "filled"),
    [
        ("Count(Line)", TEA, Count(tea)),
        ("Count { count: Line }", {"count": TEA}, Count(tea)),
        ("Tally(Dict<Int?>)", {"tally": 1}, Tally({"tally": 1})),
        ("Tally(Dict<Int?>)", {"tally": None}, Tally({"tally": None})),
        ("Tally { tally: Map<String, Int?> }", {"tally": [["a", 1]]}, Tally({"a": 1})),
    ],
)
async def test_a_variants_value_may_have_a_key_that_is_named_as_its_field(variant, held, filled):
    queue, seen = echoing(Count | Tally)
    async with running(queue, source=f"{source('Held')} enum Held {{ {variant} }}") as engine:
        assert await outcome(engine, "Echo", it={type(filled).__name__: held}) is True
    assert seen == [filled]


async def test_a_pydantic_model_is_filled_in():
    class Model(BaseModel):
        sku: str
        count: int

    queue, seen = echoing(Model)
    async with running(queue, source=source("Line")) as engine:
        assert await outcome(engine, "Echo", it=TEA) is True
    assert seen == [Model(**TEA)]


async def test_a_dataclass_that_refuses_its_values_stops_the_instance():
    @dataclass
    class Positive:
        count: int

        def __post_init__(self):
            raise ValueError("a count must be above 0")

    queue, seen = echoing(Positive)
    async with running(queue, source=source("Line")) as engine:
        said = await outcome(engine, "Echo", it=TEA)
    assert said.startswith("R0016") and said.endswith("above 0") and not seen


@pytest.mark.parametrize(
    ("declared", "annotation", "why"),
    [
        ("Int", str, "Int does not fit str"),
        ("Float", int, "Float does not fit int"),
        ("String?", str, "annotate it with `| None`"),
        ("[Int]", list[Line], "Int does not fit Line"),
        ("(Int, Bool)", tuple[int, str], "Bool does not fit str"),
        ("Dict<Bool>", dict[str, str], "Bool does not fit str"),
        ("Line", str, "Line does not fit str"),
        ("Line", Misspelt, "Line has no field 'skew'"),
        ("Box<Line>", Box[Mistyped], "field 'items': field 'count': Int does not fit str"),
        ("Size", Few, "no member that can be Size.ExtraLarge"),
        ("Int", "Nowhere", "name 'Nowhere' is not defined"),
    ],
)
def test_an_annotation_that_cannot_fit_is_reported(declared, annotation, why):
    [problem] = echoing(annotation)[0].problems(compiled(source(declared)).bytecode)
    assert "the handler of step 'echo'" in problem and why in problem


@pytest.mark.parametrize("annotation", [Any, object, dict, dict[str, Any], Line | None, [Line]])
def test_a_loose_annotation_is_let_be(annotation):
    assert echoing(annotation)[0].problems(compiled(source("Line")).bytecode) == []
