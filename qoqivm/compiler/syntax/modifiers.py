"""Which words and clauses a declaration may carry, and whether it needs a body.

The grammar takes any of them anywhere, so that a misplaced one gets a sentence of its own.
"""

from typing import NoReturn

from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax import nodes as n
from qoqivm.compiler.syntax.build import Refusal
from qoqivm.compiler.syntax.scanner import FIRM

Modifiers = list[n.Name] | None
Definition = n.StructDecl | n.EnumDecl | n.TraitDecl | n.ConstDecl

_PLACES = {
    "step": "only a function at the top level of a file can be a step",
    "static": "only a method can be static",
    "migrate": "only a method of a flow can be a migration",
    "priv": "'priv' is for fields: anything else is private unless it is marked 'pub'",
}


def definition(span: Span, modifiers: Modifiers, node: Definition) -> Definition:
    words = _words(modifiers, ("pub", "native"))
    if isinstance(node, n.StructDecl) and node.native and "native" not in words:
        _refuse("a struct lists its fields in braces", node.name, "for none, write {}")
    node.span, node.public = span, "pub" in words
    return node


def free_function(span: Span, modifiers: Modifiers, node: n.Function) -> n.Function:
    _apply(span, _words(modifiers, ("pub", "step", "native", "world")), node)
    if node.name.text in FIRM:
        _refuse(f"'{node.name.text}' is a keyword: it can name a method only", node.name)
    if node.queue and node.body:
        message = f"a step carried out by '{node.queue.text}' has no body"
        _refuse(message, node.queue, "end the declaration with ';', or remove the 'by' clause")
    require_body(node)
    return node


def method(span: Span, modifiers: Modifiers, node: n.Function) -> n.Function:
    _apply(span, _words(modifiers, ("pub", "priv", "static", "migrate", "native", "world")), node)
    return node


def impl(
    span: Span,
    generics: list[n.TypeParameter] | None,
    trait: n.NamedType | None,
    target: n.Type,
    methods: list[n.Function],
) -> n.Impl:
    for each in methods:
        require_body(each)
    return n.Impl(span, generics or [], trait, target, methods)


def require_body(node: n.Function) -> None:
    if not (node.body or node.queue or node.native):
        other = ", or name the queue that carries it out: by QUEUE;" if node.step else ""
        _refuse(f"'{node.name.text}' has no body", node.name, f"give it one in braces{other}")


def _apply(span: Span, words: set[str], node: n.Function) -> None:
    node.span, node.public, node.step = span, "pub" in words, "step" in words
    node.static, node.migrate, node.world = "static" in words, "migrate" in words, "world" in words
    if (node.native is not None) != ("native" in words):
        _refuse(f"'{node.name.text}' needs a body in braces", node.name)
    clause = node.within or node.queue or (node.undo and node.undo[0])
    if clause and not node.step:
        message = "only a step can have 'within', 'by' or 'undo'"
        _refuse(message, clause, f"write 'step fn {node.name.text}', at the top level of the file")


def _words(modifiers: Modifiers, allowed: tuple[str, ...]) -> set[str]:
    words: set[str] = set()
    for word in modifiers or ():
        if word.text in words:
            _refuse(f"'{word.text}' is written twice", word)
        if word.text not in allowed:
            _refuse(_PLACES.get(word.text, f"'{word.text}' does not belong here"), word)
        words.add(word.text)
    return words


def _refuse(message: str, at: n.Node, suggestion: str | None = None) -> NoReturn:
    raise Refusal(Code.BAD_DECLARATION, message, at.span, suggestion)
