"""What the translator writes for values of known type gives what the general functions give."""

import pytest

from qoqivm.vm.limits import Limits
from tests.vm.running import both_ways

DECLARED = """
    enum Suit { Clubs, Hearts }
    enum Token { Word(String), Number(Int), Real(Float), Stop }
    enum Move { Jump(Int, Bool), Stay }
    struct Card { suit: Suit; rank: Int; }
    struct Hand { cards: [Card]; best: Card?; }
    struct Box<T> { item: T; }
    struct Link { next: Link?; }
    fn nan() -> Float { return (-1.0).sqrt(); }
    fn card(rank: Int) -> Card { return Card { suit: Hearts, rank }; }
    fn hand(cards: [Card]) -> Hand { return Hand { cards, best: cards.first() }; }
    fn general<T>(a: T, b: T) -> Bool { for _ in 0..1 { if a != b { return false; } } return true; }
"""
# No two values of a row are equal.
VALUES = {
    "Int?": "0, 1, null",
    "Any": '0, 1, true, false, "1", null, (1, 0), (true, 0), [1], [true]',
    "Suit": "Clubs, Hearts",
    "Suit?": "Clubs, Hearts, null",
    "Move": "Jump(1, true), Jump(1, false), Stay",
    "Token": 'Word("1"), Number(1), Real(1), Stop',
    "Card": "card(1), card(2), Card { suit: Clubs, rank: 1 }",
    "Hand": "hand([]), hand([card(1)]), hand([card(1), card(2)]), hand([card(1), card(3)])",
    "Link": "Link { next: null }, Link { next: Link { next: null } }",
    "Box<Any>": "Box<Any> { item: 1 }, Box<Any> { item: true }",
    "Box<[Int]>": "Box<[Int]> { item: [] }, Box { item: [1] }",
    "(Int, Bool)": "(1, true), (1, false), (0, false)",
    "(Float, String)": '(0.5, "a"), (1.0, "a"), (1.0, "")',
    "(Card, (Suit, Int))": "(card(1), (Clubs, 1)), (card(1), (Hearts, 1)), (card(2), (Clubs, 1))",
    "Float": "0.5, 1.0",
    "[Int]": "[], [1], [1, 2]",
    "[[String]]": '[], [[]], [["a"], []], [[], ["a"]]',
}


@pytest.mark.parametrize("type_", VALUES)
def test_equality_searches_and_keys_go_by_content(type_):
    record = both_ways(f"""{DECLARED}
        fn made() -> [{type_}] {{ return [{VALUES[type_]}]; }}
        fn main() {{
            let places = map.of(made().zip(arrays.range(99)));
            let seen = set.empty<{type_}>();
            for i, a in made() {{
                let others = made();
                for j, b in others {{
                    print((a == b) == (i == j), general(a, b) == (i == j), "");
                    print(others.drop(j).contains(a) == (i >= j), "");
                }}
                print(others.indexOf(a) == i, places[a] == i, seen.add(a), !seen.add(a), "");
            }}
            print(seen == set.of(made()));
        }}""")
    assert record.failure is None
    assert set(record.output.split()) == {"true"}


def test_a_nan_equals_nothing_wherever_it_is_held():
    record = both_ways(f"""{DECLARED}
        fn main() {{
            let x = nan(); let pair = (x, 1); let box = Box {{ item: x }};
            let items = [x]; let token = Real(x);
            println(pair == pair, box == box, items == items, token == token, items.contains(x));
            println(x.compare(x), x.compare(1.0), (x, 1) < (x, 2));
        }}""")
    assert record.output == "false false false false false\n0 1 true\n"


def test_a_types_own_equals_decides_inside_other_values():
    record = both_ways("""
        struct Name { text: String; }
        impl Equal for Name {
            fn equals(other: Name) -> Bool { return self.text.lower() == other.text.lower(); }
        }
        fn main() {
            let a = Name { text: "Ada" }; let b = Name { text: "ADA" };
            let left = [a]; let right = [b];
            println(a == b, (a, 1) == (b, 1), left == right, left.contains(b));
        }""")
    assert record.output == "true true true true\n"


def test_a_key_is_copied_on_its_way_in_and_out():
    record = both_ways(f"""{DECLARED}
        fn main() {{
            let one = card(1); let row = [1];
            let cards = set.empty<Card>(); let rows = map.empty<[Int], Int>();
            let pairs = set.empty<(Card, Int)>();
            cards.add(one); rows[row] = 1; pairs.add((one, 1));
            one.rank = 2; row.push(2);
            cards.items()[0].rank = 3; rows.entries()[0].0.push(3); pairs.items()[0].0.rank = 3;
            println(cards, rows, pairs);
        }}""")
    assert record.output == "{{suit: Hearts, rank: 1}} {[1]: 1} {({suit: Hearts, rank: 1}, 1)}\n"


