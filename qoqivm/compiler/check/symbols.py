"""What declarations become: modules and the things that they name.

The library's symbols are shared by every program of a process, so nothing about one program is
ever written into them. What a program adds, its impls included, is kept in its own Universe.
"""

from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING

from msgspec import Struct, field

from qoqivm.compiler import typed
from qoqivm.compiler.diagnostic import Code, CompileError, Diagnostic, Severity
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import UNKNOWN, Type, TypeDecl, Variant

if TYPE_CHECKING:
    from qoqivm.compiler.check.writes import Writers

# Past this many, errors mostly follow from one another, and each suggestion costs a search.
MAX_ERRORS = 100


class Scope(Struct, eq=False):
    """Where a type is written: its module, and the type parameters (and `Self`) in scope."""

    module: Module
    types: dict[str, Type] = {}


class Need(Enum):
    """Why a type is needed when the program runs."""

    TESTED = "by `is` or `as`"
    DECODED = "by `json.decode`"
    ASKED = "for a static method"
    SUMMED = "for the sum of no items"


class Routine(typed.Function, kw_only=True):
    """A function with what is needed to check it. Its signature is read when first needed."""

    scope: Scope
    node: nodes.Function | None = None
    value: nodes.Expr | None = None  # in place of `node`: a default, or a `within`
    own_generics: tuple[TypeDecl, ...] = ()
    signed: bool = False
    flow: typed.Flow | None = None  # whose `run` this is
    stages: dict[str, typed.Stage] = field(default_factory=dict)
    body: typed.Body | None = None
    # Noted while its body is checked, for `copies`.
    needs: list[tuple[Need, Type, Span]] = field(default_factory=list)
    generic_calls: list[typed.Call | typed.Dispatch] = field(default_factory=list)


class Const(Struct, eq=False):
    node: nodes.ConstDecl
    module: Module
    value: typed.Expr | None = None  # a Constant, or the Call that makes a larger value
    evaluating: bool = False


class Impl(Struct, eq=False):
    node: nodes.Impl
    scope: Scope
    generics: tuple[TypeDecl, ...]
    target: Type
    trait: Type | None
    methods: dict[str, Routine] = {}


class Missing:
    """What a failed import names. Its uses are not reported again."""


class Import(Struct, eq=False):
    name: nodes.Name  # as this file knows it
    module: str
    member: str | None
    used: bool = False


class Module(Struct, eq=False):
    name: str  # "" for the entry file
    tree: nodes.Module
    universe: Universe
    names: dict[str, TypeDecl | Routine | Const] = {}
    public: set[str] = field(default_factory=set)
    imports: dict[str, Import] = {}
    variants: dict[str, list[Variant]] = {}  # of its own enums
    imported_enums: list[tuple[Import, TypeDecl]] | None = None

    def qualify(self, name: str) -> str:
        return f"{self.name}.{name}" if self.name else name


Symbol = TypeDecl | Routine | Const | Module | Variant | Missing


class Universe:
    """Modules that are checked together: the library, or one program on top of it."""

    def __init__(self, std: Callable[[str], Module | None], library: Universe | None) -> None:
        self.std = std  # loads the module std.NAME
        self.library: Universe = library or self
        self.modules: dict[str, Module] = {}
        self.impls: dict[TypeDecl, list[Impl]] = {}
        self.types: list[TypeDecl] = []
        self.routines: dict[str, Routine] = {}
        self.writers: Writers | None = None
        self.data: set[TypeDecl] = set()  # those found to hold only data
        self.retypes_holders = False  # see `typed.Checked`
        self.diagnostics: list[Diagnostic] = []
        self.errors = 0
        self.function: str | None = None  # being checked, for diagnostics to name

    def std_decl(self, module: str, name: str) -> TypeDecl:
        found = self.std(module)
        assert found is not None, f"the library has no module {module}"
        decl = found.names[name]
        assert isinstance(decl, TypeDecl)
        return decl

    def std_routine(self, module: str, name: str) -> Routine:
        found = self.std(module)
        assert found is not None, f"the library has no module {module}"
        routine = found.names[name]
        assert isinstance(routine, Routine)
        return routine

    def add(self, routine: Routine) -> Routine:
        """Record a function, under a name that no other has."""
        while routine.name in self.routines:
            owner, dot, name = routine.name.rpartition(".")
            routine.name = f"{owner}'{dot}{name}"
        self.routines[routine.name] = routine
        return routine

    def add_value(self, name: str, type: Type, node: nodes.Expr, scope: Scope) -> Routine:
        """Record a made-up function of no parameters that gives the value of `node`."""
        module = scope.module.name
        return self.add(
            Routine(name, module, node.span, [], type, scope=scope, value=node, signed=True)
        )

    def report(
        self,
        code: Code,
        span: Span,
        message: str,
        *,
        note: str | None = None,
        suggestion: str | None = None,
    ) -> Type:
        """Note a diagnostic, and give the type that stands in for whatever was wrong."""
        notes = (note,) if note else ()
        diagnostic = Diagnostic(code, message, span, notes, suggestion, self.function)
        self.diagnostics.append(diagnostic)
        if diagnostic.severity is Severity.ERROR:
            self.errors += 1
            if self.errors >= MAX_ERRORS:
                self.raise_errors()
        return UNKNOWN

    def take_diagnostics(self) -> list[Diagnostic]:
        """All that was reported since the last call, once each, in the order of the text."""
        found = dict.fromkeys(self.diagnostics)
        self.diagnostics, self.errors, self.function = [], 0, None
        files = {module.tree.source: index for index, module in enumerate(self.modules.values())}
        return sorted(found, key=lambda d: (files.get(d.span.source, 0), d.span.start))

    def raise_errors(self) -> None:
        """Refuse the program if it has errors. Warnings wait until those are mended."""
        if self.errors:
            raise CompileError(d for d in self.take_diagnostics() if d.severity is Severity.ERROR)
