"""Translated code cannot be told from the interpreter."""

import ast
import builtins

import pytest

from qoqivm.vm.limits import Limits
from qoqivm.vm.translate import entry
from tests.vm.generated import Generator
from tests.vm.running import both_ways, compiled, run


@pytest.mark.parametrize("seed", range(12))
def test_generated_programs(seed):
    both_ways(Generator(seed).program(), tracking=seed % 2 == 0, cleanup=seed % 3 == 0)


@pytest.fixture
def sources(monkeypatch):
    """All the Python that is compiled for translations while the test runs."""
    seen, real = [], compile

    def watching(source, name, *rest, **options):
        if str(name).startswith(("<translation", "<site")):
            seen.append(source)
        return real(source, name, *rest, **options)

    monkeypatch.setattr(builtins, "compile", watching)
    return seen


def test_a_programs_words_never_become_python(sources):
    record = both_ways("""
        struct Secret { secretField: String; }
        trait Tells { fn secretMethod() -> String; }
        impl Tells for Secret { fn secretMethod() -> String { return self.secretField; } }
        fn secretFunction(secretName: Tells) -> String { return "${secretName.secretMethod()}'{"; }
        fn main() {
            for _ in 0..20 { print(secretFunction(Secret { secretField: "secret\\"\\n" })); }
        }""")
    assert record.output == "secret\"\n'{" * 20
    assert sources
    assert not any("secret" in source.lower() for source in sources)


def test_only_hot_code_is_translated_even_in_a_resumed_call(sources):
    program = """
        step fn echo(n: Int) -> Int { return n; }
        fn main() { let sum = 0; for i in 0..echo(%d) { sum += i; } println(sum); }"""
    assert run(compiled(program % 10)).output == "45\n"
    assert not sources
    assert run(compiled(program % 10_000)).output == "49995000\n"
    assert any(isinstance(node, ast.For) for node in ast.walk(ast.parse(sources[0])))


def test_a_loop_entered_again_with_larger_numbers_still_checks_them():
    record = both_ways("""
        step fn echo(n: Int) -> Int { return n; }
        fn grow(start: Int) {
            let n = echo(start);
            for i in 0..20 { println(n * i); }
        }
        fn main() { grow(1); grow(1 << 60); }""")
    assert record.failure[:2] == (
        "arithmetic",
        "integer overflow: 1152921504606846976 * 8 does not fit an Int",
    )


@pytest.mark.parametrize("place", ["text", "box.text", "texts[1]", "shared"])
def test_appending_leaves_other_holders_alone_and_stops_at_the_limit(place):
    record = both_ways(
        f"""struct Box {{ text: String; }}
        fn main() {{
            let text = ""; let box = Box {{ text: "" }}; let texts = ["", ""]; let shared = "";
            let read = () -> shared;
            let earlier: [String] = [];
            defer println(earlier[2], {place}.len());
            for i in 0..9 {{ earlier.push({place}); {place} += "${{i}}"; {place} += {place}; }}
        }}""",
        limits=Limits(text_length=40),
    )
    assert record.failure[:2] == ("size", "a text of 62 characters is over the limit of 40")
    assert record.output == "001001 31\n"


@pytest.mark.parametrize("tracking", [False, True])
def test_a_long_queue_is_an_ordinary_array_to_all_who_look(tracking):
    program = compiled("""
        struct Holder { items: [Int]; }
        step fn echo(n: Int) -> Int { return n; }
        fn main() {
            let queue = (0..6000).toArray();
            let holder = Holder { items: queue };
            let sum = 0;
            while !queue.isEmpty() {
                let n = queue.removeAt(0);
                sum = sum * 3 % 9973 + n + queue.len() + (queue.first() ?? 0) + (queue.at(2) ?? 0);
                match n {
                    case 10: println(queue[0], queue.last(), queue.pop(), queue.removeAt(3));
                    case 20: { queue[1] = 7000; queue.swap(0, 2); queue.push(7001); }
                    case 30: println(queue[0..3], "${holder}".len());
                    case 40: println(queue.indexOf(50), holder == Holder { items: queue.copy() });
                    case 50: println(result.attempt(() -> queue[queue.len()]).isErr());
                    case 60: sum += echo(1);
                    case 70: for item in queue { if item > 90 { break; } sum += queue.removeAt(0); }
                    default: {}
                }
            }
            println(sum, holder);
        }""")
    expected = run(program, False, tracking=tracking)
    assert expected.output.endswith(" {items: []}\n")
    assert run(program, True, tracking=tracking) == expected


