"""What a compiled program holds, and what it leaves out."""

import subprocess
import sys

import qoqivm
from qoqivm.vm import bytecode
from qoqivm.vm import opcodes as op

SHOP = """
trait Priced { fn cents() -> Int; }
struct Item { price: Int; }
impl Priced for Item { fn cents() -> Int { return self.price; } }
fn total<T: Priced>(items: [T]) -> Int { return items.map(item -> item.cents()).sum(); }
fn main() { println(total([Item { price: 2 }]), 3.days()); }
"""


def kept_at_steps(body):
    """The names in scope at each step of a function."""
    program = qoqivm.compile(f"step fn mark() {{}}\nfn f(given: Int?) {{ {body} }}").bytecode
    function = program.functions[program.exports["f"]]
    steps = [pc for pc, each in enumerate(function.code) if each[0] == op.STEP.number]
    return [[v.name for v in function.variables if v.start <= pc < v.end][1:] for pc in steps]


def test_a_variable_is_kept_only_inside_its_block():
    body = "mark(); let a = 1; { let b = 2; mark(); } mark(); for c in [1] { mark(); } mark();"
    assert kept_at_steps(body) == [[], ["a", "b"], ["a"], ["a", "(items)", "(index)", "c"], ["a"]]


def test_a_match_keeps_what_it_bound_and_not_its_subject():
    body = "match (given, [1]) { case (null, big): mark(); case (n, _): mark(); } mark();"
    assert kept_at_steps(body) == [["big"], ["n"], []]


def test_a_test_keeps_its_names_only_where_it_held():
    body = """let r: Result<Int, Int> = Ok(1);
    if r is Ok(a) { mark(); } else { mark(); }
    if !(r is Ok(b)) { mark(); return; } mark();"""
    assert kept_at_steps(body) == [["r", "a"], ["r"], ["r"], ["r", "b"]]


def test_deferred_code_keeps_only_what_came_before_it():
    assert kept_at_steps("let a = 1; defer mark(); let b = 2; mark();") == [["a", "b"], ["a"]]


def test_only_library_code_that_is_reached_is_included():
    names = {function.name for function in qoqivm.compile(SHOP).bytecode.functions}
    assert "std.arrays.Array.map" in names
    assert "std.arrays.Array.filter" not in names


def test_the_bytes_do_not_depend_on_what_was_compiled_before():
    qoqivm.compile('fn main() { println(set.of([1]), json.encode(1.5), regex.must("a")); }')
    here = bytecode.dump(qoqivm.compile(SHOP).bytecode)
    script = (
        "import sys, qoqivm; from qoqivm.vm import bytecode;"
        "sys.stdout.buffer.write(bytecode.dump(qoqivm.compile(sys.argv[1]).bytecode))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, SHOP]) == here


def test_nested_defers_make_code_in_proportion():
    body = "println(1);"
    for _ in range(30):
        body = f"defer {{ {body} }} for n in 0..2 {{ if n == 1 {{ break; }} }}"
    program = qoqivm.compile(f"fn main() {{ {body} }}").bytecode
    assert len(program.functions[program.exports["main"]].code) < 30 * 40
