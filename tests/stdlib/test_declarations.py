"""The .qi files, the Python behind them and the manual say the same."""

import inspect
import runpy
from importlib import import_module
from pathlib import Path

import pytest

from qoqivm.compiler.source import Source
from qoqivm.compiler.syntax import nodes, parse
from qoqivm.stdlib import FOLDER, find_native, read_module
from qoqivm.stdlib.checks import library_error
from qoqivm.stdlib.registry import NATIVES
from qoqivm.vm import values

ROOT = Path(__file__).parents[2]
MODULES = {
    path.stem: parse(Source(path.name, read_module(f"std.{path.stem}")), library=True)[0]
    for path in sorted(FOLDER.glob("*.qi"))
}
MADE_BY_THE_COMPILER = {"result.attempt"}
CALLED_BY_THE_COMPILER = {"core.guard"}
ALSO_GIVEN_A_TYPE = {"json.decode"}
for python_file in FOLDER.glob("[a-z]*.py"):
    import_module(f"qoqivm.stdlib.{python_file.stem}")


def functions():
    """Each function of the library, with its module and whether it takes `self`."""
    for name, module in MODULES.items():
        for declaration in module.declarations:
            if isinstance(declaration, nodes.Function):
                yield name, declaration, False
            elif isinstance(declaration, nodes.Impl):
                yield from ((name, method, not method.static) for method in declaration.methods)


DECLARED = [entry for entry in functions() if entry[1].native not in {None, *MADE_BY_THE_COMPILER}]


@pytest.mark.parametrize(
    ("function", "has_self"),
    [pytest.param(f, has_self, id=f"{module}.{f.name.text}") for module, f, has_self in DECLARED],
)
def test_a_declared_native_exists_and_takes_its_parameters(function, has_self):
    native = find_native(function.native)
    count = len(function.parameters) + has_self + (native.name in ALSO_GIVEN_A_TYPE)
    count += native.takes_machine + native.awaited
    assert len(inspect.signature(native.function).parameters) == count
    assert native.world == function.world


def test_every_native_is_declared():
    assert set(NATIVES) - CALLED_BY_THE_COMPILER == {function.native for _, function, _ in DECLARED}


@pytest.mark.parametrize("name", ["string.nothing", "nothing.len", "", "..", "a/b.c"])
def test_an_unknown_native_is_a_key_error(name):
    with pytest.raises(KeyError):
        find_native(name)


@pytest.mark.parametrize("name", ["std.nothing", "time", "std.../time", "std.Time"])
def test_an_unknown_module_has_no_source(name):
    assert read_module(name) is None


def layouts_of(module, declaration):
    name = f"std.{module}.{declaration.name.text}"
    if isinstance(declaration, nodes.StructDecl):
        return {(name, None): tuple(field.name.text for field in declaration.fields)}
    return {
        (name, variant.name.text): tuple(field.name.text for field in variant.fields or ())
        or tuple(map(str, range(len(variant.items or ()))))
        for variant in declaration.variants
    }


def test_the_shapes_that_python_makes_match_their_declarations():
    types = [
        (module, declaration)
        for module, tree in MODULES.items()
        for declaration in tree.declarations
        if isinstance(declaration, nodes.StructDecl | nodes.EnumDecl)
        and not getattr(declaration, "native", False)
    ]
    declared = {key: fields for entry in types for key, fields in layouts_of(*entry).items()}
    for module, declaration in types:
        if declaration.name.text == "Error":
            library_error(module, "kind", "message")
    made = [key for key in list(values._shapes) if key[0] in {name for name, _ in declared}]
    assert len(made) > 25
    assert [key for key in made if declared.get(key[:2]) != key[2]] == []


def test_the_manual_is_what_the_library_gives():
    manual = runpy.run_path(str(ROOT / "tools/library_docs.py"))["manual"]()
    assert (ROOT / "docs/library.md").read_text("utf-8") == manual, "run tools/library_docs.py"


def test_every_public_function_is_explained():
    unexplained = [
        f"{module}.{function.name.text}"
        for module, function, _ in functions()
        if function.public
        and not function.span.source.lines[function.name.span.line - 2].strip().startswith("///")
    ]
    assert unexplained == []
