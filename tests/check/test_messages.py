"""One mistake gives one diagnostic, which says what to write."""

import itertools
import textwrap

import pytest

import qoqivm
from tests.check.compiling import diagnostics

DECLARATIONS = """
struct Order { id: String; items: [Int] = []; coupon: String? = null; }
enum State { Open, Paid(Int), Lost { why: String } }
fn order() -> Order { return Order { id: "" }; }
fn parsed() -> Result<Int, String> { return Ok(1); }
"""

IN_A_FUNCTION = [
    ("order().items.length;", "E2004", "did you mean 'len()'?"),
    ("order().items.append(1);", "E2004", "did you mean 'push()'?"),
    ("order().id.toUpperCase();", "E2004", "did you mean 'upper()'?"),
    ("order().itmes.len();", "E2004", "did you mean 'items'?"),
    ("parsed().abs();", "E2004", "take the value out"),
    ('[1.days()].sum(); ["a"].sum();', "E2004", "a method of '[Duration]', '[Float]' and '[Int]'"),
    ("let time = 1; time.now();", "E2004", "hides the module std.time"),
    ("len([1]);", "E1001", "value.len()"),
    ("let _: Int? = None;", "E1001", "write 'null'"),
    ("if True {}", "E1001", "write 'true'"),
    ("this.id;", "E1001", "write 'self'"),
    ("console.log(1);", "E1001", "println"),
    ("for _ in range(3) {}", "E1005", "0..n"),
    ("amount = 3;", "E1001", "let amount = ..."),
    ("let total = 1; println(totl + total);", "E1001", "did you mean 'total'?"),
    ("let _ = State.Payed(1);", "E1001", "did you mean 'Paid'?"),
    ("let v: Any = 1; if v is int {}", "E1001", "write 'Int'"),
    ("match Open { case Paid | Lost: {} case open: {} }", "E1001", "did you mean 'Open'?"),
    ("let _: str = 1;", "E1002", "write 'String'"),
    ("let _: list<Int> = [];", "E1002", "[T]"),
    ('let _ = Order("a");', "E1005", "Order { id: ..., items: ... }"),
    ("const n = 1; n++;", "E1006", "declare it with 'let'"),
    ("for _ in 0..1 { [1].each(_ -> { break; }); }", "E1007", "cannot leave a lambda"),
    ("let _: Int = 1.5;", "E2001", ".round()"),
    ("let _: Int = parsed();", "E2001", "with '?', '!' or a match"),
    ("let _: Result<Int, String> = 1;", "E2001", "wrap it: 'Ok(...)'"),
    ("let _: Int = time.now;", "E2001", "call it"),
    ("wait time.after(5);", "E2001", "give it a unit"),
    ("let _ = if true { 1 };", "E2001", "add an 'else'"),
    ('let _ = if true { 1 } else { "a" };', "E2001", "every branch must be of one type"),
    ("let _ = [0.5].fold(0, (sum, x) -> sum + x);", "E2001", "start from '0.0'"),
    ("order(1);", "E2002", "takes no arguments, but is given 1"),
    ("order().id();", "E2003", "leave out the parentheses"),
    ("let _ = Order {};", "E2005", "missing 'id'"),
    ('let _ = "n = " + 1;', "E2006", "${value}"),
    ("let _ = order() < order();", "E2006", "impl Ordered for Order"),
    ("let _ = order().items.len > 0;", "E2006", "call it"),
    ("let items = []; items.push(1);", "E2008", "give the variable a type"),
    ('for (_, _) in {"a": 1} {}', "E2009", ".entries()"),
    ("let n = 1; match 2 { case n: {} }", "E2009", "cannot compare"),
    ('let _ = "1" as Int;', "E2010", ".parseInt()"),
    ("parsed()?;", "E2011", "make it return Result<Void, String>"),
    ("for _ in 3 {}", "E2012", "0..3"),
    ("let _ = (1, 2)[0];", "E2013", ".0"),
    ('let d = {"a": 1}; d["a"] += 1;', "E2017", ".update("),
    ("match Open { case Open | Lost: {} case Paid(0): {} }", "E2028", "'Paid(_)'"),
    ("match (true, parsed()) { case (true, _) | (_, Ok(_)): {} }", "E2028", "'(false, Err(_))'"),
    ("match [Open].first() { case Open | Paid | Lost: {} }", "E2028", "'null'"),
    ("let _ = match 1 { case 0: 1; };", "E2028", "every Int"),
    ("wait 3.seconds();", "E2044", "time.after(length)"),
    ("wait order();", "E2044", "leave out 'wait'"),
    ("let _ = dict.empty<Int, Int>();", "E3001", "takes 1 type argument"),
    ('let _ = json.decode("1");', "E3003", "json.decode<Order>"),
    ("let a = 1;" + "let a = (a, a);" * 40, "E3005", "2000 parts"),
    ('flow.start("child", panic());', "E3002", "not a flow"),
    ("time.nwo();", "E8002", "did you mean 'now'?"),
    ("let _ = 1.days().ms;", "E8003", "private"),
    ("let spare = 1;", "W0001", "'_spare'"),
    ("parsed();", "W0002", "let _ = ..."),
    ("return; println(1);", "W0003", "never run"),
    ("let n = 1; n == 2;", "W0004", "to assign"),
    ("println(order().items.len);", "W0004", "call it"),
    ("println(order().id ?? 1.toString());", "W0006", "never null"),
]

