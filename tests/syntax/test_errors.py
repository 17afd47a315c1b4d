"""Each mistake gets one error, on the right token, that says what to write."""

import pytest

from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import nodes, parse
from qoqivm.compiler.syntax.problems import MAX_ERRORS, MAX_SOURCE_BYTES


def errors(text):
    return parse(Source("a.qi", text))[1]


# The text, the code, the token that is blamed, and words from the advice.
IN_A_BODY = [
    ("let x = 1\nlet y = 2;", "E0006", "", "before 'let'"),
    ("let x = P { a: 1 }\nf();", "E0006", "", "before 'f'"),
    ("let x = f()?\nlet y: Int = 1;", "E0006", "", "before 'let'"),
    ("return 1", "E0006", "", "before '}'"),
    ("let x = c ? 1 : 2;", "E0008", "?", "if c { a } else { b }"),
    ("let x = c ? -1 : 2;", "E0008", "?", "if c { a } else { b }"),
    ("let x = c\n? a\n: b;", "E0008", "?", "if c { a } else { b }"),
    ("let x = a if c else b;", "E0008", "if", "if c { a } else { b }"),
    ("if a === b { }", "E0008", "===", "'=='"),
    ("if a and b { }", "E0008", "and", "'&&'"),
    ("if a or b { }", "E0008", "or", "'||'"),
    ("if not a { }", "E0008", "not", "'!'"),
    ("if a {\n} elif b {\nf();\n} else {\n}", "E0008", "elif", "else if"),
    ("if x = 1 { }", "E0008", "=", "'=='"),
    ("if x in xs { }", "E0008", "in", "contains"),
    ("if x:\nf();", "E0008", ":", "braces"),
    ("while (x) f();", "E0001", "f", "braces"),
    ("if p == P { x: 1 } {\n} else {\n}", "E0001", ":", "parentheses"),
    ("let y = await f();", "E0008", "await", "'wait'"),
    ("let s = 'hi';", "E0008", "'hi'", '"hi"'),
    ("let s = `a${b}`;", "E0008", "`a${b}`", '"a${b}"'),
    ('let s = f"a";', "E0008", "f", "no prefix"),
    ("# note", "E0008", "#", "//"),
    ("let f = (a, b) => a;", "E0008", "=>", "'->'"),
    ("xs.each(x -> sum += x);", "E0008", "+=", "braces"),
    ("var x = 1;", "E0008", "var", "'let'"),
    ("let p = new P();", "E0008", "new", "struct literal"),
    ("for (let i = 0; i < 3; i++) {\nf();\n}", "E0008", "for", "0..n"),
    ("try {\nf();\n} catch (e) {\n}", "E0008", "try", "result.attempt"),
    ("let a = xs[1:2];", "E0008", ":", "from..to"),
    ("let a: Int | null = 1;", "E0008", "|", "'Int?'"),
    ("let a: Int[] = [];", "E0008", "[", "[T]"),
    ("++i;", "E0008", "++", "i++"),
    ("match x { case 1 => 2 }", "E0008", "=>", "':'"),
    ("match x {\ncase 1: f(); g();\ncase 2: h();\n}", "E0001", "g", "braces"),
    ('match x { case "${a}": 1 }', "E0001", '"${a}"', "guard"),
    ("switch (x) {\ncase 1: f();\n}", "E0008", "switch", "match value"),
    ("record(1 2);", "E0001", "2", "expected ',' or ')'"),
    ("type += ;", "E0001", ";", "expected an expression"),
    ("let a = new\nf();", "E0006", "", "before 'f'"),
    ("f(a: 1);", "E0001", ":", "in order"),
    ("retrun x;", "E0001", "x", "did you mean 'return'?"),
    ("let x;", "E0001", ";", "first value"),
    ("let match = 1;", "E0001", "match", "keyword"),
    ("let a = 1 +;", "E0001", ";", "expected an expression"),
    ("f(1, 2;\ng();", "E0007", "(", "add ')'"),
    ("f(1));", "E0007", ")", "closes nothing"),
    ("f() = 2;", "E0010", "f()", "assigned"),
    ("fn g() {\n}", "E0011", "fn", "let g = fn"),
    ('let a = "abc;\nlet b = 2;', "E0003", '"', '"""'),
    ('let a = "${b";', "E0003", '"', "'${'"),
    ('let a = """\nb', "E0003", '"""', "never closed"),
    ("/* a", "E0003", "/*", "*/"),
    ('let a = "\\d";', "E0004", "\\d", "backslash"),
    ('let a = "\\u{D800}";', "E0004", "\\u{D800}", "escape"),
    ("let a = 30s;", "E0005", "30s", "30.seconds()"),
    ("let a = 0x;", "E0005", "0x", "not a number"),
    ("let a = 1e999;", "E0005", "1e999", "too large"),
    ("let a = b - 9223372036854775808;", "E0005", "9223372036854775808", "too large"),
    ("let a = - -9223372036854775809;", "E0005", "9223372036854775809", "too large"),
    ("let a = “b”;", "E0002", "“", 'write "'),
    ("let a\u200b = 1;", "E0002", "\u200b", "ZERO WIDTH SPACE"),
    ('let a = "\ud800";', "E0002", "\ud800", "UTF-8"),
]

