"""Whatever is done between saves, restoring gives the same objects; damage never passes."""

import random
import tracemalloc

import cbor2
import pytest

from qoqivm.vm.compare import freeze
from qoqivm.vm.fiber import Frame
from qoqivm.vm.snapshot import Saver, SnapshotError, restore
from qoqivm.vm.snapshot.layout import catalog_of, seal
from qoqivm.vm.values import Cell, Closure, Map, Set, Struct, Variant
from tests.codec.graphs import PAIR, PROGRAM, RUN, SOME, Mutator, assert_same
from tests.codec.programs import program


class Kept:
    """Roots, with the parts that a store would hold of them."""

    def __init__(self, roots):
        self.roots, self.saver, self.parts = roots, Saver(PROGRAM), []
        self.written_bytes = self.most_parts = 0
        self.save()

    def save(self, changed=()):
        part = self.saver.save(self.roots, changed)
        self.parts = [part.data] if part.whole else [*self.parts, part.data]
        self.written_bytes += len(part.data)
        self.most_parts = max(self.most_parts, len(self.parts))
        assert self.saver.size_bytes == sum(map(len, self.parts))
        return part

    def touch(self, thing, key=None):
        if self.saver.touched is not None:
            self.saver.touched[id(thing) if key is None else (id(thing), key)] = thing

    def check(self):
        assert_same(self.roots, restore(self.parts, PROGRAM)[0])

    def wake(self):
        self.check()
        self.roots, self.saver = restore(self.parts, PROGRAM)


def task(*slots):
    return ("running", [Frame(RUN, 4, [*slots, None, None][:3], [])])


def round_trip(value):
    return restore(Kept({0: (value,)}).parts, PROGRAM)[0][0][0]


@pytest.mark.parametrize("seed", range(30))
def test_random_changes_are_never_missed(seed):
    rng = random.Random(seed)
    # The ballast makes whole parts rare, so that long runs of appended ones are tried.
    kept = Kept({9: ("b" * rng.choice([0, 900, 100_000]), [])})
    mutator = Mutator(rng, kept.roots, None)
    for _ in range(70):
        mutator.touched = kept.saver.touched
        for _ in range(rng.choice([1, 3, 10])):
            mutator.change()
        kept.save(mutator.changed)
        mutator.changed.clear()
        if rng.random() < 0.12:
            kept.wake()
            mutator = Mutator(rng, kept.roots, None)
    kept.check()


@pytest.mark.parametrize("kind", [list, dict, Map, Set])
def test_random_changes_to_one_long_holder_are_never_missed(kind):
    rng = random.Random(0)
    kept = Kept({0: ("b" * 500_000, []), 1: (kind(), [])})
    for _ in range(6):
        holder, mutator = kept.roots[1][0], Mutator(rng, {}, None)
        mutator.value = mutator.scalar
        kept.touch(holder)
        for _ in range(150):
            if kind is list:
                holder.append(mutator.scalar())
            else:
                mutator.put(holder, mutator.key(holder), 0)
        for _ in range(60):
            kept.save()
            mutator.touched = kept.saver.touched
            for _ in range(rng.choice([1, 2, 3, 8])):
                (mutator.change_array if kind is list else mutator.change_entries)(holder)
        kept.save()
        kept.wake()


def test_aliases_cycles_and_captured_variables_survive():
    shared, counter = [1], Cell(0)
    ring = (shared, Variant(SOME, (shared,)))
    shared.append(ring)
    value = [ring, shared, Closure(RUN, (counter,)), Closure(RUN, (counter,)), {"z": 1, "a": 2}]
    assert_same(value, round_trip(value))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: [inner],
        lambda inner: (inner, 1),
        lambda inner: {"k": inner},
        lambda inner: Variant(SOME, (inner,)),
    ],
)
def test_any_depth(wrap):
    value = None
    for _ in range(100_000):
        value = wrap(value)
    assert_same(value, round_trip(value))


def test_sets_as_keys_of_sets_are_found_again():
    inner, outer = Set(), Set()
    inner.entries[1] = 1
    key = Struct(PAIR, [inner, 2])
    outer.entries[freeze(key)] = key
    for value in ([inner, outer], [outer, inner]):
        assert_same(value, round_trip(value))


@pytest.mark.parametrize(
    ("pc", "slots"),
    [
        (0, ["a", "b", "c"]),
        (3, ["a", None, None]),
        (4, ["a", "b", None]),
        (6, ["a", "b", None]),
        (7, ["a", None, "c"]),
    ],
)
def test_only_variables_in_scope_are_kept(pc, slots):
    [frame] = round_trip([Frame(PROGRAM.functions[1], pc, ["a", "b", "c"], [7])])
    assert (frame.slots, frame.stack) == (slots, [7])


def test_a_usual_instance_is_small_and_untracked():
    header = (bytes(16), 3, 1_800_000_000_000, 2, None)
    kept = Kept({0: header, 1: task(Struct(PAIR, ["order:1", 1200]), 5, 6)})
    assert kept.saver.size_bytes <= 120
    assert kept.saver.touched is None


@pytest.mark.parametrize(
    "held",
    [
        lambda: "x" * 1_000_000,
        lambda: list(range(10**9, 10**9 + 100_000)),
        lambda: [Struct(PAIR, [n, "y" * 90]) for n in range(10_000)],
    ],
)
def test_what_is_held_unchanged_is_not_written_again(held):
    kept = Kept({1: task(held())})
    first_bytes = kept.written_bytes
    for step in range(1000):
        kept.roots[1][1][0].slots[1] = step
        kept.save([1])
    assert kept.written_bytes < 2.2 * first_bytes
    kept.check()


