"""Seeded programs: any text is judged, a well-typed one runs, and what is accepted is sound."""

import itertools
import random
import re
from pathlib import Path

import pytest

import qoqivm
from tests.check.compiling import diagnostics, errors, printed
from tests.support import well_typed

ROOT = Path(__file__).parents[2]
SOURCES = sorted([*ROOT.glob("spec/conformance/*/*.qi"), *ROOT.glob("tests/check/programs/*.qi")])
WORD = re.compile(r'"[^"$\n]*"|[A-Za-z_]\w*|\d+(?:\.\d+)?')
FIXED = re.compile(r"fn|let|const|if|else|while|for|in|match|case|struct|enum|impl|trait|import")
STRANGERS = [
    "null", "[]", "{}", "1.5", '"s"', "self", "Self", "Any", "Void", "Ok", "Ok()", "panic()",
    "(1, 2)", "(x -> x)", "time", "println", "_", "Result", "[Int]", "Int?", "Show", "0..1",
]  # fmt: skip


def mutated(text, chance):
    """The text with a few names or values swapped, so that it mostly still parses."""
    text = re.sub(r"//.*", "", text)
    for _ in range(chance.randint(1, 3)):
        words = [word for word in WORD.finditer(text) if not FIXED.fullmatch(word[0])]
        if not words:
            break
        old, other = chance.choice(words), chance.choice(words)[0]
        new = chance.choice([other, other, chance.choice(STRANGERS), old[0] + chance.choice("?!")])
        text = text[: old.start()] + new + text[old.end() :]
    return text


@pytest.mark.parametrize("seed", range(8))
def test_a_mutated_program_is_compiled_or_refused_in_the_authors_words(seed):
    chance = random.Random(seed)
    checked = 0
    for _ in range(100):
        text = mutated(chance.choice(SOURCES).read_text("utf-8"), chance)
        found = diagnostics(text)
        assert all(each.span.source.name == "main.qi" for each in found), text
        checked += not any(each.code.startswith("E0") for each in found)
    assert checked > 25


@pytest.mark.parametrize("seed", range(12))
def test_a_well_typed_program_runs_alike_in_every_mode(seed):
    program = qoqivm.compile(well_typed.program(seed))
    output = printed(program, translate=False)
    assert output.count("\n") >= 4
    assert printed(program, translate=True) == output
    assert printed(program, translate=False, stress=True) == output


NULL_PRELUDE = """\
struct Slot { value: Int?; inner: Slot?; }
fn clear(slot: Slot) { slot.value = null; }
fn detach(slot: Slot) -> Bool { slot.inner = null; return true; }
fn look(slot: Slot) -> Bool { return slot.value == 1; }
fn fresh() -> Slot { return Slot { value: 1, inner: Slot { value: 1, inner: null } }; }
fn use(n: Int) { if toString(n) == "null" { println("unsound"); } }
step fn pause() {}
"""
PLACES = ["n", "m", "a.value", "b.value"]


def null_statements(chance, depth, in_loop=False):
    """Lines that test, clear and use optionals with no regard for whether that is safe."""
    for _ in range(chance.randint(1, 4)):
        place = chance.choice(PLACES)
        if depth == 0 or chance.random() < 0.5:
            yield chance.choice(
                [f"use({place});"] * 8
                + [f"{place} = null;", f"{place} = 1;", "clear(b);", "look(a);", "later();"]
                + ["pause();", "a = fresh();", "use(a.inner.value ?? 0);", "detach(b);"]
                + [f"if {place} == null {{ {'break' if in_loop else 'return'}; }}"] * 4
            )
            continue
        opening, closing = chance.choice(
            [(f"if {place} != null {{", "}")] * 3
            + [
                (f"if {place} != null && detach(b) && a.inner != null {{", "}"),
                (f"if {place} == null || look(a) {{ }} else {{", "}"),
                (f"match {place} {{ case null: {{ }} case _ if look(b): {{ }} default: {{", "} }"),
                ("for _ in 0..2 {", "}"),
                ("defer {", "}"),
                ("later = () -> {", "};"),
                ("task.run(() -> {", "});"),
            ]
        )
        yield opening
        loops = opening.startswith("for") or (in_loop and opening.startswith(("if", "match")))
        inner = null_statements(chance, depth - 1, loops)
        recurs = "later();" if opening.startswith("later") else None
        yield from (line for line in inner if line != recurs)
        yield closing


@pytest.mark.parametrize("seed", range(6))
def test_no_null_gets_past_narrowing(seed):
    chance = random.Random(seed)
    uses = 0
    for _ in range(12):
        body = itertools.chain(*(null_statements(chance, 3) for _ in range(3)))
        lines = [
            *NULL_PRELUDE.splitlines(),
            "fn trial(n: Int?, m: Int?, a: Slot, b: Slot) { let later = () -> {};",
            *body,
            "later(); }",
            "fn main() { let a = fresh(); println(result.attempt(() -> trial(1, 1, a, a))); }",
        ]
        while refused := {error.span.line for error in errors("\n".join(lines))}:
            lines = [line for number, line in enumerate(lines, 1) if number not in refused]
        text = "\n".join(lines)
        output = printed(qoqivm.compile(text))
        assert "unsound" not in output, text
        assert output.startswith("Ok"), text
        uses += text.count("\nuse(")
    assert uses > 12
