"""What the parser lets through, however deep or long, compiles and runs."""

import sys

import pytest

import qoqivm

DEEP = 195
LONG = 990

# The body of `main`, which prints 1.
BODIES = {
    "parentheses": f"println({'(a * ' * DEEP}1{')' * DEEP});",
    "arrays": f"println({'[' * DEEP}a{']' * DEEP}.len());",
    "calls": f"println({'same(' * DEEP}a{')' * DEEP});",
    "ifs": f"{'if a > 0 {' * DEEP} println(a); {'}' * DEEP}",
    "if values": f"println({'if a > 0 {' * DEEP} a {'} else { 0 }' * DEEP});",
    "matches": f"{'match a { case 1: ' * DEEP} println(a); {'default: { } }' * DEEP}",
    "defers": f"{'defer {' * DEEP} println(a); {'}' * DEEP}",
    "signs": f"println({'~' * 900}a);",
    "products": f"println({'a * ' * LONG}a);",
    "conditions": f"if {'a > 0 && ' * LONG}true {{ println(a); }}",
    "methods": f"println(a{'.abs()' * LONG});",
    "pipes": f"println(a{' |> same()' * LONG});",
    "else ifs": f"{'if a == 0 { } else ' * LONG}{{ println(a); }}",
}


@pytest.mark.parametrize("name", BODIES)
def test_it_runs_and_the_recursion_limit_is_left_as_it_was(name):
    limit = sys.getrecursionlimit()
    text = f"fn same<T>(x: T) -> T {{ return x; }} fn main() {{ let a = 1; {BODIES[name]} }}"
    program, written = qoqivm.compile(text), []
    for translate in (False, True):
        program.run(write=written.append, translate=translate)
    assert ("".join(written), sys.getrecursionlimit()) == ("1\n1\n", limit)
