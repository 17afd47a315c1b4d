"""What the library owes the machine: its limits, its budget, its host and its record of changes."""

import time

import pytest

import qoqivm
from qoqivm.vm.failure import Failure
from qoqivm.vm.fiber import Paused
from qoqivm.vm.limits import Limits
from qoqivm.vm.values import Map, Set
from tests.stdlib.running import call, machine_for

# Each makes a text of n characters, or an array of n items, for n = 12 and n = 13.
SIZED = [
    '"x".repeat(n)',
    '"x".padLeft(n)',
    '"x".padRight(n, "ab")',
    '"ab".replace("a", "x".repeat(n - 1))',
    '("ß" + "x".repeat(n - 2)).upper()',
    '("İ" + "x".repeat(n - 2)).lower()',
    '("ß" + "x".repeat(n - 2)).capitalize()',
    '["x".repeat(n - 3), "x"].join("--")',
    '[1, 2].join("x".repeat(n - 2))',
    'toString(["x".repeat(n - 4)])',
    'json.encode("x".repeat(n - 2))',
    'json.pretty(["x".repeat(n - 8)])',
    'regex.must("a").replace("ab", "x".repeat(n - 1))',
    'regex.escape("." + "x".repeat(n - 2))',
    'encoding.toBase64("x".repeat(n - 3))',
    'encoding.toHex("x".repeat(n - 6))',
    'encoding.toUrl(" " + "x".repeat(n - 3))',
    'encoding.toHtml("<" + "x".repeat(n - 4))',
    "format.padded(1, n)",
    "format.padded(-1, n)",
    "format.fixed(1, n - 2)",
    'format.grouped(1000, "x".repeat(n - 4))',
    'time.utc(0).format("%F" + "x".repeat(n - 10))',
    "random.token(n)",
]
COUNTED = [
    "arrays.fill(n, 0)",
    "arrays.range(n)",
    "(0..n).map(i -> i)",
    "[0].concat(arrays.fill(n - 1, 0))",
    "[0, 1].flatMap(i -> arrays.fill(6 + i * (n - 12), 0))",
    "inserted(arrays.fill(n - 1, 0))",
    '"x".repeat(n).chars()',
    '",".repeat(n - 1).split(",")',
    '"\\n".repeat(n).lines()',
    '"x ".repeat(n).words()',
    'regex.must("x").findAll("x".repeat(n))',
    'regex.must(",").split(",".repeat(n - 1))',
    'json.decode<[Int]>("[" + "0,".repeat(n - 1) + "0]")!',
    "set.of([-1]).union(set.of(arrays.range(n - 1)))",
    "added(set.of(arrays.range(n - 1)))",
]
HELPERS = """
fn inserted(items: [Int]) -> [Int] { items.insertAt(0, 0); return items; }
fn added(members: Set<Int>) -> Set<Int> { members.add(-1); return members; }
"""


@pytest.mark.parametrize(
    ("expression", "limits"),
    [(text, Limits(text_length=12)) for text in SIZED]
    + [(text, Limits(array_items=12)) for text in COUNTED],
)
def test_a_value_may_reach_its_limit_but_not_pass_it(expression, limits):
    source = f"fn size(n: Int) -> Int {{ return ({expression}).len(); }}{HELPERS}"
    machine = machine_for(source, limits)
    assert call(machine, "size", 12) == 12
    with pytest.raises(Failure, match="limit of 12") as raised:
        call(machine, "size", 13)
    assert raised.value.kind == "size"


@pytest.mark.parametrize(
    "work",
    [
        "vast.unique()",
        "set.of(vast)",
        "map.of(vast.zip(vast))",
        "vast.groupBy(row -> row)",
        "vast.countBy(row -> row)",
        "vast.sorted()",
        "vast.contains(vast[0].take(9_999).concat([1]))",
    ],
)
def test_work_that_cannot_pause_ends_with_the_budget(work):
    machine = machine_for(f"fn f(vast: [[Int]]) {{ {work}; }}")
    with pytest.raises(Failure) as raised:
        call(machine, "f", [[0] * 10_000] * 100_000, give_up_s=time.perf_counter() + 0.1)
    assert raised.value.kind == "budget"


