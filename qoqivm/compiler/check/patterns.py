"""Check a pattern against the type of the value that it will meet.

The typed pattern spells out every test: one that looks inside an optional or an Any is wrapped in
the test for null or for its type.
"""

from collections.abc import Callable, Sequence

from qoqivm.compiler import typed
from qoqivm.compiler.check import hints, names
from qoqivm.compiler.check.calls import may_hold_nothing
from qoqivm.compiler.check.constants import value_of
from qoqivm.compiler.check.context import Context, constant
from qoqivm.compiler.check.convert import attempt
from qoqivm.compiler.check.copies import note_tested
from qoqivm.compiler.check.facts import Variable
from qoqivm.compiler.check.impls import same
from qoqivm.compiler.check.members import check_visible
from qoqivm.compiler.check.references import unknown_name, value_symbol, variant_named
from qoqivm.compiler.check.relations import OPEN, fits, is_spoiled
from qoqivm.compiler.check.signatures import refuse_repeats, repeated, resolve
from qoqivm.compiler.check.subjects import is_open, require_testable
from qoqivm.compiler.check.symbols import Const, Missing, Module, Routine, Symbol
from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes
from qoqivm.compiler.types import (
    ANY,
    FLOAT,
    INT,
    NEVER,
    NULL,
    OPTIONAL,
    STRING,
    TUPLE,
    UNKNOWN,
    VOID,
    Field,
    Kind,
    Type,
    TypeDecl,
    Variant,
    present,
)


def check(
    ctx: Context, node: nodes.Pattern, type: Type, *, guarded: bool = False
) -> tuple[typed.Pattern, list[Variable]]:
    """The pattern, and the variables that it binds, which are not yet in scope."""
    checker = _Checker(ctx)
    variable = ctx.variables.get(node.span.text) if isinstance(node, nodes.NamePattern) else None
    if variable is not None and variable.fixed and not guarded:
        return checker.equals(_local_constant(ctx, variable, node.span), type), []
    if variable is not None and not variable.fixed and not guarded:
        type = ctx.report(
            Code.BAD_PATTERN,
            node.span,
            f"'{variable.name}' is a variable, and a pattern cannot compare with one",
            suggestion=f"make it a 'const', or write 'case value if value == {variable.name}:'",
        )
    return checker.pattern(node, type), list(checker.bound.values())


def refuse_idle_name(ctx: Context, pattern: typed.Pattern, type: Type) -> None:
    """A lone name takes every value. If nothing reads it, it is a slip, as in `v is int`."""
    variable = pattern.local if isinstance(pattern, typed.Bind) else None
    if not isinstance(variable, Variable) or variable.used or is_spoiled(variable.type):
        return
    name = variable.name
    if not name.startswith("_"):
        candidates = [*present(type).decl.variants, *names.visible_names(ctx.module)]
        ctx.report(
            Code.UNKNOWN_NAME,
            pattern.span,
            f"'{name}' is no constant, variant or type",
            suggestion=hints.for_type(name, candidates) or "to take any value, write '_'",
        )


def _local_constant(ctx: Context, variable: Variable, span: Span) -> typed.Expr:
    variable.used = True
    if variable.value is not None:
        return constant(span, variable.value.value)
    return ctx.infer(nodes.Name(span, variable.name))


