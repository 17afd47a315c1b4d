"""Tests and bindings for patterns.

The value being matched lies in a slot, and each part is read afresh by its path from there, so a
test that fails leaves nothing on the stack.
"""

from msgspec import Struct

from qoqivm.compiler import typed as t
from qoqivm.compiler.emit import expressions
from qoqivm.compiler.emit.assembler import Label
from qoqivm.compiler.emit.writer import Writer
from qoqivm.compiler.source import Span
from qoqivm.compiler.types import TUPLE, Type
from qoqivm.vm import opcodes as op

SUBJECT = "(subject)"


class Subject(Struct):
    """A variable, or a part of what it holds."""

    local: t.Local
    path: tuple[tuple[op.Opcode, int], ...] = ()

    def part(self, opcode: op.Opcode, index: int) -> Subject:
        return Subject(self.local, (*self.path, (opcode, index)))

    def load(self, out: Writer, span: Span) -> None:
        out.load(span, self.local)
        for opcode, index in self.path:
            out.emit(span, opcode, index)

    def release(self, out: Writer) -> None:
        """Matching is over, so a snapshot need not keep a variable that was made for it."""
        if self.local.name == SUBJECT:
            out.forget(self.local)


def evaluate(out: Writer, node: t.Expr) -> Subject:
    guarded = node in out.linker.guards.levels
    if isinstance(node, t.Read) and not (node.local.assigned or guarded):
        return Subject(node.local)
    expressions.value(out, node)
    return hold(out, node.span, node.type)


def hold(out: Writer, span: Span, type: Type) -> Subject:
    """Make the value on the stack a subject."""
    local = t.Local(SUBJECT, type, span)
    out.declare(local, conditional=True)
    return Subject(local)


def bind(out: Writer, pattern: t.Pattern, type: Type) -> None:
    """Take apart the value on the stack by a pattern that always matches."""
    if isinstance(pattern, t.Bind):
        out.declare(pattern.local)
    elif isinstance(pattern, t.Anything):
        out.emit(pattern.span, op.POP)
    else:
        subject = hold(out, pattern.span, type)
        test(out, pattern, subject, None)
        subject.release(out)


def test(out: Writer, pattern: t.Pattern, subject: Subject, missed: Label | None) -> None:
    """Bind the pattern's variables, or go to `missed`. With None, it is known to match."""
    if missed is not None:
        _test_outermost(out, pattern, subject, missed)
    match pattern:
        case t.Bind():
            subject.load(out, pattern.span)
            out.declare(pattern.local, conditional=missed is not None)
        case t.NotNull() | t.OfType():
            test(out, pattern.inner, subject, missed)
        case t.IsVariant() | t.Parts():
            of_tuple = isinstance(pattern, t.Parts) and pattern.type.decl is TUPLE
            read = op.GET_PART if of_tuple else op.GET_FIELD
            for index, field in enumerate(pattern.fields):
                test(out, field, subject.part(read, index), missed)
        case t.Either():
            matched = Label()
            for alternative in pattern.alternatives[:-1]:
                following = Label()
                test(out, alternative, subject, following)
                out.jump(pattern.span, op.JUMP, matched)
                out.place(following)
            test(out, pattern.alternatives[-1], subject, missed)
            out.place(matched)


def _test_outermost(out: Writer, pattern: t.Pattern, subject: Subject, missed: Label) -> None:
    span = pattern.span
    if isinstance(pattern, t.Bind | t.Anything | t.Parts | t.Either):
        return
    subject.load(out, span)
    match pattern:
        case t.IsVariant():
            out.named(span, op.IS_VARIANT, out.linker.types.variant_shape(pattern.variant))
        case t.OfType():
            out.named(span, op.IS_TYPE, out.stored_type(pattern.type))
        case t.NotNull():
            out.emit(span, op.IS_NULL)
            out.jump(span, op.JUMP_IF, missed)
            return
        case t.Equals(value=t.Constant(value=None)):
            out.emit(span, op.IS_NULL)
        case t.Equals():
            out.depth += 1
            expressions.value(out, pattern.value)
            out.depth -= 1
            plain = not subject.path and expressions.is_plain(subject.local.type)
            out.emit(span, op.SAME if plain else op.EQUAL)
        case t.Between():
            out.push(span, pattern.low.value)
            out.emit(span, op.GREATER_OR_SAME)
            out.jump(span, op.JUMP_UNLESS, missed)
            subject.load(out, span)
            out.push(span, pattern.high.value)
            out.emit(span, op.LESS_OR_SAME if pattern.inclusive else op.LESS)
    out.jump(span, op.JUMP_UNLESS, missed)
