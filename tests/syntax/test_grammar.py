"""What the parser makes of correct programs, and of those that can be read two ways."""

import os
import subprocess
import sys

import pytest
from msgspec.structs import astuple

from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import nodes, parse, tables
from tools import parser_tables


def spelled(part):
    """A tree in brief: (Class children...), with what is empty or false left out."""
    match part:
        case nodes.Name():
            return part.text
        case nodes.Literal() | nodes.LiteralPattern():
            return repr(part.value)
        case nodes.Binary():
            return f"({spelled(part.left)} {part.operator} {spelled(part.right)})"
        case nodes.NamedType(arguments=[]) | nodes.NamePattern():
            return ".".join(name.text for name in part.path)
        case nodes.ExprStatement():
            return spelled(part.value) + ";"
        case nodes.Node():
            children = [spelled(child) for child in astuple(part)[1:] if child]
            return f"({' '.join([type(part).__name__, *children])})"
        case list() | tuple():
            return " ".join(map(spelled, part))
    return str(part)


def declarations(text, library=False):
    module, errors = parse(Source("a.qi", text), library=library)
    assert errors == []
    return module.imports + module.declarations


def expression(text):
    return declarations(f"const X = {text};")[0].value


def test_the_grammar_has_no_conflict_and_the_shipped_tables_are_its_own():
    built, conflicts = parser_tables.build()
    assert conflicts == []
    assert parser_tables.encode(built) == tables.PATH.read_bytes(), "run tools/parser_tables.py"


def test_parsing_needs_no_docstrings_and_writes_no_file(tmp_path):
    script = """
import sys
def refuse_writes(event, details):
    if event == "open" and details[2] & 3:
        sys.exit(f"wrote {details[0]}")
sys.addaudithook(refuse_writes)
from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import parse
print(parse(Source("a", "fn f() {}"))[0].declarations[0].name.text)
"""
    command = [sys.executable, "-OO", "-B", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("f\n", "")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1_000", 1000),
        ("0xFF", 255),
        ("0b101", 5),
        ("007", 7),
        ("2.5", 2.5),
        ("1e3", 1000.0),
        ("2.5E-1", 0.25),
        ("-9223372036854775808", -(2**63)),
        ("9223372036854775807", 2**63 - 1),
        ("null", None),
        ('""', ""),
        (r'"\n\t\r\0\\\"\$\u{1F600}"', '\n\t\r\0\\"$😀'),
        (r'"$5 \${x} \\n // /*"', "$5 ${x} \\n // /*"),
        ('"""\n    a\n      "b"\n\n    """', 'a\n  "b"\n'),
        ('"""\r\n\ta\r\n\tb\r\n\t"""', "a\nb"),
        ('"""\n  \\n  a\n  """', "\n  a"),
        ('"""one line"""', "one line"),
        ('"""\n"""', ""),
        ('""""""', ""),
    ],
)
def test_literals(text, value):
    found = expression(text).value
    assert (found, type(found)) == (value, type(value))


def test_a_long_string_loses_its_margin_around_holes():
    parts = expression('"""\n  ${a} x\n    ${b}\n  """').parts
    assert [spelled(part) for part in parts] == ["a", " x\n  ", "b"]


