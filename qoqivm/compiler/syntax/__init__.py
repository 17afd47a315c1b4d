"""From text to a syntax tree: scanner, tokens, filter, grammar."""

from qoqivm.compiler.syntax.parser import parse

__all__ = ["parse"]