AT_THE_TOP = [
    ("def f(x):\n    return x\n", "E0008", "def", "'fn'"),
    ("function f(a: number): number {\n return a;\n}", "E0008", "function", "'fn'"),
    ("async fn f() {}", "E0008", "async", "leave it out"),
    ("class A {\n a: Int;\n}", "E0008", "class", "'struct'"),
    ('import { a } from "b";', "E0008", "{", "import billing.tax"),
    ("fn f(a: Int | String) {}", "E0008", "|", "enum"),
    ("fn f() -> Int | String {}", "E0008", "|", "enum"),
    ("struct S { a: Int | String; }", "E0008", "|", "enum"),
    ("fn f(...a: Int) {}", "E0008", "...", "array"),
    ("fn f(a: Int...) {}", "E0008", "...", "array"),
    ("fn f(*a) {}", "E0008", "*", "array"),
    ("fn f(): Int {}", "E0008", ":", "-> Type"),
    ("struct S { a?: Int }", "E0008", "?", "a: T?"),
    ("impl S { fn f(self) {} }", "E0008", ")", "leave it out"),
    ("let x = 1;", "E0009", "let", "'const'"),
    ("println(1);\nprintln(2);", "E0009", "println", "fn main()"),
    ("stuct S {}", "E0001", "stuct", "did you mean 'struct'?"),
    ("fn f(a) {}", "E0001", ")", "a: Type"),
    ("step fn f() by q within T;", "E0011", "within", "within, by, undo"),
    ("step fn f();", "E0011", "f", "by QUEUE"),
    ("step fn f() by q {}", "E0011", "q", "no body"),
    ("fn f() within T {}", "E0011", "T", "step fn f"),
    ("impl S { step fn f() {} }", "E0011", "step", "top level"),
    ("static fn f() {}", "E0011", "static", "method"),
    ("fn match() {}", "E0011", "match", "method"),
    ("struct S {\n fn f() {\n }\n}", "E0011", "fn", "impl"),
    ("fn f() {\n}\n}\nfn g() {}", "E0007", "}", "closes nothing"),
]


@pytest.mark.parametrize(
    ("text", "code", "blamed", "advice"),
    [(f"fn main() {{\n{body}\n}}", *rest) for body, *rest in IN_A_BODY] + AT_THE_TOP,
    ids=ascii,
)
def test_one_mistake_gives_one_error(text, code, blamed, advice):
    (error,) = errors(text)
    assert (error.code, error.span.text) == (code, blamed)
    assert advice in f"{error.message} {error.suggestion}"


def test_every_mistake_is_found_and_nothing_else():
    text = """\
import a.b // !
struct S {
    a: ; // !
    b: Int;
    c Int; // !
}
function f(a) { // !
    let b = 1 // !
    if a === b { // !
        g(1 2); // !
    }
    xs.each(x -> {
        let y = ; // !
        h(y);
    });
    let p = P {
        a: 1 +, // !
        b: 2,
    };
    match b {
        case 1 + 2: f(); // !
        case 2: { return 'a'; } // !
        default: g();
    }
}
impl S {
    fn a(self) { } // !
    fn b() { 1 = 2; } // !
}
"""
    marked = [number for number, line in enumerate(text.split("\n"), 1) if line.endswith("!")]
    assert [error.span.line for error in errors(text)] == marked


@pytest.mark.parametrize("after", ["", "fn g() {\n}\n", "struct S {\n}\n"])
def test_the_brace_that_is_never_closed_is_found_by_its_indent(after):
    (error,) = errors("fn e() {\n}\nfn f() {\n    if a {\n        g();\n    h();\n}\n" + after)
    assert (error.code, error.span.line) == ("E0007", 4)


def test_errors_stop_at_a_number_that_can_be_read():
    assert len(errors("fn f() {\n" + "let = 1;\n" * 1000 + "}")) == MAX_ERRORS


@pytest.mark.parametrize("body", ["a = 1 let b = 2;", "a a {}", "f(a < b, c) c;"])
def test_a_line_full_of_mistakes_gives_one_error(body):
    assert len(errors(f"fn f() {{ {body * 5000} }}")) == 1


def test_a_file_may_be_as_large_as_the_limit_and_no_larger():
    assert errors("//" + "é" * (MAX_SOURCE_BYTES // 2 - 1)) == []
    (error,) = errors("// " + "é" * (MAX_SOURCE_BYTES // 2 - 1))
    assert (error.code, "2,097,153 bytes" in error.message) == ("E0012", True)


@pytest.mark.parametrize(("before", "after"), [("(", ")"), ("[", "]"), ("if a { ", " }")])
def test_nesting_may_be_as_deep_as_the_limit_and_no_deeper(before, after):
    assert errors(f"const A = {before * 200}1{after * 200};") == []
    assert [e.code for e in errors(f"const A = {before * 201}1{after * 201};")] == ["E0012"]


@pytest.mark.parametrize("link", ["!", "x -> ", "1 + ", "a.", '"${', "a < ", "f().", "(1) + "])
@pytest.mark.parametrize("count", [nodes.MAX_CHAIN + 1, 300_000])
def test_depth_without_brackets_is_limited_too(link, count):
    assert [error.code for error in errors(f"const A = {link * count}a;")] == ["E0012"]


def test_long_flat_code_is_not_nesting():
    branches = " else ".join(["if a { }"] * 3000)
    assert errors(f"fn f() {{ {branches} let b = {'1 + ' * 1999}1; [{'1, ' * 30_000}]; }}") == []


def test_a_number_of_any_length_is_refused_calmly():
    assert [error.code for error in errors(f"const A = {'9' * 100_000};")] == ["E0005"]
