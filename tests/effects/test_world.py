"""F0001: a flow reaches the world only through a step."""

import pytest

from tests.effects.programs import check, diagnostics, flow

PING = 'fn ping() -> Bool { return http.get("http://x").isOk(); } // F0001\n'
FINE_PING = PING.replace("// F0001", "")
SENDERS = """trait Sender { fn send() -> Bool; fn twice() -> Bool { return self.send(); } }
struct Loud {}
struct Quiet {}
impl Sender for Loud { fn send() -> Bool { return ping(); } }
impl Sender for Quiet { fn send() -> Bool { return true; } }
fn via<T: Sender>(sender: T) -> Bool { return sender.send(); }
fn dynamic(sender: Sender) -> Bool { return sender.send(); }
"""
PROBE = "struct Probe { up: Bool = ping(); }\n"
HOLDER = "struct Holder { name: String; work: fn() -> Bool; }\n"

ROUTES = {
    "a call": ("ping();", ""),
    "mutual recursion": (
        "even(3);",
        "fn even(n: Int) -> Bool { return odd(n); }\n"
        "fn odd(n: Int) -> Bool { return if n > 0 { even(n - 1) } else { ping() }; }",
    ),
    "a function value": ("let f = ping; f();", ""),
    "a closure given to map": ("[1].map(n -> ping());", ""),
    "a returned closure": ("make()();", "fn make() -> fn() -> Bool { return () -> ping(); }"),
    "a field": ('let h = Holder { name: "a", work: ping }; h.work();', HOLDER),
    "a field set later": (
        'let h = Holder { name: "a", work: () -> true }; h.work = ping; h.work();',
        HOLDER,
    ),
    "a field taken by a pattern": (
        'if (Holder { name: "a", work: ping }) is (Holder { name: _, work }) { work(); }',
        HOLDER,
    ),
    "a field's default": ("Lazy {}.work();", "struct Lazy { work: fn() -> Bool = () -> ping(); }"),
    "a parameter's default": ("go();", "fn go(up: Bool = ping()) {}"),
    "a function that takes a trait, given to map": ("[Loud {}].map(dynamic);", SENDERS),
    "a trait's method, given to map": ("[Loud {}].map(Sender.send);", SENDERS),
    "a default that decoding fills in": ('json.decode<[Probe]>("[{}]").isOk();', PROBE),
    "a default that a generic function decodes": (
        "load<Probe>();",
        PROBE + 'fn load<T>() -> T { return json.decode<T>("{}")!; }',
    ),
    "a static method of a type parameter": (
        "fresh<Probe>();",
        PROBE + "trait Make { static fn make() -> Self; }\n"
        "impl Make for Probe { static fn make() -> Probe { return Probe {}; } }\n"
        "fn fresh<T: Make>() -> T { return T.make(); }",
    ),
    "an array": ("let all = [ping]; all[0]();", ""),
    "a dictionary": ('let all = {"a": ping}; all["a"]!();', ""),
    "a variant": (
        "match Work.Do(ping) { case Do(f): f(); }",
        "enum Work { Do(fn() -> Bool) }",
    ),
    "a generic box": (
        "unbox(Box { v: ping })();",
        "struct Box<T> { v: T; }\nfn unbox<T>(box: Box<T>) -> T { return box.v; }",
    ),
    "a task": ("task.start(() -> ping());", ""),
    "task.map": ("let _ = wait task.map([1], n -> ping());", ""),
    "result.attempt": ("let _ = result.attempt(ping);", ""),
    "a defer": ("defer ping();", ""),
    "a bound": ("via(Loud {});", SENDERS),
    "a trait's type": ("dynamic(Loud {});", SENDERS),
    "an array of a trait": ("let all: [Sender] = [Quiet {}, Loud {}]; all[0].send();", SENDERS),
    "a trait's default": ("Loud {}.twice();", SENDERS),
    "a method value": ("let f = Loud {}.send; f();", SENDERS),
    "a cast from Any": ("let any: Any = Loud {}; (any as Sender).send();", SENDERS),
    "a bound within an impl": (
        "via(Wrap { inner: Loud {} });",
        SENDERS + "struct Wrap<T> { inner: T; }\n"
        "impl<T: Sender> Sender for Wrap<T> { fn send() -> Bool { return self.inner.send(); } }",
    ),
    "an operator": (
        "let _ = Sum {} + Sum {};",
        "struct Sum {}\nimpl Add for Sum { fn plus(other: Sum) -> Sum { ping(); return other; } }",
    ),
    "iterate": (
        "for _ in (Feed {}) {}",
        "struct Feed {}\n"
        "impl Iterable<Bool> for Feed { fn iterate() -> [Bool] { return [ping()]; } }",
    ),
    "show": (
        "println([Shown {}]);",
        'struct Shown {}\nimpl Show for Shown { fn show() -> String { return "${ping()}"; } }',
    ),
    "equals": (
        "println([Same {}] == [Same {}]);",
        "struct Same {}\nimpl Equal for Same { fn equals(other: Same) -> Bool { return ping(); } }",
    ),
    "a closure that show finds": (
        "println(make());",
        HOLDER + "fn make() -> Holder { return hold(() -> ping()); }\n"
        'fn hold(work: fn() -> Bool) -> Holder { return Holder { name: "a", work }; }\n'
        'impl Show for Holder { fn show() -> String { return "${self.work()}"; } }',
    ),
    "a time limit": (
        "slow();",
        "step fn slow() within limit() {}\nfn limit() -> Duration { ping(); return 1.hours(); }",
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_the_world_is_found_by_every_route(route):
    body, rest = ROUTES[route]
    check(flow(body, PING + rest))


def test_the_default_of_a_flows_field_is_followed():
    check(flow("", PING, fields="up: Bool = ping();"))


SHARED = {
    "map": ("[1].map(n -> n + 1);", "[1].map(n -> ping());", ""),
    "sorted": ("[1].sorted((a, b) -> a < b);", "[1].sorted((a, b) -> ping());", ""),
    "task.map": (
        "let _ = wait task.map([1], n -> n);",
        "let _ = wait task.map([1], n -> ping());",
        "",
    ),
    "a function of the user's": (
        "twice(() -> true);",
        "twice(ping);",
        "fn twice(f: fn() -> Bool) -> Bool { return f() && f(); }",
    ),
    "a field": (
        'Holder { name: "a", work: () -> true }.work();',
        'Holder { name: "b", work: ping }.work();',
        HOLDER,
    ),
    "a struct whose function the flow never reads": (
        "[settings().name].map(name -> name.len()); (() -> 1)();",
        "settings().work();",
        HOLDER + 'fn settings() -> Holder { return Holder { name: "a", work: ping }; }',
    ),
    "a bound": ("via(Quiet {});", "via(Loud {});", SENDERS),
    "a trait's type": ("dynamic(Quiet {});", "dynamic(Loud {});", SENDERS),
    "a value that the flow only hands to a step": (
        "via(Quiet {}); hand(Loud {});",
        "",
        SENDERS + "step fn hand(loud: Loud) { via(loud); }",
    ),
    "a step as a function value": ("[1].map(one);", "", "step fn one(n: Int) { ping(); }"),
    "a show that maps": (
        "println(Shown {});",
        "[1].map(n -> ping());",
        "struct Shown {}\n"
        'impl Show for Shown { fn show() -> String { return "${[1].map(n -> n)}"; } }',
    ),
}


@pytest.mark.parametrize("shared", SHARED)
def test_what_a_step_does_with_shared_code_does_not_condemn_a_flow(shared):
    in_flow, in_step, rest = SHARED[shared]
    check(flow(f"{in_flow} work();", f"{FINE_PING}step fn work() {{ {in_step} }}\n{rest}"))


@pytest.mark.parametrize(
    ("call", "place"),
    [
        ('http.to(Method.Put, "http://x").send()', "the network"),
        ('sql.open("a.db")', "a database"),
        ('io.exists("a")', "the file system"),
        ('os.env("A")', "the operating system"),
    ],
)
def test_the_message_says_what_is_reached(call, place):
    (found,) = diagnostics(flow(f"let _ = {call};", "").replace("Method", "http.Method"))
    assert found.message == f"a flow reaches {place} outside a step"


def test_the_chain_of_calls_is_shown():
    (found,) = diagnostics(flow("[1].each(n -> tell());", "fn tell() { ping(); }\n" + PING))
    assert (found.function, found.span.text) == ("ping", "http.get")
    assert found.notes == (
        "'ping' is called by tell at shop.qi:8:13",
        "'tell' is called by Job.run at shop.qi:4:23",
        "the closure is made by Job.run at shop.qi:4:18",
    )
    assert found.suggestion == "make 'ping' a step fn, or move the call into one"


def test_a_long_chain_is_followed_and_cut_short():
    links = "".join(f"fn f{n}() {{ f{n + 1}(); }}\n" for n in range(1500))
    (found,) = diagnostics(flow("f0();", f"{links}fn f1500() {{ ping(); }}\n{PING}"))
    assert len(found.notes) == 13


def test_main_may_reach_the_world_and_a_flow_may_read_the_clock():
    body = 'println(time.now(), random.below(3)); log.info("x");'
    check(flow(body, FINE_PING + "fn main() { ping(); }"))
