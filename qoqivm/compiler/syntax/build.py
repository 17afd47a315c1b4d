"""The grammar's builders, for nodes that take more than a call of their class.

A builder raises `Refusal` for what fits the grammar but not the language.
"""

import re
from collections.abc import Callable
from typing import Any

from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes as n

Generics = list[n.TypeParameter] | None
Clauses = tuple[n.Expr | None, n.Name | None, list[n.Name] | None]

# What can lie between an operand's node and the sign after it.
_BEFORE_SIGN = re.compile(r"(?:[\s,)]+|//.*|/\*(?s:.*?)\*/)+")
_VALUED = (n.If, n.Match, n.WaitMatch, n.Block)


class Refusal(Exception):
    def __init__(self, code: Code, message: str, span: Span, suggestion: str | None = None) -> None:
        self.report = (code, message, span, suggestion)


def grouped(several: Callable[[Span, list[Any]], n.Node]) -> Callable[[Span, list[Any]], Any]:
    """A builder that gives a lone item as it is, and more than one as `several`."""
    return lambda span, items: items[0] if len(items) == 1 else several(span, items)


# Declarations


def signature(
    span: Span,
    name: n.Name,
    generics: Generics,
    parameters: list[n.Parameter] | None,
    result: n.Type | None,
) -> n.Function:
    return n.Function(span, name, generics or [], parameters or [], result, None)


def function(span: Span, head: n.Function, clauses: Clauses, body: n.Block | None) -> n.Function:
    head.span, head.body = span, body
    head.within, head.queue, head.undo = clauses
    return head


def native_function(span: Span, head: n.Function, name: n.Literal) -> n.Function:
    head.span, head.native = span, str(name.value)
    return head


def struct(span: Span, name: n.Name, generics: Generics, fields: list[n.Field]) -> n.StructDecl:
    return n.StructDecl(span, name, generics or [], fields)


def opaque_struct(span: Span, name: n.Name, generics: Generics) -> n.StructDecl:
    return n.StructDecl(span, name, generics or [], [], native=True)


def enum(
    span: Span, name: n.Name, generics: Generics, variants: list[n.Variant] | None
) -> n.EnumDecl:
    return n.EnumDecl(span, name, generics or [], variants or [])


def trait(span: Span, name: n.Name, generics: Generics, methods: list[n.Function]) -> n.TraitDecl:
    return n.TraitDecl(span, name, generics or [], methods)


# Statements


def block(span: Span, statements: list[Any], value: n.Expr | None) -> n.Block:
    if value is None and statements and isinstance(statements[-1], _VALUED):
        value = statements.pop()
    return n.Block(span, [_statement(each) for each in statements], value)


def value_dropped(_: Span, statements: list[Any]) -> list[Any]:
    """A `;` after a closing brace keeps that statement from being its block's value."""
    statements[-1:] = map(_statement, statements[-1:])
    return statements


def _statement(node: Any) -> Any:
    return n.ExprStatement(node.span, node) if isinstance(node, _VALUED) else node


def defer(span: Span, statement: Any) -> n.Defer:
    if not isinstance(statement, n.Block):
        statement = n.Block(statement.span, [_statement(statement)], None)
    return n.Defer(span, statement)


def assignment(span: Span, target: n.Expr, sign: str, value: n.Expr) -> n.Assign:
    if isinstance(target, (n.Name, n.Index)) or (
        isinstance(target, n.Member) and not target.optional
    ):
        return n.Assign(span, target, sign[:-1] or None, value)
    suggestion = None
    if isinstance(target, n.TupleLiteral):
        suggestion = "assign them one at a time, or declare them together: let (a, b) = ...;"
    elif isinstance(target, n.Lambda):
        suggestion = "an assignment is a statement, so put the function's body in braces"
    message = "only a variable, a field or an item can be assigned to"
    raise Refusal(Code.BAD_TARGET, message, target.span, suggestion)


def count(span: Span, target: n.Expr, sign: str) -> n.Assign:
    return assignment(span, target, f"{sign[0]}=", n.Literal(span, 1))


def body(_: Span, node: Any) -> n.Expr:
    return node if isinstance(node, _VALUED) else n.Block(node.span, [node], None)


def wait_case(
    span: Span,
    head: tuple[n.Expr, n.Binding | None, n.Pattern | None],
    guard: n.Expr | None,
    body: n.Expr,
) -> n.WaitCase:
    return n.WaitCase(span, *head, guard, body)


# Expressions


def binary(span: Span, left: n.Expr, sign: str, right: n.Expr) -> n.Binary:
    gap = _BEFORE_SIGN.match(span.source.text, left.span.end)
    at = gap.end() if gap else left.span.end
    return n.Binary(span, sign, left, right, Span(span.source, at, at + len(sign)))


def unary(span: Span, sign: str, operand: n.Expr) -> n.Expr:
    if sign == "-" and isinstance(operand, n.Literal):
        number = operand.value
        if isinstance(number, (int, float)) and not isinstance(number, bool) and number >= 0:
            # In place, so that `parser` can tell which uses of INT_BOUND had their sign.
            operand.span, operand.value = span, -number
            return operand
    return n.Unary(span, sign, operand)


def arrow(span: Span, parameters: list[n.Parameter] | None, body: n.Expr) -> n.Lambda:
    return n.Lambda(span, parameters or [], None, body, False)


def closure(
    span: Span, parameters: list[n.Parameter] | None, result: n.Type | None, body: n.Block
) -> n.Lambda:
    return n.Lambda(span, parameters or [], result, body, True)


def index(span: Span, target: n.Expr, key: n.Expr) -> n.Index | n.Slice:
    if isinstance(key, n.Binary) and key.operator in ("..", "..="):
        return n.Slice(span, target, key.left, key.right, key.operator == "..=")
    return n.Index(span, target, key)


def struct_literal(span: Span, head: n.Expr, fields: list[n.FieldValue] | None) -> n.StructLiteral:
    link, arguments = (
        (head.target, head.arguments) if isinstance(head, n.Specialized) else (head, [])
    )
    path: list[n.Name] = []
    while isinstance(link, n.Member) and not link.optional:
        path.append(link.name)
        link = link.target
    if not isinstance(link, n.Name):
        raise Refusal(Code.UNEXPECTED_TOKEN, "expected a struct's name before '{'", head.span)
    return n.StructLiteral(
        span, n.NamedType(head.span, [link, *path[::-1]], arguments), fields or []
    )


# Patterns


def literal_pattern(span: Span, value: n.Expr) -> n.LiteralPattern:
    if not isinstance(value, n.Literal):
        suggestion = "test it in a guard: case _ if ...:"
        raise Refusal(Code.UNEXPECTED_TOKEN, "a pattern cannot be computed", span, suggestion)
    return n.LiteralPattern(span, value.value)


def name_or_wildcard(span: Span, atom: n.Pattern) -> n.Pattern:
    is_blank = isinstance(atom, n.NamePattern) and [name.text for name in atom.path] == ["_"]
    return n.WildcardPattern(span) if is_blank else atom


def struct_pattern(
    span: Span, path: list[n.Name], fields: list[n.FieldPattern] | None
) -> n.StructPattern:
    return n.StructPattern(span, path, fields or [])
