"""The standard library: a .qi file for each module, beside its natives.

Running stored bytecode imports no compiler, and only the natives that the bytecode names.
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from qoqivm.stdlib.registry import find_native
lazy from qoqivm.compiler.check import Library

if TYPE_CHECKING:
    LIBRARY: Library

__all__ = ["FOLDER", "LIBRARY", "find_native", "read_module"]

FOLDER = Path(__file__).parent


def read_module(name: str) -> str | None:
    """The source of a module such as "std.time", or None if the library has no such module."""
    path = _paths().get(name)
    return path.read_text(encoding="utf-8") if path else None


@cache
def _paths() -> dict[str, Path]:
    return {f"std.{path.stem}": path for path in FOLDER.glob("*.qi")}


@cache
def _library() -> Library:
    return Library(read_module)


def __getattr__(name: str) -> Library:
    if name == "LIBRARY":
        return _library()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
