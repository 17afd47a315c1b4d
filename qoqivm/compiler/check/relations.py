"""How two types relate: whether one fits the other, and what covers both.

A type fits another only if its values need no change. What can be changed in place is invariant:
an `[Int]` is no `[Int?]`, or a null could be pushed into it.
"""

from enum import Enum

from qoqivm.compiler.check import known
from qoqivm.compiler.check.impls import as_trait, same
from qoqivm.compiler.check.symbols import Universe
from qoqivm.compiler.types import (
    ANY,
    ARRAY,
    FLOAT,
    FN,
    INT,
    NEVER,
    NULL,
    OPTIONAL,
    TUPLE,
    UNKNOWN,
    VOID,
    Kind,
    Type,
    TypeDecl,
    optional,
    present,
)

# These three appear only in the type that an expression is expected to have.
OPEN = Type(TypeDecl(Kind.BUILTIN, "_"))  # nothing is expected of this part
DROPPED = Type(TypeDecl(Kind.BUILTIN, "Void"))  # the expression is a statement
LAST = Type(TypeDecl(Kind.BUILTIN, "_"))  # it ends a lambda, which may or may not give a value

MAX_TYPE_DEPTH = 210
MAX_TYPE_PARTS = 2000


class Variance(Enum):
    OUT = "its values are only read"
    IN = "its values are only given"
    FIXED = "both"


_READ_ONLY = (known.RESULT, known.SETTLED, known.TASK, known.WAITABLE)


def variance(type: Type, index: int) -> Variance:
    decl = type.decl
    if decl is OPTIONAL or decl is TUPLE or decl.name in _READ_ONLY:
        return Variance.OUT
    if decl is FN:
        return Variance.OUT if index == len(type.args) - 1 else Variance.IN
    if decl.kind is not Kind.ENUM:
        return Variance.FIXED
    parameter = decl.parameters[index]
    if parameter.only_read is None:
        parameter.only_read = _only_read(decl, parameter)
    return Variance.OUT if parameter.only_read else Variance.FIXED


def _only_read(enum: TypeDecl, parameter: TypeDecl) -> bool:
    pending = [field.type for variant in enum.variants.values() for field in variant.fields]
    while pending:
        type = pending.pop()
        if type.decl is OPTIONAL or type.decl is TUPLE or type.decl.name in _READ_ONLY:
            pending += type.args
        elif type.args and type != enum.type and Type(parameter) in type.parts():
            return False
    return True


def is_complete(type: Type) -> bool:
    """Whether an expected type says everything about the value."""
    if not type.args:
        return type is not OPEN and type is not LAST and type is not DROPPED
    return OPEN not in type.parts()


def expected_after(first: Type, expected: Type) -> Type:
    """In `[Colour.Red, Green]` or `[double, n -> n]`, the first says what the rest are."""
    leads = first.decl is FN or first.decl.kind is Kind.ENUM
    return first if leads and expected in (OPEN, LAST, ANY) else expected


def is_spoiled(type: Type) -> bool:
    """Whether a mistake that was reported already has a part in this type."""
    return UNKNOWN in type.parts()


def is_oversized(type: Type) -> bool:
    level, parts = list(type.args), 0
    for _ in range(MAX_TYPE_DEPTH):
        parts += len(level)
        if not level or parts > MAX_TYPE_PARTS:
            break
        level = [*part.args for part in level]
    return bool(level)


def has_empty_container(type: Type) -> bool:
    """Whether it holds the like of `[]`, with nothing to say what may be put into it."""
    return any(
        arg == NEVER and variance(part, index) is Variance.FIXED
        for part in type.parts()
        if part.decl.kind is not Kind.ENUM
        for index, arg in enumerate(part.args)
    )


def fits(universe: Universe, given: Type, wanted: Type) -> bool:
    if given == wanted:
        return True
    have, want = given.decl, wanted.decl
    if have is want:
        if len(given.args) != len(wanted.args):
            return False
        for index, (a, b) in enumerate(zip(given.args, wanted.args, strict=True)):
            direction = variance(given, index)
            if direction is Variance.IN:
                a, b = b, a
            if not (same(a, b) if direction is Variance.FIXED else fits(universe, a, b)):
                return False
        return True
    if have is NEVER.decl or have is UNKNOWN.decl or want is ANY.decl or want is UNKNOWN.decl:
        return True
    if want is OPTIONAL:
        return fits(universe, given, wanted.args[0])
    if want.kind is Kind.TRAIT:
        found = as_trait(universe, given, want)
        return found is not None and same(found, wanted)
    return wanted == VOID and given == NULL


def join(universe: Universe, a: Type, b: Type) -> Type | None:
    """The narrowest type that values of both could be converted to.

    This is hopeful about containers: `[Int]` and `[Float]` give `[Float]`, which a literal can
    become and a variable cannot. Converting each value settles it.
    """
    if a == UNKNOWN or b == UNKNOWN:
        return UNKNOWN
    if fits(universe, b, a):
        return a
    if fits(universe, a, b):
        return b
    if {a, b} == {INT, FLOAT}:
        return FLOAT
    if a.decl is OPTIONAL or b.decl is OPTIONAL:
        inner = join(universe, present(a), present(b))
        return inner and optional(inner)
    decl = a.decl
    literal = (
        decl in (ARRAY, TUPLE) or decl.kind is Kind.ENUM or decl.name in (known.DICT, known.MAP)
    )
    if decl is not b.decl or len(a.args) != len(b.args) or not literal:
        return None
    args = []
    for left, right in zip(a.args, b.args, strict=True):
        arg = join(universe, left, right)
        if arg is None:
            return None
        args.append(arg)
    return Type(decl, tuple(args))