EXPRESSIONS = {
    "3.days()": "(Call (Member 3 days))",
    "1.5.hours()": "(Call (Member 1.5 hours))",
    "0..n": "(0 .. n)",
    "0.5..1.5": "(0.5 .. 1.5)",
    "pair.0.1": "(Member (Member pair 0) 1)",
    "pair.0..pair.1": "((Member pair 0) .. (Member pair 1))",
    '"a${f("${b}", {"k": 1})}"': (
        "(Interpolation a (Call f (Interpolation b) (DictLiteral 'k' 1)))"
    ),
    "a .. b || c && d == e < f |> g ?? h | i ^ j & k << l + m * n": (
        "(a .. (b || (c && (d == (e < (f |> (g ?? (h | (i ^ (j & (k << (l + (m * n)))))))))))))"
    ),
    "a - b - c": "((a - b) - c)",
    "a--b": "(a - (Unary - b))",
    "-a * b": "((Unary - a) * b)",
    "-5.abs()": "(Unary - (Call (Member 5 abs)))",
    "!a is B": "(Unary ! (Is a B))",
    "wait a is B": "(Is (Wait a) B)",
    "wait a.b()?": "(Wait (Try (Call (Member a b))))",
    "a!?.b! != c": "((Force (Member (Force a) b True)) != c)",
    "f(a??)": "(Call f (Try (Try a)))",
    "a? ?? b": "((Try a) ?? b)",
    "a[1..2][..b][c..][..]": "(Slice (Slice (Slice (Slice a 1 2) b) c))",
    "(a,)": "a",
    "(a, b,)": "(TupleLiteral a b)",
    "{}": "(DictLiteral)",
    "{k: 1,}": "(DictLiteral k 1)",
    "{ let a: T = 1; a }": "(Block (Let a T 1) a)",
    # Type arguments, or comparisons
    "f<A>(x)": "(Call (Specialized f A) x)",
    "m.f<A<[B]>, (C, D?)>(x)": (
        "(Call (Specialized (Member m f) (NamedType A (ArrayType B)) "
        "(TupleType C (OptionalType D))) x)"
    ),
    "Box<A<B<C>>>.make": ("(Member (Specialized Box (NamedType A (NamedType B C))) make)"),
    "Box<A<B>> { v }": "(StructLiteral (NamedType Box (NamedType A B)) (FieldValue v v))",
    "f(a < b, c > d)": "(Call f (a < b) (c > d))",
    "a < b >> c": "(a < (b >> c))",
    "a < b && c > (d)": "((a < b) && (c > d))",
    "(a < b) > (c)": "((a < b) > c)",
    "a as B < c": "((As a B) < c)",
    "a as B<C> ?? d": "((As a (NamedType B C)) ?? d)",
    "a as B? ?? d": "((As a (OptionalType B)) ?? d)",
    # Functions
    "x -> y -> x + y": "(Lambda (Parameter x) (Lambda (Parameter y) (x + y)))",
    "(a, b: T) -> a": "(Lambda (Parameter a) (Parameter b T) a)",
    "() -> {}": "(Lambda (Block))",
    "x -> { x }": "(Lambda (Parameter x) (Block x))",
    'x -> {"k": x}': "(Lambda (Parameter x) (DictLiteral 'k' x))",
    "x -> {-1: x}": "(Lambda (Parameter x) (DictLiteral -1 x))",
    'x -> {"${x}": 1}': "(Lambda (Parameter x) (DictLiteral (Interpolation x) 1))",
    "fn(x: T) -> R { }": "(Lambda (Parameter x T) R (Block) True)",
    # Patterns
    "a is B | c": "((Is a B) | c)",
    "a is (B | 1..=-2)": "(Is a (OrPattern B (RangePattern 1 -2 True)))",
    "a is P { x: _, y }": (
        "(Is a (StructPattern P (FieldPattern x (WildcardPattern)) (FieldPattern y y)))"
    ),
    "a is [B]": "(Is a (TypePattern (ArrayType B)))",
    "a is E.V(b, (c, null))": "(Is a (VariantPattern E V b (TuplePattern c None)))",
    # Keywords as names
    "wait(wait) + wait": "((Call wait wait) + wait)",
    "wait wait": "(Wait wait)",
    "wait is B": "(Is wait B)",
    "step.match.in + by": "((Member (Member step match) in) + by)",
    "S { case: 1, default: 2, undo }": (
        "(StructLiteral S (FieldValue case 1) (FieldValue default 2) (FieldValue undo undo))"
    ),
    "native + world": "(native + world)",
    "नमस्ते + cafe\u0301": "(नमस्ते + café)",
}