class _Checker:
    def __init__(self, ctx: Context, shared: dict[str, Variable] | None = None) -> None:
        self.ctx = ctx
        self.bound: dict[str, Variable] = {}
        self._shared = shared or {}  # bound by an earlier alternative

    def pattern(self, node: nodes.Pattern, type: Type) -> typed.Pattern:
        span = node.span
        if isinstance(node, nodes.WildcardPattern):
            return typed.Anything(span)
        if isinstance(node, nodes.LiteralPattern):
            return self.equals(constant(span, node.value), type)
        if isinstance(node, nodes.RangePattern):
            return self._between(node, type)
        if isinstance(node, nodes.OrPattern):
            return self._either(node, type)
        if isinstance(node, nodes.TypePattern):
            return self._of_type(resolve(self.ctx.scope, node.type), type, span)
        if isinstance(node, nodes.TuplePattern):
            return self._tuple(node, type)
        return self._named(node, type)

    def _as(
        self, shape: Type, type: Type, span: Span, inner: Callable[[Type], typed.Pattern]
    ) -> typed.Pattern:
        """`inner`, behind whatever tests show that a `type` is of the declaration of `shape`."""
        if type.decl is OPTIONAL:
            return typed.NotNull(span, self._as(shape, type.args[0], span, inner))
        if type.decl is shape.decl and len(type.args) == len(shape.args):
            return inner(type)
        if is_open(type):
            note_tested(self.ctx.universe, shape)
            return typed.OfType(span, shape, inner(shape))
        if type == NEVER:
            return inner(shape.substitute({ANY.decl: NEVER}))
        self._misfit(shape.substitute({ANY.decl: OPEN}), type, span)
        inner(shape.substitute({ANY.decl: UNKNOWN}))
        return typed.Anything(span)

    def _misfit(self, shape: Type, type: Type, span: Span) -> typed.Pattern:
        if not is_spoiled(type) and not is_spoiled(shape):
            waits = type.decl.module == "std.task" or type.decl.name == "std.flow.Instance"
            message = f"this pattern is for {shape}, but the value is {type}"
            advice = "write 'wait' before the value" if waits else None
            self.ctx.report(Code.BAD_PATTERN, span, message, suggestion=advice)
        return typed.Anything(span)

    def equals(self, value: typed.Expr, type: Type) -> typed.Pattern:
        span = value.span
        if value.type == NULL:
            if type == VOID:
                return typed.Anything(span)
            possible = type.decl is OPTIONAL or type == ANY or type.decl.kind is Kind.PARAMETER
            return typed.Equals(span, value) if possible else self._misfit(NULL, type, span)
        if not is_open(present(type)):
            converted = attempt(self.ctx, [value], present(type))
            if converted is None:
                return self._misfit(value.type, type, span)
            value = converted[0]
        shape = value.type if is_open(present(type)) else present(type)
        return self._as(shape, type, span, lambda _: typed.Equals(span, value))

    def _between(self, node: nodes.RangePattern, type: Type) -> typed.Pattern:
        span = node.span
        ends = [self._end(node.low), self._end(node.high)]
        wanted = FLOAT if FLOAT in (present(type), *(end.type for end in ends)) else ends[0].type
        if any(end.type == UNKNOWN for end in ends):
            return typed.Anything(span)
        low, high = attempt(self.ctx, ends, wanted) or (None, None)
        if not (
            isinstance(low, typed.Constant)
            and isinstance(high, typed.Constant)
            and wanted in (INT, FLOAT, STRING)
        ):
            message = "the ends of a range must be two constant numbers, or two texts"
            self.ctx.report(Code.BAD_PATTERN, span, message)
            return typed.Anything(span)
        between = typed.Between(span, low, high, node.inclusive)
        return self._as(wanted, type, span, lambda _: between)

    def _end(self, node: nodes.LiteralPattern | nodes.NamePattern) -> typed.Expr:
        if isinstance(node, nodes.LiteralPattern):
            return constant(node.span, node.value)
        if node.span.text in self.ctx.variables:
            return _local_constant(self.ctx, self.ctx.variables[node.span.text], node.span)
        symbol = self._symbol(node, OPEN)
        if isinstance(symbol, Const):
            return value_of(self.ctx, symbol, node.span)
        if symbol is None:
            unknown_name(self.ctx, node.path[0], OPEN)
        return typed.Expr(node.span, UNKNOWN if isinstance(symbol, Missing | None) else VOID)

    def _either(self, node: nodes.OrPattern, type: Type) -> typed.Pattern:
        first: dict[str, Variable] | None = None
        alternatives = []
        for written in node.alternatives:
            checker = _Checker(self.ctx, self._shared | (first or {}))
            alternatives.append(checker.pattern(written, type))
            first = checker.bound if first is None else first
            if uneven := sorted(first.keys() ^ checker.bound.keys()):
                message = f"every alternative must bind {hints.listed(uneven)}"
                self.ctx.report(Code.BAD_PATTERN, written.span, message)
        for name, variable in (first or {}).items():
            self._add(nodes.Name(variable.span, name), variable)
        return typed.Either(node.span, alternatives)

    def _bind(self, name: nodes.Name, type: Type) -> typed.Pattern:
        variable = self._shared.get(name.text) or self.ctx.variable(name, type)
        if not same(variable.type, type):
            message = f"'{name.text}' is {type} here, but {variable.type} in another alternative"
            self.ctx.report(Code.BAD_PATTERN, name.span, message)
        self._add(name, variable)
        return typed.Bind(name.span, variable)

    def _add(self, name: nodes.Name, variable: Variable) -> None:
        first = self.bound.setdefault(name.text, variable)
        if first is not variable:
            repeated(self.ctx.universe, name, first.span, "a variable in this pattern")

    def _of_type(self, wanted: Type, type: Type, span: Span) -> typed.Pattern:
        universe, anything = self.ctx.universe, typed.Anything(span)
        if fits(universe, type, wanted):
            return anything
        if type.decl is OPTIONAL and wanted.decl is not OPTIONAL:
            return typed.NotNull(span, self._of_type(wanted, type.args[0], span))
        if not is_open(present(type)):
            return self._misfit(wanted, type, span)
        require_testable(self.ctx, wanted, span)
        return typed.OfType(span, wanted, anything)

    def _tuple(self, node: nodes.TuplePattern, type: Type) -> typed.Pattern:
        def parts(tuple: Type) -> typed.Pattern:
            items = zip(node.items, tuple.args, strict=True)
            return typed.Parts(node.span, tuple, [self.pattern(item, t) for item, t in items])

        return self._as(Type(TUPLE, (ANY,) * len(node.items)), type, node.span, parts)

    def _symbol(self, node: _Named, type: Type) -> Symbol | None:
        ctx, head = self.ctx, node.path[0]
        if head.text in ctx.scope.types:
            return names.follow(ctx.module, ctx.scope.types[head.text].decl, node.path[1:])
        if len(node.path) > 1:
            symbol = names.lookup_head(ctx.module, head.text)
            return symbol and names.follow(ctx.module, symbol, node.path[1:])
        symbol = names.declared(ctx.module, head.text) or names.always_in_scope(
            ctx.module, head.text
        )
        if isinstance(symbol, TypeDecl) and head.text not in present(type).decl.variants:
            # A variant may share a type's name, as `Value.Int` does.
            return (
                symbol
                if not isinstance(node, nodes.VariantPattern)
                else variant_named(ctx, head, type) or symbol
            )
        if isinstance(symbol, Routine):
            return variant_named(ctx, head, type)
        return value_symbol(ctx, head, type) or symbol

    def _named(self, node: _Named, type: Type) -> typed.Pattern:
        ctx, span, head = self.ctx, node.span, node.path[0]
        variable = ctx.variables.get(span.text)
        if variable is not None and variable.fixed and head.text[0].isupper():
            return self.equals(_local_constant(ctx, variable, span), type)
        symbol = self._symbol(node, type)
        if isinstance(node, nodes.NamePattern):
            if (
                len(node.path) == 1
                and isinstance(symbol, Module | None)
                and not head.text[0].isupper()
            ):
                return self._bind(head, type)
            if isinstance(symbol, Const):
                return self.equals(value_of(ctx, symbol, span), type)
        if isinstance(symbol, Variant):
            variant = symbol
            shape = _with_any(variant.enum)
            return self._as(shape, type, span, lambda enum: self._variant(node, variant, enum))
        if isinstance(symbol, TypeDecl) and isinstance(node, nodes.NamePattern):
            whole = present(type) if present(type).decl is symbol else _with_any(symbol)
            return self._of_type(whole, type, span)
        if (
            isinstance(symbol, TypeDecl)
            and symbol.kind is Kind.STRUCT
            and isinstance(node, nodes.StructPattern)
        ):
            return self._as(_with_any(symbol), type, span, lambda t: self._struct(node, t))
        if symbol is None:
            unknown_name(ctx, head, type)
        elif not isinstance(symbol, Missing):
            ctx.report(
                Code.BAD_PATTERN, span, f"{names.describe(symbol)} cannot be matched this way"
            )
        return self._skim(node)

    def _skim(self, node: _Named) -> typed.Pattern:
        """After an error, still bind the names inside."""
        if isinstance(node, nodes.VariantPattern):
            for item in node.items:
                self.pattern(item, UNKNOWN)
        elif isinstance(node, nodes.StructPattern):
            for field in node.fields:
                self.pattern(field.pattern, UNKNOWN)
        return typed.Anything(node.span)

    def _variant(self, node: _Named, variant: Variant, enum: Type) -> typed.Pattern:
        fields: list[typed.Pattern] = [typed.Anything(node.span) for _ in variant.fields]
        if isinstance(node, nodes.StructPattern):
            fields = self._fields(node, variant.name, variant.fields, enum)
        elif isinstance(node, nodes.VariantPattern) and (
            node.items or not may_hold_nothing(variant)
        ):
            if len(node.items) != len(fields):
                holds = hints.counted(len(fields), "value")
                message = f"'{variant.name}' holds {holds}, but the pattern has {len(node.items)}"
                advice = "write '_' for a value that does not matter" if fields else None
                self.ctx.report(Code.BAD_PATTERN, node.span, message, suggestion=advice)
                return self._skim(node)
            types = [field.type.substitute(enum.bindings()) for field in variant.fields]
            fields = [self.pattern(item, t) for item, t in zip(node.items, types, strict=True)]
        return typed.IsVariant(node.span, variant, fields)

    def _struct(self, node: nodes.StructPattern, struct: Type) -> typed.Pattern:
        decl = struct.decl
        fields = self._fields(node, decl.short_name, list(decl.fields.values()), struct)
        return typed.Parts(node.span, struct, fields)

    def _fields(
        self, node: nodes.StructPattern, owner: str, declared: Sequence[Field], type: Type
    ) -> list[typed.Pattern]:
        refuse_repeats(self.ctx.universe, (field.name for field in node.fields), "a field")
        fields = {field.name: field for field in declared}
        found = {}
        for written in node.fields:
            name = written.name
            if field := fields.get(name.text):
                check_visible(self.ctx, type.decl, field, name.span)
                held = field.type.substitute(type.bindings())
            else:
                message = f"'{owner}' has no field '{name.text}'"
                advice = did_you_mean(name.text, fields)
                held = self.ctx.report(Code.UNKNOWN_MEMBER, name.span, message, suggestion=advice)
            found[name.text] = self.pattern(written.pattern, held)
        return [found.get(name) or typed.Anything(node.span) for name in fields]


_Named = nodes.NamePattern | nodes.VariantPattern | nodes.StructPattern


def _with_any(decl: TypeDecl) -> Type:
    return Type(decl, (ANY,) * len(decl.parameters))
