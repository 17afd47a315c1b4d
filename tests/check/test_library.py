"""The library is checked as a program reaches it, so here all of it is."""

import pytest

from qoqivm.compiler.check import Library, check_program
from qoqivm.compiler.check.conformance import check_impls
from qoqivm.compiler.check.signatures import sign
from qoqivm.stdlib import FOLDER, read_module

MODULES = sorted(path.stem for path in FOLDER.glob("*.qi"))


def test_every_signature_impl_and_body_is_right():
    library = Library(read_module)
    universe = library.universe
    for name in MODULES:
        library.module(name)
    for routine in list(universe.routines.values()):
        sign(routine)
    for decl, impls in universe.impls.items():
        # Only the library may give Int and its like the traits that the VM carries out.
        if decl.module and any(impl.trait for impl in impls):
            check_impls(universe, decl)
    bodies = [library.body(routine) for routine in universe.routines.values() if routine.has_body]
    assert [(str(each.span), each.message) for each in universe.take_diagnostics()] == []
    assert len(bodies) > 100


@pytest.mark.parametrize("name", MODULES)
def test_any_module_can_be_the_first_to_load(name):
    library = Library(read_module)
    assert library.module(name).names or library.universe.impls
    assert library.universe.take_diagnostics() == []


def test_only_the_modules_that_a_program_needs_are_read():
    read = []
    library = Library(lambda name: read.append(name) or read_module(name))
    for _ in range(2):
        check_program("main.qi", {"main.qi": "fn main() { println(1 + 2); }"}.get, library)
    assert read == ["std.core"]


def test_an_interrupted_load_leaves_nothing_half_done():
    interruptions = ["std.ops"]

    def read(name):
        if name in interruptions:
            raise KeyboardInterrupt(interruptions.pop())
        return read_module(name)

    library = Library(read)
    files = {"main.qi": "fn longer(a: Duration) -> Bool { return a + a > a; }"}
    with pytest.raises(KeyboardInterrupt):
        check_program("main.qi", files.get, library)
    assert list(check_program("main.qi", files.get, library).exports) == ["longer"]


def test_a_program_adds_nothing_to_the_library_that_the_next_one_sees():
    library = Library(read_module)
    use = "fn main() { println(2.twice()); }"
    extension = "impl Int { fn twice() -> Int { return self * 2; } }"
    check_program("main.qi", {"main.qi": use + extension}.get, library)
    with pytest.raises(Exception, match="Int has no field or method 'twice'"):
        check_program("main.qi", {"main.qi": use}.get, library)
