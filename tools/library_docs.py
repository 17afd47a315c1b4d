"""Write docs/library.md from the library's .qi files: their signatures and their comments."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import nodes, parse
from qoqivm.stdlib import FOLDER

GROUPS = {
    "Values": "core math string arrays dict map set range optional result ops",
    "Time and chance": "time random",
    "Tasks and flows": "task flow log test",
    "Text formats": "json regex format encoding hash",
    "The world (steps and `main` only)": "http sql io os",
}
OPENING = """\
# The standard library

<!-- Made by tools/library_docs.py from qoqivm/stdlib/*.qi. Change those, and run it again. -->

A module needs no import: write `time.now()` or `sql.Error`. Three rules hold throughout:

- What may have no answer gives a `T?`.
- What can fail for an outside reason gives a `Result`, whose error has `kind`, `message` and
  `describe()`.
- A mistake in the call is a failure (R0007). So is a number that no `Int` holds (R0004), and a text
  or an array past its limit (R0006).

A function given to the library may wait or call a step, as in `orders.map(o -> charge(o))`.
"""


def manual() -> str:
    listed = " ".join(GROUPS.values()).split()
    assert sorted(listed) == sorted(path.stem for path in FOLDER.glob("*.qi"))
    lines = [OPENING, "| For | Modules |", "|---|---|"]
    for group, names in GROUPS.items():
        links = ", ".join(f"[{name}](#{name})" for name in names.split())
        lines.append(f"| {group} | {links} |")
    for name in listed:
        lines += section(name)
    return "\n".join(lines) + "\n"


def section(name: str) -> Iterator[str]:
    source = Source(name, (FOLDER / f"{name}.qi").read_text(encoding="utf-8"))
    declarations = parse(source, library=True)[0].declarations
    opening = takewhile(lambda line: line.startswith("// "), source.lines)
    yield from ["", f"## {name}", "", *(line.removeprefix("// ") for line in opening)]
    impls = [node for node in declarations if isinstance(node, nodes.Impl)]
    yield from table("Declaration", [n for n in declarations if not isinstance(n, nodes.Impl)])
    for impl in impls:
        if impl.trait is None:
            yield from table(f"Method of `{impl.target.span.text}`", impl.methods)


def table(heading: str, declarations: list) -> Iterator[str]:
    rows = [f"| `{signature(node)}` | {comment(node)} |" for node in declarations if node.public]
    if rows:
        yield from ["", f"| {heading} | Meaning |", "|---|---|", *rows]


def signature(node: nodes.Declaration) -> str:
    """The declaration on one line, without its body and what only the library can see."""
    end = node.body.span.start if getattr(node, "body", None) else node.span.end
    source = node.span.source
    start = source.text.rindex("\n", 0, node.name.span.start)
    text = " ".join(re.sub(r"//.*", "", source.text[start:end]).split())
    for hidden in (r'(?: = "[\w.]+")?;$', r"\b(?:pub|native|world) ", r"priv [^;]*; ", r" \{ \}$"):
        text = re.sub(hidden, "", text)
    return text.removeprefix("fn ").replace("( ", "(").replace(", )", ")")


def comment(node: nodes.Declaration) -> str:
    above = node.span.source.lines[: node.name.span.line - 1]
    lines = takewhile(lambda line: line.startswith("///"), map(str.strip, reversed(above)))
    return " ".join(reversed([line.removeprefix("/// ") for line in lines])).replace("|", "\\|")


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs/library.md").write_text(manual(), encoding="utf-8")