STATEMENTS = {
    "if a { b } c;": "(If (Branch a (Block b))); c;",
    "if a { } -b;": "(If (Branch a (Block))); (Unary - b);",
    "match a { } (b);": "(Match a); b;",
    "if a { } else if b { } else { }": "(If (Branch a (Block)) (Branch b (Block)) (Block))",
    "if a { };": "(If (Branch a (Block)));",
    "if a == (S { b }) { }": "(If (Branch (a == (StructLiteral S (FieldValue b b))) (Block)))",
    "if f(S { }) { }": "(If (Branch (Call f (StructLiteral S)) (Block)))",
    "if a < b > c { }": "(If (Branch ((a < b) > c) (Block)))",
    "if a is B { c }": "(If (Branch (Is a B) (Block c)))",
    "while a.b { }": "(While (Member a b) (Block))",
    "for i, (k, _) in {1: 2} { }": "(For i (TupleBinding k _) (DictLiteral 1 2) (Block))",
    '{"k": 1}.f();': "(Call (Member (DictLiteral 'k' 1) f));",
    "let a: B<C>= d;": "(Let a (NamedType B C) d)",
    "let a: B<C<D>>= d;": "(Let a (NamedType B (NamedType C D)) d)",
    "const a: B?? = d;": "(Let a (OptionalType (OptionalType B)) d True)",
    "a >>= 1; a.b++; a[0]--;": (
        "(Assign a >> 1) (Assign (Member a b) + 1) (Assign (Index a 0) - 1)"
    ),
    "stage paid; stage = stage;": "(Stage paid) (Assign stage stage)",
    "defer a(); defer { }": "(Defer (Block (Call a);)) (Defer (Block))",
    "match a { case B if c: d, case E: return; default: default }": (
        "(Match a (Case B c d) (Case E (Block (Return))) (Case (WildcardPattern) default))"
    ),
    'match a { case B { c }: { }, case D: {"k": 1} }': (
        "(Match a (Case (StructPattern B (FieldPattern c c)) (Block)) (Case D (DictLiteral 'k' 1)))"
    ),
    "match wait a { }": "(Match (Wait a))",
    "wait match { case let a = b: c; case d is E | F: { } case g(): h }": (
        "(WaitMatch (WaitCase b a c) (WaitCase d (OrPattern E F) (Block)) (WaitCase (Call g) h))"
    ),
}

DECLARATIONS = {
    "import a.b; import a as c; import a.{b, c,};": "(Import a b) (Import a c) (Import a b c)",
    "#!/usr/bin/env qoqivm\n/* a\n */ const A = 1; // b": "(ConstDecl A 1)",
    "step fn a() -> R within B by c undo d.e;": "(Function a R B c d e True)",
    "step fn by(by: T) within LIMIT { }": "(Function by (Parameter by T) (Block) LIMIT True)",
    "fn f<T: A + B,>(g: fn(T) -> R? = h) {}": (
        "(Function f (TypeParameter T A B) "
        "(Parameter g (FunctionType T (OptionalType R)) h) (Block))"
    ),
    "struct S { priv: A, priv in: B = c; pub: D }": (
        "(StructDecl S (Field priv A) (Field in B c True) (Field pub D))"
    ),
    "enum E { A, B(C), D { e: F }, }": (
        "(EnumDecl E (Variant A) (Variant B C) (Variant D (Field e F)))"
    ),
    "impl<T> A<T> for [T] { static fn match() {} }": (
        "(Impl (TypeParameter T) (NamedType A T) (ArrayType T) (Function match (Block) True))"
    ),
    "trait T { fn a(); fn b() {} }": "(TraitDecl T (Function a) (Function b (Block)))",
}


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_expressions(text):
    assert spelled(expression(text)) == EXPRESSIONS[text]


@pytest.mark.parametrize("text", STATEMENTS)
def test_statements(text):
    body = declarations(f"fn f() {{ {text} }}")[0].body
    assert spelled(body) == f"(Block {STATEMENTS[text]})"


@pytest.mark.parametrize("text", DECLARATIONS)
def test_declarations(text):
    assert spelled(declarations(text)) == DECLARATIONS[text]


def test_only_the_library_has_natives():
    text = 'pub native world fn env() = "os.env";\nnative struct Task<T>;'
    function, struct = declarations(text, library=True)
    assert (function.native, function.world, struct.native) == ("os.env", True, True)
    assert parse(Source("a.qi", text))[1][0].code == "E0011"


def test_a_span_takes_in_parentheses_and_an_operator_has_its_own():
    node = expression("(a * b) /* * */ * f(c)")
    assert (node.span.text, node.left.span.text) == ("(a * b) /* * */ * f(c)", "a * b")
    assert node.operator_span.end == node.right.span.start - 1
