"""Well-typed programs made from a seed, which loop, call, suspend, defer and sometimes fail."""

import random

PRELUDE = """
struct Box { n: Int; text: String; items: [Int]; }
enum Sign { Plus(Int), Minus { by: Int }, Zero }
trait Sized { fn size() -> Int; }
impl Sized for Box { fn size() -> Int { return self.items.len(); } }
impl Sized for Int { fn size() -> Int { return self & 7; } }
trait Rated { fn rate(n: Int) -> Int; }
struct Flat { n: Int; }
struct Scaled { by: Int; }
struct Nested { inner: Rated; }
impl Rated for Flat { fn rate(n: Int) -> Int { self.n = n; return 1; } }
impl Rated for Scaled { fn rate(n: Int) -> Int { let all = n * self.by; return all - 1; } }
impl Rated for Nested { fn rate(n: Int) -> Int { return self.inner.rate(n); } }
fn rated(n: Int) -> Rated {
    if n > 2 { return Nested { inner: Scaled { by: n } }; }
    if n > 0 { return Flat { n }; }
    return Scaled { by: n };
}
fn between(n: Int, low: Int, high: Int) -> Bool { return low <= n && n * 2 < high; }
fn outside(n: Int, high: Int) -> Bool { return n == 7 || !between(n, 0, high); }
fn even(n: Int) -> Result<Int, Sign> {
    return if n & 1 == 0 { Ok(n) } else if n > 2 { Err(Plus(n)) } else { Err(Zero) };
}
fn halved(n: Int) -> Result<Int, Sign> { return Ok(even(n)? / 2); }
fn product(x: Int, y: Int) -> Result<Int, Sign> { return Ok(halved(x)? * echo(even(y)?)); }
fn total(x: Int, y: Int) -> Result<Int, Sign> { return Ok(even(x)? + y.abs()); }
step fn echo(n: Int) -> Int { return n; }
fn twice(n: Int) -> Int { return n * 2; }
fn put(box: Box, n: Int) { box.n = n; }
fn bump(box: Box) -> Int { box.n += 1; box.text += "+"; return box.n; }
fn sizeOf(sized: Sized) -> Int { return sized.size(); }
fn signOf(n: Int) -> Sign {
    return if n > 0 { Plus(n) } else if n < 0 { Minus { by: n } } else { Zero };
}
"""
INTS = [0, 1, 1, 2, 3, 5, 7, 100, -1, -9, 2**31, 2**62]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.made = 0
        self.callable = []

    def program(self):
        functions = []
        for name in ("first", "second"):
            functions.append(f"""fn {name}(a: Int, box: Box) -> Int {{
                let b = 2; let shared = 3; let text = ""; let table = map.empty<Int, Int>();
                {self.block(["a", "b"], 0, False)}
                println(a, b, shared, text, table);
                return {self.number(["a", "b"], 1)};
            }}""")
            self.callable.append(name)
        return f"""{PRELUDE}{"".join(functions)}
            fn main() {{
                let box = Box {{ n: 1, text: "", items: [1, 2, 3, 4] }};
                for a in -1..3 {{ println(result.attempt(() -> second(a, box)), box); }}
                println(second(7, box));
            }}"""

    def number(self, names, depth):
        rng = self.rng
        if depth > 2 or rng.random() < 0.25:
            return rng.choice([*names, *names, "shared", "box.n", f"({rng.choice(INTS)})"])
        x, y = self.number(names, depth + 1), self.number(names, depth + 1)
        forms = [
            *(f"({x} {operator} {y})" for operator in "++--*&|^"),
            f"({x} {rng.choice('/%')} {rng.choice([y, '3', '7', '(-2)'])})",
            f"({x} {rng.choice(['<<', '>>'])} ({y} & 3))",
            f"({x}).{rng.choice(['min', 'max'])}({y})",
            f"({x}).abs()",
            f"box.items[{x} & 3]",
            f"(box.items.at({x}) ?? {y})",
            f"table.getOr({x}, {y})",
            f"twice({x})",
            f"sizeOf({rng.choice([f'{x} | 1', 'box'])})",
            f"box.items.fold({x}, (sum, n) -> (sum ^ twice(n)) + {rng.choice(names)})",
            f"box.items.count(n -> n.isEven() || n > {x.replace('echo', 'twice')})",
            f"table.update({x} & 3, {y}, n -> n + {rng.choice([*names, 'shared'])})",
            f"rated({x}).rate({y})",
            f"{rng.choice(['product', 'total'])}({x}, {y}).or(0)",
            "bump(box)",
            "text.len()",
            f"(match signOf({x}) {{ case Plus(n): n; case Minus {{ by }}: {y}; case Zero: 1; }})",
            f"(if {self.test(names, depth + 1)} {{ {x} }} else {{ b += 1; {y} }})",
        ]
        return f"echo({x})" if rng.random() < 0.02 else rng.choice(forms)

    def test(self, names, depth):
        rng = self.rng
        if depth < 2 and rng.random() < 0.4:
            parts = self.test(names, depth + 1), self.test(names, depth + 1)
            return f"{rng.choice(['', '!'])}({parts[0]} {rng.choice(['&&', '||'])} {parts[1]})"
        if rng.random() < 0.25:
            x, y = self.number(names, depth + 1), self.number(names, depth + 1)
            return rng.choice([f"between({x}, 1, {y})", f"outside({x}, {y})"])
        operator = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        return f"({self.number(names, depth + 1)} {operator} {self.number(names, depth + 1)})"

    def block(self, names, depth, in_loop):
        count = self.rng.randint(1, 3) if depth else 6
        return "\n".join(self.statement(names, depth, in_loop) for _ in range(count))

    def statement(self, names, depth, in_loop):
        rng = self.rng
        self.made += 1
        x, new = self.number(names, 1), f"x{self.made}"
        if depth < 3 and rng.random() < 0.45:
            if rng.random() < 0.4:
                yes, no = (self.block(names, depth + 1, in_loop) for _ in range(2))
                return f"if {self.test(names, 0)} {{ {yes} }} else {{ {no} }}"
            head = rng.choice([
                f"for {new} in 0..{x} % 5 {{",
                f"for {new} in (3..=-2).step(-2) {{",
                f"for {new} in box.items[0..3] {{",
                f"for {new}, _ in \"abc\" {{",
                f"let {new} = -2; while {new} < 2 {{ {new} += 1;",
            ])  # fmt: skip
            return f"{head} {self.block([*names, new], depth + 1, True)} }}"
        leave = rng.choice(["break", "continue"]) if in_loop else f"return {x}"
        return rng.choice([
            f"{rng.choice(['a', 'b', 'box.n'])} {rng.choice(['=', '+=', '-='])} {x};",
            f"b = {x} % 1000;",
            f"box.items[{x} % 5] = b;",
            f"table[{x} % 4] = a;",
            f"put(box, {x});",
            f'{rng.choice(["text", "box.text"])} += "${{{x}}},";',
            "[1, 2].each(n -> { shared += n; });",
            f"defer println({x});",
            f"if {self.test(names, 1)} {{ {leave}; }}",
            f"b = {rng.choice(self.callable)}({x}, box);" if self.callable and not depth else "",
        ])  # fmt: skip
