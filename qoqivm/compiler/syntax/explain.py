"""Say why the parser could not take a token: a known habit, a slip, or what it expected."""

from qoqivm.compiler.diagnostic import Code, did_you_mean
from qoqivm.compiler.source import Span
from qoqivm.compiler.syntax.habits import recognize
from qoqivm.compiler.syntax.scanner import CONSTANTS, FIRM, RESERVED
from qoqivm.compiler.syntax.site import Site

Report = tuple[Code, str, Span, str | None]

_DECLARATIONS = ("fn", "step", "struct", "enum", "trait", "impl", "const", "import", "pub")
_STATEMENTS = ("let", "const", "return", "while", "match", "wait", "defer", "stage", "else")
_ITEMS = {
    "module": "a declaration",
    "methods": "a method",
    "fields": "a field",
    "cases": "'case' or 'default'",
    "wait_cases": "'case'",
    "block": "a statement",
}
_RULES = {
    "variant": "a variant's name",
    "operand": "an expression",
    "atom": "a pattern",
    "named_type": "a type",
    "parameter": "a parameter",
}
_SIGNS = (":", "=", "in", "fn", "(", ",", ";", ")", "]", ">", "{", "}", "FILLED", "->")


def explain(site: Site) -> Report:
    if habit := recognize(site):
        message, suggestion, index = habit
        return Code.FOREIGN_SYNTAX, message, site.span(index), suggestion
    return _bracket(site) or _semicolon(site) or _misplaced(site) or _unexpected(site)


def _bracket(site: Site) -> Report | None:
    word = site.word()
    if (opener := site.open_bracket()) is not None:
        closer = {"(": ")", "[": "]"}[site.text(opener)]
        if site.accepts(closer):
            message = f"this '{site.text(opener)}' is never closed"
            suggestion = f"add '{closer}' before {_found(site)}"
            return Code.UNBALANCED_BRACKET, message, site.span(opener), suggestion
    if word in (")", "]", "}") and all(token.partner != site.index for token in site.tokens):
        return Code.UNBALANCED_BRACKET, f"this '{word}' closes nothing", site.span(site.index), None
    return None


def _semicolon(site: Site) -> Report | None:
    if not site.lacks_semicolon():
        return None
    last = site.span(site.index - 1)
    after = Span(last.source, last.end, last.end)
    return Code.MISSING_SEMICOLON, f"expected ';' before {_found(site)}", after, "add ';' here"


def _misplaced(site: Site) -> Report | None:
    """Something well formed, in the wrong place or under the wrong name."""
    word, span, before = site.word(), site.span(site.index), site.before()
    if site.inside == "module" and before in ([], ["pub"]):
        if word in ("let", "var"):
            suggestion = "write 'const' for a fixed value, or move the variable into a function"
            return Code.OUTSIDE_FUNCTION, "a variable must be inside a function", span, suggestion
        is_header = site.tokens[min(site.index + 1, len(site.tokens) - 1)].type == "NAME"
        if site.token.type == "NAME" and is_header and (slip := did_you_mean(word, _DECLARATIONS)):
            return Code.UNEXPECTED_TOKEN, f"expected a declaration, found '{word}'", span, slip
        if word == "native":
            message = "only the standard library can declare something 'native'"
            return (
                Code.BAD_DECLARATION,
                message,
                span,
                "for code of your own, use a step 'by' a queue",
            )
        if site.token.type in ("NAME", "if", "while", "for", "match", "return", "wait", "defer"):
            suggestion = "move it into a function, such as fn main() { ... }"
            return Code.OUTSIDE_FUNCTION, "a statement must be inside a function", span, suggestion
    if site.inside == "block" and (
        before == ["fn"] or (before in ([], ["pub"], ["step"]) and word in _DECLARATIONS)
    ):
        suggestion = "move it to the top level of the file"
        if before == ["fn"]:
            suggestion += f", or write: let {word} = fn(...) {{ ... }};"
        message = "a declaration cannot be inside a function"
        return Code.BAD_DECLARATION, message, site.span(site.first), suggestion
    if site.inside == "fields" and word == "fn" and site.word(1) != ":":
        suggestion = "put it in an impl block: impl Name { fn ... }"
        return Code.BAD_DECLARATION, "a struct holds only fields", span, suggestion
    if word in ("within", "by", "undo") and {"within", "by", "undo"} & set(before):
        message = f"'{word}' is out of order"
        return Code.BAD_DECLARATION, message, span, "write the clauses as: within, by, undo"
    if (word in RESERVED or word in FIRM or word in CONSTANTS) and _wants_name(site):
        message = f"'{word}' is a keyword, so it cannot be used as this name"
        return Code.UNEXPECTED_TOKEN, message, span, "choose another name"
    return None


