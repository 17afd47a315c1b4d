"""Find, read and compile a user's files. The compiler is imported only when it is needed."""

import re
from collections.abc import Callable
from pathlib import Path

from qoqivm.errors import Invalid, TooLarge
lazy from qoqivm.compiler.pipeline import Compiled, compile_program
lazy from qoqivm.stdlib import LIBRARY

_SOURCE_BYTES = 2 * 1024 * 1024
_MAY_IMPORT_A_FILE = r"\bimport\b(?!\s+std\.)"


def reader_for(path: str | Path) -> tuple[str, Callable[[str], str | None]]:
    """The entry file's name, and a function that reads files by their paths from its folder."""
    entry = Path(path)
    if not entry.is_file():
        raise Invalid(f"{entry} is a folder" if entry.is_dir() else f"there is no file {entry}")
    return entry.name, lambda name: _read(entry.parent / name)


def _read(path: Path) -> str | None:
    try:
        if (size := path.stat().st_size) > _SOURCE_BYTES:
            raise TooLarge(f"{path} is {size:,} bytes, over the limit of {_SOURCE_BYTES:,}")
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError, NotADirectoryError:
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path} is not UTF-8 (see line {line}); save it as UTF-8") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}") from None


def compile_sources(entry: str, read: Callable[[str], str | None]) -> Compiled:
    return compile_program(entry, read, LIBRARY)


def compile_path(path: str | Path, asked_for: set[Path] | None = None) -> Compiled:
    """Adds to `asked_for` every file that the compiler wants, even if it then refuses."""
    entry, read = reader_for(path)

    def noting(name: str) -> str | None:
        if asked_for is not None:
            asked_for.add(Path(path).parent / name)
        return read(name)

    return compile_sources(entry, noting)


def read_sources(path: str | Path) -> tuple[str, dict[str, str]]:
    """The entry file's name, and its text with that of the modules it imports, by path.

    May raise CompileError, since it is the compiler that finds the imports, if there can be any.
    """
    entry, read = reader_for(path)
    if (text := read(entry)) is not None and not re.search(_MAY_IMPORT_A_FILE, text):
        return entry, {entry: text}
    return entry, compile_sources(entry, read).program.sources


def files_under(folder: Path, pattern: str) -> list[Path]:
    """The shallowest first, leaving out what is hidden."""
    found = (file.relative_to(folder) for file in folder.rglob(pattern) if file.is_file())
    shown = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    return [folder / file for file in sorted(shown, key=lambda file: (len(file.parts), file))]
