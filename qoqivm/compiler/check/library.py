"""The standard library as the checker sees it: read a module at a time, kept for the process."""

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
        module = Module(f"std.{name}", tree, self.universe)
        if self._unfinished:
            self._declare(module)
        else:
            self._load(module)
        return module

    def _declare(self, module: Module) -> None:
        self.universe.modules[module.name] = module
        self._unfinished.append(module)
        declare.declare_names(module)
        declare.declare_members(module)

    def _load(self, module: Module) -> None:
        """Load a module with those that it names: all of them, or, if interrupted, none."""
        universe = self.universe
        impls = {decl: list(impls) for decl, impls in universe.impls.items()}
        before = dict(universe.modules), dict(universe.routines), impls
        try:
            self._declare(module)
            # Impls come last, as they need the members of modules that name each other.
            for unfinished in self._unfinished:
                declare.declare_impls(unfinished)
        except BaseException:
            universe.modules, universe.routines, universe.impls = before
            raise
        finally:
            self._unfinished.clear()

    def body(self, routine: Routine) -> typed.Body:
        with self.lock:
            if routine.body is None:
                body = check_body(routine)
                self.universe.raise_errors()
                routine.body = body
            return routine.body
