"""Read and parse the users' files, from the entry file along its imports."""

from collections.abc import Callable

from qoqivm.compiler.check import names
from qoqivm.compiler.check.symbols import Module, Universe
from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic, did_you_mean
from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import nodes, parse

_STD_MODULES = (
    "arrays dict encoding flow format hash http io json log map math ops optional os random range "
    "regex result set sql string task test time"
)


def _name(statement: nodes.Import) -> str:
    return ".".join(part.text for part in statement.path)


def load(universe: Universe, entry: str, read: Callable[[str], str | None]) -> list[Module]:
    """Every module of the program, the entry file first. Raises CompileError for bad syntax."""
    modules: dict[str, Module] = {}  # by path
    problems: list[Diagnostic] = []
    pending = [("", entry)]
    for name, path in pending:
        if name in universe.modules:
            continue
        if path not in modules:
            text = read(path)
            if text is None and not name:
                raise FileNotFoundError(entry)
            if text is None:
                continue
            tree, found = parse(Source(path, text), library=False)
            problems += found
            modules[path] = Module(name, tree, universe)
            imported = [_name(node) for node in tree.imports if node.path[0].text != "std"]
            pending += [(other, other.replace(".", "/") + ".qi") for other in imported]
        universe.modules[name] = modules[path]
    if problems:
        raise CompileError(problems)
    return list(modules.values())


def check_imports(module: Module) -> None:
    for statement in module.tree.imports:
        source = names.find_module(module.universe, _name(statement))
        if source is None:
            _unknown_module(module, statement)
        for name in statement.names or () if source else ():
            assert source is not None
            names.member(module, source, name)


def _unknown_module(module: Module, statement: nodes.Import) -> None:
    name, universe = _name(statement), module.universe
    outer, _, last = name.rpartition(".")
    note = (
        None
        if outer == "std"
        else f"there is no file {name.replace('.', '/')}.qi in the entry file's folder"
    )
    suggestion = did_you_mean(last, _STD_MODULES.split()) if outer == "std" else None
    if not outer and last in _STD_MODULES.split():
        suggestion = f"std modules need no import: just write '{last}.name'"
    elif last[0].isupper() and outer:
        suggestion = f"write 'import {outer}.{{{last}}};'"
    span = statement.path[0].span.to(statement.path[-1].span)
    universe.report(
        Code.UNKNOWN_MODULE, span, f"unknown module '{name}'", note=note, suggestion=suggestion
    )


def warn_of_unused_imports(module: Module) -> None:
    for name, entry in module.imports.items():
        # The library's names are often imported for the reader's sake, and a module for its impls.
        if entry.used or entry.module.startswith("std."):
            continue
        source = names.find_module(module.universe, entry.module)
        offers_impls = source is not None and any(
            isinstance(d, nodes.Impl) for d in source.tree.declarations
        )
        if entry.member is not None or not offers_impls:
            message = f"'{name}' is imported but never used"
            module.universe.report(
                Code.UNUSED_NAME, entry.name.span, message, suggestion="remove it"
            )
