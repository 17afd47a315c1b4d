"""Where a program must check its own values, because a test may have given a holder a second type.

Values do not carry their type arguments, so after `v as [Any]` an `[Int]` can be handed a String.
Generic code only moves such an item about. It is caught where it first meets code that relies on
its type, and in whatever is shown or leaves the program. A program with no such test has no guards.
"""

from collections.abc import Iterator

from qoqivm.compiler import typed as t
from qoqivm.compiler.effects.tree import Node, walk
from qoqivm.compiler.types import ANY, ARRAY, NEVER, TUPLE, Kind, Type, present
from qoqivm.vm.conformance import EVERY_LEVEL


class Guards:
    def __init__(self, checked: t.Checked) -> None:
        self.levels: dict[t.Expr, int] = {}  # how far into the value of each expression to look
        self._needed = checked.retypes_holders
        self._trusted: set[t.Local] = set()  # only ever given the value of a guarded expression
        self._runs: set[t.Body] = set()
        if self._needed:
            self._runs = {checked.body(flow.run) for flow in checked.flows}
            self._trust_parameters(checked)

    def _trust_parameters(self, checked: t.Checked) -> None:
        """Those of the functions that generic code has no way to call."""
        bodies = {f: checked.body(f) for f in checked.functions if f.has_body}
        nodes = (node for body in bodies.values() for node in walk(body.value, into_lambdas=True))
        taken = {node.function for node in nodes if isinstance(node, t.FunctionValue)}
        for function, body in bodies.items():
            if function.trait is None and function not in taken:
                self._trusted.update(body.parameters)

    def place(self, body: t.Body) -> None:
        """Add the guards of a function or a lambda."""
        if not self._needed:
            return
        for node in walk(body.value):
            results = _returned(node) if body in self._runs else ()
            for expr, levels in (*self._wanted(node), *((each, EVERY_LEVEL) for each in results)):
                while isinstance(expr, t.Widen):
                    expr = expr.operand
                if not (isinstance(expr, t.Constant) or _says_nothing(expr.type)):
                    self.levels[expr] = max(levels, self.levels.get(expr, 0))

    def _wanted(self, node: Node) -> Iterator[tuple[t.Expr, int]]:
        if isinstance(node, t.Expr) and self._may_be_foreign(node):
            yield node, 1
        match node:
            case t.Let(pattern=t.Bind(local=local)):
                self._trusted.add(local)
            case t.For(pattern=t.Bind(local=local)) if node.over.type.decl is not ARRAY:
                self._trusted.add(local)
            case t.For(pattern=t.Parts()):
                yield node.over, 1 + _depth(node.pattern)
            case t.Let(pattern=t.Parts()):
                yield node.value, _depth(node.pattern)
            case t.Is() if _depth(node.pattern) > 1:
                yield node.subject, _depth(node.pattern)
            case t.Match() if (depth := max(_depth(arm.pattern) for arm in node.arms)) > 1:
                yield node.subject, depth
            case t.Interpolate():
                yield from ((part, EVERY_LEVEL) for part in node.parts if _holds_more(part.type))
            case t.Call():
                yield from ((argument, EVERY_LEVEL) for argument in _used_whole(node))

    def _may_be_foreign(self, expr: t.Expr) -> bool:
        """Whether its value comes from a place that generic code could have filled."""
        match expr:
            case t.Read():
                return expr.local not in self._trusted
            case t.Call():
                return _is_parameter(expr.function.result)
            case t.GetField() if (owner := expr.target.type.decl) is not TUPLE:
                return _is_parameter(list(owner.fields.values())[expr.index].type)
        return isinstance(
            expr, t.GetField | t.GetIndex | t.Dispatch | t.CallValue | t.Unwrap | t.Wait
        )


def _returned(node: Node) -> Iterator[t.Expr]:
    match node:
        case t.Return():
            yield node.value
        case t.Unwrap(returns=True) if any(map(_holds_more, node.operand.type.args[1:])):
            yield node.operand


def _used_whole(call: t.Call) -> Iterator[t.Expr]:
    """The arguments that leave the program, or whose items the library relies on."""
    function = call.function
    leave = function.step is not None or function.module == "std.flow"
    for parameter, argument in zip(function.parameters, call.arguments, strict=False):
        relied_on = function.native and not any(map(_is_parameter, parameter.type.parts()))
        if leave or relied_on:
            given = argument.items if isinstance(argument, t.MakeArray) else [argument]
            yield from (each for each in given if _holds_more(each.type))


def _depth(pattern: t.Pattern) -> int:
    """How many levels of a value the pattern looks at."""
    match pattern:
        case t.Parts() | t.IsVariant():
            return 1 + max(map(_depth, pattern.fields), default=0)
        case t.Either():
            return max(map(_depth, pattern.alternatives))
        case t.NotNull() | t.OfType():
            return max(1, _depth(pattern.inner))
    return 0 if isinstance(pattern, t.Anything | t.Bind) else 1


def _is_parameter(type: Type) -> bool:
    return present(type).decl.kind is Kind.PARAMETER


def _says_nothing(type: Type) -> bool:
    return present(type) in (ANY, NEVER) or _is_parameter(type)


def _holds_more(type: Type) -> bool:
    type = present(type)
    return bool(type.args) or type == ANY or type.decl.kind in (Kind.STRUCT, Kind.ENUM)
