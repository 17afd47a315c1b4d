"""Read a program's files from the disk."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from qoqivm.errors import Invalid, TooLarge

_SOURCE_BYTES = 2 * 1024 * 1024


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
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path} is not UTF-8 (see line {line}); save it as UTF-8") from None
    except OSError as error:
        raise Invalid(f"{path} cannot be read: {error.strerror}") from None


def read_sources(path: str | Path) -> tuple[str, dict[str, str]]:
    """The entry file's name, and its text with that of the modules it imports, by path.

    Raises CompileError, since it is the compiler that finds the imports.
    """
    from qoqivm.compiler.check import check_program
    from qoqivm.stdlib import LIBRARY

    entry, read = reader_for(path)
    sources: dict[str, str] = {}

    def remembering(name: str) -> str | None:
        if (text := read(name)) is not None:
            sources[name] = text
        return text

    check_program(entry, remembering, LIBRARY)
    return entry, sources
