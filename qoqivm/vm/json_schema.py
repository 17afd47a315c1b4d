"""A type as JSON Schema (2020-12): the JSON that `json.to_plain` writes and `from_plain` takes.

The asked-for type stands at the top. Structs and enums inside it are named once under "$defs", so
a type may hold itself. Every "title" is a type as a program spells it, or a variant's name.
"""

from typing import Any
from urllib.parse import quote

from qoqivm.vm.conformance import spell
from qoqivm.vm.json.containers import JSON
from qoqivm.vm.program import Program
from qoqivm.vm.types import Case, Field, Type
from qoqivm.vm.values import DATE, DURATION, INBOX, INT_MAX, INT_MIN

Schema = dict[str, Any]

# A generic type can hold ever larger instances of itself. Past this many, they are left open.
_DEFINITIONS = 500
_FIXED: dict[str, Schema] = {
    "Int": {"type": "integer", "format": "int64", "minimum": INT_MIN, "maximum": INT_MAX},
    "Float": {"anyOf": [{"type": "number"}, {"enum": ["NaN", "+Inf", "-Inf"]}]},
    "Bool": {"type": "boolean"},
    "String": {"type": "string"},
    "Void": {"type": "null"},
    JSON: {},
    DURATION.type_name: {"type": "string", "examples": ["90s", "1h30m", "2 days"]},
    DATE.type_name: {"type": "string", "format": "date-time"},
}
_LONGEST_NAME = 500


def json_schema(type: Type, program: Program) -> Schema:
    writer = _Writer(program)
    schema = writer.whole(type)
    definitions: dict[str, Schema] = {}
    while writer.pending:
        inner = writer.pending.pop()
        definitions[writer.names[inner]] = writer.whole(inner)
    return schema | {"$defs": definitions} if definitions else schema


class _Writer:
    def __init__(self, program: Program) -> None:
        self.declarations = program.types
        self.names: dict[Type, str] = {}
        self.pending: list[Type] = []

    def whole(self, type: Type) -> Schema:
        return {"title": spell(type), **self._form(type)}

    def part(self, type: Type) -> Schema:
        if type.name in _FIXED or type.name not in self.declarations or _is_container(type):
            return self.whole(type)
        if type not in self.names:
            name = spell(type)
            if len(self.names) >= _DEFINITIONS or len(name) > _LONGEST_NAME:
                return {}
            # Two modules may each declare a type of one name.
            self.names[type] = name + f" {len(self.names)}" * (name in self.names.values())
            self.pending.append(type)
        return {"$ref": f"#/$defs/{quote(self.names[type])}"}

    def _form(self, type: Type) -> Schema:
        if type.name in _FIXED:
            return _FIXED[type.name]
        if _is_container(type):
            return _container(type.name, [self.part(argument) for argument in type.args])
        declared = self.declarations.get(type.name)
        if declared and declared.kind == "struct":
            return self._record(declared.fields, type)
        if declared and declared.kind == "enum":
            return {"oneOf": [self._variant(case, type) for case in declared.cases]}
        return {}

    def _record(self, fields: tuple[Field, ...], owner: Type) -> Schema:
        types = {f.name: f.type.bind(owner.args) for f in fields if f.type.name != INBOX.type_name}
        defaulted = {field.name for field in fields if field.default is not None}
        return _object(
            {name: self.part(type) for name, type in types.items()},
            [
                n
                for n, t in types.items()
                if n not in defaulted and t.name not in ("Optional", "Void")
            ],
        )

    def _variant(self, case: Case, owner: Type) -> Schema:
        if not case.fields:
            return {"title": case.name, "const": case.name}
        if case.fields[0].name != "0":
            held = self._record(case.fields, owner)
        else:
            values = [self.part(field.type.bind(owner.args)) for field in case.fields]
            held = values[0] if len(values) == 1 else _container("Tuple", values)
        return {"title": case.name, **_object({case.name: held}, [case.name])}


def _is_container(type: Type) -> bool:
    return type.name in ("Optional", "Array", "Set", "Dict", "Map", "Tuple")


def _container(kind: str, parts: list[Schema]) -> Schema:
    match kind:
        case "Optional":
            return {"anyOf": [parts[0], {"type": "null"}]}
        case "Dict":
            return {"type": "object", "additionalProperties": parts[0]}
        case "Map":
            return {"type": "array", "items": _container("Tuple", parts)}
        case "Tuple":
            return {"type": "array", "prefixItems": parts, "items": False, "minItems": len(parts)}
    return {"type": "array", "items": parts[0]}


def _object(properties: dict[str, Schema], required: list[str]) -> Schema:
    closed = {"required": required, "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}
