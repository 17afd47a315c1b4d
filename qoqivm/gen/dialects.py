"""How each language spells types and names, and which names it keeps for itself."""

import keyword
from collections.abc import Callable

from msgspec import Struct

from qoqivm.gen.names import camel, pascal, snake, upper_snake


class Dialect(Struct, frozen=True, kw_only=True):
    extension: str
    # By a built-in type's name; {0} and {1} are its arguments, and {all} lists them.
    types: dict[str, str]
    generic: str  # a declared type with arguments
    member: Callable[[str], str]  # a field
    method: Callable[[str], str]
    parameter: Callable[[str], str]
    constant: Callable[[str], str]
    # Keywords, and names that the templates use, wherever each would be in the way.
    taken_globally: str
    taken_by_members: str = ""
    taken_by_parameters: str = ""
    ignores_case: bool = False


_SHARED = "Call Daemon DaemonError Failed Flow Inbox Later Question Retry Step"
_PYTHON_KEYWORDS = " ".join(keyword.kwlist)
# Inside a class, a member would hide the type of its name; `mro` would pass for a default.
_PYTHON_MEMBERS = "bool datetime dict float int list mro self str timedelta tuple"
_GO_KEYWORDS = """break case chan const continue default defer else fallthrough for func go goto if
    import interface map package range return select struct switch type var"""
_TS_KEYWORDS = """arguments await break case catch class const continue debugger default delete do
    else enum eval export extends false finally for function if implements import in instanceof
    interface let new null package private protected public return static super switch this throw
    true try typeof var void while with yield"""
_PHP_KEYWORDS = """abstract and array as bool break callable case catch class clone const continue
    declare default die do echo else elseif empty enddeclare endfor endforeach endif endswitch
    endwhile enum eval exit extends false final finally float fn for foreach function global goto if
    implements include instanceof insteadof int interface isset iterable list match mixed namespace
    never new null numeric object or parent print private protected public readonly require resource
    return self static string switch throw trait true try unset use var void while xor yield"""

# In Python, TypeScript, Go and PHP. A Set or a Map is a list where not every type can be a key.
_BUILT_IN = {
    "Int": ("int", "bigint", "int64", "int"),
    "Float": ("float", "number", "float64", "float"),
    "Bool": ("bool", "boolean", "bool", "bool"),
    "String": ("str", "string", "string", "string"),
    "Void": ("None", "null", "struct{{}}", "null"),
    "Duration": ("timedelta", "Duration", "time.Duration", "Duration"),
    "Date": ("datetime", "Date", "time.Time", "\\DateTimeImmutable"),
    "Json": ("Any", "Json", "json.RawMessage", "mixed"),
    "Optional": ("{0} | None", "{0} | null", "*{0}", "{0}|null"),
    "Array": ("list[{0}]", "Array<{0}>", "[]{0}", "list<{0}>"),
    "Set": ("list[{0}]", "Set<{0}>", "[]{0}", "list<{0}>"),
    "Dict": ("dict[str, {0}]", "{{ [key: string]: {0} }}", "map[string]{0}", "array<{0}>"),
    "Map": ("list[tuple[{all}]]", "Map<{all}>", "[]Tuple2[{all}]", "list<array{{{all}}}>"),
    "Tuple": ("tuple[{all}]", "[{all}]", "Tuple{count}[{all}]", "array{{{all}}}"),
}


def _column(index: int) -> dict[str, str]:
    return {name: spellings[index] for name, spellings in _BUILT_IN.items()}


DIALECTS = {
    "python": Dialect(
        extension="py",
        types=_column(0),
        generic="{name}[{all}]",
        member=snake,
        method=snake,
        parameter=snake,
        constant=upper_snake,
        taken_globally=f"""{_SHARED} {_PYTHON_KEYWORDS} Any App Awaitable Callable Enum Exception
            HTTPError Iterable KeyError Mapping OverflowError Protocol RecursionError TypeError
            UTC UnicodeEncodeError ValueError""",
        taken_by_members=f"{_PYTHON_KEYWORDS} {_PYTHON_MEMBERS}",
        taken_by_parameters=f"{_PYTHON_KEYWORDS} call self",
    ),
    "ts": Dialect(
        extension="ts",
        types=_column(1),
        generic="{name}<{all}>",
        member=str,
        method=str,
        parameter=camel,
        constant=camel,
        taken_globally=f"""{_SHARED} {_TS_KEYWORDS} AbortSignal Array BigInt Blob Date Duration
            Error Headers Infinity JSON Json Map Math Misfit NaN Number Object Pick Promise Record
            Request Response Scope Set Shape String TextDecoder Uint8Array""",
        taken_by_members="new",  # as a method of an interface, it would declare a constructor
        taken_by_parameters=f"{_TS_KEYWORDS} call",
    ),
    "go": Dialect(
        extension="go",
        types=_column(2),
        generic="{name}[{all}]",
        member=pascal,
        method=pascal,
        parameter=camel,
        constant=pascal,
        taken_globally=f"{_SHARED} ErrLater Ptr {' '.join(f'Tuple{n}' for n in range(256))}",
        taken_by_parameters=f"{_GO_KEYWORDS} call ctx",
    ),
    "php": Dialect(
        extension="php",
        types=_column(3),
        generic="{name}<{all}>",
        member=camel,
        method=camel,
        parameter=camel,
        constant=upper_snake,
        taken_globally=f"{_SHARED} {_PHP_KEYWORDS} Duration Handler Misfit Values",
        taken_by_members="class this",
        taken_by_parameters="call this",
        ignores_case=True,
    ),
}
# A package or a namespace is named after the program's file.
TAKEN_BY_PACKAGES = f"{_GO_KEYWORDS} init main namespace"
