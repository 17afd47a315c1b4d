"""What each function and closure may call, read off its own body.

A function value, or a type's method for a trait, is charged to the code that supplies it, never to
the code that calls it. So `map` calls nothing, and each caller answers for its own closure. That is
sound because only data passes between a flow and its steps: whatever a flow can call, it made.

Such a use is *latent*. It counts only once its key is opened by code that runs in the same
place: by reading that field, calling a value with that many arguments, or calling that method.
"""

from collections.abc import Hashable, Iterable, Iterator

from msgspec import Struct

from qoqivm.compiler import typed as t
from qoqivm.compiler.effects.tree import Node, parts
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import FN, Kind, Type, TypeDecl, present

Unit = t.Function | t.Lambda


class Use(Struct, eq=False):
    target: Unit
    span: Span
    key: Hashable = None  # None for a call
    lent: bool = False  # handed straight to the library, which calls it and keeps it nowhere


class Summary(Struct):
    owner: t.Function  # the function itself, or the one that a closure is written in
    uses: list[Use] = []
    opens: dict[Hashable, Span] = {}
    waits: list[Span] = []


def applied(function_type: Type) -> Hashable:
    """The key that calling a value of this type opens."""
    return ("applied", len(function_type.args))


def taken(function_type: Type) -> Hashable:
    """The key that taking a value of this type out of a struct or a variant opens."""
    return ("taken", len(function_type.args))


class Graph:
    def __init__(self, checked: t.Checked) -> None:
        self.checked = checked
        self._summaries: dict[Unit, Summary] = {}
        self.owners: dict[t.Lambda, t.Function] = {}

    def owner(self, unit: Unit) -> t.Function:
        return unit if isinstance(unit, t.Function) else self.owners[unit]

    def body(self, unit: Unit) -> t.Expr | None:
        if isinstance(unit, t.Lambda):
            return unit.body.value
        return self.checked.body(unit).value if unit.has_body else None

    def summary(self, unit: Unit) -> Summary:
        if unit not in self._summaries:
            self._summaries[unit] = _Scan(self, unit).summary
        return self._summaries[unit]


