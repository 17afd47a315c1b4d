"""Whatever a program calls things, the generated code compiles."""

import re
from pathlib import Path

import pytest

import qoqivm
from qoqivm.errors import Invalid
from qoqivm.gen import LANGUAGES, dialects, generate
from qoqivm.gen.description import describe
from tests.gen.toolchains import build

TEMPLATES = Path(dialects.__file__).parent / "templates"
RESERVED = {"fn", "let", "const", "if", "else", "while", "for", "break", "continue", "return"}
RESERVED |= {"true", "false", "null", "self", "Self"}
# These can name a field, but not a parameter or a function.
FIELD_ONLY = {"match", "case", "in", "is", "as", "defer", "import", "struct", "enum", "trait"}
BUILT_IN = {"Any", "Array", "Bool", "Dict", "Float", "Flow", "Inbox", "Int", "Map", "Set", "String"}
BUILT_IN |= {"Void", "Tuple", "Optional", "Never", "Fn"}
ODD = (
    "a_b aB AB _a a_ _1 x1 __proto__ constructor __init__ größe 名前 नमस्ते ſ s mro name value names"
)


def odd_program():
    """Its names are every language's keywords, and every capitalised word in the templates."""
    words = ODD.split()
    for dialect in dialects.DIALECTS.values():
        words += f"{dialect.taken_by_members} {dialect.taken_by_parameters}".split()
        words += [word for word in dialect.taken_globally.split() if word.islower()]
    words = sorted(set(words) - RESERVED)
    plain = [word for word in words if word not in FIELD_ONLY]
    code = " ".join(path.read_text() for path in TEMPLATES.glob("*/*.j2"))
    types = {*re.findall(r"\b[A-Z]\w*", code), "Class", "List", "item", "Item", "ITEM", "名前"}
    types = sorted((types | {"OddSteps", "ChoiceOne", "MainFlow"}) - BUILT_IN - {*RESERVED, *words})
    variants = "None True Class class_ AB Ab A_B Names Kind Value 名"
    return f"""
        import other;
        {" ".join(f"struct {name} {{ n: Int; }}" for name in types)}
        struct EveryType {{ {" ".join(f"f{n}: {name};" for n, name in enumerate(types))} }}
        struct EveryField {{ {" ".join(f"{word}: [Int];" for word in words)} t: (String, Float); }}
        enum Bare {{ {variants.replace(" ", ", ")} }}
        enum Choice<Call, T> {{ One(Call, T), Named {{ kind: T }}, {variants.replace(" ", ", ")} }}
        {" ".join(f"step fn {word}(a: [String]) by odd;" for word in plain)}
        step fn parameters({", ".join(f"{word}: Int" for word in plain)}) by odd;
        step fn all(a: EveryType, b: EveryField, c: Choice<Bare, Int>) -> other.Item by func;
        struct Nothing {{ given: Void?; held: [Void?]; }}
        step fn nothing(a: Void?) -> Nothing by func;
        pub struct Main {{ type: Inbox<Int> = flow.inbox<Int>(1); new: Int = 1; of: Int; }}
        impl Flow<Void> for Main {{ fn run() {{ other.all(); }} }}
    """


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("text", [odd_program(), "fn main() {}"], ids=["odd", "empty"])
def test_it_compiles(language, text, tmp_path):
    (tmp_path / "other.qi").write_text("pub struct Item { x: Int; } pub step fn all() by func;")
    (tmp_path / "main.qi").write_text(text, encoding="utf-8")
    build(language, tmp_path / "main.qi", tmp_path)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_file_name_stays_text(language):
    program = qoqivm.compile("fn main() {}").bytecode
    program.entry = '*/2 ?>"""\nboom().qi'
    [(name, text)] = generate(language, program).items()
    assert name.startswith("x2_boom_qi.")
    assert "boom(" not in text


def test_only_what_the_program_can_fill_in_may_be_left_out():
    program = qoqivm.compile("""
        enum Cap { UpTo(Int?, Int) }
        struct Sent { a: Int; b: Int = 1; c: Int?; d: Int? = null; e: Int? = 1; cap: Cap; }
        struct Received { b: Int = 1; }
        step fn swap(given: Received) -> Sent by q;
    """).bytecode
    types = describe(program).types
    members = [
        *types["Sent"].members,
        *types["Received"].members,
        *types["Cap"].variants[0].members,
    ]
    assert [member.name for member in members if member.omittable] == ["b", "c", "d"]


def test_refusals():
    program = qoqivm.compile(
        "struct Nest<T> { value: T; more: Nest<[T]>?; } step fn put(nest: Nest<Int>) by q;"
    ).bytecode
    with pytest.raises(Invalid, match="Go cannot express 'Nest'"):
        generate("go", program)
    with pytest.raises(Invalid, match="the languages are python, ts, go, php"):
        generate("rust", program)
