"""Values and suspended instances as bytes, and back. The layout is in spec/snapshot.md.

What is restored cannot tell that it was saved: two names for one array still name one array,
cycles close, and dictionaries keep their order, at any depth. Objects are written as a flat table
of rows that refer to each other by number, so nothing here recurses.
"""

from qoqivm.vm.snapshot.layout import Roots, SnapshotError
from qoqivm.vm.snapshot.packed import clone, copies, digest, pack, unpack
from qoqivm.vm.snapshot.saver import Part, Saver, restore

__all__ = [
    "Part",
    "Roots",
    "Saver",
    "SnapshotError",
    "clone",
    "copies",
    "digest",
    "pack",
    "restore",
    "unpack",
]
