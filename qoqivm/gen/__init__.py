"""Code for applications, made from a program's declarations.

`description` says what crosses between a program and its application, `dialects` how each language
spells that, and the templates lay it out. A generated file needs only its language's own library.
"""

from typing import TYPE_CHECKING

from qoqivm.errors import Invalid
lazy from qoqivm.gen.render import render

if TYPE_CHECKING:
    from qoqivm.vm.program import Program

LANGUAGES = ("python", "ts", "go", "php")


def generate(language: str, program: Program) -> dict[str, str]:
    """The text of each file, by its name. The same program always gives the same text."""
    if language not in LANGUAGES:
        raise Invalid(f"cannot generate {language!r}; the languages are {', '.join(LANGUAGES)}")
    return render(language, program)