@pytest.mark.parametrize("work", ["findAll(text)", "split(text)", 'replace(text, "y")'])
def test_a_search_with_many_matches_can_be_paused(work):
    machine = machine_for(f'fn f(text: String) {{ regex.must("x").{work}; }}')
    program = machine.image.program
    frames = [machine.enter(program.functions[program.exports["f"]], ["x" * 1_000_000])]
    assert isinstance(machine.run(frames, time.perf_counter() + 0.01), Paused)


def test_printing_and_logging_go_to_the_host():
    machine = machine_for("""fn f() {
        print("a", 1); println(); println([2.0], "b", null);
        let items = [1];
        log.info("paid", {"cents": 5, "to": "bo", "items": items});
        items.push(2);
        let counts = {"n": 1};
        log.debug("d"); log.warn("w", counts); log.error("e", Late { days: 2 }); log.info("i", 7);
    }
    struct Late { days: Int; }""")
    call(machine, "f")
    assert "".join(machine.host.written) == "a 1\n[2] b null\n"
    assert machine.host.logged == [
        ("info", "paid", {"cents": 5, "to": "bo", "items": "[1]"}),
        ("debug", "d", {}),
        ("warn", "w", {"n": 1}),
        ("error", "e", {"days": 2}),
        ("info", "i", {"value": 7}),
    ]


def holding(kind, entries):
    made = kind()
    made.entries = entries
    return made


HOLDERS = {
    "[Int]": lambda: [1, 2],
    "Dict<Int>": lambda: {"a": 1},
    "Map<Int, Int>": lambda: holding(Map, {1: (1, 1)}),
    "Set<Int>": lambda: holding(Set, {1: 1}),
}
CHANGES = {
    "[Int]": "push(3)|pop()|removeAt(0)|insertAt(0, 3)|clear()|swap(0, 1)",
    "Dict<Int>": 'set("b", 1)|getOrSet("b", 1)|update("a", 0, n -> 2)|remove("a")|clear()',
    "Map<Int, Int>": "set(2, 1)|getOrSet(2, 1)|update(1, 0, n -> 2)|remove(1)|clear()",
    "Set<Int>": "add(2)|remove(1)|clear()",
}


@pytest.mark.parametrize("translate", [False, True])
@pytest.mark.parametrize(
    ("kind", "change"), [(kind, c) for kind, changes in CHANGES.items() for c in changes.split("|")]
)
def test_every_change_is_noted_for_the_next_write(kind, change, translate):
    machine = machine_for(f"fn f(x: {kind}) {{ x.{change}; }}", translate=translate)
    machine.touched = {}
    holder = HOLDERS[kind]()
    call(machine, "f", holder)
    assert any(touched is holder for touched in machine.touched.values())


def test_a_function_given_to_the_library_may_be_snapshotted_inside_it():
    program = qoqivm.compile("""
        fn slow<T>(value: T) -> T { wait time.after(0.seconds()); return value; }
        fn main() {
            let items = [3, 1, 2];
            println(items.map(slow), items.filter(n -> slow(n > 1)));
            println(items.sorted((a, b) -> slow(a < b)), items.sortedBy(n -> slow(-n)));
            println(items.groupBy(n -> slow(n.isOdd())), items.sumOf(n -> slow(n)));
            println({"k": 1}.update("k", 0, n -> slow(n + 1)), (0..2).map(n -> slow(n)));
            println(result.attempt(() -> items[slow(3)]).isErr(), slow(regex.must("b")).find("b"));
        }""")
    written = []
    program.run(write=written.append, stress=True)
    assert "".join(written).splitlines() == [
        "[3, 1, 2] [3, 2]",
        "[1, 2, 3] [3, 2, 1]",
        "{true: [3, 1], false: [2]} 6",
        "2 [0, 1]",
        "true b",
    ]
