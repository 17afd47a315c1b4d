"""What the parser lets through, however deep or long, compiles and runs."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import qoqivm
from qoqivm.errors import RunError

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


def test_deep_values_and_calls_need_no_more_of_another_threads_stack():
    text = """
        struct Loop {}
        impl Ordered for Loop {
            fn compare(other: Loop) -> Int { return [self, other].sorted().len(); }
        }
        fn down(n: Int) -> Int { return if n == 0 { 0 } else { down(n - 1) + 1 }; }
        fn nested() -> Any { let a: Any = 1; for _ in 0..100_000 { a = [a]; } return a; }
        fn main() {
            println(nested() == nested(), "${nested()}".len(), down(9_990));
            println(json.parse("[".repeat(100_000) + "]".repeat(100_000)).isOk());
            println([Loop {}, Loop {}].sorted());
        }"""
    written = []
    with ThreadPoolExecutor(1) as pool, pytest.raises(RunError, match="nested too deeply"):
        pool.submit(lambda: qoqivm.compile(text).run(write=written.append)).result()
    assert "".join(written) == "true 200001 9990\nfalse\n"
