"""Check a whole program, one pass after another, and answer the emitter's questions about it."""

from collections.abc import Callable

from qoqivm.compiler import typed
from qoqivm.compiler.check import copies, declare, durable, loading
from qoqivm.compiler.check.bodies import RULES, check_body
from qoqivm.compiler.check.conformance import check_impls
from qoqivm.compiler.check.constants import evaluate_all
from qoqivm.compiler.check.impls import impl_of, impls_for, impls_of, trait_methods
from qoqivm.compiler.check.library import Library
from qoqivm.compiler.check.showing import confine_partial_impls
from qoqivm.compiler.check.signatures import sign
from qoqivm.compiler.check.symbols import Module, Routine, Universe
from qoqivm.compiler.copies import Copy, Reference
from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.types import INT, UNKNOWN, VOID, TypeDecl


def check_program(entry: str, read: Callable[[str], str | None], library: Library) -> typed.Checked:
    """Check the file `entry` and all that it imports, or raise CompileError.

    `read` is given paths from the entry file's folder, and gives None if there is no such file.
    """
    with library.lock:
        universe = Universe(library.module, library.universe)
        modules = loading.load(universe, entry, read)
        for declaring in _DECLARING:
            for module in modules:
                declaring(module)
        flows = _check_declarations(universe)
        _check_main(modules[0])
        for module in modules:
            evaluate_all(module, RULES)
        _check_bodies(universe, flows)
        copies.check_copies(universe)
        confine_partial_impls(universe)
        for module in modules:
            loading.warn_of_unused_imports(module)
        library.universe.raise_errors()
        universe.raise_errors()
        return _Program(library, universe, modules, flows)


_DECLARING = (
    declare.declare_names,
    loading.check_imports,
    declare.declare_members,
    declare.declare_impls,
)


def _check_declarations(universe: Universe) -> list[typed.Flow]:
    made = (durable.declare_flow(universe, i) for impls in universe.impls.values() for i in impls)
    flows = {flow.struct: flow for flow in made if flow is not None}
    for routine in list(universe.routines.values()):
        if routine.node is not None and routine.node.migrate:
            durable.declare_migration(universe, routine, flows)
        if sign(routine).step is not None:
            durable.check_step(universe, routine)
    for decl in universe.impls:
        check_impls(universe, decl)
    return list(flows.values())


def _check_main(entry: Module) -> None:
    main = entry.names.get("main")
    if isinstance(main, Routine) and (
        main.parameters or main.generics or main.step or main.result not in (VOID, INT, UNKNOWN)
    ):
        entry.universe.report(
            Code.BAD_SIGNATURE,
            main.span,
            "'main' must be 'fn main()' or 'fn main() -> Int'",
            note="it reads its arguments with 'os.args()', and '?' in it fails the program",
        )


def _check_bodies(universe: Universe, flows: list[typed.Flow]) -> None:
    migrations = []
    for routine in list(universe.routines.values()):
        if routine.node is not None and routine.node.migrate:
            migrations.append(routine)
        elif routine.has_body and routine.body is None:
            routine.body = check_body(routine)
    fitting = {
        routine
        for flow in flows
        for stage, routine in flow.migrations.items()
        if durable.check_migration(universe, flow, stage)
    }
    for routine in migrations:
        if routine in fitting:
            routine.body = check_body(routine)


class _Program:
    def __init__(
        self, library: Library, universe: Universe, modules: list[Module], flows: list[typed.Flow]
    ) -> None:
        self._library = library
        self._universe = universe
        self.sources = {module.tree.source.name: module.tree.source for module in modules}
        self.warnings = universe.take_diagnostics()
        self.functions: list[typed.Function] = list(universe.routines.values())
        self.types = universe.types
        self.exports: dict[str, typed.Function] = {
            name: symbol for name, symbol in modules[0].names.items() if isinstance(symbol, Routine)
        }
        self.flows = flows
        self.retypes_holders = universe.retypes_holders

    def body(self, function: typed.Function) -> typed.Body:
        assert isinstance(function, Routine)
        return function.body or self._library.body(function)

    def methods(self, decl: TypeDecl) -> dict[str, typed.Function]:
        with self._library.lock:
            impls = impls_of(self._universe, decl)
            return {
                name: routine for impl in impls for name, routine in trait_methods(impl).items()
            }

    def method(self, decl: TypeDecl, abstract: typed.Function) -> typed.Function | None:
        with self._library.lock:
            impl = impl_of(self._universe, decl, abstract)
            if impl is None:
                return None
            own = impl.methods.get(abstract.short_name)
            return sign(own) if own else abstract

    def copy(self, node: Reference, outer: Copy) -> Copy:
        with self._library.lock:
            return copies.resolve(self._universe, node, outer)

    def impls(self, trait: TypeDecl) -> list[typed.Impl]:
        with self._library.lock:
            found = impls_for(self._universe, trait)
            return [typed.Impl(i.generics, i.target, i.trait) for i in found if i.trait]
