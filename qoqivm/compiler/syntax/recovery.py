"""After a syntax error: report it, and find the places where parsing can safely go on.

Invariant: those places all lie past where the failed run began, and do not overlap.
"""

from msgspec import Struct

from qoqivm.compiler.diagnostic import Code
from qoqivm.compiler.syntax.build import Refusal
from qoqivm.compiler.syntax.explain import explain
from qoqivm.compiler.syntax.filter import Filter
from qoqivm.compiler.syntax.grammar import RESUMABLE
from qoqivm.compiler.syntax.habits import FOREIGN_DECLARATIONS
from qoqivm.compiler.syntax.problems import GiveUp, Problems
from qoqivm.compiler.syntax.site import Site
from qoqivm.compiler.syntax.tokens import Token

# What to parse, and the indexes of the tokens to parse it from.
Run = tuple[str, list[range]]

_METHODS = frozenset(("fn", "pub", "static", "migrate", "step", "def", "function", "func"))
_DECLARATIONS = _METHODS | {"struct", "enum", "trait", "impl", "import", "const"}
_STATEMENTS = frozenset(("let", "const", "while", "for", "return", "defer"))
_HEADERS = _METHODS | {"if", "else", "elif", "while", "for", "async", "loop"}
_CONTINUATIONS = frozenset(("else", "elif", "catch", "except", "finally"))


class _List(Struct):
    """A list of declarations, statements, cases or fields that the parser is inside."""

    kind: str
    opener: int | None  # The index of its brace; None for the file.
    item_reach: int = 0  # Its current item goes on at least to here, where a bracket closes.


def recover(feed: Filter, problems: Problems, refusal: Refusal | None, began: int) -> list[Run]:
    """Report the error that stopped a run that `began` at some index; give the runs to make."""
    enclosing = _enclosing(feed)
    site = Site(feed, enclosing[-1].kind)
    # Only the first run, which begins at 0, can find the braces uneven: it is then the last.
    kinds = [token.type for token in feed.tokens] if began == 0 else []
    _report(site, problems, refusal, kinds.count("{") - kinds.count("}"))
    runs: list[Run] = []
    index = feed.index
    for each in reversed(enclosing):
        end = len(feed.tokens) - 1 if each.opener is None else feed.tokens[each.opener].partner
        if index == feed.index > began and not refusal and site.lacks_semicolon():
            resume = index
        else:
            rest = range(max(index, each.item_reach), end)
            resume = _skip_item(site, each.kind, rest, began, runs)
        if each.opener is None:
            runs.append((each.kind, [range(resume, end)]))
        elif end:
            runs.append((each.kind, [range(each.opener, each.opener + 1), range(resume, end + 1)]))
            index = end + 1
    return runs[::-1]


def _enclosing(feed: Filter) -> list[_List]:
    """Outermost first."""
    parser = feed.parser
    lists = [_List("module", None)] if parser.symstack[1].type == "@module" else []
    for state, symbol in zip(parser.statestack, parser.symstack[1:], strict=False):
        kinds = [kind for kind in RESUMABLE if symbol.type == "{" and kind in parser.goto[state]]
        if kinds:
            lists.append(_List(kinds[0], feed.index_at(symbol.start)))
        elif isinstance(symbol, Token) and symbol.partner:
            lists[-1].item_reach = max(lists[-1].item_reach, symbol.partner + 1)
    return lists


def _report(site: Site, problems: Problems, refusal: Refusal | None, surplus: int) -> None:
    if refusal:
        problems.add(*refusal.report)
    elif site.token.type == "BAD":
        problems.count()
    elif surplus > 0 and site.is_past_its_block():
        _report_unclosed(site, problems)
    else:
        problems.add(*explain(site))
    # With a brace missing, nobody can say which list the rest of the file belongs to.
    if surplus:
        raise GiveUp


def _report_unclosed(site: Site, problems: Problems) -> None:
    """Blame the innermost brace whose line is indented more than the code after it."""
    suspects: list[int] = []
    for index, token in enumerate(site.tokens[: site.index + 1]):
        if suspects and site.leads(index) and token.type != "END":
            slack = site.indent(index) - site.indent(suspects[-1])
            if slack < 0 or (slack == 0 and token.type not in ("}", "case", "default")):
                break
        if token.type == "{":
            suspects.append(index)
        elif token.type == "}" and suspects:
            suspects.pop()
    span = site.span(suspects[-1] if suspects else site.index)
    problems.add(Code.UNBALANCED_BRACKET, "this '{' is never closed", span, "add a '}' at its end")


def _skip_item(site: Site, kind: str, rest: range, began: int, runs: list[Run]) -> int:
    """Where the next item of a list starts. Bodies passed over on the way are added to `runs`."""
    index = rest.start
    while index < rest.stop:
        if index > began and _starts_item(site, kind, index):
            return index
        token = site.tokens[index]
        if token.type == "{" and token.partner and _is_body(site, index):
            runs.append(("block", [range(index, index + 1), range(index + 1, token.partner + 1)]))
        index = site.feed.after(index)
    return rest.stop


def _starts_item(site: Site, kind: str, index: int) -> bool:
    word, before = site.text(index), site.tokens[index - 1].type
    if index == site.index and not site.leads(index):
        return False
    if kind == "methods":
        return word in _METHODS and site.leads(index)
    if kind == "module":
        is_header = word in _DECLARATIONS or word in FOREIGN_DECLARATIONS
        is_after_body = before == "}" and word not in _CONTINUATIONS
        return site.leads(index) and (is_header or is_after_body)
    if kind in ("cases", "wait_cases"):
        return word in ("case", "default") and (site.leads(index) or before in (";", "}"))
    if word in _CONTINUATIONS:
        return False
    if site.leads(index):
        return before in (";", "}") or word in _STATEMENTS or (kind == "fields" and before == ",")
    return False


def _is_body(site: Site, brace: int) -> bool:
    """Whether a brace ends a line that starts as a function or a statement with a body does."""
    if not site.leads(brace + 1):
        return False
    first = site.line_start(brace)
    words = {site.text(index) for index in range(first, brace)}
    is_header = site.text(first + (site.text(first) == "}")) in _HEADERS
    holds_other = words & {"struct", "enum", "trait", "match", "impl", "class"}
    return is_header and not holds_other
