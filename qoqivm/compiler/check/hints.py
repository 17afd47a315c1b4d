"""What to write in place of names that other languages have."""

from collections.abc import Iterable

from qoqivm.compiler.diagnostic import did_you_mean

_NAMES = {
    "None nil undefined NULL": "write 'null'",
    "True": "write 'true'",
    "False": "write 'false'",
    "this": "write 'self'",
    "len": "write 'value.len()'",
    "str String": "write 'toString(value)' or \"${value}\"",
    "int Int parseInt Number": "write 'text.parseInt()', or 'number.trunc()' for a Float",
    "float Float parseFloat": "write 'text.parseFloat()', or 'number.toFloat()' for an Int",
    "range": "write a range as '0..n'",
    "enumerate": "write 'for i, item in items'",
    "isinstance typeof": "write 'value is Type'",
    "console": "write 'println(...)', or 'log.info(...)'",
    "Math": "numbers have methods: 'x.abs()', 'x.max(y)', 'x.floor()'",
    "abs min max round sum sorted": "this is a method: write 'value.{name}(...)'",
    "JSON": "write 'json.encode(value)' or 'json.parse(text)'",
    "Some": "an optional needs no wrapper: write the value itself",
    "Error Exception": "return 'Err(reason)', or call 'panic(message)'",
    "sleep setTimeout": "write 'wait time.after(2.seconds())'",
    "Promise asyncio": "start a task with 'task.start(f)', and wait for several with 'task.all'",
    "fetch requests": "write 'http.get(url)', inside a step",
    "assert": "write 'if !condition { panic(\"why\"); }', or 'test.isTrue(condition)' in a test",
    "wait": "'wait' must be followed by a name, not by a bracket: write 'wait job'",
    "pass": "leave the block empty",
}

_TYPES = {
    "str string Str Text char": "write 'String'",
    "int i32 i64 long Integer bigint": "write 'Int'",
    "float f64 double Double": "write 'Float'",
    "number Number": "write 'Int' or 'Float'",
    "bool boolean Boolean": "write 'Bool'",
    "void None Unit": "write 'Void', or leave the result out",
    "any object unknown Object": "write 'Any'",
    "list List Array Vec": "write an array's type as '[T]'",
    "dict Record HashMap": "write 'Dict<V>' for text keys, or 'Map<K, V>'",
    "Optional Option": "write an optional's type as 'T?'",
    "Promise Future": "any function may wait: give the type of the value itself",
}

# For each name, those that may mean the same here. The first that the type has is offered.
_MEMBERS = {
    "length size count": "len",
    "append add insert": "push add insertAt",
    "push": "add",
    "includes has containsKey in": "contains has",
    "contains": "has",
    "forEach": "each",
    "some": "any",
    "every": "all",
    "sort": "sorted",
    "sortBy": "sortedBy",
    "reverse": "reversed",
    "items": "entries",
    "extend": "concat",
    "delete discard splice remove": "remove removeAt",
    "min": "smallest",
    "max": "largest",
    "index": "indexOf",
    "get": "at",
    "put": "set",
    "toUpperCase toUpper uppercase": "upper",
    "toLowerCase toLower lowercase": "lower",
    "strip": "trim",
    "lstrip": "trimStart",
    "rstrip": "trimEnd",
    "padStart rjust": "padLeft",
    "padEnd ljust": "padRight",
    "replaceAll": "replace",
    "substr slice": "substring",
    "toInt": "parseInt",
    "toFloat": "parseFloat",
    "unwrap": "expect",
    "unwrapOr unwrap_or": "or",
    "andThen and_then flatMap": "then",
}


def _find(table: dict[str, str], name: str) -> str | None:
    return next((advice for names, advice in table.items() if name in names.split()), None)


def for_name(name: str, candidates: Iterable[str] = ()) -> str | None:
    advice = _find(_NAMES, name)
    return advice.replace("{name}", name) if advice else did_you_mean(name, candidates)


def for_type(name: str, candidates: Iterable[str]) -> str | None:
    return _find(_TYPES, name) or did_you_mean(name, candidates)


def for_member(name: str, fields: Iterable[str], methods: Iterable[str]) -> str | None:
    methods = set(methods)
    for other in (_find(_MEMBERS, name) or "").split():
        if other in methods:
            return f"did you mean '{other}()'?"
    return did_you_mean(name, methods.union(fields))


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    """`'a', 'b' and 'c'`."""
    *others, last = [f"'{name}'" for name in names]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"
