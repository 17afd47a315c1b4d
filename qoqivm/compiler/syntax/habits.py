"""Recognise the syntax of other languages, and say what to write here instead."""

from qoqivm.compiler.syntax.site import Site

# The message, the suggestion, and the index of the token to point at.
Habit = tuple[str, str, int]

_FUNCTION = "write 'fn', as in: fn add(a: Int, b: Int) -> Int { return a + b; }"
_STRUCT = "write 'struct' for the fields, and 'impl' for the methods"
_FAILURES = "return a Result, and pass an Err on with '?'; result.attempt(f) catches a failure"
_RAISE = 'return Err(...), or call panic("...")'
_IMPORT = "write: import billing.tax; or import billing.tax.{Rate, due};"

FOREIGN_DECLARATIONS = {
    **dict.fromkeys(("def", "function", "func", "fun"), _FUNCTION),
    **dict.fromkeys(("class", "record"), _STRUCT),
    **dict.fromkeys(("from", "use", "require"), _IMPORT),
    **dict.fromkeys(("export", "public"), "write 'pub'"),
    "async": "leave it out: any function may 'wait'",
    "interface": "write 'trait' for methods, or 'struct' for fields",
    "type": "declare a struct or an enum: types have no aliases",
}
# Words that start something. They pass for names, so the parser stops some way after them.
_OPENERS = {
    **FOREIGN_DECLARATIONS,
    **dict.fromkeys(("elif", "elsif", "elseif"), "write 'else if'"),
    **dict.fromkeys(("var", "val"), "write 'let'"),
    **dict.fromkeys(("try", "catch", "except"), _FAILURES),
    **dict.fromkeys(("throw", "raise"), _RAISE),
    **dict.fromkeys(("loop", "do"), "write: while true { ... }"),
    "finally": "write: defer { ... }",
    "switch": "write: match value { case 1: ...; default: ...; }",
    "foreach": "write: for item in items { ... }",
    "assert": 'write: if !condition { panic("..."); }',
    "private": "write 'priv'",
}
_PREFIXES = {
    "await": "write 'wait' for a timer, a message or a task; a step or a function is just called",
    "not": "write '!'",
    "new": "write a struct literal, as in Point { x: 1, y: 2 }",
    "lambda": "write: x -> x + 1",
    "typeof": "test a type with 'is'",
    "mut": "leave it out: 'let' makes a variable that can change",
}
_INFIXES = {
    "===": "write '==', which compares by content",
    "!==": "write '!='",
    "and": "write '&&'",
    "or": "write '||'",
    "not": "write '!' before the whole test, as in !items.contains(x)",
    "**": "write: base.pow(exponent)",
    "::": "write '.'",
    "instanceof": "write 'is'",
    "of": "write 'in'",
    "extends": "write a bound as <T: Trait>; structs do not inherit",
    "implements": "write: impl Trait for Name { ... }",
    "then": "put the body in braces",
}


def recognize(site: Site) -> Habit | None:
    return _foreign_word(site) or _in_declaration(site) or _in_statement(site)


def _foreign_word(site: Site) -> Habit | None:
    index = site.index
    places = [(index, _INFIXES)]
    if not site.lacks_semicolon():
        places += [(index - 1, _PREFIXES), (site.first, _OPENERS)]
    for at, table in places:
        word = site.text(at)
        if word in table and (table is _INFIXES or _is_used_as_keyword(site, at)):
            return f"'{word}' is not part of this language", table[word], at
    if site.word() == "=>":
        is_case = site.inside.endswith("cases") and site.accepts(":")
        suggestion = "write ':' after a case" if is_case else "write '->', as in: x -> x + 1"
        return "'=>' is not part of this language", suggestion, index
    return None


def _is_used_as_keyword(site: Site, at: int) -> bool:
    """A program may well have a function called `record`, or a variable called `type`."""
    following = site.text(at + 1)
    if following == "(":
        return site.text(site.feed.after(at + 1)) in ("{", ":")
    if following == ":":
        return site.inside == "block"
    if site.text(at) == "var" and site.inside == "module":
        return False  # 'let' would be wrong there too.
    return following[:1].isalnum() or following[:1] in ("{", '"', "_")