@pytest.mark.parametrize("tracking", [False, True])
def test_a_long_array_that_grows_at_its_front_is_an_ordinary_one(tracking):
    program = compiled("""
        step fn echo(n: Int) -> Int { return n; }
        fn main() {
            let line = (0..4090).toArray();
            let sum = 0;
            for n in 0..400 {
                line.insertAt(0, n);
                sum = sum * 3 % 9973 + line.len() + line[0] + line[1] + (line.last() ?? 0);
                match n % 100 {
                    case 10: println(line.pop(), line.removeAt(0), line.removeAt(2));
                    case 20: { line.insertAt(2, -1); line.insertAt(line.len(), -2); }
                    case 30: println(line[0..3], line.take(2), line.indexOf(-1));
                    case 40: println(result.attempt(() -> line.insertAt(line.len() + 1, 0)));
                    case 50: println(result.attempt(() -> line.insertAt(-1, 0)).isErr());
                    case 60: sum += echo(1);
                    default: {}
                }
            }
            for index, item in line { if index > 3 { break; } line.insertAt(0, item); }
            println(sum, line);
        }""")
    expected = run(program, False, tracking=tracking)
    assert "[399, 399, 399, 399, 399, 398, " in expected.output
    assert run(program, True, tracking=tracking) == expected


def test_a_types_own_order_fails_alike_when_it_is_tried_directly():
    record = both_ways("""
        struct Rank { n: Int; }
        impl Ordered for Rank { fn compare(other: Rank) -> Int { return self.n - other.n; } }
        fn main() {
            println([3, 1, 2].map(n -> Rank { n }).sorted());
            println([math.maxInt, -2].map(n -> Rank { n }).sorted());
        }""")
    assert record.output == "[{n: 1}, {n: 2}, {n: 3}]\n"
    assert record.failure[0] == "arithmetic"


def test_a_closure_copied_into_a_loop_is_the_one_that_was_given():
    record = both_ways("""
        fn total(f: fn(Int) -> Int, g: fn(Int) -> Int) -> Int {
            let sum = 0;
            for i in 0..30 { sum += f(i) + (if i < 10 { f } else { g })(1); }
            return sum;
        }
        fn main() {
            for by in 1..3 { println(total(x -> x * by, x -> 0), total(x -> by, x -> x)); }
            println(total(x -> 60 / (20 - x), x -> 0));
        }""")
    assert record.output == "445 60\n890 100\n"
    assert record.failure[3][0].startswith("main.(closure 5) at")


@pytest.mark.parametrize(
    ("base_case", "kind"),
    [
        ("if n < 2 { return n; }", None),
        ("if n == 0 || n == 1 { return 1 / (n - 1); }", "arithmetic"),
        ("if n < -40 { return 0; }", "depth"),
    ],
)
def test_a_base_case_copied_into_its_own_function_fails_as_a_call_does(base_case, kind):
    record = both_ways(
        f"""fn tree(n: Int) -> Int {{ {base_case} return tree(n - 1) + tree(n - 2); }}
        fn main() {{ println(tree(12)); }}""",
        limits=Limits(call_depth=53),
    )
    assert (record.failure and record.failure[0]) == kind
    assert kind or record.output == "144\n"


def test_a_long_queue_is_an_ordinary_key():
    record = both_ways("""
        struct Holder { items: [Int]; }
        fn main() {
            let queue = (0..5000).toArray(); let holder = Holder { items: queue };
            let arrays = set.empty<[Int]>(); let holders = map.empty<Holder, Int>();
            for i in 0..4 {
                queue.removeAt(0); arrays.add(queue);
                queue.removeAt(0); holders[holder] = i;
            }
            println(arrays.items().map(key -> key[0]), holders.keys().map(key -> key.items[0]));
        }""")
    assert record.output == "[1, 3, 5, 7] [2, 4, 6, 8]\n"


@pytest.mark.parametrize("growth", ["push(item)", "insertAt(items.len(), item)"])
def test_a_loop_that_lengthens_its_own_array_is_paused(growth):
    source = f"fn main() {{ let items = [1]; for item in items {{ items.{growth}; }} }}"
    record = run(compiled(source), True, until_s=0, limits=Limits(array_items=1000))
    assert record.failure[0] == "size"
    assert record.pauses > 100