AT_THE_TOP = [
    ("fn order() {}", "E1003", "the first is at"),
    ("enum Door { Open } fn f() { let _ = Open; }", "E1004", "'Door.Open' or 'State.Open'"),
    ("const A = B; const B = A + 1;", "E1008", "in terms of itself"),
    ("const A = time.now();", "E1008", "constants only"),
    ("const A = 1 << 62; const B = A * 2;", "E1008", "too large"),
    ("impl Order { fn n() -> Int { return items.len(); } }", "E1001", "self.items"),
    ("fn f(a: Int, b: Int = a) {}", "E1001", "cannot use parameters"),
    ("fn f() -> Int { 1 + 2 }", "E2007", "write 'return 1 + 2;'"),
    ('impl Show for Order { fn shwo() -> String { return ""; } }', "E2014", "rename 'shwo'"),
    ("impl Add for Order { fn plus(n: Int) {} }", "E2014", "fn plus(other: Order) -> Order"),
    ("impl Order { fn f(self: Order) {} }", "E2015", "implicit"),
    ("fn main(args: [String]) {}", "E2015", "os.args()"),
    ("fn f<T>(a: T) -> Bool { return a < a; }", "E2006", "<T: Ordered>"),
    ("import time;", "E8001", "need no import"),
    ("import std.flow.Flow;", "E8001", "import std.flow.{Flow};"),
]


def drawn(found):
    return str(qoqivm.CompileError(found))


@pytest.mark.parametrize(
    ("text", "code", "advice"),
    [*((f"fn f() {{ {body} }}", *rest) for body, *rest in IN_A_FUNCTION), *AT_THE_TOP],
    ids=lambda value: value[:40],
)
def test_one_mistake(text, code, advice):
    found = diagnostics(text + DECLARATIONS)
    assert [each.code for each in found] == [code], drawn(found)
    assert advice in drawn(found)


def test_a_mistake_is_not_reported_again_where_its_value_goes():
    text = """
    import missing.{Rate, due};
    fn f(rate: Rate, order: Ordr) -> Int {
        let total = due(rate, Lapsed) + order.cents;
        for item in order.items.map(i -> i.price * total) { println(item[0].x); }
        match order.state { case Paid(n): return n; case Lost { why }: return why.len(); }
    }
    """
    assert [each.code for each in diagnostics(text)] == ["E8001", "E1002"]


def test_errors_stop_at_a_hundred():
    assert len(diagnostics("fn f() {" + "missing();\n" * 5000 + "}")) == 100


def test_a_match_that_is_too_hard_to_judge_is_refused():
    # Nine pigeons in eight holes: either one has no hole, or two share one.
    pigeons, holes = range(9), range(8)
    rows = [{(pigeon, hole): "false" for hole in holes} for pigeon in pigeons]
    for hole, pair in itertools.product(holes, itertools.combinations(pigeons, 2)):
        rows.append({(pigeon, hole): "true" for pigeon in pair})
    places = list(itertools.product(pigeons, holes))
    cases = "".join(f"case ({', '.join(row.get(at, '_') for at in places)}): {{}}" for row in rows)
    [found] = diagnostics(f"fn f(t: ({'Bool, ' * len(places)})) {{ match t {{ {cases} }} }}")
    assert "too many combinations" in found.message


def test_a_name_in_another_module_says_how_to_reach_it():
    tax = "pub fn due() {} fn rate() {}"
    found = diagnostics("import tax; fn f() { due(); tax.rate(); }", tax=tax)
    assert [each.suggestion for each in found] == [
        "write 'tax.due'",
        "write 'pub' before it in tax.qi",
    ]


def test_a_name_that_is_always_in_scope_can_be_imported_from_any_std_module():
    assert diagnostics("import std.task.{Failure}; fn f(a: Failure, b: task.Failure) {}") == []


DRAWN = [
    (
        """\
        struct Parcel { updates: [Channel<String>]; }
        step fn ship(parcel: Parcel) {}
        """,
        """\
        [ERROR] F0004: step 'ship' takes a value that cannot be kept
          --> main.qi:2:22
           |
         2 | step fn ship(parcel: Parcel) {}
           |                      ^^^^^^
           |
           = Note: 'Parcel.updates' holds Channel<String>, which exists only while the program runs
           = Suggestion: keep plain values in its place: numbers, texts, structs, enums and arrays
        """,
    ),
    (
        """\
        fn f(answer: Settled<Result<Int, String>>) {
            match answer { case Done(Ok(_)): {} case Unknown: {} }
        }
        """,
        """\
        [ERROR] E2028: this match does not take 'Done(Err(_))'
          --> main.qi:2:5 in function 'f'
           |
         2 |     match answer { case Done(Ok(_)): {} case Unknown: {} }
           |     ^^^^^^^^^^^^
           |
           = Note: its cases must take every Settled<Result<Int, String>>
           = Suggestion: add a case for 'Done(Err(_))'
        """,
    ),
    (
        """\
        fn f(n: Int?) -> Int {
            let clear = () -> { n = null; };
            if n == null { return 0; }
            clear();
            return n;
        }
        """,
        """\
        [ERROR] E2017: 'n' may be null
          --> main.qi:5:12 in function 'f'
           |
         5 |     return n;
           |            ^
           |
           = Note: it was tested, but an assignment, a call or a wait may have changed it since
           = Suggestion: copy it first, and test the copy: 'const value = n;'
        """,
    ),
]


@pytest.mark.parametrize(("text", "expected"), DRAWN, ids=["data", "match", "narrowing"])
def test_as_drawn(text, expected):
    assert drawn(diagnostics(textwrap.dedent(text))).strip() == textwrap.dedent(expected).strip()
