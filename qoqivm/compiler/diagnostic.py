"""What the compiler has to say about a program, as data. `render` draws it.

Invariant: a code keeps its meaning from one release to the next.
"""

from collections.abc import Iterable
from enum import StrEnum
lazy from difflib import get_close_matches

from msgspec import Struct

from qoqivm.compiler.source import Span
lazy from qoqivm.compiler.render import render_all


class Code(StrEnum):
    """Every kind of diagnostic. Codes that begin with W are warnings."""

    # Syntax
    UNEXPECTED_TOKEN = "E0001"
    BAD_CHARACTER = "E0002"
    UNCLOSED_TEXT = "E0003"
    BAD_ESCAPE = "E0004"
    BAD_NUMBER = "E0005"
    MISSING_SEMICOLON = "E0006"
    UNBALANCED_BRACKET = "E0007"
    FOREIGN_SYNTAX = "E0008"
    OUTSIDE_FUNCTION = "E0009"
    BAD_TARGET = "E0010"
    BAD_DECLARATION = "E0011"
    SOURCE_LIMIT = "E0012"

    # Names
    UNKNOWN_NAME = "E1001"
    UNKNOWN_TYPE = "E1002"
    DUPLICATE_NAME = "E1003"
    AMBIGUOUS_NAME = "E1004"
    WRONG_KIND_OF_NAME = "E1005"
    NOT_ASSIGNABLE = "E1006"
    MISPLACED_JUMP = "E1007"
    NOT_CONSTANT = "E1008"

    # Types
    TYPE_MISMATCH = "E2001"
    ARGUMENT_COUNT = "E2002"
    NOT_CALLABLE = "E2003"
    UNKNOWN_MEMBER = "E2004"
    MISSING_FIELD = "E2005"
    BAD_OPERANDS = "E2006"
    MISSING_RETURN = "E2007"
    NEEDS_TYPE = "E2008"
    BAD_PATTERN = "E2009"
    BAD_CAST = "E2010"
    BAD_UNWRAP = "E2011"
    NOT_ITERABLE = "E2012"
    NOT_INDEXABLE = "E2013"
    BAD_IMPL = "E2014"
    BAD_SIGNATURE = "E2015"
    BAD_UNDO = "E2016"
    OPTIONAL_AS_VALUE = "E2017"
    INCOMPLETE_MATCH = "E2028"
    NOT_WAITED_FOR = "E2043"
    NOT_WAITABLE = "E2044"

    # Generics
    TYPE_ARGUMENT_COUNT = "E3001"
    BOUND_NOT_MET = "E3002"
    CANNOT_INFER = "E3003"
    ERASED_TYPE = "E3004"
    TYPE_TOO_LARGE = "E3005"

    # Modules
    UNKNOWN_MODULE = "E8001"
    UNKNOWN_IMPORT = "E8002"
    PRIVATE = "E8003"

    # Flows
    WORLD_OUTSIDE_STEP = "F0001"
    ONLY_IN_STEP = "F0002"
    ONLY_IN_FLOW = "F0003"
    NOT_DATA = "F0004"
    MISPLACED_STAGE = "F0005"
    CANNOT_SUSPEND = "F0006"
    MIGRATION_DOES_NOT_FIT = "F0007"
    RETRY_IN_SETTLED = "F0008"
    SETTLED_NEEDS_WITHIN = "F0009"
    STORE_IS_HELD = "F0010"
    UNKNOWN_QUEUE = "F0012"

    # Warnings
    UNUSED_NAME = "W0001"
    IGNORED_RESULT = "W0002"
    UNREACHABLE = "W0003"
    UNUSED_VALUE = "W0004"
    NEVER_NULL = "W0006"
    SETTLED_IN_PLAIN_STEP = "W0005"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Diagnostic(Struct, frozen=True):
    """Where something is wrong, why, and what to do next."""

    code: Code
    message: str
    span: Span
    notes: tuple[str, ...] = ()
    suggestion: str | None = None
    function: str | None = None  # The function that the span lies in.

    @property
    def severity(self) -> Severity:
        return Severity.WARNING if self.code.startswith("W") else Severity.ERROR


class CompileError(Exception):
    """A program was refused. `str()` of it is its diagnostics, drawn as plain text."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return render_all(self.diagnostics)


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """A suggestion naming the candidate that `name` may be a slip for, if there is one."""

    def folded(word: str) -> str:
        return word.lower().replace("_", "")

    spellings = {folded(word): word for word in sorted(candidates) if word != name}
    closest = get_close_matches(folded(name), spellings, n=1, cutoff=0.66)
    return f"did you mean '{spellings[closest[0]]}'?" if closest else None
