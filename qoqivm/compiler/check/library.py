"""The standard library as the checker sees it: read a module at a time, kept for the process."""

from __future__ import annotations

import threading
from collections.abc import Callable

from qoqivm.compiler import typed
from qoqivm.compiler.check import declare
from qoqivm.compiler.check.bodies import check_body
from qoqivm.compiler.check.symbols import Module, Routine, Universe
from qoqivm.compiler.diagnostic import CompileError
from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import parse


class Library:
    """`read("std.time")` gives the text of std.time, or None if there is no such module."""

    def __init__(self, read: Callable[[str], str | None]) -> None:
        self.read = read
        self.universe = Universe(self.module, None)
        self.lock = threading.RLock()  # held by whoever may load or check any of it
        self._unfinished: list[Module] = []

    def module(self, name: str) -> Module | None:
        modules = self.universe.modules
        if f"std.{name}" in modules:
            return modules[f"std.{name}"]
        text = self.read(f"std.{name}")
        if text is None:
            return None
        tree, problems = parse(Source(f"std/{name}.qi", text), library=True)
        if problems:
            raise CompileError(problems)
        module = modules[f"std.{name}"] = Module(f"std.{name}", tree, self.universe)
        declare.declare_names(module)
        # Impls need the members of other modules, which may be loading further up this stack.
        self._unfinished.append(module)
        declare.declare_members(module)
        if self._unfinished[0] is module:
            for unfinished in self._unfinished:
                declare.declare_impls(unfinished)
            self._unfinished.clear()
        return module

    def body(self, routine: Routine) -> typed.Body:
        with self.lock:
            if routine.body is None:
                body = check_body(routine)
                self.universe.raise_errors()
                routine.body = body
            return routine.body
