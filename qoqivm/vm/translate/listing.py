"""The Python source being written, and for each line the way back to a plain frame.

Nothing in the source catches anything. When a line raises, the traceback gives its number and the
function's variables, and the line's Site says how to read a frame out of them.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from qoqivm.vm.fiber import Frame
from qoqivm.vm.program import Function
from qoqivm.vm.translate.state import Term
from qoqivm.vm.values import Value


class Retry(Exception):
    """Raised by translated code to leave the next instruction to the interpreter."""


class Site(Struct):
    pc: int
    stack: list[Term]
    loop_state: dict[int, str]  # the slots that Python's iterators stand in for, and their values
    retries: bool = True  # False at a call, which has begun and must not be made again
    reader: Callable[..., tuple[list[Value], list[Value]]] | None = None

    def frame(
        self, function: Function, variables: Mapping[str, Any], namespace: dict[str, Any]
    ) -> Frame:
        if self.reader is None:
            names = [f"v{slot}" for slot in range(function.slots)]
            slots = (self.loop_state.get(slot, name) for slot, name in enumerate(names))
            stack = (term.python for term in self.stack)
            # A variable that is not set yet is None. One that is set only later is not read.
            given = "".join(f"{name}=None, " for name in {*names, *variables})
            source = f"lambda {given}**others: ([{', '.join(slots)}], [{', '.join(stack)}])"
            self.reader = eval(compile(source, "<site>", "eval"), namespace)
        return Frame(function, self.pc, *self.reader(**variables))


class Line(Struct):
    """`lead`, `target` and `text` in a row. It is left out for as long as it has no text."""

    indent: int
    text: str
    site: Site | None
    target: str = ""  # the variable that it sets, which a STORE straight after may take over
    lead: str = ""


class Listing:
    def __init__(self, header: str) -> None:
        self.lines = [Line(0, header, None)]
        self.indent = 1

    def add(self, text: str, site: Site | None = None, target: str = "", lead: str = "") -> Line:
        self.lines.append(Line(self.indent, text, site, target, lead))
        return self.lines[-1]

    @contextmanager
    def indented(self) -> Iterator[None]:
        self.indent += 1
        yield
        self.indent -= 1

    def finish(self) -> tuple[str, list[Site | None]]:
        """The source, and the site of each of its lines."""
        lines = [line for line in self.lines if line.text]
        texts, sites = [], []
        for line, following in zip(lines, [*lines[1:], lines[0]], strict=True):
            empty = line.text.endswith(":") and following.indent <= line.indent
            if not (empty and line.text == "else:"):
                texts.append(" " * line.indent + line.lead + line.target + line.text)
                texts[-1] += " pass" * empty
                sites.append(line.site)
        return "\n".join(texts), sites
