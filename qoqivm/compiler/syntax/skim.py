"""Find nesting past the limit in a large file without making its tokens, which takes a second.

Invariant: only brackets that are surely code are counted, so what is found is too deep. It may
find nothing where there is something: the exact count is made on the tokens.
"""

import re
from functools import cache
from itertools import accumulate, islice

from qoqivm.compiler.syntax.problems import MAX_NESTING

_LARGE_CHARACTERS = 200_000
_STEPS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_BRACKET = r"[][(){}]"


@cache
def _not_code() -> re.Pattern[str]:
    """Comments and strings; and all that follows a string too involved to follow here."""
    hole = "(?!)"
    for _ in range(3):
        short = rf'"(?!"")(?:[^"\\$\n]++|\\.|\$(?!\{{)|{hole})*+"'
        hole = rf"\$\{{(?:[^\"'`#/{{}}]++|/(?![/*])|{short})*+\}}"
    long = rf'"""(?:[^"\\$]++|\\.|\$(?!\{{)|"(?!"")|{hole})*+"""'
    return re.compile(rf"//.*|#.*|/\*(?s:.*?)\*/|{long}|{short}|(?:[\"'`]|/\*)(?s:.*)")


def first_too_deep(text: str) -> int | None:
    """The offset of a bracket that opens one level too many."""
    if len(text) < _LARGE_CHARACTERS:
        return None
    code = _not_code().sub(lambda found: " " * len(found[0]), text)
    depths = list(accumulate(map(_STEPS.__getitem__, re.findall(_BRACKET, code))))
    if MAX_NESTING + 1 not in depths:
        return None
    brackets = re.finditer(_BRACKET, code)
    return next(islice(brackets, depths.index(MAX_NESTING + 1), None)).start()