def test_a_dict_literal_may_stand_in_a_test_of_evenness():
    record = both_ways('fn main() { for i in 0..2 { print({"a": i}.len() % 2 == 0, ""); } }')
    assert record.output == "false false "


@pytest.mark.filterwarnings("error::SyntaxWarning")
def test_python_has_no_warning_for_the_literals_given_to_a_copied_callee():
    record = both_ways("""
        fn put(table: Map<Int?, Int>, key: Int?) { table[key] = 1; }
        fn pick(n: Int, at: Int?) -> Int { if at == null { return n; } return [n, 2][at]; }
        fn main() {
            let table = map.empty<Int?, Int>();
            for i in 0..2 { put(table, 5); print(pick(i, null), table, ""); }
        }""")
    assert record.output == "0 {5: 1} 1 {5: 1} "


def test_the_size_of_a_sum_of_no_floats_is_a_float():
    record = both_ways("""
        fn total<N: math.Number>(numbers: [N]) -> N { return numbers.sumOf(n -> n); }
        fn main() { for _ in 0..3 { print(-total<Float>([]).abs(), ""); } }""")
    assert record.output == "-0 -0 -0 "


def test_a_result_that_is_opened_at_once_is_never_made(sources):
    record = both_ways("""
        fn sum(a: Int?, b: Int?) -> Result<Int, String> {
            let total = 0;
            for _ in 0..2 { total += a.okOr("no a")? + b.okOr("no b")?; }
            return Ok(total);
        }
        fn main() { println(sum(1, 2), sum(null, 2), sum(1, null)); }""")
    assert record.output == 'Ok(6) Err("no a") Err("no b")\n'
    lines = [line for source in sources if source.startswith("def") for line in source.split("\n")]
    assert not any("= (Variant(" in line for line in lines)


def test_a_variant_that_is_made_late_holds_what_it_was_given():
    record = both_ways("""
        step fn echo(n: Int) -> Int { return n; }
        struct Box { n: Int; }
        fn bump(box: Box) -> Int { box.n += 1; return echo(box.n); }
        fn main() {
            let box = Box { n: 0 };
            for i in 0..2 {
                let n = i;
                let made: (Result<Int, Int>, Int, Int) = (
                    if i == 0 { Ok(box.n) } else { Err(n) },
                    if true { n += 5; n } else { 0 },
                    bump(box),
                );
                println(made);
            }
        }""")
    assert record.output == "(Ok(0), 5, 1)\n(Err(1), 6, 2)\n"


def test_a_closure_that_a_copied_callee_keeps_is_made_once():
    record = both_ways("""
        step fn echo(n: Int) -> Int { return n; }
        fn kept(f: fn(Int) -> Int) -> (Int, [fn(Int) -> Int]) { return (f(1), [f, f]); }
        fn called(f: fn(Int) -> Int) -> Int { return f(f(1)); }
        fn main() {
            for i in [2, 4294967296] {
                let (first, both) = kept(n -> n + i);
                println(echo(first), both[1](2));
                println(called(n -> n * i));
            }
        }""")
    assert record.output == "3 4\n4\n4294967297 4294967298\n"
    assert record.failure[0] == "arithmetic"


def test_copied_methods_are_chosen_and_fail_as_called_ones_do():
    record = both_ways("""
        trait Fee { fn on(cents: Int) -> Int; }
        struct Flat { cents: Int; }
        struct Share { parts: Int; }
        enum Free { Always }
        impl Fee for Flat { fn on(cents: Int) -> Int { self.cents += 1; return 7; } }
        impl Fee for Share { fn on(cents: Int) -> Int { let n = cents / self.parts; return n; } }
        impl Fee for Free { fn on(cents: Int) -> Int { return 0; } }
        fn main() {
            let flat = Flat { cents: 0 };
            let fees: [Fee] = [flat, Share { parts: 4 }, Free.Always, flat, Share { parts: 0 }];
            for fee in fees { print(100 + fee.on(20), flat.cents, ""); }
        }""")
    assert record.output == "107 1 105 1 100 1 107 2 "
    assert record.failure[:2] == ("arithmetic", "division by zero")
    assert len(record.failure[3]) == 2


def test_texts_of_known_length_nest():
    record = both_ways("""
        fn main() { for i in 0..2 { println("'${"<${i}${"{${-i}"}>" + "!"}${i > 0}"); } }""")
    assert record.output == "'<0{0>!false\n'<1{-1>!true\n"


