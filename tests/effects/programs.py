"""Compiles a program in which a comment marks each line that must be refused."""

import re

from qoqivm.compiler.diagnostic import CompileError
from qoqivm.compiler.pipeline import compile_program
from qoqivm.stdlib import LIBRARY

_MARK = re.compile(r"// (F\d{4}|W0005)")


def compiled(text):
    return compile_program("shop.qi", {"shop.qi": text}.get, LIBRARY)


def diagnostics(text):
    try:
        return [d for d in compiled(text).warnings if d.code == "W0005"]
    except CompileError as error:
        return [d for d in error.diagnostics if d.code == "W0005" or not d.code.startswith("W")]


def check(text):
    lines = enumerate(text.split("\n"), 1)
    expected = [(number, code) for number, line in lines for code in _MARK.findall(line)]
    found = diagnostics(text)
    assert [(d.span.line, d.code) for d in found] == expected, CompileError(found)


def flow(body, rest="", fields=""):
    return f"""struct Job {{ {fields} }}
impl Flow<Int> for Job {{
    fn run() -> Int {{
        {body}
        return 0;
    }}
}}
{rest}"""
