"""The parts of a node of the typed tree, in the order they run."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from qoqivm.compiler import typed as t

Node = t.Expr | t.Statement | t.Pattern | t.Arm | t.WaitCase


def _present(*nodes: Node | None) -> list[Node]:
    return [node for node in nodes if node is not None]


_PARTS: dict[type, Callable[[Any], Sequence[Node]]] = {
    t.Interpolate: lambda node: node.parts,
    t.GetField: lambda node: (node.target,),
    t.GetIndex: lambda node: (node.target, node.index),
    t.Slice: lambda node: _present(node.target, node.start, node.end),
    t.MakeDict: lambda node: [*entry for entry in node.entries],
    t.MakeRange: lambda node: (node.start, node.end),
    t.CallValue: lambda node: (node.callee, *node.arguments),
    t.Binary: lambda node: (node.left, node.right),
    t.Logical: lambda node: node.operands,
    t.Is: lambda node: (node.subject, node.pattern),
    t.If: lambda node: _present(*(*arm for arm in node.branches), node.otherwise),
    t.Arm: lambda node: _present(node.pattern, node.guard, node.body),
    t.Match: lambda node: (node.subject, *node.arms),
    t.Wait: lambda node: (node.waitable,),
    t.WaitCase: lambda node: (node.waitable, *node.arms),
    t.WaitMatch: lambda node: node.cases,
    t.Block: lambda node: _present(*node.statements, node.value),
    t.Let: lambda node: (node.value, node.pattern),
    t.SetField: lambda node: (node.target, node.value),
    t.SetIndex: lambda node: (node.target, node.index, node.value),
    t.While: lambda node: (node.condition, node.body),
    t.For: lambda node: (node.over, node.pattern, node.body),
    t.Defer: lambda node: (node.body,),
    t.Either: lambda node: node.alternatives,
    **dict.fromkeys((t.MakeArray, t.MakeTuple), lambda node: node.items),
    **dict.fromkeys((t.MakeStruct, t.MakeVariant), lambda node: node.values),
    **dict.fromkeys((t.Call, t.Dispatch), lambda node: node.arguments),
    **dict.fromkeys((t.Unary, t.Unwrap, t.Widen, t.Cast), lambda node: (node.operand,)),
    **dict.fromkeys((t.Assign, t.Return, t.Equals), lambda node: (node.value,)),
    **dict.fromkeys((t.NotNull, t.OfType), lambda node: (node.inner,)),
    **dict.fromkeys((t.IsVariant, t.Parts), lambda node: node.fields),
}


def parts(node: Node) -> Sequence[Node]:
    """A lambda has none: its body runs when it is called."""
    find = _PARTS.get(type(node))
    return () if find is None else find(node)


def walk(root: Node, *, into_lambdas: bool = False) -> Iterator[Node]:
    """Every node from `root` down, each before its parts."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        inside = into_lambdas and isinstance(node, t.Lambda) and [node.body.value]
        pending += reversed(inside or parts(node))
