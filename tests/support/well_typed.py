"""Make a random well-typed program from a seed.

Every program has a `main`, ends soon, and prints what it computes. It may fail as any program
may (an index out of bounds, an overflow), but it is never refused.
"""

import random

# A type is a name, or a tuple of a kind and its arguments.
_SIMPLE = ["Int", "Int", "Float", "Bool", "String", "Point", "Shape", "Sized"]

_DECLARATIONS = """\
trait Sized { fn size() -> Int; fn double() -> Int { return self.size() * 2; } }
struct Point { x: Int; y: Float = 0.5; tag: String? = null; }
struct Box<T> { item: T; }
enum Shape { Dot, Line(Int), Label { text: String, at: Point } }
impl Sized for Point { fn size() -> Int { return self.x; } }
impl Sized for Shape {
    fn size() -> Int {
        return match self { case Dot: 0; case Line(n): n; case Label { text }: text.len(); };
    }
}
impl Add for Point {
    fn plus(other: Point) -> Point { return Point { x: self.x + other.x }; }
}
fn choose<T>(first: Bool, a: T, b: T) -> T { return if first { a } else { b }; }
fn larger<T: Ordered>(a: T, b: T) -> T { return if a < b { b } else { a }; }
step fn echo(n: Int) -> Int { return n; }
"""


def program(seed, functions=4):
    """The source of a program with this many functions besides `main`."""
    return _Maker(random.Random(seed)).program(functions)


def _spell(type):
    if isinstance(type, str):
        return type
    kind, *arguments = type
    forms = {
        "optional": "{}?",
        "array": "[{}]",
        "pair": "({}, {})",
        "dict": "Dict<{}>",
        "box": "Box<{}>",
        "result": "Result<{}, String>",
    }
    return forms[kind].format(*map(_spell, arguments))