def test_texts_are_joined_within_the_limit():
    record = both_ways(
        """fn main() {
            let texts: [String] = [];
            for i in 0..99 { texts.push("a"); print(texts.join("-").len(), ""); }
        }""",
        limits=Limits(text_length=41),
    )
    assert (record.output.split()[-1], record.failure[0]) == ("41", "size")


def test_literals_and_their_keys():
    record = both_ways(f"""{DECLARED}
        fn main() {{
            let names = {{"a": 1, "b": 2, "a": 3}}; let numbers = {{2: Clubs, 1: Hearts}};
            for name in names {{ print(name, names[name], ""); }}
            for n in numbers {{ print(n, ""); }}
            for (n, suit) in numbers.entries() {{ print("${{n}}${{suit}} "); }}
        }}""")
    assert record.output == "a 3 b 2 2 1 2Clubs 1Hearts "


def test_type_tests_and_texts():
    record = both_ways(f"""{DECLARED}
        fn main() {{
            let values: [Any] = [1, true, 1.0, "1", card(1), Clubs];
            for v in values {{
                let tests = [v is Int, v is Bool, v is Float, v is String, v is Card, v is Suit];
                print(tests.indexOf(true), tests.count(passed -> passed), "");
            }}
            for x in [-0.0, 2.5, nan()] {{ print("${{x}}:${{x > 0}} "); }}
            for v in values {{ print(v as Int); }}
        }}""")
    assert record.output == "0 1 1 1 2 1 3 1 4 1 5 1 -0:false 2.5:true NaN:false 1"
    assert record.failure[0] == "cast"


@pytest.mark.parametrize("tracking", [False, True])
def test_a_copied_callee_that_gives_up_has_changed_nothing(tracking):
    record = both_ways(
        """
        fn scale(n: Int, k: Int) -> Int { let old = n; n *= k; if k > 2 { n += old; } return n; }
        fn note(log: [Int], n: Int) { let next = n + 1; log.push(next); }
        fn main() {
            let counts: Dict<Int> = {}; let log: [Int] = [];
            defer println(counts, log.len());
            for i in 0..99 { note(log, i); counts.update("a", 1, n -> scale(n, i + 1)); }
        }""",
        tracking=tracking,
        limits=Limits(array_items=50),
    )
    assert record.failure[0] == "arithmetic"
    assert record.output == '{"a": 810967336058880000} 20\n'


@pytest.mark.parametrize(
    "test",
    ["a.0 < b.0", "a.0 > b.0", "b.0 < a.0", "b.1.rank > a.1.rank", "a.2 > b.2", "a.0 < b.1.rank"],
)
def test_a_comparison_of_parts_sorts_as_any_other_does(test):
    record = both_ways(f"""{DECLARED}
        fn main() {{
            let rows = (0..23).map(i -> (i * 7 % 5, card(i % 3), (i % 9 - 1).sqrt(), i));
            println(rows.sorted((a, b) -> {test}).map(row -> row.3));
            println(rows.sorted((a, b) -> !!({test})).map(row -> row.3));
        }}""")
    recognised, called = record.output.splitlines()
    assert recognised == called


def test_many_values_sort_by_their_own_order_and_fail_by_it():
    record = both_ways("""
        struct Rank { n: Int; }
        impl Ordered for Rank { fn compare(other: Rank) -> Int { return other.n - self.n; } }
        fn main() {
            let ranks = (0..150).map(n -> Rank { n: n * 7 % 150 });
            println(ranks.sorted().map(rank -> rank.n) == (0..150).reversed().toArray());
            ranks.push(Rank { n: math.minInt });
            ranks.sorted();
        }""")
    assert (record.output, record.failure[0]) == ("true\n", "arithmetic")


@pytest.mark.parametrize(
    "spoiling",
    [
        "(box.item as Any as [Any]).push(true);",
        "let held: Any = box; if held is Box { held.item = [true]; }",
        "let held: Any = box.item; if held is Fills { held.fill(); }",
    ],
)
def test_a_holder_that_was_given_a_second_type_is_judged_by_what_it_holds(spoiling):
    record = both_ways(f"""
        struct Box<T> {{ item: T; }}
        trait Fills {{ fn fill(); }}
        impl Fills for [Bool] {{ fn fill() {{ self.push(true); }} }}
        fn main() {{
            for _ in 0..3 {{
                let box = Box<[Int]> {{ item: [] }}; let one = Box {{ item: [1] }};
                {spoiling}
                print(box == one, set.of([one]).has(box), "");
            }}
        }}""")
    assert record.output == "false false " * 3


def test_a_foreign_item_does_not_pass_for_an_int():
    record = both_ways("""
        fn startsWith<T>(items: [T], item: T) -> Bool { return items[0] == item; }
        fn main() {
            let items = [1]; let one = [1]; let keys = set.of([1]);
            (items as Any as [Any])[0] = true;
            (keys as Any as Set<Any>).add(true);
            print(items.contains(1), items == one, startsWith(items, 1));
            print(keys.items());
        }""")
    assert record.output == "false false false"
    assert record.failure[1].startswith("expected Int, but found true")
