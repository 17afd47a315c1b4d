"""Names and types: from the users' sources to the typed tree of `compiler.typed`.

Start at `program`, which lists the passes, and at `bodies`, which lists the rule for each kind
of expression. Types flow both ways: a rule is told what is expected, and says what it found.
"""

from qoqivm.compiler.check.library import Library
from qoqivm.compiler.check.program import check_program

__all__ = ["Library", "check_program"]