class _Scan:
    def __init__(self, graph: Graph, unit: Unit) -> None:
        self.graph = graph
        self.summary = Summary(graph.owner(unit))
        self.result = unit.result if isinstance(unit, t.Function) else unit.type.args[-1]
        self.offered: set[tuple[TypeDecl, TypeDecl]] = set()
        body = graph.body(unit)
        if isinstance(unit, t.Function) and body is None:
            for parameter in unit.parameters:
                for function_type in _functions_in(parameter.type):
                    self.summary.opens[applied(function_type)] = unit.span
        self.placed: dict[Node, Hashable] = {}  # function values written straight into a field
        self.lent: set[Node] = set()
        self.standing_in: set[Node] = set()
        pending: list[Node] = [] if body is None else [body]
        while pending:
            node = pending.pop()
            if not isinstance(node, t.Read | t.Constant) and node not in self.standing_in:
                self.visit(node)
                pending += reversed(parts(node))

    def visit(self, node: Node) -> None:
        opens = self.summary.opens
        match node:
            case t.Call():
                self.call(node)
            case t.GetField():
                opens.setdefault((node.target.type.decl, node.index), node.span)
                self.take(node.type, node.span)
            case t.Widen():
                self.widen(node.operand.type, node.type, node.span)
            case t.Lambda():
                self.graph.owners[node] = self.summary.owner
                self.supply(node, node)
            case t.FunctionValue():
                self.supply(node, node.function)
                self.instantiate(node)
            case t.CallValue():
                opens.setdefault(applied(present(node.callee.type)), node.span)
            case t.Dispatch():
                opens.setdefault(node.function, node.callee_span)
                self.instantiate(node)
            case t.MakeStruct():
                for index, value in enumerate(node.values):
                    if present(value.type).decl is FN:
                        self.placed[value] = (node.type.decl, index)
            case t.Wait() | t.WaitMatch():
                self.summary.waits.append(node.span)
            case t.Unwrap(returns=True):
                self.widen(node.operand.type, self.result, node.span)
            case t.Cast() | t.OfType():
                self.find(node.type, node.span)
            case t.TypeValue():
                self.decode(node.of, node.span)
            case t.Parts() | t.IsVariant():
                for index, field in enumerate(node.fields):
                    if isinstance(node, t.Parts):
                        opens.setdefault((node.type.decl, index), node.span)
                    if isinstance(field, t.Bind):
                        self.take(field.local.type, field.span)

    def call(self, node: t.Call) -> None:
        function = node.function
        # A default that is a function value is as good as written in the field.
        only_supplies = node in self.placed and isinstance(
            self.graph.body(function), t.Lambda | t.FunctionValue
        )
        key = self.placed[node] if only_supplies else None
        self.summary.uses.append(Use(function, node.callee_span, key))
        self.instantiate(node)
        if not function.in_library:
            return
        for parameter, argument in zip(function.parameters, node.arguments, strict=False):
            if present(parameter.type).decl is FN:
                self.lent.add(argument)
        if function.name == "std.flow.Trial.replace":  # its function runs as a step
            self.standing_in.add(node.arguments[-1])

    def supply(self, node: t.Expr, target: Unit) -> None:
        key = self.placed.get(node) or applied(present(node.type))
        self.summary.uses.append(Use(target, node.span, key, node in self.lent))

    def take(self, type: Type, span: Span) -> None:
        if type.args:
            for function_type in _functions_in(type):
                self.summary.opens.setdefault(taken(function_type), span)

    def instantiate(self, node: t.Call | t.Dispatch | t.FunctionValue) -> None:
        for parameter, argument in zip(node.function.generics, node.type_arguments, strict=False):
            for bound in parameter.bounds:
                self.lend(argument, bound.decl, node.span)
            if parameter in node.function.reified:
                self.find(argument, node.span)
                self.decode(argument, node.span)

    def find(self, type: Type, span: Span) -> None:
        """A value of unknown origin turns out to be of this type."""
        for trait in _traits_in(type):
            self.offer((impl.target.decl for impl in self.graph.checked.impls(trait)), trait, span)

    def decode(self, type: Type, span: Span) -> None:
        self.summary.uses += [Use(default, span) for default in defaults_within([type])]

    def widen(self, source: Type, target: Type, span: Span) -> None:
        # Both ways, since a function's parameters widen against the direction of its result.
        for wide, narrow in ((target, source), (source, target)):
            for trait in _traits_in(wide):
                for part in narrow.parts():
                    self.lend(part, trait, span)

    def lend(self, type: Type, trait: TypeDecl, span: Span) -> None:
        """A type stands for a trait. Its impl may in turn ask traits of the type's arguments."""
        for method in self.offer([type.decl], trait, span):
            for bound in {b.decl: None for generic in method.generics for b in generic.bounds}:
                for argument in type.args:
                    self.lend(argument, bound, span)

    def offer(self, decls: Iterable[TypeDecl], trait: TypeDecl, span: Span) -> list[t.Function]:
        methods = []
        for decl in decls:
            if decl.kind in (Kind.PARAMETER, Kind.TRAIT):
                continue  # whoever chose the type behind it has offered that
            for abstract in trait.methods.values():
                method = self.graph.checked.method(decl, abstract)
                if method is not None:
                    methods.append(method)
                    if (decl, trait) not in self.offered:
                        self.summary.uses.append(Use(method, span, abstract))
            self.offered.add((decl, trait))
        return methods


def defaults_within(types: list[Type]) -> Iterator[t.Function]:
    """The defaults that reading values of these types from JSON may fill in."""
    seen: set[TypeDecl] = set()
    while types:
        for decl in (part.decl for part in types.pop().parts()):
            if decl not in seen:
                seen.add(decl)
                of_variants = [f for variant in decl.variants.values() for f in variant.fields]
                for field in (*decl.fields.values(), *of_variants):
                    types.append(field.type)
                    if field.default is not None:
                        yield field.default


def _functions_in(type: Type) -> list[Type]:
    return [part for part in type.parts() if part.decl is FN]


def _traits_in(type: Type) -> list[TypeDecl]:
    return [part.decl for part in type.parts() if part.decl.kind is Kind.TRAIT]
