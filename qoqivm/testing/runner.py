"""Find and run the functions `test...()` of the files `*_test.qi`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from time import perf_counter

from msgspec import Struct

from qoqivm import errors
from qoqivm.engine.embedded import Program
from qoqivm.sched.portrait import shown
from qoqivm.sources import files_under
from qoqivm.vm.values import is_err

_SHOWN_CHARACTERS = 2_000


class Verdict(Struct):
    name: str
    seconds: float
    output: str
    failure: str | None  # drawn, with its source line


def files_in(paths: Iterable[Path]) -> list[Path]:
    """A file that is named is taken whatever its name. Hidden folders are passed over."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise errors.Invalid(f"there is no file or folder {path}")
        found += [path] if path.is_file() else files_under(path, "*_test.qi")
    return list(dict.fromkeys(found))


def run_tests(program: Program, word: str = "") -> Iterator[Verdict]:
    """Those whose names hold `word`, in the order of the file. One that returns an Err fails."""
    functions = program.bytecode.functions
    tests = [
        (functions[index].line, name)
        for name, index in program.bytecode.exports.items()
        if name.startswith("test") and not functions[index].parameters
    ]
    for _, name in sorted(tests):
        if word.lower() in name.lower():
            output: list[str] = []
            began_s = perf_counter()
            try:
                value = program.run(name, write=output.append)
                failure = (
                    f"it returned {shown(value, _SHOWN_CHARACTERS)}" if is_err(value) else None
                )
            except errors.RunError as error:
                failure = str(error)
            yield Verdict(name, perf_counter() - began_s, "".join(output), failure)