class _Maker:
    def __init__(self, chance):
        self.chance = chance
        self.functions = []  # (name, parameter types, result)
        self.variables = []  # (name, type)
        self.result = None  # of the function being written; None where `return` cannot stand
        self.in_loop = False
        self.names = 0

    def program(self, count):
        parts = [_DECLARATIONS, *(self.function(f"f{n}") for n in range(count))]
        self.variables, self.result = [], None
        calls = [self.call(function, 2) for function in self.functions]
        lines = [f"    println(result.attempt(() -> {call}).value());\n" for call in calls]
        return "\n".join([*parts, f"fn main() {{\n{''.join(lines)}}}\n"])

    def function(self, name):
        types = [self.type() for _ in range(self.chance.randrange(3))]
        self.variables = [(self.name(), type) for type in types]
        self.result = result = self.type()
        header = ", ".join(f"{name}: {_spell(type)}" for name, type in self.variables)
        body = [self.statement(2) for _ in range(self.chance.randint(3, 8))]
        body.append(f"return {self.value(result, 2)};")
        # Only the first few are called by others, which bounds how long a run takes.
        self.functions.append((name, types, result))
        lines = "".join(f"    {line}\n" for line in body)
        return f"fn {name}({header}) -> {_spell(result)} {{\n{lines}}}\n"

    def name(self):
        self.names += 1
        return f"v{self.names}"

    def type(self, depth=2):
        if depth == 0 or self.chance.random() < 0.6:
            return self.chance.choice(_SIMPLE)
        kind = self.chance.choice(["optional", "array", "pair", "dict", "box", "result"])
        arguments = [self.type(depth - 1) for _ in range(2 if kind == "pair" else 1)]
        return arguments[0] if arguments[0][0] == kind == "optional" else (kind, *arguments)

    def pick(self, *makers):
        return self.chance.choice(makers)()

    def within(self, variables, make, **state):
        """Run `make` with more variables in scope."""
        outer = {key: getattr(self, key) for key in ("variables", *state)}
        self.__dict__.update(state, variables=self.variables + variables)
        made = make()
        self.__dict__.update(outer)
        return made

    # Statements

    def block(self, depth, variables=(), **state):
        def make():
            return " ".join(self.statement(depth - 1) for _ in range(self.chance.randint(1, 3)))

        return f"{{ {self.within(list(variables), make, **state)} }}"

    def statement(self, depth):
        simple = [self.let, self.let, self.assign, self.show]
        if depth == 0:
            return self.pick(*simple)
        type, name = self.chance.choice(_SIMPLE), self.name()
        bound = [(name, type)]
        return self.pick(
            *simple,
            self.leave,
            lambda: f"if {self.test()} {self.block(depth)} else {self.block(depth)}",
            lambda: (
                f"for {name} in {self.exact(('array', type), 1)}.take(3) "
                + self.block(depth, bound, in_loop=True)
            ),
            lambda: f"for {name} in 0..2 {self.block(depth, [(name, 'Int')], in_loop=True)}",
            lambda: (
                f"if {self.exact(('result', type), 1)} is Ok({name}) {self.block(depth, bound)}"
            ),
            lambda: f"defer {self.block(depth, result=None, in_loop=False)}",
            lambda: (
                f"{self.exact(('array', type), 1)}.take(2).each({name} -> "
                f"{self.block(depth, bound, result=None, in_loop=False)});"
            ),
            lambda: "wait time.after(0.seconds());",
        )

    def test(self):
        return f"({self.value('Bool', 2)})"

    def leave(self):
        ways = ["break;", "continue;"] if self.in_loop else []
        if self.result is not None:
            ways.append(f"return {self.value(self.result, 1)};")
        return f"if {self.test()} {{ {self.chance.choice(ways)} }}" if ways else self.show()

    def let(self):
        name, type = self.name(), self.type()
        text = f"let {name}: {_spell(type)} = {self.value(type, 3)};"
        self.variables = [*self.variables, (name, type)]
        return text

    def show(self):
        return f"println({self.exact(self.type(), 2)});"

    def assign(self):
        if not self.variables:
            return self.let()
        name, type = self.chance.choice(self.variables)
        if type == "Point":
            return f"{name}.x += {self.value('Int', 2)};"
        if type[0] == "box":
            return f"{name}.item = {self.value(type[1], 2)};"
        if type[0] == "dict":
            return f"{name}[{self.value('String', 1)}] = {self.value(type[1], 2)};"
        if type[0] == "array":
            return f"{name}.push({self.value(type[1], 2)});"
        return f"{name} = {self.value(type, 2)};"

    # Expressions

    def exact(self, type, depth):
        """A value of just this type, wherever it stands."""
        return f"choose<{_spell(type)}>(true, {self.value(type, depth)}, {self.value(type, 0)})"

    def call(self, function, depth):
        name, types, _ = function
        return f"{name}({', '.join(self.value(type, depth - 1) for type in types)})"

    def value(self, type, depth):
        """A value for a place of this type."""
        variables = [name for name, held in self.variables if held == type]
        if variables and self.chance.random() < (0.7 if depth <= 0 else 0.2):
            return self.chance.choice(variables)
        if depth <= 0 or self.chance.random() < 0.5:
            return self.own(type, depth - 1)
        depth -= 1
        functions = [function for function in self.functions[:3] if function[2] == type]
        if functions and self.chance.random() < 0.4:
            return self.call(self.chance.choice(functions), depth)
        # A pattern that is one name must be read, unless the name begins with "_".
        name, other = f"_{self.name()}", self.chance.choice(_SIMPLE)

        def same():
            return self.value(type, depth)

        def using(held):
            return self.within([(name, held)], same)

        return self.pick(
            lambda: f"(if {self.test()} {{ {same()} }} else {{ {same()} }})",
            lambda: (
                f"(match {self.exact('Shape', depth)} {{ case Line({name}) if {name} > 1: "
                f"{using('Int')}; case Dot | Line(_): {same()}; case Label {{ at: {name} }}: "
                f"{using('Point')}; }})"
            ),
            lambda: (
                f"(match {self.exact(('optional', other), depth)} {{ case null: {same()}; "
                f"case {name}: {using(other)}; }})"
            ),
            lambda: f"choose({self.test()}, {self.exact(type, depth)}, {same()})",
            lambda: f"{self.exact(('box', type), depth)}.item",
            lambda: f"{self.exact(('pair', other, type), depth)}.1",
            lambda: f"{self.exact(('result', type), depth)}.or({same()})",
            lambda: f"({self.exact(('array', type), depth)}.first() ?? {same()})",
            lambda: f'({self.exact(("dict", type), depth)}["a"] ?? {same()})',
            lambda: (
                f"{self.exact(('array', other), depth)}.take(2).fold<{_spell(type)}>"
                f"({same()}, (_, {name}) -> ({using(other)}))"
            ),
            lambda: f"(wait task.start(() -> {self.exact(type, depth)}))!",
        )

    def own(self, type, depth):
        """A value made the way that only this type is."""

        def of(inner):
            return self.value(inner, depth)

        def some():
            return range(self.chance.randrange(3) if depth >= 0 else 0)

        if type in ("Int", "Float", "Bool", "String"):
            return self.literal(type) if depth < 0 else self.computed(type, depth)
        if type == "Point":
            return self.pick(
                lambda: f"(Point {{ x: {of('Int')} }})",
                lambda: f"(Point {{ tag: {of('String')}, y: {of('Float')}, x: {of('Int')} }})",
            )
        if type == "Shape":
            return self.pick(
                lambda: "Dot",
                lambda: f"Shape.Line({of('Int')})",
                lambda: f"(Label {{ text: {of('String')}, at: {of('Point')} }})",
            )
        if type == "Sized":
            return of(self.chance.choice(["Point", "Shape"]))
        kind, inner = type[:2]
        if kind == "optional":
            return self.pick(lambda: "null", lambda: of(inner), lambda: of(inner))
        if kind == "array":
            return f"[{', '.join(of(inner) for _ in some())}]"
        if kind == "pair":
            return f"({of(inner)}, {of(type[2])})"
        if kind == "dict":
            entries = ", ".join(f'"{"ab"[n]}": {of(inner)}' for n in some())
            return f"({{{entries}}})"
        if kind == "box":
            return f"(Box {{ item: {of(inner)} }})"
        return self.pick(lambda: f"Ok({of(inner)})", lambda: f"Err({of('String')})")

    def literal(self, type):
        choices = {
            "Int": ["0", "1", "2", "7", "(-3)", "1_000"],
            "Float": ["0.25", "(-1.5)", "1e3"],
            "Bool": ["true", "false"],
            "String": ['""', '"a"', '"b"', '"ünï"'],
        }
        return self.chance.choice(choices[type])

    def computed(self, type, depth):
        def of(inner):
            return self.value(inner, depth)

        def infix(left, operators, right):
            return lambda: f"({of(left)} {self.chance.choice(operators.split())} {of(right)})"

        other = self.type(1)
        makers = {
            "Int": [
                infix("Int", "+ - * + - * / % & | ^", "Int"),
                lambda: f"{self.exact('Sized', depth)}.double()",
                lambda: f"({of('Point')} + {of('Point')}).x",
                lambda: f"({of('Point')}.tag?.len() ?? 0)",
                lambda: f"echo({of('Int')})",
                lambda: f"({of('Int')} |> larger({of('Int')}))",
            ],
            "Float": [infix("Float", "+ - *", "Int"), lambda: f"{of('Point')}.y"],
            "Bool": [
                infix("Bool", "&& ||", "Bool"),
                infix("Int", "< <= > >= == !=", "Float"),
                infix("String", "< ==", "String"),
                lambda: f"({self.exact(other, depth)} == {self.exact(other, depth)})",
                lambda: f"!({of('Shape')} is Line(0..5))",
                lambda: f"(({self.exact(other, depth)} as Any) is Int)",
            ],
            "String": [
                lambda: f"({of('String')} + {of('String')})[..9]",
                lambda: f'"<${{{self.exact(other, depth)}}}>"[..9]',
            ],
        }
        return self.pick(*makers[type])
