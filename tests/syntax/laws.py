"""What must hold for any text at all. The mutation test and the fuzzer both check it."""

from pathlib import Path

from qoqivm.compiler.highlight import highlight
from qoqivm.compiler.render import render
from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import parse

SAMPLES = sorted((Path(__file__).parents[2] / "spec" / "conformance").rglob("*.qi"))


def check_laws(text):
    """Gives the text's syntax errors."""
    source = Source("any.qi", text)
    module, errors = parse(source)
    for error in errors:
        assert 0 <= error.span.start <= error.span.end <= len(source.text)
        assert not set(render(error)) & set("\0\a\b\t\r\x1b\x9b")
    lines = highlight(text)
    assert ["".join(piece for _, piece in line) for line in lines] == source.lines
    if not errors and not module.imports and not module.declarations:
        kept = {piece.strip() for line in lines for kind, piece in line if kind != "comment"}
        assert kept <= {"", ";"}, "code was dropped without an error"
    return errors
