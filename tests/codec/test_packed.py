"""Single values: packed, cloned and digested."""

import math

import pytest

from qoqivm.vm.snapshot import SnapshotError, clone, digest, pack, unpack
from qoqivm.vm.values import Closure, Map, Set, Struct, Variant, err, ok, shape
from tests.codec.graphs import LOOK_ALIKES, PAIR, RUN, SOME, assert_same


def keyed(kind, *keys):
    made = kind()
    made.entries = {key: key if kind is Set else (key, [key]) for key in keys}
    return made


def tangle():
    shared = [1, "é" * 1000]
    ring = Struct(PAIR, [shared, None])
    ring.fields[1] = (ring, ok(shared), {"b": keyed(Map, 2, 1), "a": keyed(Set, "x")})
    return ring


@pytest.mark.parametrize("copy", [clone, lambda value: unpack(pack(value))])
@pytest.mark.parametrize("value", [*LOOK_ALIKES, -(2**63), -math.inf, LOOK_ALIKES, (), tangle()])
def test_a_copy_is_exact(copy, value):
    assert_same(value, copy(value))


def test_a_clone_shares_its_texts_and_nothing_that_can_change():
    value = tangle()
    items = value.fields[0]
    for copied in (clone(value).fields[0], clone(items)):
        assert copied is not items
        assert copied[1] is items[1]


def test_what_is_shared_is_packed_once():
    value = ["x" * 10_000]
    for _ in range(100):
        value = [value, value, (value,)]
    assert len(pack(value)) < 13_000
    assert digest(value) == digest(clone(value))


def test_a_function_is_not_data():
    with pytest.raises(SnapshotError, match="function is not data"):
        pack([Closure(RUN)])


def test_cut_bytes_are_refused():
    data = pack(tangle())
    for end in range(len(data)):
        with pytest.raises(SnapshotError):
            unpack(data[:end])


def test_a_digest_goes_by_content():
    shared = [1]
    assert digest([shared, shared]) == digest([[1], [1]])
    assert digest({"a": [1], "b": 0.0}) == digest({"b": -0.0, "a": [1]})
    assert digest([keyed(Set, 1, 2), keyed(Map, 1, 2)]) == digest(
        [keyed(Set, 2, 1), keyed(Map, 2, 1)]
    )
    assert digest(tangle()) == digest(tangle())


def test_different_values_have_different_digests():
    values = [
        *(1, True, "1", None, [1], (1,), [[1]], [1, 2], [2, 1], "x" * 300, "x" * 301),
        *({}, [], keyed(Set), keyed(Map), {"a": 1, "b": 2}, {"a": 2, "b": 1}, ok(1), err(1)),
        *(Variant(SOME, (1,)), Variant(shape("Other", "Some", ("0",)), (1,))),
    ]
    assert len(set(map(digest, values))) == len(values)
