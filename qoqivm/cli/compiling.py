"""Find and compile a user's files, without importing the engine."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qoqivm.compiler.pipeline import Compiled


def compile_path(path: str | Path, asked_for: set[Path] | None = None) -> Compiled:
    """Adds to `asked_for` every file that the compiler wants, even if it then refuses."""
    from qoqivm.compiler.pipeline import compile_program
    from qoqivm.sources import reader_for
    from qoqivm.stdlib import LIBRARY

    entry, read = reader_for(path)

    def noting(name: str) -> str | None:
        if asked_for is not None:
            asked_for.add(Path(path).parent / name)
        return read(name)

    return compile_program(entry, noting, LIBRARY)


def files_under(folder: Path, pattern: str) -> list[Path]:
    """The shallowest first, leaving out what is hidden."""
    found = (file.relative_to(folder) for file in folder.rglob(pattern) if file.is_file())
    shown = [file for file in found if not any(part.startswith(".") for part in file.parts)]
    return [folder / file for file in sorted(shown, key=lambda file: (len(file.parts), file))]