def _in_declaration(site: Site) -> Habit | None:
    word, last, index = site.word(), site.word(-1), site.index
    after_type = site.follows_type()
    if word == "..." or (word == "*" and site.expects("parameter")):
        if site.expects("expr"):
            return "there is no spread syntax", "join arrays with a.concat(b)", index
        return "a function cannot be variadic", "take an array, as in 'items: [Int]'", index
    if word == "|" and after_type:
        if site.word(1) in ("null", "None", "undefined"):
            return "there are no union types", f"for an optional, write '{last}?'", index
        return "there are no union types", "declare an enum with a variant for each", index
    if word == "[" and after_type:
        suggestion = "write [T] for an array, and Name<T> for type arguments"
        return "brackets do not follow a type", suggestion, index
    if word == "?" and site.word(1) == ":":
        return "'?' belongs to the type", f"write '{last}: T?'", index
    if word == ":" and last == ")" and site.accepts("->") and not site.accepts("*"):
        return "':' does not follow a signature", "write '-> Type', then the body in braces", index
    if "self" in (last, site.word(1)) and site.inside == "methods" and word in (",", ")", "&"):
        return "'self' is not declared", "leave it out: every method has 'self'", index
    if (last, word) == ("(", ")") and site.expects("named_type"):
        return "'()' is not a type", "write Void, or fn() -> T for a function", index
    if word == "->" and last == ")" and after_type:
        return "a function's type starts with 'fn'", "write: fn(A, B) -> R", index
    if site.text(site.first) == "import" and not site.lacks_semicolon() and site.inside == "module":
        return "this is not how a module is imported", _IMPORT, index
    return None


def _in_statement(site: Site) -> Habit | None:
    word, last, index, before = site.word(), site.word(-1), site.index, site.before()
    is_choice = word == ":" or (last == "?" and site.lies_ahead(":") and word != "let")
    marks = [at for at in range(site.first, index) if site.text(at) == "?"]
    if marks and is_choice and site.text(marks[-1] + 1) not in (",", ")", ";"):
        return "there is no 'c ? a : b'", "write: if c { a } else { b }", marks[-1]
    if word == ":" and site.accepts("{"):
        return "':' does not open a body", "put the body in braces", index
    if before[:2] == ["for", "("] and word not in (")", ","):
        suggestion = "write: for i in 0..n { ... } or for item in items { ... }"
        return "this is not how a loop is written", suggestion, site.first
    if word == "=" and site.accepts("{") and site.accepts("*"):
        return "an assignment is not a condition", "write '==' to compare", index
    if word in ("++", "--") and site.accepts("LITERAL"):
        return f"'{word}' follows its variable", f"write: {site.word(1)}{word};", index
    if word == "|" and site.expects("expr"):
        return "this is not how a function value is written", "write: x -> x + 1", index
    if last in ("f", "r") and word.startswith('"'):
        return "strings take no prefix", 'any string can hold a value: "${name}"', index - 1
    if site.accepts("*") and not site.leads(index):
        return _after_expression(site)
    return None


def _after_expression(site: Site) -> Habit | None:
    word, index = site.word(), site.index
    if word == "in":
        return "'in' is only for loops", "write items.contains(x), or dict.has(key)", index
    if word == "for" and site.accepts("]"):
        return "there are no comprehensions", "write: items.filter(...).map(x -> ...)", index
    if word == "if" and site.lies_ahead("else"):
        return "there is no 'a if c else b'", "write: if c { a } else { b }", index
    if word == ":" and site.accepts("]"):
        return "':' does not slice", "write: items[from..to]", index
    if word in ("=", "+=", "-=") and "->" in site.before():
        return "an assignment is a statement", "put the function's body in braces", index
    return None
