"""Showing, comparing and freezing values, at any depth."""

import itertools
import math

import pytest

from qoqivm.vm.compare import compare, equal, freeze
from qoqivm.vm.failure import Failure
from qoqivm.vm.limits import Limits
from qoqivm.vm.runtime import make_map
from qoqivm.vm.show import show
from qoqivm.vm.values import UNKNOWN, Cell, Closure, Struct, Variant, ok, shape
from tests.vm.assembly import assemble
from tests.vm.running import start

POINT = shape("Point", None, ("x", "y"))
DEEP = 100_000


@pytest.fixture
def machine():
    return start(assemble("UNREACHABLE"), limits=Limits(text_length=10 * DEEP))[0]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("bare\n", "bare\n"),
        ([None, True, 3.0, -0.0, 2.5, 1e20], "[null, true, 3, -0, 2.5, 100000000000000000000]"),
        ((1e21, math.nan, math.inf, -math.inf), "(1e+21, NaN, +Inf, -Inf)"),
        (ok('a"\\\n\x1b'), r'Ok("a\"\\\n\u{1B}")'),
        (Struct(POINT, [1, {"k": []}]), '{x: 1, y: {"k": []}}'),
        (Variant(shape("E", "Moved", ("by",)), (2,)), "Moved {by: 2}"),
        (make_map((1, 2), Variant(UNKNOWN)), "{(1, 2): Unknown}"),
    ],
)
def test_values_print_as_the_language_says(value, text):
    assert show(value, None) == text


def ring(item):
    items = [item]
    items.append(items)
    return items


def test_a_value_may_hold_itself(machine):
    assert show(ring(1), machine) == "[1, [...]]"
    assert equal(ring(1), ring(1), machine)
    assert not equal(ring(1), ring(2), machine)
    assert compare(ring(1), ring(1), machine) == 0
    with pytest.raises(Failure, match="cannot hold itself"):
        freeze(ring(1))


def doubled(times):
    value = [1]
    for _ in range(times):
        value = [value, value]
    return value


def test_a_value_that_shares_parts_costs_only_its_size(machine):
    assert equal(doubled(200), doubled(200), machine)
    assert show(doubled(200), machine, 5) == "[[[[[…"
    with pytest.raises(Failure, match="over the limit of 1,000,000"):
        show(doubled(200), machine)


def nested(wrap, core):
    for _ in range(DEEP):
        core = wrap(core)
    return core


@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: (v,), ok, lambda v: {"": v}])
def test_depth_needs_no_recursion(wrap, machine):
    one, two = nested(wrap, 1), nested(wrap, 2)
    assert show(one, machine).index("1") >= DEEP
    assert not equal(one, two, machine)
    assert freeze(one) not in {freeze(two)}


def test_deep_values_are_ordered_and_freed(machine):
    assert compare(nested(lambda v: [v], 1), nested(lambda v: [v], 2), machine) == -1
    nested(lambda v: Closure(None, (Cell(Struct(POINT, [make_map(1, v), 0])),)), None)


def distinct_values():
    flat = [0, 1, 1.5, True, False, None, "", "1", (), [], {}, (1,), [1], (True,), (1, "a")]
    held = [((1,), 2), (1, (2,)), ok(1), ok(True), Struct(POINT, [1, 2]), make_map(1, 2), {"1": 2}]
    return flat + held


def test_keys_are_the_same_exactly_when_values_are_equal():
    pairs = itertools.product(enumerate(distinct_values()), repeat=2)
    twins = distinct_values()
    for (i, left), (j, _) in pairs:
        assert equal(left, twins[j], None) == (freeze(left) == freeze(twins[j])) == (i == j)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        (make_map(1, 2, 3, 4), make_map(3, 4, 1, 2)),
        ((1, 2), (1, 2.0)),
        (ok(2), ok(2.0)),
        (Struct(POINT, [0, 1]), Struct(POINT, [-0.0, 1])),
    ],
)
def test_order_and_spelling_do_not_count(left, right):
    assert equal(left, right, None)
    assert freeze(left) == freeze(right)


def test_order(machine):
    for rising in ([-1, 0.5, 2, math.nan], [False, True], [(), (1,), (1, "a"), (1, "b"), (2,)]):
        for (i, left), (j, right) in itertools.product(enumerate(rising), repeat=2):
            assert compare(left, right, machine) == (i > j) - (i < j)
    with pytest.raises(Failure, match="Int and String have no order"):
        compare(1, "a", machine)
