"""Diagnostics as they are drawn, and source as it is coloured."""

import json

import pytest

from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic, did_you_mean
from qoqivm.compiler.highlight import highlight
from qoqivm.compiler.render import draw, pieces, render, span_at, to_json
from qoqivm.compiler.source import Source, Span


def about(text, word, **details):
    source = Source("pay.qi", text)
    start = source.text.index(word)
    span = Span(source, start, start + len(word))
    return Diagnostic(Code.WORLD_OUTSIDE_STEP, details.pop("message", "no"), span, **details)


def excerpt(diagnostic):
    return [line[5:] for line in render(diagnostic).split("\n")[3:5]]


def test_the_layout():
    diagnostic = about(
        "\n" * 11 + "    io.remove(path);\n",
        "io.remove",
        message="a flow reaches a file outside a step",
        function="tidy",
        notes=("first", "second"),
        suggestion="use a step",
    )
    expected = """\
[ERROR] F0001: a flow reaches a file outside a step
  --> pay.qi:12:5 in function 'tidy'
   |
12 |     io.remove(path);
   |     ^^^^^^^^^
   |
   = Note: first
   = Note: second
   = Suggestion: use a step"""
    assert render(diagnostic) == expected
    assert "".join(text for _, text in pieces(diagnostic)) == expected
    assert str(CompileError([diagnostic, diagnostic])) == f"{expected}\n\n{expected}"


def test_the_margin_grows_with_the_line_number():
    lines = render(about("\n" * 1233 + "x", "x")).split("\n")
    assert lines[1:] == ["    --> pay.qi:1234:1", "     |", "1234 | x", "     | ^"]


@pytest.mark.parametrize(
    ("text", "word", "shown", "carets"),
    [
        ("\tf(\tx)", "x", "    f(    x)", "          ^"),
        ('"日本" + 語', "語", '"日本" + 語', "         ^^"),
        ('"e\u0301" + x', "x", '"e\u0301" + x', "      ^"),
        ("\ufeffa\r\nb x\r\n", "x", "b x", "  ^"),
        ("a {\n b }", "{\n b }", "a {", "  ^"),
        ('"\x1b[2J\u202e" x', "x", '"\\u{1B}[2J\\u{202E}" x', " " * 20 + "^"),
    ],
    ids=ascii,
)
def test_carets_stand_under_their_characters(text, word, shown, carets):
    assert excerpt(about(text, word)) == [shown, carets]


def test_a_message_cannot_act_on_the_terminal():
    drawn = render(about("x", "x", message="a\x1b]0;b\x07", notes=("\x9b",), function="\r"))
    assert drawn.replace("\n", "").isprintable()


def test_a_very_long_line_is_cut_around_the_span():
    shown, carets = excerpt(about("a" * 50_000 + "XY" + "b" * 50_000, "XY"))
    assert len(shown) < 200
    assert (shown[:3], shown[-3:], shown.index("XY")) == ("...", "...", carets.index("^^"))


@pytest.mark.parametrize(
    ("line", "column", "word"),
    [(2, 3, "total"), (2, 9, "/"), (2, 99, ""), (99, 1, ""), (0, 0, "a")],
)
def test_a_failure_is_drawn_from_its_place_alone(line, column, word):
    span = span_at("pay.qi", "a\r\n  total / 0\r\n", line, column)
    assert span.text == word
    assert "".join(text for _, text in draw("R0004", "no", span)).startswith("[ERROR] R0004: no\n")


def test_the_json_form():
    data = json.loads(json.dumps(to_json(about("a\n b\nc", "b\nc", suggestion="s"))))
    place = [data[key] for key in ("file", "line", "column", "end_line", "end_column")]
    assert place == ["pay.qi", 2, 2, 3, 2]
    assert (data["code"], data["severity"], data["suggestion"]) == ("F0001", "error", "s")


def test_did_you_mean():
    assert did_you_mean("is_empty", ["isEmpty", "isBlank"]) == "did you mean 'isEmpty'?"
    assert did_you_mean("total", ["count", "total"]) is None


def test_highlighting():
    lines = highlight('step fn f(by: Int) { /* a\r\nb */ wait x.match("${1}", null); "cut\n}')
    kinds = [[f"{kind} {text}" for kind, text in line if kind != "operator"] for line in lines]
    assert [[piece for piece in line if piece != "plain  "] for line in kinds] == [
        ["keyword step", "keyword fn", "function f", "plain by", "type Int", "comment /* a"],
        [
            *("comment b */", "keyword wait", "plain x", "function match", 'string "'),
            *("number 1", 'string "', "constant null", 'string "', "string cut"),
        ],
        [],
    ]
