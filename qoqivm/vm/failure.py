"""How a running program fails."""

from qoqivm.vm.values import FAILURE, Struct

# The word that a program sees in `Failure.kind`, and the code that a person sees.
CODES = {
    "panic": "R0001",
    "bounds": "R0002",
    "cast": "R0003",
    "arithmetic": "R0004",
    "depth": "R0005",
    "size": "R0006",
    "argument": "R0007",
    "cancelled": "R0008",
    "retry": "R0008",
    "deadlock": "R0009",
    "internal": "R0010",
    "budget": "R0012",
    "world": "F0001",
}
# These end the whole run where it stands: nothing catches them, and no `defer` runs.
FATAL = frozenset({"deadlock", "internal", "budget", "world"})
# These run the `defer`s on their way out, but nothing catches them.
UNCATCHABLE = frozenset({"cancelled", "retry"})


class Failure(Exception):
    """Raised by an instruction or a native. The machine fills in where it happened."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.at = ""  # "file:line:column", of the innermost call in the user's own code
        self.stack: list[str] = []  # "function at file:line:column", innermost first, cut if long
        self.unwinding = False  # passed on by a cleanup, so its place is known already

    @property
    def code(self) -> str:
        return CODES[self.kind]

    def as_value(self) -> Struct:
        return Struct(FAILURE, [self.kind, self.message, self.at, list(self.stack)])

    @staticmethod
    def from_value(value: Struct) -> Failure:
        kind, message, at, stack = value.fields
        failure = Failure(kind if kind in CODES else "panic", message)
        failure.at, failure.stack = at, list(stack)
        return failure


class Escape(Exception):
    """Raised by a native to leave the machine at once, for whoever runs it to handle."""


def too_long(length: int, limit: int) -> Failure:
    return Failure("size", f"a text of {length:,} characters is over the limit of {limit:,}")