def test_a_copied_test_leads_straight_to_its_branch():
    record = both_ways("""
        fn small(n: Int) -> Bool { return n > 0 && n < 3; }
        fn odd(n: Int) -> Bool { return small(n) && n != 2 || n == 5; }
        fn main() {
            let n = 1;
            while small(n) { n += 1; }
            for i in 0..7 {
                if !odd(i) { continue; }
                if small(i) { while n < 4 { n += 1; } } else { break; }
                print(i, "");
            }
            println(n, [0, 1, 2, 5].filter(i -> i > 1 && small(i)), odd(5));
        }""")
    assert record.output == "1 4 [2] true\n"


def test_a_closure_is_made_once_though_what_it_returns_is_called_as_often_as_it_is_kept():
    record = both_ways("""
        step fn echo(n: Int) -> Int { return n; }
        struct Link { next: (fn() -> Link)?; }
        fn follow(f: fn() -> Link) -> [fn() -> Link] { f().next!().next!(); return [f, f]; }
        fn kept(link: Link) -> [fn() -> Link] { return follow(() -> link); }
        fn main() {
            let link = Link { next: null };
            link.next = () -> link;
            for _ in 0..4 {
                let both = kept(link);
                link.next = both[0];
                print(echo(both.len()), "");
            }
        }""")
    assert record.output == "2 2 2 2 "


@pytest.mark.parametrize("call", ["f(i)(2)", "swapped(f)(2)(i)"])
def test_a_closure_that_is_computed_from_a_known_one_is_not_taken_for_it(call, monkeypatch):
    ways_out, unwind = [], entry._unwind
    monkeypatch.setattr(entry, "_unwind", lambda *given: ways_out.append(unwind(*given)))
    program = compiled(f"""
        fn swapped(f: fn(Int) -> fn(Int) -> Int) -> fn(Int) -> fn(Int) -> Int {{
            return a -> b -> f(b)(a);
        }}
        fn total(f: fn(Int) -> fn(Int) -> Int) -> Int {{
            let sum = 0;
            for i in 0..100 {{ sum += {call}; }}
            return sum;
        }}
        fn main() {{ println(total(a -> b -> a + b)); }}""")
    assert run(program, True).output == "5150\n"
    assert len(ways_out) < 10


def test_a_copied_closure_sees_a_variable_as_it_is_when_it_is_called():
    record = both_ways("""
        fn twice(n: Int, f: fn(Int) -> Int) -> Int { return f(n) + f(n); }
        fn once(f: fn() -> Int) -> Int { return f(); }
        fn main() {
            let k = 1;
            for _ in 0..3 {
                print(k + twice(if true { k += 1; k } else { 0 }, n -> n * k), "");
                print(k + once(() -> { k += 1; return k; }) + k, "");
            }
        }""")
    assert record.output == "9 8 35 14 77 20 "


@pytest.mark.parametrize("call", ["fee.on(n)", "looped(n)", "called(x -> inner(x + n))"])
def test_copied_calls_count_towards_the_limit_of_depth(call):
    program = compiled(f"""
        trait Fee {{ fn on(n: Int) -> Int; }}
        struct Flat {{ }}
        impl Fee for Flat {{ fn on(n: Int) -> Int {{ return middle(n); }} }}
        fn inner(n: Int) -> Int {{ return n; }}
        fn middle(n: Int) -> Int {{ return inner(n); }}
        fn outer(n: Int) -> Int {{ return middle(n); }}
        fn looped(n: Int) -> Int {{ for _ in 0..1 {{ n = outer(n); }} return n; }}
        fn called(f: fn(Int) -> Int) -> Int {{ return f(0); }}
        fn down(n: Int, fee: Fee) {{ print({call}, ""); down(n + 1, fee); }}
        fn main() {{ down(0, Flat {{ }}); }}""")
    for depth in range(4, 12):
        assert both_ways(program, limits=Limits(call_depth=depth)).failure[0] == "depth"


def test_a_copied_test_that_only_may_end_in_a_constant_is_still_tested():
    record = both_ways("""
        fn agreed(answer: Bool?) -> Bool { return answer ?? false; }
        fn main() {
            let answers: [Bool?] = [true, null, false];
            for answer in answers { if agreed(answer) { print("y"); } else { print("n"); } }
        }""")
    assert record.output == "ynn"