@pytest.mark.parametrize("start", ["", []])
@pytest.mark.parametrize("wakes", [False, True])
def test_a_growing_transcript_costs_a_few_times_its_length(start, wakes):
    rng = random.Random(1)
    kept = Kept({1: task(start[:])})
    for step in range(1000):
        slots, said = kept.roots[1][1][0].slots, rng.randbytes(2000).hex()
        if start == []:
            kept.touch(slots[0])
        slots[0] += said if start == "" else [said]
        kept.save([1])
        if wakes and step % 100 == 0:
            kept.wake()
    assert kept.written_bytes < 3 * 4_000_000
    kept.check()


def test_old_versions_of_a_growing_text_leave_memory():
    kept = Kept({1: task("x" * 2_000_000)})
    tracemalloc.start()
    for step in range(200):
        kept.roots[1] = task(kept.roots[1][1][0].slots[0] + str(step))
        kept.save([1])
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 40_000_000
    assert kept.written_bytes < 2_100_000
    kept.check()


def test_one_root_of_many():
    kept = Kept({n: task(n) for n in range(5_000)})
    kept.roots[70][1][0].slots[0] = "changed"
    del kept.roots[71]
    kept.roots[-1] = task("new")
    assert len(kept.save([-1, 70, 71]).data) < 100
    kept.check()


def test_a_deep_stack_is_written_near_its_top():
    kept = Kept({1: (0, [Frame(RUN, 4, [n, 0, 0], []) for n in range(5_000)])})
    kept.roots[1][1].append(Frame(RUN, 4, [0, 0, 0], []))
    assert len(kept.save([1]).data) < 400
    kept.check()


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize(
    ("kind", "key", "change"),
    [
        (list, 1, lambda items: items.__setitem__(1, True)),
        (list, 1, lambda items: items.__setitem__(1, 1.0)),
        (list, -1, lambda items: items.append(5)),
        (list, 9_999, lambda items: items.pop()),
        (list, (0, 0), lambda items: items.pop(0)),
        (list, None, lambda items: items.insert(4_000, "new")),
        (list, None, lambda items: items.append(items.pop(0))),
        (dict, "1", lambda table: table.update({"1": True})),
        (dict, "new", lambda table: table.update(new=1)),
        (dict, "50", lambda table: table.pop("50")),
        (dict, "50", lambda table: table.update({"50": table.pop("50")})),
    ],
)
def test_one_item_of_many(kind, key, change, narrow):
    kept = Kept({1: ([*range(10_000)] if kind is list else {str(n): n for n in range(10_000)},)})
    kept.wake()
    kept.touch(kept.roots[1][0], key if narrow else None)
    change(kept.roots[1][0])
    assert len(kept.save().data) < 50
    kept.check()


def test_parts_do_not_pile_up():
    kept = Kept({1: task("x" * 20_000)})
    for _ in range(2_000):
        kept.save([1])
    assert 10 < kept.most_parts < 50


def test_what_is_let_go_leaves_the_snapshot():
    box = Struct(PAIR, ["x" * 1_000_000, "y" * 5_000])
    kept = Kept({1: task(box)})
    kept.touch(box)
    box.fields[0] = ""
    for _ in range(40):
        kept.save()
    assert kept.saver.size_bytes < 6_000
    kept.touch(box)
    box.fields[1] = ""
    assert kept.save().whole
    assert kept.saver.size_bytes < 100


@pytest.mark.parametrize("unkeepable", [object(), "\ud800"])
def test_after_a_refused_save_nothing_is_lost(unkeepable):
    items = list(range(5_000))
    kept = Kept({1: (items,)})
    kept.touch(items)
    items[:2] = "kept", unkeepable
    with pytest.raises(SnapshotError, match="cannot be kept"):
        kept.save()
    items[1] = 1
    kept.save()
    kept.check()


def test_any_damage_is_noticed():
    kept = Kept({0: ("x" * 2_000,), 1: task(0)})
    for _ in range(2):
        kept.save([1])
    first, second, third = kept.parts
    broken = [[], [second], [first, third], [first, third, second], [first, second, second]]
    for index in range(len(second)):
        flipped = bytearray(second)
        flipped[index] ^= 4
        broken += [[first, bytes(flipped)], [first, second[:index]]]
    for parts in broken:
        with pytest.raises(SnapshotError):
            restore(parts, PROGRAM)


@pytest.mark.parametrize(
    "row", [[1, [0]], [9, [0], "x"], [0, [5]], [999], [17], [7, 5, 0], [2, "k"], [], "text"]
)
def test_a_table_that_makes_no_sense_is_refused(row):
    part, _ = seal(cbor2.dumps([[], [[0, [0]]], [row], []]), catalog_of(PROGRAM).fingerprint)
    with pytest.raises(SnapshotError, match="damaged"):
        restore([part], PROGRAM)


def test_another_format_or_program_is_named():
    [part] = Kept({0: (1,)}).parts
    with pytest.raises(SnapshotError, match="format 2, but this release reads format 1"):
        restore([b"\x02" + part[1:]], PROGRAM)
    with pytest.raises(SnapshotError, match="another program"):
        restore([part], program())