def _wants_name(site: Site) -> bool:
    is_value_or_type = site.expects("named_type") or site.accepts("LITERAL")
    is_unfinished = site.leads(site.index) and site.word(-1) == "."
    return site.accepts("NAME") and not is_value_or_type and not is_unfinished


def _unexpected(site: Site) -> Report:
    expected = next((what for rule, what in _RULES.items() if site.expects(rule)), None)
    if site.is_between_items:
        expected = _ITEMS[site.inside]
    elif expected is None:
        signs = ["}" if sign == "FILLED" else sign for sign in _SIGNS if site.accepts(sign)]
        if site.accepts("*"):  # After an expression, only what ends it is worth naming.
            signs = [sign for sign in signs if sign not in ("=", "(", ">", "->")]
        elif site.accepts("undo") and not site.accepts("NAME"):
            signs = [sign for sign in ("->", "{") if sign in signs]
        elif site.accepts(",") and site.accepts("}") and not site.accepts(":"):
            signs = [",", "}"]
        names = ["a name"] * site.accepts("NAME") + [f"'{sign}'" for sign in signs]
        expected = " or ".join(names[:3]) or "something else"
    message = f"expected {expected}, found {_found(site)}"
    return Code.UNEXPECTED_TOKEN, message, site.span(site.index), _advice(site)


def _advice(site: Site) -> str | None:
    word, before = site.word(), site.before()
    if site.inside == "wait_cases" and word == "default":
        return "a wait match always waits: add 'case time.after(length):', or use 'inbox.poll()'"
    opens_literal = site.word(-1) == "{" and site.word(-2)[:1].isupper() and word[:1].islower()
    if site.inside == "cases" and opens_literal and site.word(1) == ":":
        return "a struct literal after 'match' needs parentheses"
    if word == "let" and site.word(-1) in ("if", "while"):
        return "test against null, which narrows: 'if x != null'; or match: 'if x is Ok(value)'"
    if word in ("return", "break", "continue") and site.word(-1) == "??":
        return f"test it first: 'if x == null {{ {word}; }}'"
    if site.inside.endswith("cases") and site.is_between_items:
        return "write 'case PATTERN: body', with braces around a body of several statements"
    if site.is_between_items and word == "else":
        return "'else' must come straight after the '}' of an 'if'"
    if word == ".." and site.accepts("KEYWORD"):
        return "a pattern may simply leave fields out; a literal names each field that it sets"
    if before[:1] in (["let"], ["const"]) and word == ";" and site.accepts("="):
        return "give it a first value"
    if site.accepts(":") and not site.accepts("*") and word in (",", ")", ";", "="):
        is_value = site.inside not in ("module", "methods", "fields")
        return f"write '{site.word(-1)}: {'value' if is_value else 'Type'}'"
    if word == ":" and len(before) == 1 and site.word(-2) == "{":
        return "a struct literal in a header needs parentheses, and a dictionary's keys need quotes"
    if word in (":", "=") and site.accepts(")") and site.accepts("*"):
        return "arguments are given in order, without their names"
    if len(before) == 1 and site.inside == "block" and before[0] not in _STATEMENTS:
        return did_you_mean(before[0], _STATEMENTS)
    if site.accepts("{") and site.accepts("*"):
        return "the body goes in braces, even when it is one statement"
    return None


def _found(site: Site) -> str:
    word = site.word()
    if site.token.type == "END":
        return "the end of the file"
    return "a string" if word.startswith('"') else f"'{word[:40]}'"
