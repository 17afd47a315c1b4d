"""Writes a function's outline: what a later version is compared with. See `vm.outline`."""

from collections.abc import Iterable, Sequence

from qoqivm.compiler import typed as t
from qoqivm.compiler.emit.expressions import as_append, is_python
from qoqivm.compiler.emit.writer import Writer
from qoqivm.compiler.types import Field, Type
from qoqivm.vm.outline import FORMAT, Kind, Label, Local, Node, Outline, encode

_Tree = t.Expr | t.Statement | t.Pattern


def outline_of(out: Writer, body: t.Body, captures: list[t.Local]) -> bytes:
    outliner = _Outliner(out)
    for local in (*body.parameters, *captures):
        outliner.number(local)
    tree = outliner.expression(body.value)
    ranges = [outliner.number(entry[0]) for entry in out.ranges]
    locals = [
        Local(local.name, out.stored_type(local.type), local.span.line, local.boxed)
        for local in outliner.numbers
    ]
    return encode(Outline(FORMAT, locals, len(captures), ranges, tree))


def _field_name(owner: Type, index: int) -> str:
    return list(owner.decl.fields)[index] if owner.decl.fields else str(index)


class _Outliner:
    def __init__(self, out: Writer) -> None:
        self.out = out
        self.numbers: dict[t.Local, int] = {}

    def number(self, local: t.Local) -> int:
        return self.numbers.setdefault(local, len(self.numbers))

    def node(self, at: _Tree, kind: Kind, label: Label, parts: Iterable[t.Expr] = ()) -> Node:
        return Node(kind, label, at.span.line, [self.expression(part) for part in parts])

    def typed(self, at: t.Expr, kind: Kind, label: Label, parts: Iterable[t.Expr]) -> Node:
        children = [self.expression(part) for part in parts]
        type, pc = self.out.stored_type(at.type), self.out.positions.get(at)
        return Node(kind, label, at.span.line, children, type, pc)

    def expression(self, node: t.Expr) -> Node:
        match node:
            case t.Read():
                return Node(Kind.READ, self.number(node.local), node.span.line)
            case t.Constant():
                return Node(Kind.CONSTANT, node.value, node.span.line)
            case t.Call():
                function = node.function
                if is_python(function):
                    return self.typed(node, Kind.NATIVE, function.native, node.arguments)
                kind = Kind.CALL if function.step is None else Kind.STEP
                return self.typed(node, kind, self.out.meant(node).name, node.arguments)
            case t.Binary():
                return self.node(node, Kind.OPERATOR, node.operator, [node.left, node.right])
            case t.GetField():
                name = _field_name(node.target.type, node.index)
                return self.typed(node, Kind.FIELD, name, [node.target])
            case t.Block():
                children = [self.statement(statement) for statement in node.statements]
                if node.value is not None:
                    children.append(self.expression(node.value))
                return Node(Kind.BLOCK, None, node.span.line, children)
            case t.If() | t.Match() | t.WaitMatch():
                return self.choice(node)
            case t.Widen():
                return self.expression(node.operand)
            case t.Dispatch() if not node.function.has_self:
                return self.typed(node, Kind.CALL, self.out.meant(node).name, node.arguments)
            case t.Dispatch():
                return self.typed(node, Kind.METHOD, node.function.short_name, node.arguments)
            case t.CallValue():
                return self.typed(node, Kind.APPLY, None, [node.callee, *node.arguments])
            case t.Wait():
                return self.typed(node, Kind.WAIT, None, [node.waitable])
            case t.Logical():
                return self.node(node, Kind.LOGIC, node.operator, node.operands)
            case t.Unwrap(returns=True):
                return self.node(node, Kind.TRY, None, [node.operand])
            case t.Is():
                children = [self.expression(node.subject), self.pattern(node.pattern)]
                return Node(Kind.IS, None, node.span.line, children)
            case t.MakeStruct():
                decl = node.type.decl
                return self.record(node, decl.name, list(decl.fields.values()))
            case t.MakeVariant():
                variant = node.variant
                return self.record(node, f"{variant.enum.name}.{variant.name}", variant.fields)
            case t.Lambda() if node in self.out.closures:
                reads = [t.Read(node.span, local.type, local) for local in node.captures]
                return self.typed(node, Kind.CLOSURE, self.out.closures[node].name, reads)
            case t.FunctionValue():
                name = self.out.linker.callable(self.out.meant(node)).name
                return self.typed(node, Kind.FUNCTION, name, ())
            case t.StepName():
                return Node(Kind.CONSTANT, node.step.name, node.span.line)
        return self.operation(node)

    def operation(self, node: t.Expr) -> Node:
        parts: Sequence[t.Expr]
        match node:
            case t.Interpolate():
                label, parts = "text", node.parts
            case t.GetIndex():
                label, parts = "item", [node.target, node.index]
            case t.Unary():
                label, parts = node.operator, [node.operand]
            case t.MakeArray() | t.MakeTuple():
                label, parts = "items", node.items
            case t.MakeDict():
                label, parts = "entries", [*entry for entry in node.entries]
            case t.MakeRange():
                label, parts = "..=" if node.inclusive else "..", [node.start, node.end]
            case t.Slice():
                open_end = t.Constant(node.span, node.type, None)
                label = "[..=]" if node.inclusive else "[..]"
                parts = [node.target, node.start or open_end, node.end or open_end]
            case t.Unwrap() | t.Cast():
                label, parts = "as", [node.operand]
            case t.TypeValue():
                label, parts = str(node.of), []
            case _:
                label, parts = "never run", []
        return self.typed(node, Kind.OPERATOR, label, parts)

    def record(self, node: t.MakeStruct | t.MakeVariant, name: str, fields: list[Field]) -> Node:
        self.out.linker.types.see(node.type.decl)
        children, written = [], []
        for field, value in zip(fields, node.values, strict=True):
            # A value that was left out has no place of its own in the source.
            if field.default is not None and value.span == node.span:
                type = self.out.stored_type(field.type)
                pc = self.out.positions.get(value)
                children.append(
                    Node(Kind.DEFAULT, field.default.name, value.span.line, [], type, pc)
                )
            else:
                children.append(self.expression(value))
                written.append(field.name)
        return Node(Kind.OPERATOR, f"{name}({','.join(written)})", node.span.line, children)

    def choice(self, node: t.If | t.Match | t.WaitMatch) -> Node:
        line = node.span.line
        if isinstance(node, t.Match):
            subject, arms = self.expression(node.subject), [self.arm(arm) for arm in node.arms]
        elif isinstance(node, t.If):
            subject = Node(Kind.CONSTANT, None, line)
            otherwise = node.otherwise or t.Constant(node.span, node.type, None)
            arms = [
                self.arm(t.Arm(t.Anything((test or body).span), test, body))
                for test, body in (*node.branches, (None, otherwise))
            ]
        else:
            subject = self.node(node, Kind.WAIT, None, [case.waitable for case in node.cases])
            subject.pc = self.out.positions.get(node)
            arms = [self.arm(arm, i) for i, case in enumerate(node.cases) for arm in case.arms]
        return Node(Kind.CHOICE, None, line, [subject, *arms])

    def arm(self, arm: t.Arm, case: int | None = None) -> Node:
        line, pattern = arm.pattern.span.line, self.pattern(arm.pattern)
        guard = Node(Kind.CONSTANT, True, line) if arm.guard is None else self.expression(arm.guard)
        return Node(Kind.ARM, case, line, [pattern, guard, self.expression(arm.body)])

    def statement(self, node: t.Statement | t.Expr) -> Node:
        line = node.span.line
        match node:
            case t.Expr():
                return self.expression(node)
            case t.Let():
                children = [self.expression(node.value), self.pattern(node.pattern)]
                return Node(Kind.LET, None, line, children)
            case t.Return():
                return self.node(node, Kind.RETURN, None, [node.value])
            case t.Assign():
                return self.node(
                    node, Kind.ASSIGN, self.number(node.local), [as_append(node.value)]
                )
            case t.SetField():
                name = _field_name(node.target.type, node.index)
                return self.node(node, Kind.SET, name, [node.target, as_append(node.value)])
            case t.SetIndex():
                return self.node(node, Kind.SET, None, [node.target, node.index, node.value])
            case t.While():
                return self.node(node, Kind.WHILE, None, [node.condition, node.body])
            case t.For():
                over, names = self.expression(node.over), [self.pattern(node.pattern)]
                if node.index is not None:
                    names.append(Node(Kind.BIND, self.number(node.index), line))
                pattern = Node(Kind.PATTERN, "for", line, names)
                return Node(Kind.FOR, None, line, [over, pattern, self.expression(node.body)])
            case t.Defer():
                return self.node(node, Kind.DEFER, None, [node.body])
            case t.Stage():
                return Node(Kind.STAGE, node.name, line, [], None, self.out.positions.get(node))
        return Node(Kind.BREAK if isinstance(node, t.Break) else Kind.CONTINUE, None, line)

    def pattern(self, node: t.Pattern) -> Node:
        line = node.span.line
        parts: Sequence[t.Pattern]
        match node:
            case t.Bind():
                return Node(Kind.BIND, self.number(node.local), line)
            case t.Equals():
                return self.node(node, Kind.PATTERN, "==", [node.value])
            case t.Between():
                label = "..=" if node.inclusive else ".."
                return self.node(node, Kind.PATTERN, label, [node.low, node.high])
            case t.IsVariant():
                variant = node.variant
                fields = self.fields([field.name for field in variant.fields], node.fields)
                return Node(Kind.VARIANT, f"{variant.enum.name}.{variant.name}", line, fields)
            case t.Parts():
                names = list(node.type.decl.fields) or [str(i) for i in range(len(node.fields))]
                return Node(Kind.PATTERN, "parts", line, self.fields(names, node.fields))
            case t.NotNull():
                label, parts = "present", [node.inner]
            case t.OfType():
                label, parts = f"is {node.type}", [node.inner]
            case t.Either():
                label, parts = "|", node.alternatives
            case _:
                label, parts = "_", []
        return Node(Kind.PATTERN, label, line, [self.pattern(part) for part in parts])

    def fields(self, names: list[str], patterns: list[t.Pattern]) -> list[Node]:
        """Only the fields that the pattern looks at, so that a new field changes nothing."""
        return [
            Node(Kind.PATTERN, f".{name}", pattern.span.line, [self.pattern(pattern)])
            for name, pattern in zip(names, patterns, strict=True)
            if not isinstance(pattern, t.Anything)
        ]
