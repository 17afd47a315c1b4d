"""Fill a language's templates from a program's description."""

import re
from pathlib import PurePosixPath

import jinja2

from qoqivm.errors import Invalid
from qoqivm.gen.description import Description, describe, within
from qoqivm.gen.dialects import DIALECTS, TAKEN_BY_PACKAGES
from qoqivm.gen.names import Scope, pascal, snake
from qoqivm.gen.speller import Speller, key, quote
from qoqivm.vm.program import Program


def render(language: str, program: Program) -> dict[str, str]:
    dialect, description = DIALECTS[language], describe(program)
    if language == "go":
        _refuse_endless_generics(description)
    stem = snake(re.sub(r"[^A-Za-z0-9]", " ", PurePosixPath(program.entry).stem))
    package = Scope(TAKEN_BY_PACKAGES, ignores_case=True).name(stem, stem, f"{stem}_qi")
    tuples = [len(each.args) for each in description.mentioned if each.name in ("Tuple", "Map")]
    text = _templates.get_template(f"{language}/file.j2").render(
        source=re.sub(r"[^\w.-]", "_", program.entry, flags=re.ASCII),
        package=package,
        types=description.types.values(),
        queues=description.queues,
        flows=description.flows,
        tuple_sizes=sorted(set(tuples)),
        spell=Speller(dialect, description),
    )
    return {f"{stem}_qi.{dialect.extension}": text}


def _refuse_endless_generics(description: Description) -> None:
    """Go makes a copy of a generic type for each use, so `A<T>` cannot hold an `A<[T]>`."""
    Parameter = tuple[str, int]
    passes: dict[Parameter, set[Parameter]] = {}
    growing = []
    for declared in description.types.values():
        members = [*declared.members, *(m for each in declared.variants for m in each.members)]
        for use in (use for member in members for use in within(member.type)):
            for index, arg in enumerate(use.args if use.name in description.types else ()):
                for part in (part for part in within(arg) if part.name.startswith("$")):
                    source, target = (declared.name, int(part.name[1:])), (use.name, index)
                    passes.setdefault(source, set()).add(target)
                    growing += [(source, target)] if part is not arg else []
    for source, target in growing:
        reached = [target]
        for parameter in reached:  # it grows while it is read
            reached += passes.get(parameter, set()).difference(reached)
        if source in reached:
            raise Invalid(
                f"Go cannot express '{source[0]}', which holds ever larger forms of itself"
            )


def _columns(text: str) -> str:
    """Lines of cells, parted by `|`, aligned as gofmt aligns them."""
    rows = [line.split("|") for line in text.splitlines()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(
        " ".join(map(str.ljust, row, widths, strict=False)).rstrip() + "\n" for row in rows
    )


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("qoqivm.gen"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(key=key, quote=quote, pascal=pascal, columns=_columns)
